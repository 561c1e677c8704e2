/* The flags that give the size of a task and where it may run, for `run` and `why`. */
#pragma once

#include "tools/masterctl/lib/ctl.h"

struct task_size {
    double cpus;
    int64_t mem;
    int64_t disk;
    int64_t gpus;
    int64_t ports;
    const char *other;
    const char *role;
    struct flag_list constraints;
};

extern const struct flag task_size_flags[];
/* Exits if the size is impossible. The caller frees the result. */
struct resources task_size_resources(const struct ctl *ctl, const struct task_size *task_size);
/* Returns NULL if there are none, and exits if one is malformed. */
SchedulerOfferConstraintsRoleConstraints *task_size_constraints(struct ctl *ctl,
                                                                const struct task_size *task_size);
