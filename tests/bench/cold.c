/* The core alone offers a whole, half-used cluster, at two sizes. */
#include <malloc.h>
#include <stdio.h>

#include "common/base/units.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/fake_cluster.h"
#include "tests/bench/measure.h"

enum { AGENTS_PER_FRAMEWORK = 50, TASKS_PER_AGENT = 10, ROLES = 10, ROUNDS = 7 };

static const size_t sizes[] = { 5000, 50000 };

struct setup {
    struct fake_cluster *cluster;
    struct fake_peer **frameworks;
    size_t count;
};

#define TASK "cpus:1;mem:1024;disk:10000"

static void call_all(const struct setup *setup, SchedulerCall *call)
{
    for (size_t i = 0; i < setup->count; i++)
        fake_peer_call(setup->frameworks[i], call);
}

/* The tasks take all of an agent's disk, and half of its cpus and memory. */
static struct setup fill(size_t agents)
{
    size_t count = agents / AGENTS_PER_FRAMEWORK;
    struct setup setup = { .cluster = fake_cluster_create(),
                           .frameworks = xcalloc(count, sizeof(struct fake_peer *)),
                           .count = count };
    AUTO_RESOURCES struct resources task = fake_cluster_resources(TASK);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *user = xasprintf("user%zu", i / 2);
        AUTO_FREE char *role = xasprintf("role%zu", i / 2 % ROLES);
        setup.frameworks[i] = fake_cluster_add_framework(setup.cluster, user, role);
    }
    call_all(&setup, CALL(SUPPRESS));
    for (size_t i = 0; i < agents; i++)
        fake_cluster_add_agent(setup.cluster, "cpus:20;mem:20480;disk:100000;ports:[31000-32000]");
    uint64_t tasks = 0;
    for (size_t i = 0; i < count; i++) {
        fake_peer_demand(setup.frameworks[i], TASK,
                         (uint64_t)AGENTS_PER_FRAMEWORK * TASKS_PER_AGENT);
        fake_peer_call(setup.frameworks[i], CALL(REVIVE));
        fake_cluster_settle(setup.cluster);
        tasks += setup.cluster->offers.count * TASKS_PER_AGENT;
        LIST_DRAIN (offer, &setup.cluster->offers, struct fake_offer, cluster_link)
            fake_peer_launch(offer, &task, TASKS_PER_AGENT, 0);
        fake_peer_call(setup.frameworks[i], CALL(SUPPRESS));
    }
    if (tasks != agents * TASKS_PER_AGENT)
        die("only %zu tasks were launched", (size_t)tasks);
    call_all(&setup, CALL(REQUEST, .request = MSG(SchedulerCallRequest)));
    setup.cluster->only_counts = true;
    return setup;
}

/* A change of weight rescinds every offer. */
static void cool_down(const struct setup *setup)
{
    SetRolesSetting *setting = MSG(SetRolesSetting, .role = "role0", SET(weight, 1));
    call_all(setup, CALL(SUPPRESS));
    fake_cluster_ask(
        setup->cluster,
        FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting, .n_settings = 1)));
}

/* Every framework revives at once. */
static double seconds_to_offer(const struct setup *setup)
{
    cool_down(setup);
    double since = seconds_now();
    setup->cluster->counted_offers = 0;
    call_all(setup, CALL(REVIVE));
    fake_cluster_settle(setup->cluster);
    double taken = seconds_now() - since;
    if (setup->cluster->counted_offers != setup->count * AGENTS_PER_FRAMEWORK)
        die("%zu agents were offered", setup->cluster->counted_offers);
    return taken;
}

static double bytes_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd);
}

static double destroy_and_weigh(struct setup *setup)
{
    double before = bytes_in_use();
    master_destroy(setup->cluster->master);
    setup->cluster->master = NULL;
    double mib = (before - bytes_in_use()) / MIB;
    fake_cluster_destroy(setup->cluster);
    free(setup->frameworks);
    return mib;
}

void bench_cold(const char *directory UNUSED)
{
    double times[COUNT_OF(sizes)][ROUNDS];
    double mib[COUNT_OF(sizes)];
    double ratios[ROUNDS];
    struct setup setups[] = { fill(sizes[0]), fill(sizes[1]) };
    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            times[i][round] = seconds_to_offer(&setups[i]);
        ratios[round] = times[1][round] / times[0][round];
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        mib[i] = destroy_and_weigh(&setups[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        printf("%5zu agents, %4zu frameworks, %6zu tasks: offered in %5.1f ms; %5.1f MiB\n",
               sizes[i], sizes[i] / AGENTS_PER_FRAMEWORK, sizes[i] * TASKS_PER_AGENT,
               1000 * median(times[i], ROUNDS), mib[i]);
    printf("ten times the size       %7.1f times the time, and %.1f times the memory\n",
           median(ratios, ROUNDS), mib[1] / mib[0]);
}
