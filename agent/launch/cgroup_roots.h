/* Where this agent makes its runs' cgroups: a directory of its own in each hierarchy, beneath the
 * agent's own cgroup or the one that --cgroups_root names. */
#pragma once

#include "agent/runtime/cgroup.h"
#include "common/base/arena.h"

struct cgroup_roots {
    struct cgroup tasks; /* zeroed if cgroups cannot be used */
    const char *daemons; /* on version 2, where the launcher is to go; or NULL */
    bool controls_devices;
};

/* `given` may be NULL. On failure `roots` is zeroed. */
int cgroup_roots_find(struct cgroup_roots *roots, const char *given, const char *work_dir,
                      struct arena *arena, struct error *err);
/* Makes the directories again if they have gone, and tries making a cgroup in each. It may
 * block. */
int cgroup_roots_check(const struct cgroup_roots *roots, struct error *err);
/* Removes the directories that no run is using. */
void cgroup_roots_tidy(const struct cgroup_roots *roots);
