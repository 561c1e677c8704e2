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

struct setup {
    struct fake_cluster *cluster;
    struct fake_peer *frameworks[FRAMEWORKS];
    struct resources task;
};

static void answer_offers(struct setup *setup)
{
    for (fake_cluster_settle(setup->cluster); setup->cluster->offers.count;
         fake_cluster_settle(setup->cluster)) {
        LIST_DRAIN (offer, &setup->cluster->offers, struct fake_offer, cluster_link)
            fake_peer_launch(offer, &setup->task, resources_fit(&offer->resources, &setup->task),
                             0);
    }
}

static void fill(struct setup *setup, size_t agents)
{
    *setup =
        (struct setup){ .cluster = fake_cluster_create(), .task = fake_cluster_resources(TASK) };
    for (size_t i = 0; i < FRAMEWORKS; i++) {
        AUTO_FREE char *user = xasprintf("user%zu", i / 2);
        AUTO_FREE char *role = xasprintf("role%zu", i % ROLES);
        SetRolesSetting *weight = MSG(SetRolesSetting, .role = role, SET(weight, 1));
        fake_cluster_ask(
            setup->cluster,
            FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &weight, .n_settings = 1)));
        setup->frameworks[i] = fake_cluster_add_framework(setup->cluster, user, role);
        if (i % 2)
            fake_peer_demand(setup->frameworks[i], TASK, UINT32_MAX);
    }
    for (size_t i = 0; i < agents; i++) {
        AUTO_FREE char *size = xasprintf("cpus:%d;mem:%d", SLOTS, SLOTS * 1024);
        fake_cluster_add_agent(setup->cluster, size);
        answer_offers(setup);
    }
}

/* Measures from a task's end, through the offer, to the next launch and the acknowledgement. */
static double seconds_per_release(struct setup *setup)
{
    double start = seconds_now();
    for (size_t i = 0; i < RELEASES; i++) {
        fake_peer_finish(OLDEST_RUN(setup->frameworks[i % FRAMEWORKS]));
        fake_cluster_settle(setup->cluster);
        if (setup->cluster->offers.count != 1)
            die("what was freed was not offered at once");
        answer_offers(setup);
    }
    return (seconds_now() - start) / RELEASES;
}

void bench_allocation(const char *directory UNUSED)
{
    struct setup setups[2];
    double times[2][ROUNDS];
    double ratios[ROUNDS];
    fill(&setups[0], SMALL);
    fill(&setups[1], LARGE);
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(setups); i++)
            times[i][round] = seconds_per_release(&setups[i]);
        ratios[round] = times[1][round] / times[0][round];
    }
    printf("The master's core alone, with %d frameworks and full agents of %d slots\n", FRAMEWORKS,
           SLOTS);
    for (size_t i = 0; i < COUNT_OF(setups); i++) {
        printf("one freed, %5d agents  %7.1f us\n", i ? LARGE : SMALL,
               1e6 * median(times[i], ROUNDS));
        fake_cluster_destroy(setups[i].cluster);
        resources_free(&setups[i].task);
    }
    printf("ten times the agents     %7.2f times the cost\n", median(ratios, ROUNDS));
}
