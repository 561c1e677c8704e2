/* Builds Mesos's messages for tasks and agents, for both the v0 endpoints and the operator API. A
 * message is in `arena`, and borrows from the model. */
#pragma once

#include "master/core/base/state.h"
#include "master/views/views.h"

/* A category says where Mesos lists a task. The first TASK_LISTS are its lists of tasks. */
enum task_category {
    TASKS_LIVE,
    TASKS_UNREACHABLE,
    TASKS_COMPLETED,
    TASK_LISTS,
    LIVE_EXECUTORS = TASK_LISTS,
    ENDED_EXECUTORS,
    REJECTED_TASKS /* which Mesos does not list */
};

/* These are the names of the lists of tasks, in the v0 endpoints and the operator API alike. */
extern const char *const task_category_names[TASK_LISTS];

enum task_category task_category_of(const struct task *task);

/* These two leave out the resources, which the v0 endpoints write from the bag. */
Task *task_message(const struct master *master, const struct task *task,
                   const struct identity *reader, struct arena *arena);
ExecutorInfo *executor_message(const struct task *executor, const struct identity *reader,
                               struct arena *arena);
struct resource_list task_resource_list(const struct task *task, struct arena *arena);
TaskStatus *task_latest_status(const struct master *master, const struct task *task,
                               const struct identity *reader, struct arena *arena);

/* Returns whether the agent is known from the store, and has not yet been heard from. */
bool agent_is_recovered(const struct agent *agent);
bool agent_is_listed(const struct agent *agent); /* neither recovered nor unreachable */
bool agent_is_active(const struct agent *agent);
/* Leaves out the agent's three lists of resources. */
MasterResponseGetAgentsAgent *agent_message(const struct agent *agent, struct arena *arena);

TimeInfo *time_message(int64_t ms, struct arena *arena);
