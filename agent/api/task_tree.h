/* The agent's runs in Mesos's order of things: frameworks have executors, and executors have tasks.
 * A command task is its own executor. What the caller may not see is left out. */
#pragma once

#include "agent/api/async_request.h"
#include "common/resources/convert.h"

struct census_task {
    const struct run_view *view;
    Task *task;
};

struct census_executor {
    const struct run_view *view; /* NULL if only its tasks are remembered */
    const char *run_id;
    ExecutorInfo *info;
    struct census_task *tasks;
    size_t task_count;
};

struct census_framework {
    FrameworkInfo *info;
    bool is_active; /* something of it has not ended */
    struct census_executor **executors;
    size_t executor_count;
};

struct census {
    struct census_framework **frameworks;
    size_t framework_count;
    struct census_executor **executors; /* of them all */
    size_t executor_count;
};

/* In the inquiry's arena. */
struct census census_take(struct inquiry *inquiry);
/* What the runs that have not ended hold. The caller frees it. */
struct resources census_used(const struct census *census);
/* Its own and its tasks'. */
void census_add_held(struct resources *bag, const struct census_executor *executor);

bool view_is_live(const struct run_view *view); /* accepts NULL */
ContainerStatus *view_container(struct inquiry *inquiry, const struct run_view *view);
const char *allocated_role(struct resource_list resources); /* or NULL */
