/* What the agent's endpoints may show of the core at one moment. Taking it is cheap, and nothing in
 * it changes afterwards, so another thread can read it. Take and free it on the core's thread. */
#pragma once

#include "agent/core/node.h"

enum { MAX_MILESTONES = 6, MAX_COMPLETED_RUNS = 200, MAX_OUTCOMES = 64, ADDRESS_TEXT_SIZE = 46 };

/* What never changes of a run. Its launch has no environment, `data` or secret. */
struct run_description {
    size_t references;
    char *run_id;
    char *framework_id;
    char *id;          /* of the task or executor */
    char *executor_id; /* the same, unless it runs in one */
    char *host_run_id; /* of that executor; otherwise NULL */
    char *user;
    char *owner;
    struct buf launch; /* a packed RunLaunch */
};

/* The statuses since the agent started. A repeat of a state replaces the one before. */
struct milestones {
    struct milestone {
        TaskState state;
        double timestamp;
        bool has_healthy;
        bool healthy;
    } items[MAX_MILESTONES];
    size_t count;
};

struct run_view {
    struct run_description *description;
    struct milestones milestones;
    struct limits limits; /* just its own amounts of cpu and memory */
    TaskState state;
    uint32_t pid;
    char address[ADDRESS_TEXT_SIZE]; /* empty unless its container has its own */
    bool has_sandbox;                /* of its own */
    bool has_processes;              /* likewise */
    bool is_queued;                  /* for its executor */
    bool is_being_killed;
    bool is_completed; /* its end has been acknowledged */
};

/* Since the agent started. */
struct node_counts {
    struct outcome_count {
        TaskState state;
        bool has_reason;
        TaskStatusReason reason;
        uint64_t tasks;
    } outcomes[MAX_OUTCOMES];
    size_t outcome_count;
    uint64_t ended_executors; /* a command task is its own */
    uint64_t launch_errors;
    uint64_t status_updates;
    uint64_t stray_updates;
    uint64_t framework_messages;
    uint64_t dropped_framework_messages;
};

struct node_view {
    char *id; /* these two are NULL until they are known */
    char *ip;
    bool is_registered;
    struct node_counts counts;
    struct run_view *runs; /* the completed first, and older before newer */
    size_t run_count;
};

struct node_view node_take_view(struct node *node);
void node_view_free(struct node_view *view);
