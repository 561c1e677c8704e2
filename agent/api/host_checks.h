/* Looks for faults of the host that no task could have caused: it writes to the work directory, and
 * runs the operator's health-check program. Each check has a thread, so a hung one is noticed. */
#pragma once

#include "agent/launch/cgroup_roots.h"
#include "common/net/loop.h"

struct host_check_settings {
    const char *work_dir;
    const struct cgroup_roots *cgroups;
    const char *program; /* may be NULL */
    int64_t interval_ms;
    int64_t timeout_ms;
    int64_t min_free_disk;
};

/* As for node_set_host_health. */
typedef void host_health_fn(void *context, const char *trouble, const char *fault);

struct host_checks;

/* Borrows `settings`. Until the program has answered once, that wait is reported as trouble. */
struct host_checks *host_checks_create(struct event_base *base,
                                       const struct host_check_settings *settings,
                                       host_health_fn *on_health, void *context);
void host_checks_destroy(struct host_checks *checks); /* accepts NULL */
/* Something has gone wrong that the disk may be to blame for. */
void host_checks_look_at_disk(struct host_checks *checks);
