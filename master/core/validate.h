/* What makes a task invalid, tested in the order that Mesos tests it. */
#pragma once

#include "master/core/state.h"

struct candidate {
    const TaskInfo *task;
    const struct framework *framework;
    const struct agent *agent;
    struct resources resources;        /* the task's, already read */
    const struct resources *available; /* what is left of the offers */
    const char *role;                  /* the offers' */

    /* If it has a custom executor. */
    struct resources executor_resources;
    char *executor_digest;       /* unless the executor has no command */
    const struct task *executor; /* NULL if it is not running there yet */
};

/* The one that is run: the executor's, or the task's own. May be NULL. */
const CommandInfo *task_command(const TaskInfo *task);

int validate_task(const struct candidate *candidate, struct error *err);
