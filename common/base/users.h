/* Looks up Unix users and groups. Any thread may call these, and each may block on a directory
 * service. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

struct user_account {
    char *name; /* as the directory spells it */
    char *home;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
};

/* Fills in `account`, which the caller releases with user_account_free. */
int user_look_up(const char *name, struct user_account *account, struct error *err);
void user_account_free(struct user_account *account);

char *user_name_of(uid_t uid);                 /* NULL if there is none; the caller frees it */
bool user_id_of(const char *name, uid_t *uid); /* false if there is no such user */
bool user_is_in_group(const char *user, const char *group);
