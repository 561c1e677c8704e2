/* Finds what makes a work directory unfit for users' tasks although the agent itself can use it.
 * The agent's log, --check_config and `masterctl doctor` all report this. These functions block. */
#pragma once

#include "common/base/arena.h"
#include "common/base/users.h"

struct work_dir_flaw {
    const char *text;  /* the cause and its remedy */
    bool may_be_meant; /* a directory is open to a group or an ACL only, as a site may choose */
};

struct work_dir_flaws {
    struct work_dir_flaw *items;
    size_t count;
};

/* The directory need not exist yet. `user` may be NULL. If it is an ordinary user, a directory that
 * is open to a group is judged for that user. */
struct work_dir_flaws work_dir_find_flaws(const char *work_dir, const struct user_account *user,
                                          struct arena *arena);
/* Returns whether the modes let everyone who can have tasks here pass through to the sandboxes. */
bool work_dir_is_open_to_all(const char *work_dir);
