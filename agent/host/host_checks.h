/* Looks for faults of the host that no task could have caused: it writes to the work directory, and
 * runs the operator's health-check program. It also watches the room in that directory, and repairs
 * its layout. Each check has a thread, so a hung one is noticed. */
#pragma once

#include "agent/launch/cgroup_roots.h"
#include "common/base/disk.h"
#include "common/loop/loop.h"

struct host_check_settings {
    const char *work_dir;
    const struct cgroup_roots *cgroups;
    const char *program; /* may be NULL */
    int64_t interval_ms;
    int64_t timeout_ms;
    int64_t min_free_disk;
};

struct host_check_handlers {
    /* `error` and `fault` are as for node_set_host_health. */
    void (*on_health)(void *context, const char *error, const char *fault);
    void (*on_space)(void *context, struct disk_space disk); /* called several times a second */
    void (*on_new_spool)(void *context); /* the directory of the spools has been replaced */
};

struct host_checks;

/* Borrows `settings` and `handlers`. Until the program has answered once, that wait is reported as
 * an error. */
struct host_checks *host_checks_create(struct event_base *base,
                                       const struct host_check_settings *settings,
                                       const struct host_check_handlers *handlers, void *context);
void host_checks_destroy(struct host_checks *checks); /* accepts NULL */
/* Says who or what takes up a full disk, or with NULL that this is not known. Copies the text. */
void host_checks_set_holder(struct host_checks *checks, const char *holder);
/* Checks the disk at once, after a failure that the disk may have caused. */
void host_checks_check_disk_now(struct host_checks *checks);
