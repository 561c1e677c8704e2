/* Tells the driver which tasks, frameworks and agents have changed, for Mesos's event stream, and
 * keeps count of the tasks in each state. */
#pragma once

#include "master/core/base/state.h"

/* Call this once the task's state is settled. `should_announce` is false for a restored task, which
 * is only counted. */
void announce_task_change(struct master *master, struct task *task, bool should_announce);
/* Counts a task's end in the metrics. Call this for a rejected task too. */
void announce_count_end(struct master *master, TaskState state, bool has_reason,
                        TaskStatusReason reason);
/* Takes the task out of the count of its state, unless that is terminal. */
void announce_forget_task(struct master *master, struct task *task);
void announce_agent_change(struct master *master, struct agent *agent, bool is_present);
/* Queues the framework for announce_frameworks. */
void announce_framework_change(struct master *master, struct framework *framework);
/* Announces the queued frameworks. Live ones must be announced before their tasks, and removed ones
 * after, so a removal stays queued until a call with `removed`. */
void announce_frameworks(struct master *master, bool removed);
/* These three keep subscribers from being told of something as new, because it was restored or
 * never launched. */
void announce_skip_agent(struct agent *agent);
void announce_skip_framework(struct framework *framework);
void announce_skip_task(struct task *task);
void announce_forget_framework(struct framework *framework);
