#include "common/base/user_history.h"

struct history_user {
    char *name;
    struct list entries;
    struct link link; /* the user who added last is at the end */
};

void user_history_add(struct user_history *history, const char *user, struct link *link)
{
    user_history_remove(history, link);
    struct history_user *owner = map_get(&history->users_by_name, user);
    if (!owner) {
        owner = NEW(struct history_user, .name = xstrdup(user));
        map_put(&history->users_by_name, owner->name, owner);
    }
    list_append(&history->users, &owner->link);
    list_append(&owner->entries, link);
    history->count++;
}

void user_history_remove(struct user_history *history, struct link *link)
{
    if (!link->list)
        return;
    struct history_user *owner = CONTAINER_OF(link->list, struct history_user, entries);
    list_remove(link);
    history->count--;
    if (owner->entries.count)
        return;
    map_remove(&history->users_by_name, owner->name);
    list_remove(&owner->link);
    free(owner->name);
    free(owner);
}

const struct list *user_history_largest(const struct user_history *history)
{
    const struct list *largest = NULL;
    LIST_EACH (user, &history->users, struct history_user, link) {
        if (!largest || user->entries.count > largest->count)
            largest = &user->entries;
    }
    return largest;
}

void user_history_free(struct user_history *history)
{
    map_free(&history->users_by_name);
}
