/* Arranges the runs of a view as Mesos shows them: frameworks have executors, and executors have
 * tasks. A command task is its own executor. What the caller may not see is left out. */
#pragma once

#include "agent/api/async_request.h"
#include "common/resources/convert.h"

struct task_tree_task {
    const struct run_view *view;
    Task *task;
};

struct task_tree_executor {
    const struct run_view *view; /* NULL if only its tasks are remembered */
    const char *run_id;
    ExecutorInfo *info;
    bool is_active; /* its end, or that of one of its tasks, has not been acknowledged */
    struct task_tree_task *tasks;
    size_t task_count;
};

struct task_tree_framework {
    FrameworkInfo *info;
    bool is_active; /* one of its executors is active */
    struct task_tree_executor **executors;
    size_t executor_count;
};

struct task_tree {
    struct task_tree_framework **frameworks;
    size_t framework_count;
    struct task_tree_executor **executors; /* of all frameworks */
    size_t executor_count;
};

/* The result is in the request's arena. */
struct task_tree task_tree_build(struct async_request *async);
/* Returns the resources of the runs that have not ended. The caller frees them. */
struct resources task_tree_used_resources(const struct task_tree *tree);
/* Adds the resources of the executor and its tasks, leaving out those that have ended. */
void task_tree_add_resources(struct resources *bag, const struct task_tree_executor *executor);

ContainerStatus *task_tree_container_status(struct async_request *async,
                                            const struct run_view *view);
