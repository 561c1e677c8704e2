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

    /* These are the longest delays. With all at 0, a scenario can count milliseconds. */
    int64_t network_delay_ms;
    int64_t disk_delay_ms;
    int64_t supervisor_delay_ms;

    bool skips_invariants; /* for scenarios too long to check at every step */
    bool loses_database;   /* the random faults include losing the master's database */
    bool has_executors;    /* so resources may be in use that no list of tasks shows */

    struct leader leader;
    struct host hosts[MAX_HOSTS];
    size_t host_count;
    struct clone clone;
    struct scheduler schedulers[MAX_SCHEDULERS];
    size_t scheduler_count;
    struct map tasks;
    uint64_t changes; /* of the master */
    struct map checked_offers;
    struct timer next_fault;
};

/* Traces every world from now on, and shows the cores' log. */
void world_enable_tracing(void);

/* Creates a world with a master, and nothing else yet. */
struct world *world_create(uint64_t seed);
void world_destroy(struct world *world);
/* Lets that much time pass, and checks the invariants after every step. */
void world_run(struct world *world, int64_t duration_ms);

struct host *world_host(const struct world *world, const char *hostname);
struct host *world_some_host(struct world *world);
int64_t world_ms(const struct world *world);
/* Returns the time on a machine whose wall clock is `skew_ms` ahead. */
struct instant world_now(const struct world *world, int64_t skew_ms);
/* For a timer's callback. If `until_ms` is still ahead, returns true and makes the timer fire again
 * then. */
bool world_postpone(struct world *world, struct timer *timer, int64_t until_ms);
/* Returns a random number. Both ends are included. */
int64_t world_between(struct world *world, int64_t least, int64_t most);
bool world_one_in(struct world *world, int64_t count);
#define WORLD_PICK(world, array) (array)[world_between(world, 0, COUNT_OF(array) - 1)]

void trace(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
void trace_frame(const struct world *world, const char *from, const char *to, const Frame *frame);
/* Fails the test, saying how to replay it. */
_Noreturn void world_fail(const struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);

#define REQUIRE(world, condition, ...) ((condition) ? (void)0 : world_fail(world, __VA_ARGS__))
