/* A history that users share. When it is full, the user with the most entries gives way, so nobody
 * can push out the few entries of another. A zeroed struct is empty. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

struct user_history {
    struct map users_by_name;
    struct list users;
    size_t count;
};

/* As the user's newest entry. A link that is in the history already moves. */
void user_history_add(struct user_history *history, const char *user, struct link *link);
void user_history_remove(struct user_history *history,
                         struct link *link); /* does nothing if it is absent */
/* The entries of the user with the most, oldest first; among equals, of the one who has added none
 * for longest. NULL if the history is empty. */
const struct list *user_history_largest(const struct user_history *history);
void user_history_free(struct user_history *history); /* once every entry is removed */
