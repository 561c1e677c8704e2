/* Tells the driver which tasks, frameworks and agents have changed, for Mesos's event stream, and
 * keeps count of the tasks in each state. */
#pragma once

#include "master/core/base/state.h"

/* Once it is settled. A task that was restored is no news. */
void changes_note_task(struct master *master, struct task *task, bool is_news);
/* For one that is rejected too. */
void changes_count_end(struct master *master, TaskState state, bool has_reason,
                       TaskStatusReason reason);
void changes_forget_task(struct master *master, struct task *task);
void changes_note_agent(struct master *master, struct agent *agent, bool is_present);
void changes_note_framework(struct master *master, struct framework *framework);
/* Those that live are announced before their tasks, and those that were removed after. */
void changes_announce_frameworks(struct master *master, bool removed);
/* Subscribers are not told of these three as new: they were restored, or never launched. */
void changes_skip_agent(struct agent *agent);
void changes_skip_framework(struct framework *framework);
void changes_skip_task(struct task *task);
void changes_forget_framework(struct framework *framework);
