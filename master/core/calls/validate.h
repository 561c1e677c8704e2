/* Decides whether a task is valid. The checks run in the order of Mesos's, and change nothing.
 * Whether it may run as its user, such as root, is decided in run_as.h. */
#pragma once

#include "master/core/base/state.h"

/* A proposed task is one that an ACCEPT asks to launch, with all that is needed to check it.
 * accept.c owns it. */
struct proposed_task {
    const TaskInfo *task;
    const struct framework *framework;
    const struct agent *agent;
    struct resources resources;        /* the task's, already read */
    const struct resources *available; /* what is left of the offers */
    const char *role;                  /* of the offers */
    bool is_in_group;
    const char *user; /* as whom its command is run, once accept.c has authorized it */

    /* These are set if the task or its group has an executor. */
    const ExecutorInfo *executor_info;
    struct resources executor_resources;
    const char *executor_digest;
    const struct task *executor; /* NULL if it is not running on the agent yet */
};

bool proposed_task_has_custom_executor(const struct proposed_task *proposed);
/* Returns the command that is run: the custom executor's, or else the task's own. It may be
 * NULL. */
const CommandInfo *proposed_task_command(const struct proposed_task *proposed);
/* Returns the user that this command names, or else the framework's. */
const char *proposed_task_named_user(const struct proposed_task *proposed);

int validate_task(const struct proposed_task *proposed, struct error *err);
/* Accepts a NULL command. */
int validate_environment(const CommandInfo *command, struct error *err);
