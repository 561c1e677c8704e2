/* A framework on the real logic of libmezzo. It keeps its offers and tracks its tasks; what it does
 * about them is up to `react`, or to a scenario. The world owns schedulers and their tasks. */
#pragma once

#include "agent/runtime/run_end.h"
#include "common/base/rng.h"
#include "common/libmezzo/driver.h"
#include "tests/sim/dialer.h"

enum sim_task_phase { PHASE_WAITING, PHASE_LAUNCHED, PHASE_ENDED };

/* One task id. It is launched again whenever it is said never to have started. */
struct sim_task {
    const char *id;
    const char *resources; /* amounts: "cpus:1;ports:2" */
    int64_t duration_ms;
    int exit_code;
    bool ignores_sigterm;
    bool cannot_start;
    bool in_executor;
    bool in_group;
    bool is_checked;
    bool is_unhealthy;
    bool takes_volume; /* if there is one in the offer */
    struct link link;

    /* What its framework knows. */
    enum sim_task_phase phase;
    TaskState told;
    int64_t launched_ms;
    unsigned launches;
    bool invalid; /* this launch is invalid on purpose */

    /* What really happened. (supervisor.c) */
    bool started;
    bool running;
    struct run_end true_end;
};

struct held_offer {
    Offer *offer;
    struct link link;
};

enum awareness { PLAIN, PARTITION_AWARE };

struct scheduler {
    struct world *world;
    const char *name;
    const char *role; /* may be NULL */
    char instance[UUID_TEXT_SIZE];
    struct driver *driver;
    struct dialer dialer;
    enum awareness awareness;
    double failover_s;
    bool gone;
    struct list offers; /* oldest first */
    struct list tasks;
    unsigned rescinds;

    /* `react` is called soon after each event, unless it is NULL. */
    timer_fn *react;
    struct timer reaction;
    bool suppressed;
    bool states_demand;
    const struct sim_task *demanded;
    struct task_array *array; /* if set, the framework runs this array and reacts at once */
};

struct scheduler *scheduler_create(struct world *world, enum awareness awareness,
                                   double failover_s);
/* Call these two only before the scheduler has connected. */
void scheduler_set_role(struct scheduler *scheduler, const char *role);
void scheduler_set_owner(struct scheduler *scheduler, struct identity owner);
void scheduler_destroy(struct scheduler *scheduler);
/* A new process takes over the framework, with a libmezzo that knows none of its tasks. */
void scheduler_fail_over(struct scheduler *scheduler);
/* Sends a last frame and exits. */
void scheduler_leave(struct scheduler *scheduler, const Frame *last_frame);

struct sim_task *scheduler_add_task(struct scheduler *scheduler, const char *resources,
                                    int64_t duration_ms);
void scheduler_kill(struct scheduler *scheduler, const struct sim_task *task);

/* These answer the oldest offer. A negative `refuse_s` leaves out the filter. A launch does nothing
 * and returns false if the task does not fit. */
bool scheduler_launch(struct scheduler *scheduler, struct sim_task *task, double refuse_s);
/* Launches all the tasks on one offer, or none. */
bool scheduler_launch_all(struct scheduler *scheduler, struct sim_task **tasks, size_t count,
                          double refuse_s);
void scheduler_decline(struct scheduler *scheduler, double refuse_s);
