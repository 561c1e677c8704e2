/* Tells the driver which tasks, frameworks and agents have changed, for Mesos's event stream, and
 * keeps count of the tasks in each state. */
#pragma once

#include "master/core/base/state.h"

/* Once it is settled. A task that was restored is no news. */
void announce_task_change(struct master *master, struct task *task, bool should_announce);
/* For one that is rejected too. */
void announce_count_end(struct master *master, TaskState state, bool has_reason,
                        TaskStatusReason reason);
void announce_forget_task(struct master *master, struct task *task);
void announce_agent_change(struct master *master, struct agent *agent, bool is_present);
void announce_framework_change(struct master *master, struct framework *framework);
/* Those that live are announced before their tasks, and those that were removed after. */
void announce_frameworks(struct master *master, bool removed);
/* Subscribers are not told of these three as new: they were restored, or never launched. */
void announce_skip_agent(struct agent *agent);
void announce_skip_framework(struct framework *framework);
void announce_skip_task(struct task *task);
void announce_forget_framework(struct framework *framework);
