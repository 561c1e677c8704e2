#include "agent/host/work_dir_monitor.h"

#include <errno.h>
#include <unistd.h>

#include "agent/runtime/spool_format.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/file.h"

struct upkeep upkeep_begin(const char *work_dir)
{
    struct stat status = { 0 };
    stat(work_dir, &status);
    return (struct upkeep){ .work_dir = work_dir,
                            .passage = status.st_mode & (S_IRWXU | S_IXGRP | S_IXOTH) };
}

void upkeep_free(struct upkeep *upkeep)
{
    free(upkeep->credential);
}

static bool is_missing(const struct upkeep *upkeep, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", upkeep->work_dir, name);
    return access(path, F_OK) < 0 && errno == ENOENT;
}

/* Without it, the agent's next start would need a new join token. */
static int keep_credential(struct upkeep *upkeep, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/tls", upkeep->work_dir);
    AUTO_FREE char *path = xasprintf("%s/agent.pem", directory);
    struct stat status;
    if (stat(path, &status) == 0) {
        if (upkeep->credential && file_time_ms(status.st_ctim) == upkeep->credential_changed_ms)
            return 0;
        free(upkeep->credential);
        upkeep->credential = file_read_text(path, err);
        upkeep->credential_changed_ms = file_time_ms(status.st_ctim);
        return 0;
    }
    if (errno != ENOENT || !upkeep->credential)
        return 0;
    if (make_directories(directory, 0700, err) < 0)
        return -1;
    return file_replace(path, upkeep->credential, 0600, err);
}

int upkeep_repair(struct upkeep *upkeep, bool *has_new_spool, struct error *err)
{
    const char *work_dir = upkeep->work_dir;
    AUTO_FREE char *spool = xasprintf("%s/" SPOOL_DIRECTORY, work_dir);
    struct stat status;
    if (stat(work_dir, &status) == 0 && (status.st_mode & upkeep->passage) != upkeep->passage)
        chmod(work_dir, status.st_mode | upkeep->passage);
    if (work_dir_repair(work_dir, err) < 0)
        return -1;
    if (stat(spool, &status) == 0) {
        *has_new_spool = upkeep->spool && upkeep->spool != status.st_ino;
        upkeep->spool = status.st_ino;
    }
    /* The descriptor stays open for the rest of the agent's life, as the first one does. */
    if ((is_missing(upkeep, "lock") && lock_directory(work_dir, err) < 0) ||
        keep_credential(upkeep, err) < 0)
        return -1;
    if (is_missing(upkeep, "agent.db"))
        return error_set(err, "store tasks until it is restarted: %s/agent.db was deleted",
                         work_dir);
    return 0;
}
