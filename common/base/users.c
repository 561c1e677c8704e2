#include "common/base/users.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>

/* These leave room for the largest entries that directory services return: groups with many
 * members. */
enum { USER_ENTRY_SIZE = 16 << 10, GROUP_ENTRY_SIZE = 4 << 20, USUAL_GROUPS = 64 };

static int look_up_groups(struct user_account *account)
{
    for (int room = USUAL_GROUPS, count = room; room <= NGROUPS_MAX; room = MAX(count, room + 1)) {
        account->groups = xreallocarray(account->groups, (size_t)room, sizeof(gid_t));
        count = room;
        if (getgrouplist(account->name, account->gid, account->groups, &count) >= 0) {
            account->group_count = (size_t)count;
            return 0;
        }
    }
    return -1;
}

int user_look_up(const char *name, struct user_account *account, struct error *err)
{
    char space[USER_ENTRY_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;
    int problem = getpwnam_r(name, &entry, space, sizeof(space), &found);
    if (!found && problem && problem != ENOENT && problem != ESRCH)
        return error_sys(err, problem, "look up the user '%s'", name);
    if (!found)
        return error_set(err, "the user '%s' does not exist on that host", name);
    *account = (struct user_account){ .name = xstrdup(entry.pw_name),
                                      .home = xstrdup(entry.pw_dir),
                                      .uid = entry.pw_uid,
                                      .gid = entry.pw_gid };
    if (look_up_groups(account) == 0)
        return 0;
    user_account_free(account);
    return error_set(err, "the user '%s' is in too many groups", name);
}

void user_account_free(struct user_account *account)
{
    free(account->name);
    free(account->home);
    free(account->groups);
    *account = (struct user_account){ 0 };
}

char *user_name_of(uid_t uid)
{
    char space[USER_ENTRY_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(uid, &entry, space, sizeof(space), &found);
    return found ? xstrdup(found->pw_name) : NULL;
}

bool user_id_of(const char *name, uid_t *uid)
{
    char space[USER_ENTRY_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwnam_r(name, &entry, space, sizeof(space), &found);
    if (found)
        *uid = found->pw_uid;
    return found != NULL;
}

bool user_is_in_group(const char *user, const char *group)
{
    AUTO(user_account_free) struct user_account account = { 0 };
    AUTO_FREE char *space = xmalloc(GROUP_ENTRY_SIZE);
    struct group entry;
    struct group *found = NULL;
    struct error unknown;
    getgrnam_r(group, &entry, space, GROUP_ENTRY_SIZE, &found);
    if (!found || user_look_up(user, &account, &unknown) < 0)
        return false;
    for (size_t i = 0; i < account.group_count; i++) {
        if (account.groups[i] == found->gr_gid)
            return true;
    }
    return false;
}
