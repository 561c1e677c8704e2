#include "common/base/system.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

enum { USUAL_UID_MIN = 1000 };

/* Room for the largest entries that directory services return: groups with many members. */
enum { USER_ENTRY_SIZE = 16 << 10, GROUP_ENTRY_SIZE = 4 << 20 };

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_monotonic_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

struct instant clock_now(void)
{
    return (struct instant){ read_ms(CLOCK_MONOTONIC), read_ms(CLOCK_REALTIME) };
}

struct timeval timeval_from_ms(int64_t ms)
{
    ms = MAX(ms, 0);
    return (struct timeval){ .tv_sec = ms / SECOND_MS, .tv_usec = ms % SECOND_MS * 1000 };
}

void random_bytes(void *out, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = getrandom((char *)out + done, length - done, 0);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            abort();
    }
}

uint64_t random_seed(void)
{
    uint64_t seed = 0;
    random_bytes(&seed, sizeof(seed));
    return seed;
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

bool uid_is_system_account(uid_t uid)
{
    static const char SETTING[] = "UID_MIN";
    unsigned long first_person = USUAL_UID_MIN;
    struct error ignored;
    AUTO_FREE char *settings = file_read_text("/etc/login.defs", &ignored);
    for (char *rest = settings; rest;) {
        const char *line = text_trim(strsep(&rest, "\n"));
        if (text_starts_with(line, SETTING))
            first_person = strtoul(line + strlen(SETTING), NULL, 0);
    }
    return uid == 0 || uid < first_person;
}

bool user_is_in_group(const char *user, const char *group)
{
    char user_space[USER_ENTRY_SIZE];
    struct passwd user_entry;
    struct passwd *found_user = NULL;
    getpwnam_r(user, &user_entry, user_space, sizeof(user_space), &found_user);

    AUTO_FREE char *group_space = xmalloc(GROUP_ENTRY_SIZE);
    struct group group_entry;
    struct group *found_group = NULL;
    getgrnam_r(group, &group_entry, group_space, GROUP_ENTRY_SIZE, &found_group);
    if (!found_user || !found_group)
        return false;

    int count = NGROUPS_MAX;
    AUTO_FREE gid_t *groups = xreallocarray(NULL, NGROUPS_MAX, sizeof(*groups));
    if (getgrouplist(user, found_user->pw_gid, groups, &count) < 0)
        return false;
    while (count-- > 0) {
        if (groups[count] == found_group->gr_gid)
            return true;
    }
    return false;
}

char *host_name(bool fully_qualified)
{
    char name[HOST_NAME_MAX + 1] = "localhost";
    gethostname(name, sizeof(name) - 1);
    struct addrinfo *found = NULL;
    if (!fully_qualified ||
        getaddrinfo(name, NULL, &(struct addrinfo){ .ai_flags = AI_CANONNAME }, &found) != 0)
        return xstrdup(name);
    /* Some hosts files put the machine's name on the line of "localhost". */
    bool better = found->ai_canonname && strncmp(found->ai_canonname, name, strlen(name)) == 0;
    char *full = xstrdup(better ? found->ai_canonname : name);
    freeaddrinfo(found);
    return full;
}
