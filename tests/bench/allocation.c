/* The cost of one event in the core alone, at two sizes of cluster. */
#include <stdio.h>

#include "tests/bench/benchmarks.h"
#include "tests/bench/fake_cluster.h"
#include "tests/bench/measure.h"

enum {
    FRAMEWORKS = 100,
    ROLES = 10,
    SLOTS = 8,
    ROUNDS = 5,
    RELEASES = 20000,
    SMALL = 1000,
    LARGE = 10000
};

static const char TASK[] = "cpus:1;mem:1024";

struct bed {
    struct fleet *fleet;
    struct puppet *frameworks[FRAMEWORKS];
    struct resources task;
};

static void answer_offers(struct bed *bed)
{
    for (fleet_settle(bed->fleet); bed->fleet->offers.count; fleet_settle(bed->fleet)) {
        LIST_DRAIN (offer, &bed->fleet->offers, struct puppet_offer, fleet_link)
            puppet_launch(offer, &bed->task, resources_fit(&offer->resources, &bed->task), 0);
    }
}

static void fill(struct bed *bed, size_t agents)
{
    *bed = (struct bed){ .fleet = fleet_create(), .task = fleet_resources(TASK) };
    for (size_t i = 0; i < FRAMEWORKS; i++) {
        AUTO_FREE char *user = xasprintf("user%zu", i / 2);
        AUTO_FREE char *role = xasprintf("role%zu", i % ROLES);
        SetRolesSetting *weight = MSG(SetRolesSetting, .role = role, SET(weight, 1));
        fleet_ask(bed->fleet, FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &weight,
                                                                .n_settings = 1)));
        bed->frameworks[i] = fleet_add_framework(bed->fleet, user, role);
        if (i % 2)
            puppet_demand(bed->frameworks[i], TASK, UINT32_MAX);
    }
    for (size_t i = 0; i < agents; i++) {
        AUTO_FREE char *size = xasprintf("cpus:%d;mem:%d", SLOTS, SLOTS * 1024);
        fleet_add_agent(bed->fleet, size);
        answer_offers(bed);
    }
}

/* Measures from a task's end, through the offer, to the next launch and the acknowledgement. */
static double seconds_per_release(struct bed *bed)
{
    double start = seconds_now();
    for (size_t i = 0; i < RELEASES; i++) {
        puppet_finish(OLDEST_RUN(bed->frameworks[i % FRAMEWORKS]));
        fleet_settle(bed->fleet);
        if (bed->fleet->offers.count != 1)
            die("what was freed was not offered at once");
        answer_offers(bed);
    }
    return (seconds_now() - start) / RELEASES;
}

void bench_allocation(const char *directory UNUSED)
{
    struct bed beds[2];
    double times[2][ROUNDS];
    double ratios[ROUNDS];
    fill(&beds[0], SMALL);
    fill(&beds[1], LARGE);
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(beds); i++)
            times[i][round] = seconds_per_release(&beds[i]);
        ratios[round] = times[1][round] / times[0][round];
    }
    printf("The master's core alone, with %d frameworks and full agents of %d slots\n", FRAMEWORKS,
           SLOTS);
    for (size_t i = 0; i < COUNT_OF(beds); i++) {
        printf("one freed, %5d agents  %7.1f us\n", i ? LARGE : SMALL,
               1e6 * median(times[i], ROUNDS));
        fleet_destroy(beds[i].fleet);
        resources_free(&beds[i].task);
    }
    printf("ten times the agents     %7.2f times the cost\n", median(ratios, ROUNDS));
}
