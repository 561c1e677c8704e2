/* A whole cluster in one process: the real cores, on a fake clock, network, disk and supervisor.
 * Every choice comes from the seed, so a seed is a run. A step is the firing of one timer. */
#pragma once

#include "common/base/rng.h"
#include "tests/sim/clone.h"
#include "tests/sim/host.h"
#include "tests/sim/leader.h"
#include "tests/sim/scheduler.h"

enum { MAX_HOSTS = 10, MAX_SCHEDULERS = 4 };

/* Random runs count from 1. */
enum { SCENARIO_SEED = 0 };

struct world {
    uint64_t seed;
    struct rng rng;
    struct timers clock;
    struct arena arena; /* for whatever lives until the end */
    uint64_t digest;    /* of every frame delivered, and when */

    /* The most that each takes. At 0, a scenario can count milliseconds. */
    int64_t network_delay_ms;
    int64_t disk_delay_ms;
    int64_t supervisor_delay_ms;

    bool skips_invariants; /* they cost too much for a month */
    bool loses_database;   /* among its random faults */
    bool has_executors;    /* one that was given up holds resources that no list shows */

    struct leader leader;
    struct host hosts[MAX_HOSTS];
    size_t host_count;
    struct clone clone;
    struct scheduler schedulers[MAX_SCHEDULERS];
    size_t scheduler_count;
    struct map jobs;
    uint64_t changes; /* of the master */
    struct map checked_offers;
    struct timer next_fault;
};

/* Traces every world from now on, and shows the cores' log. */
void world_enable_tracing(void);

/* With a master, and nothing else yet. */
struct world *world_create(uint64_t seed);
void world_destroy(struct world *world);
/* Checks the invariants after every step. */
void world_run(struct world *world, int64_t duration_ms);

struct host *world_host(const struct world *world, const char *hostname);
struct host *world_some_host(struct world *world);
int64_t world_ms(const struct world *world);
/* For a machine whose wall clock is that far ahead. */
struct instant world_now(const struct world *world, int64_t skew_ms);
/* From a timer that has fired: if it is not yet that time, it will fire again then. */
bool world_postpone(struct world *world, struct timer *timer, int64_t until_ms);
/* Both ends are included. */
int64_t world_between(struct world *world, int64_t least, int64_t most);
bool world_one_in(struct world *world, int64_t count);
#define WORLD_PICK(world, array) (array)[world_between(world, 0, COUNT_OF(array) - 1)]

void trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
void trace_frame(const struct world *world, const char *from, const char *to, const Frame *frame);
/* Fails the test, saying how to replay it. */
_Noreturn void world_fail(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);

#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))
