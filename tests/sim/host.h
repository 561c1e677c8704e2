/* A machine, and the agent's process on it, which drives the real core as mezzo-agent does. The
 * world owns every host. */
#pragma once

#include "agent/core/node.h"
#include "common/resources/convert.h"
#include "tests/sim/dialer.h"
#include "tests/sim/disk.h"

enum flaw { NO_FLAW, FAILS_TASKS, EXECUTORS_EXIT, EXECUTORS_HANG };

enum { FLAWED_RUN_MS = 10 }; /* how long a task or executor lasts that a flaw makes fail */

struct host {
    struct world *world;
    const char *name;
    const char *ip;
    const char *resources; /* as --resources has them */
    int64_t resized_ms;
    unsigned boots;
    enum flaw flaw;
    struct list processes; /* supervisor.c */
    int64_t skew_ms;       /* of its wall clock */
    unsigned incarnation;  /* how often the agent has stopped */
    struct timer fault_ends;
    unsigned started_tasks;
    int64_t busy_ms; /* over all tasks that have started, to their planned ends */

    struct node *core; /* NULL while the agent is down */
    struct disk disk;
    struct dialer dialer;
    struct timer timer; /* to settle, or to restart */
    unsigned statuses_sent;
    unsigned acks_received;
    bool is_registered;
    bool is_leaving;
    bool hides_stamp; /* as a released agent, which has none */
};

struct host *host_create(struct world *world, const char *resources);
void host_destroy(struct host *host);

/* Creates a core as the host's agent would, with nothing restored yet. */
struct node *host_create_core(const struct host *host, const struct node_io *io);
/* Returns the core, for the caller to give it an input, and schedules the settling that must
 * follow. */
struct node *host_feed(struct host *host);

struct instant host_now(const struct host *host);
bool host_is_awake(const struct host *host);
/* Returns whether the agent is registered, and would answer a ping at once. */
bool host_is_responsive(const struct host *host);
/* For a timer's callback that has an event for the agent. If the agent is paused, returns true and
 * makes the timer fire again when it resumes. */
bool host_is_paused(const struct host *host, struct timer *timer);

/* Pauses the agent, as SIGSTOP does. */
void host_pause(struct host *host, int64_t pause_ms);
/* Fails the host's health checks and its commits, as a failing disk would. */
void host_fail_checks(struct host *host, int64_t duration_ms);

/* Crashes the agent and leaves its tasks running. host_resize, host_wipe and host_reboot each begin
 * with such a crash. */
void host_crash(struct host *host, int64_t down_ms);
void host_resize(struct host *host, const char *resources, int64_t down_ms);
/* The agent loses its database, and perhaps the run files, but keeps its key. */
void host_wipe(struct host *host, bool run_files_too, int64_t down_ms);
void host_reboot(struct host *host, int64_t down_ms);
