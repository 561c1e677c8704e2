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
};

int validate_task(const struct candidate *candidate, struct error *err);
