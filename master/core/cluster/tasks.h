/* The master's record of each task: what it holds, how it ends, and the capped history. */
#pragma once

#include "master/core/base/state.h"

/* Takes the ids, name, user, owner, command and executor from `row`, and copies `resources`.
 * `framework` is NULL for a task that no framework is waiting for. */
struct task *task_create(struct master *master, const TaskRow *row,
                         const struct resources *resources, struct agent *agent,
                         struct framework *framework);
/* Keeps a launch that was refused in the history, for people only. `row` has its end too. */
void task_note_rejection(struct master *master, const TaskRow *row);
bool task_is_executor(const struct task *task);
/* The run of the custom executor whose processes and sandbox it shares; or NULL. */
const char *task_host_run(const TaskRow *row);
int task_restore(struct master *master, const TaskRow *row, struct error *err);
/* Call after changing the row, or the state of the task's agent. It stores the task, settles what
 * it is charged for, and moves it to the history if nothing is left to do. */
void task_changed(struct master *master, struct task *task);
/* The agent's word on the task. A terminal state frees its resources. */
void task_set_latest(struct master *master, struct task *task, const RunState *latest);
/* The same, for a task that was launched by another master. */
void task_catch_up(struct master *master, struct task *task, const RunState *latest);
/* After taking an agent's reports. A run that has ended may have had the same ports as one that has
 * not, and releasing the one then frees what the other holds. */
void tasks_recount_used(struct agent *agent);
/* The framework has acknowledged its end. */
void task_complete(struct master *master, struct task *task);

/* Remembered, and sent again whenever the agent returns. `cause` follows "Killed ". */
void task_kill(struct master *master, struct task *task, const char *cause, int64_t grace_ms);
void task_resend_kill(struct master *master, const struct task *task);

#define FRAMEWORK_CAUSE "by its framework"
#define LOST_CAUSE "because it had been reported lost"

struct verdict {
    TaskState state;
    TaskStatusReason reason;
    const char *message;
    bool never_started;
};

/* Ends the task, as far as its framework is concerned, on the master's own word. If its true end is
 * known already, the framework is told that instead. */
void task_write_off(struct master *master, struct task *task, struct verdict verdict);
/* Kills a task that has no framework to tell. */
void task_abandon(struct master *master, struct task *task, const char *cause);
/* Its agent does not have it, or is being removed. */
void task_leave_agent(struct master *master, struct task *task);
/* Of one in the history. */
void task_erase(struct master *master, struct task *task);
/* It was given up for good, yet is still running: it holds resources until it has been killed. */
void task_readmit(struct master *master, struct task *task, struct agent *agent);

/* Under that id, the history included; or NULL. */
const struct task *task_newest_run(const struct master *master, const struct framework *framework,
                                   const char *task_id);
/* By task id or run id, preferring one that the peer may control and that has not ended. */
struct task *task_find(const struct request *request, const TaskName *name);
/* Whether the caller may control it, and see its command and messages. */
bool task_belongs_to(const struct task *task, const struct identity *caller);

/* Writes what has changed, and trims the history. */
void tasks_save(struct master *master);
void tasks_destroy(struct master *master);
