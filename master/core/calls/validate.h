/* What makes a task invalid, tested in the order that Mesos tests it. */
#pragma once

#include "master/core/base/state.h"

struct candidate {
    const TaskInfo *task;
    const struct framework *framework;
    const struct agent *agent;
    struct resources resources;        /* the task's, already read */
    const struct resources *available; /* what is left of the offers */
    const char *role;                  /* the offers' */

    bool is_in_group;

    /* If it has an executor: its own, or its group's. */
    const ExecutorInfo *executor_info;
    struct resources executor_resources;
    const char *executor_digest;
    const struct task *executor; /* NULL if it is not running there yet */
};

bool has_custom_executor(const struct candidate *candidate);
/* The one that is run: the executor's, or the task's own. May be NULL. */
const CommandInfo *candidate_command(const struct candidate *candidate);

const char *candidate_user(const struct candidate *candidate);

int check_environment(const CommandInfo *command, struct error *err); /* accepts NULL */
int validate_task(const struct candidate *candidate, struct error *err);
