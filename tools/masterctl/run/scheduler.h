/* The framework behind `masterctl run`: it launches one task or an array, and sees each to its end.
 * It acknowledges a task's end only once it has copied the task's output.
 *
 * If the connection is lost, libmezzo reconnects and the tasks run on. The master decides how long
 * it waits before it kills them (master/core/cluster/framework_lifecycle.h). */
#pragma once

#include "common/libmezzo/unexported.h"
#include "common/resources/resources.h"
#include "tools/masterctl/lib/tail.h"
#include "tools/masterctl/run/progress.h"
#include "tools/masterctl/run/stdin_sender.h"

struct scheduler {
    /* The caller sets the members of this group. `task` has empty ids, no resources, and the index
     * as its first variable. */
    struct mezzo *mezzo;
    const TaskInfo *task;
    const char *id_prefix;
    struct resources size;
    int64_t retries;
    bool has_input;     /* its one task gets our standard input */
    bool ignores_input; /* an array leaves the input unread, and has yet to say so */
    struct progress progress;

    char *framework_id;
    uint64_t next_index;
    struct list relaunches; /* tasks that failed or were dropped on the way, to be launched again */
    struct map hosts;       /* those that have been offered, if there are retries */
    struct arena host_names;
    struct map tasks;
    struct list unwatched; /* launched; their output is not being copied yet */
    struct list watched;
    size_t draining; /* tasks that have ended, with output still to be copied */
    uint64_t draining_bytes;
    struct tail_group *tails;
    struct stdin_sender *stdin_sender; /* NULL without input */
    struct event *tick;

    bool suppressed;
    bool stopped_launching;
    bool is_cancelled;
    bool cannot_write;
    bool lacks_output;
    bool is_asking_why;
    int64_t last_launch_ms;
    int64_t last_asked_ms;
    char *last_reason;

    int exit_code; /* of the one task, or of whatever ended the work early */
};

void scheduler_start(struct scheduler *scheduler); /* before mezzo_run */

/* These are the handlers for mezzo_create and mezzo_set_notice_handler. Their context is the
 * scheduler. */
void scheduler_on_event(struct mezzo *mezzo, const SchedulerEvent *event, void *scheduler);
void scheduler_on_notice(struct mezzo *mezzo, enum mezzo_notice notice, const char *message,
                         void *argument);

/* Says once that an array is leaving input unread. */
void scheduler_look_for_input(struct scheduler *scheduler);

/* Launches no more, and kills what runs. The scheduler still waits for those tasks to end. */
void scheduler_cancel(struct scheduler *scheduler, int exit_code);
void scheduler_free(struct scheduler *scheduler);
