/* Tasks, agents and frameworks as Mesos's messages, for both generations of endpoints. */
#pragma once

#include "master/core/base/state.h"
#include "master/views/views.h"

enum task_category {
    TASKS_LIVE,
    TASKS_UNREACHABLE,
    TASKS_COMPLETED,
    TASK_LISTS,
    LIVE_EXECUTORS = TASK_LISTS,
    ENDED_EXECUTORS,
    REJECTED_TASKS /* which Mesos does not list */
};

/* What both generations call the lists of tasks. */
extern const char *const task_category_names[TASK_LISTS];

enum task_category task_category_of(const struct task *task);

/* These two leave out the resources, which the older endpoints write from the bag. */
Task *task_message(const struct master *master, const struct task *task,
                   const struct identity *reader, struct arena *arena);
ExecutorInfo *executor_message(const struct task *executor, const struct identity *reader,
                               struct arena *arena);
struct resource_list task_resource_list(const struct task *task, struct arena *arena);
TaskStatus *task_latest_status(const struct master *master, const struct task *task,
                               const struct identity *reader, struct arena *arena);

/* Known from the store, and not yet heard from. */
bool agent_is_recovered(const struct agent *agent);
bool agent_is_listed(const struct agent *agent); /* neither that nor unreachable */
bool agent_is_active(const struct agent *agent);
/* Without its three lists of resources. */
MasterResponseGetAgentsAgent *agent_message(const struct agent *agent, struct arena *arena);

TimeInfo *time_message(int64_t ms, struct arena *arena);
