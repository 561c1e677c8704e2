/* The agent's end of its launcher process (agent/helpers/shim/launcher.c), which it restarts if
 * that dies. A command that is given meanwhile is dropped, and on_restarted follows. */
#pragma once

#include "agent/launch/spec.h"
#include "agent/runtime/run_end.h"

struct event_base;
struct launcher;

struct launcher_handlers {
    void (*on_busy)(void *context, const char *run_id, const Activity *activity);
    void (*on_contained)(void *context, const char *run_id, const char *container_id,
                         const char *address);
    void (*on_started)(void *context, const char *run_id, uint32_t pid);
    /* `pid` is 0 if it never started. If it did, on_started may have been skipped. */
    void (*on_ended)(void *context, const char *run_id, uint32_t pid, const struct run_end *end);
    void (*on_resized)(void *context, const char *run_id, enum resize_result result,
                       const char *problem);
    void (*on_probed)(void *context, const char *run_id, enum probe_kind kind,
                      const struct probe_result *result);
    /* The run was not started, for want of a usable disk, and is to be asked about again now. */
    void (*on_retry)(void *context, const char *run_id);
    void (*on_restarted)(void *context); /* every run must be asked about again */
    void (*on_fatal)(void *context, const char *message);
};

/* Borrows `settings` and `handlers`. */
struct launcher *launcher_create(struct event_base *base, const struct launch_settings *settings,
                                 const struct launcher_handlers *handlers, void *context,
                                 struct error *err);
void launcher_destroy(struct launcher *launcher); /* tasks run on; accepts NULL */

/* Watches the run until it ends, and starts it if `may_start` and it has never been started. */
void launcher_supervise(struct launcher *launcher, const RunLaunch *launch,
                        const struct limits *limits, bool may_start);
void launcher_resize(struct launcher *launcher, const char *run_id, const struct limits *limits);
void launcher_probe(struct launcher *launcher, const RunLaunch *launch, const struct limits *limits,
                    enum probe_kind kind);
void launcher_kill(struct launcher *launcher, const char *run_id, int64_t grace_ms);
/* Removes the run's file, once its end is stored. */
void launcher_release(struct launcher *launcher, const char *run_id);
