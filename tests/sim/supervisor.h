/* The processes of a host and their run files, which behave as mezzo-shim makes them: both outlive
 * the agent, and a run file keeps its run from being started again. This is the ground truth. */
#pragma once

#include "tests/sim/host.h"

enum process_state { PROCESS_STARTING, PROCESS_RUNNING, PROCESS_ENDED };

/* Its host lists a process for as long as it lives or has a run file. */
struct process {
    struct host *host;
    struct sim_task *task; /* a placeholder, for an executor */
    /* NULL unless the process is an executor */
    struct fake_executor *executor;
    char *run_id;
    struct resources resources;
    enum process_state state;
    uint32_t pid; /* 0 unless it has started */
    struct run_end end;
    bool has_run_file;
    bool orphan; /* its agent was wiped, and cannot account for it */
    struct timer change;
    struct timer report_timer;
    struct link link;
};

/* Marks the task as started, and decides how it will end now that its host is known. */
void supervisor_begin_task(struct sim_task *task, struct host *host);
/* Makes the process exit after the delay, unless it ends sooner anyway. */
void process_exit_after(struct process *process, int64_t delay_ms, int status);

/* These are callbacks for `struct node_io`. */
void supervisor_watch(void *context, const RunLaunch *launch, const struct limits *limits,
                      bool may_start);
void supervisor_kill(void *context, const char *run_id, int64_t grace_ms);
void supervisor_probe(void *context, const RunLaunch *launch, const struct limits *limits,
                      enum probe_kind kind);
void supervisor_release(void *context, const char *run_id);

/* Reports the state of every process again, as a new launcher does. */
void supervisor_report_all(struct host *host);
void supervisor_orphan_all(struct host *host, bool remove_run_files);
/* Every process dies unseen. Run files are never synced, so each may be lost. */
void supervisor_reboot(struct host *host);
void supervisor_destroy(struct host *host);
