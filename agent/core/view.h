/* What the agent's endpoints may show of the core at one moment. Taking a view is cheap, and
 * nothing in it changes afterwards, so another thread can read it. Take and free it on the core's
 * thread. history.c implements this. */
#pragma once

#include "agent/core/limits.h"
#include "common/model/mesos_rules.h"

struct node;

enum { MAX_PAST_STATUSES = 6, MAX_COMPLETED_RUNS = 200, MAX_OUTCOMES = 64, ADDRESS_TEXT_SIZE = 46 };

/* The parts of a run that never change. Its launch has no environment, `data` or secret. */
struct run_description {
    size_t references;
    char *run_id;
    char *framework_id;
    char *id;              /* of the task or executor */
    char *executor_id;     /* equals `id`, unless the run is a task in an executor */
    char *executor_run_id; /* NULL unless the run is a task in an executor */
    char *user;
    char *owner;
    struct buf launch; /* a packed RunLaunch */
};

/* A run's statuses since the agent started. A repeat of a state replaces the one before. */
struct past_statuses {
    struct past_status {
        TaskState state;
        double timestamp;
        bool has_healthy;
        bool healthy;
    } items[MAX_PAST_STATUSES];
    size_t count;
};

struct run_view {
    struct run_description *description;
    struct past_statuses past_statuses;
    struct limits limits; /* only cpus and memory, and without an executor's tasks */
    TaskState state;
    uint32_t pid;
    char address[ADDRESS_TEXT_SIZE]; /* empty unless its container has its own */
    bool has_sandbox;                /* of its own */
    bool has_processes;              /* of its own */
    bool is_queued;                  /* it waits to be handed to its executor */
    bool is_being_killed;
    bool is_completed; /* its end has been acknowledged */
};

/* Counts since the agent started. */
struct node_counts {
    struct outcome_count {
        TaskState state;
        bool has_reason;
        TaskStatusReason reason;
        uint64_t tasks;
    } outcomes[MAX_OUTCOMES];
    size_t outcome_count;
    uint64_t ended_executors; /* a command task counts as its own executor */
    uint64_t launch_errors;
    uint64_t status_updates;
    uint64_t invalid_updates;
    uint64_t framework_messages;
    uint64_t dropped_framework_messages;
};

struct node_view {
    char *id; /* NULL until it is known */
    char *ip; /* NULL until it is known */
    bool is_registered;
    struct node_counts counts;
    struct run_view *runs; /* the completed first, and older before newer */
    size_t run_count;
};

struct node_view node_take_view(struct node *node);
void node_view_free(struct node_view *view);

/* Returns false for NULL. */
static inline bool run_view_is_live(const struct run_view *view)
{
    return view && !task_state_is_terminal(view->state);
}
