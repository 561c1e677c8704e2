/* A history that users share. It tells its owner whose entry to drop when it is full: that of the
 * user with the most, so that nobody can push out the few entries of another. It owns none of the
 * entries. A zeroed struct is empty. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct user_history {
    struct map users_by_name;
    struct list users;
    size_t count;
};

/* Adds `link` as the user's newest entry. A link that is in the history already moves. */
void user_history_add(struct user_history *history, const char *user, struct link *link);
/* Does nothing if `link` is not in the history. */
void user_history_remove(struct user_history *history, struct link *link);
/* Returns the entries of the user with the most, oldest first. Among equals it picks the user who
 * has added none for longest. Returns NULL if the history is empty. */
const struct list *user_history_largest(const struct user_history *history);
void user_history_free(struct user_history *history); /* once every entry is removed */
