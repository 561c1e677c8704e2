/* The core alone offers a whole, half-used cluster, at two sizes. */
#include <malloc.h>
#include <stdio.h>

#include "common/base/units.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/fake_cluster.h"
#include "tests/bench/measure.h"

enum { AGENTS_PER_FRAMEWORK = 50, TASKS_PER_AGENT = 10, ROLES = 10, ROUNDS = 7 };

static const size_t sizes[] = { 5000, 50000 };

struct bed {
    struct fleet *fleet;
    struct puppet **frameworks;
    size_t count;
};

#define TASK "cpus:1;mem:1024;disk:10000"

static void call_all(const struct bed *bed, SchedulerCall *call)
{
    for (size_t i = 0; i < bed->count; i++)
        puppet_call(bed->frameworks[i], call);
}

/* The tasks take all of an agent's disk, and half of its cpus and memory. */
static struct bed fill(size_t agents)
{
    size_t count = agents / AGENTS_PER_FRAMEWORK;
    struct bed bed = { .fleet = fleet_create(),
                       .frameworks = xcalloc(count, sizeof(struct puppet *)),
                       .count = count };
    AUTO_RESOURCES struct resources task = fleet_resources(TASK);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *user = xasprintf("user%zu", i / 2);
        AUTO_FREE char *role = xasprintf("role%zu", i / 2 % ROLES);
        bed.frameworks[i] = fleet_add_framework(bed.fleet, user, role);
    }
    call_all(&bed, CALL(SUPPRESS));
    for (size_t i = 0; i < agents; i++)
        fleet_add_agent(bed.fleet, "cpus:20;mem:20480;disk:100000;ports:[31000-32000]");
    uint64_t tasks = 0;
    for (size_t i = 0; i < count; i++) {
        puppet_demand(bed.frameworks[i], TASK, (uint64_t)AGENTS_PER_FRAMEWORK * TASKS_PER_AGENT);
        puppet_call(bed.frameworks[i], CALL(REVIVE));
        fleet_settle(bed.fleet);
        tasks += bed.fleet->offers.count * TASKS_PER_AGENT;
        LIST_DRAIN (offer, &bed.fleet->offers, struct puppet_offer, fleet_link)
            puppet_launch(offer, &task, TASKS_PER_AGENT, 0);
        puppet_call(bed.frameworks[i], CALL(SUPPRESS));
    }
    if (tasks != agents * TASKS_PER_AGENT)
        die("only %zu tasks were launched", (size_t)tasks);
    call_all(&bed, CALL(REQUEST, .request = MSG(SchedulerCallRequest)));
    bed.fleet->is_deaf = true;
    return bed;
}

/* A change of weight rescinds every offer. */
static void cool_down(const struct bed *bed)
{
    SetRolesSetting *setting = MSG(SetRolesSetting, .role = "role0", SET(weight, 1));
    call_all(bed, CALL(SUPPRESS));
    fleet_ask(bed->fleet,
              FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting, .n_settings = 1)));
}

/* Every framework revives at once. */
static double seconds_to_offer(const struct bed *bed)
{
    cool_down(bed);
    double since = seconds_now();
    bed->fleet->unheard_offers = 0;
    call_all(bed, CALL(REVIVE));
    fleet_settle(bed->fleet);
    double taken = seconds_now() - since;
    if (bed->fleet->unheard_offers != bed->count * AGENTS_PER_FRAMEWORK)
        die("%zu agents were offered", bed->fleet->unheard_offers);
    return taken;
}

static double bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double destroy_and_weigh(struct bed *bed)
{
    double before = bytes_in_use();
    master_destroy(bed->fleet->master);
    bed->fleet->master = NULL;
    double mib = (before - bytes_in_use()) / MIB;
    fleet_destroy(bed->fleet);
    free(bed->frameworks);
    return mib;
}

void bench_cold(const char *directory UNUSED)
{
    double times[COUNT_OF(sizes)][ROUNDS];
    double mib[COUNT_OF(sizes)];
    double ratios[ROUNDS];
    struct bed beds[] = { fill(sizes[0]), fill(sizes[1]) };
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            times[i][round] = seconds_to_offer(&beds[i]);
        ratios[round] = times[1][round] / times[0][round];
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        mib[i] = destroy_and_weigh(&beds[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        printf("%5zu agents, %4zu frameworks, %6zu tasks: offered in %5.1f ms; %5.1f MiB\n",
               sizes[i], sizes[i] / AGENTS_PER_FRAMEWORK, sizes[i] * TASKS_PER_AGENT,
               1000 * median(times[i], ROUNDS), mib[i]);
    printf("ten times the size       %7.1f times the time, and %.1f times the memory\n",
           median(ratios, ROUNDS), mib[1] / mib[0]);
}
