/* The fixture of the scenarios: a world without delays or faults, other than those they cause. */
#pragma once

#include "tests/sim/suites.h"
#include "tests/sim/world.h"

#define HOST_SIZE "cpus:4;mem:4096"
#define SMALL_TASK "cpus:1;mem:128"

enum { NO_FILTER_GIVEN = -1, ENDLESS_MS = DAY_MS };

/* Long enough for anyone to dial again. */
enum { REDIAL_MS = 2 * SECOND_MS };

struct scene {
    struct world *world;
    struct host *host;       /* of HOST_SIZE; it registered at 0 ms */
    struct scheduler *first; /* holds an offer of the whole host */
};

extern struct scene scene;

void scene_begin(enum awareness awareness, double failover_s);
/* A test case whose tests each call scene_begin. */
TCase *scenario_tcase(const char *name);

void pass(int64_t duration_ms);
/* It has subscribed on return. */
struct scheduler *join(void);
/* On the oldest offer, leaving the rest unfiltered. It runs on return. */
struct job *launch(struct scheduler *scheduler, const char *resources, int64_t duration_ms);
void decline(struct scheduler *scheduler, double refuse_s);
/* For `outage_ms`. Both ends notice at once. */
void cut_off(struct dialer *dialer, int64_t outage_ms);

/* How long it takes until the scheduler holds `count` offers. */
int64_t time_to_offers(const struct scheduler *scheduler, size_t count);
/* As the master lists them. */
const char *agent_state(void);
const char *first_framework_state(void);
