#include "agent/host/work_dir_monitor.h"

#include <errno.h>
#include <unistd.h>

#include "agent/runtime/spool_format.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/file.h"

struct work_dir_monitor work_dir_monitor_begin(const char *work_dir)
{
    struct stat status = { 0 };
    stat(work_dir, &status);
    return (struct work_dir_monitor){ .work_dir = work_dir,
                                      .passage = status.st_mode & (S_IRWXU | S_IXGRP | S_IXOTH) };
}

void work_dir_monitor_free(struct work_dir_monitor *monitor)
{
    free(monitor->credential);
}

static bool is_missing(const struct work_dir_monitor *monitor, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", monitor->work_dir, name);
    return access(path, F_OK) < 0 && errno == ENOENT;
}

/* Without this file, the agent's next start would need a new join token. */
static int keep_credential(struct work_dir_monitor *monitor, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/tls", monitor->work_dir);
    AUTO_FREE char *path = xasprintf("%s/agent.pem", directory);
    struct stat status;
    if (stat(path, &status) == 0) {
        if (monitor->credential && file_time_ms(status.st_ctim) == monitor->credential_changed_ms)
            return 0;
        free(monitor->credential);
        monitor->credential = file_read_text(path, err);
        monitor->credential_changed_ms = file_time_ms(status.st_ctim);
        return 0;
    }
    if (errno != ENOENT || !monitor->credential)
        return 0;
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    return file_replace(path, monitor->credential, 0600, err);
}

int work_dir_monitor_repair(struct work_dir_monitor *monitor, bool *has_new_spool,
                            struct error *err)
{
    const char *work_dir = monitor->work_dir;
    AUTO_FREE char *spool = xasprintf("%s/" SPOOL_DIRECTORY, work_dir);
    struct stat status;
    if (stat(work_dir, &status) == 0 && (status.st_mode & monitor->passage) != monitor->passage)
        chmod(work_dir, status.st_mode | monitor->passage);
    if (work_dir_repair(work_dir, err) < 0)
        return -1;
    if (stat(spool, &status) == 0) {
        *has_new_spool = monitor->spool && monitor->spool != status.st_ino;
        monitor->spool = status.st_ino;
    }
    /* The descriptor stays open for the rest of the agent's life, as the first one does. */
    if ((is_missing(monitor, "lock") && lock_directory(work_dir, err) < 0) ||
        keep_credential(monitor, err) < 0)
        return -1;
    if (is_missing(monitor, "agent.db"))
        return error_set(err, "store tasks until it is restarted: %s/agent.db was deleted",
                         work_dir);
    return 0;
}
