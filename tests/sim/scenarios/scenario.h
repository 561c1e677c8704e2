/* The fixture of the scenarios: a world without delays or faults, other than those they cause. */
#pragma once

#include "tests/sim/suites.h"
#include "tests/sim/world.h"

#define HOST_SIZE "cpus:4;mem:4096"
#define SMALL_TASK "cpus:1;mem:128"

enum { NO_FILTER_GIVEN = -1, ENDLESS_MS = DAY_MS };

/* Every peer dials again within this time. */
enum { REDIAL_MS = 2 * SECOND_MS };

struct scene {
    struct world *world;
    struct host *host;       /* of HOST_SIZE; it registered at 0 ms */
    struct scheduler *first; /* holds an offer of the whole host */
};

extern struct scene scene;

void scene_begin(enum awareness awareness, double failover_s);
/* Returns a test case whose tests must each call scene_begin. */
TCase *scenario_tcase(const char *name);

void pass(int64_t duration_ms);
/* Adds a framework, and returns once it has subscribed. */
struct scheduler *join(void);
/* Launches a task on the oldest offer, leaves the rest unfiltered, and returns once the task runs.
 */
struct sim_task *launch(struct scheduler *scheduler, const char *resources, int64_t duration_ms);
void decline(struct scheduler *scheduler, double refuse_s);
/* Cuts the connection for `outage_ms`. Both ends notice at once. */
void cut_off(struct dialer *dialer, int64_t outage_ms);

/* Runs the world until the scheduler holds `count` offers, and returns how long that took. */
int64_t time_to_offers(const struct scheduler *scheduler, size_t count);
/* These return the states of the first agent and the first framework, as the master lists them. */
const char *agent_state(void);
const char *first_framework_state(void);
