/* What a driver gives to the agent's core: its settings, and the functions by which it acts.
 *
 * The supervisor is whatever starts and watches processes: the launcher with its shims, or the
 * simulator's stand-in for them. */
#pragma once

#include "agent/core/limits.h"
#include "agent/runtime/run_end.h"
#include "common/model/journal.h"
#include "common/model/mesos_rules.h"

struct executor_timeouts {
    int64_t registration_ms;   /* counted from the executor's start */
    int64_t reregistration_ms; /* counted from the loss of its stream, or the agent's start */
    int64_t shutdown_grace_ms; /* for an executor that names no period of its own */
};

/* None of these may call back into the core. */
struct node_io {
    void *context;
    /* Sends a frame to the master. */
    void (*send)(void *context, const Frame *frame);
    /* Watches the run until it ends, and starts it if `may_start` and it has never been started.
     * Asking twice, even across a restart of the agent, must not run it twice. */
    void (*supervise)(void *context, const RunLaunch *launch, const struct limits *limits,
                      bool may_start);
    void (*kill)(void *context, const char *run_id, int64_t grace_ms);
    /* The run's end is stored, so the supervisor may delete its own record of the run. */
    void (*release)(void *context, const char *run_id);
    struct journal_sink store;
    /* Writes to an executor's stream. Returns false if the stream is now full, and the core then
     * waits for node_executor_has_room. */
    bool (*send_event)(void *stream, const ExecutorEvent *event);
    void (*end_stream)(void *stream);
    /* Changes a run's limits; node_run_resized brings the result. NULL if runs have no limits. */
    void (*resize)(void *context, const char *run_id, const struct limits *limits);
    /* Tries a check once; node_run_probed brings the result. */
    void (*probe)(void *context, const RunLaunch *launch, const struct limits *limits,
                  enum probe_kind kind);
    /* Deletes the spool of an attached run, whose output nobody awaits any more. May be NULL. */
    void (*drop_spool)(void *context, const char *run_id);
};
