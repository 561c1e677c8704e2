/* Puts back what is removed from the work directory, or changed there, while the agent runs. These
 * block. */
#pragma once

#include <sys/stat.h>

#include "common/base/error.h"

struct upkeep {
    const char *work_dir;
    mode_t passage; /* who could pass through the directory at the start */
    ino_t spool;
    char *credential; /* the text of that file as last seen; may be NULL */
    int64_t credential_changed_ms;
};

struct upkeep upkeep_begin(const char *work_dir); /* borrows it */
void upkeep_free(struct upkeep *upkeep);
/* Fails if tasks cannot safely start. Sets *has_new_spool if that directory was replaced. */
int upkeep_repair(struct upkeep *upkeep, bool *has_new_spool, struct error *err);
