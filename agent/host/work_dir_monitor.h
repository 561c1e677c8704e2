/* Puts back what is removed from the work directory, or changed there, while the agent runs: its
 * mode, its layout, its lock and the agent's certificate. These functions block. */
#pragma once

#include <sys/stat.h>

#include "common/base/error.h"

struct work_dir_monitor {
    const char *work_dir;
    mode_t passage;   /* the bits of its first mode that are kept set */
    ino_t spool;      /* the directory of the spools, as last seen */
    char *credential; /* the text of agent.pem as last seen; may be NULL */
    int64_t credential_changed_ms;
};

struct work_dir_monitor work_dir_monitor_begin(const char *work_dir); /* borrows `work_dir` */
void work_dir_monitor_free(struct work_dir_monitor *monitor);
/* Fails if tasks cannot safely start. Sets *has_new_spool if that directory was replaced. */
int work_dir_monitor_repair(struct work_dir_monitor *monitor, bool *has_new_spool,
                            struct error *err);
