#include "agent/runtime/work_dir_flaws.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "agent/runtime/work_dir.h"
#include "common/base/text.h"

enum { USERS_GID = 100, FIRST_ORDINARY_GID = 1000, NOBODY = 65534 };
enum { MOUNTED_NOSYMFOLLOW = 0x2000 }; /* ST_NOSYMFOLLOW, which older C libraries lack */

struct search {
    const struct user_account *user; /* NULL unless it is an ordinary one */
    struct arena *arena;
    struct work_dir_flaws flaws;
};

static void add_flaw(struct search *search, const char *text, bool may_be_meant)
{
    char *valid = arena_strdup(search->arena, text);
    text_repair(valid);
    struct work_dir_flaw flaw = { .text = valid, .may_be_meant = may_be_meant };
    for (size_t i = 0; i < search->flaws.count; i++) {
        if (text_equal(search->flaws.items[i].text, valid))
            return;
    }
    ARENA_APPEND(search->arena, search->flaws.items, search->flaws.count, flaw);
}

#define FLAW(...) add_flaw(search, arena_printf(search->arena, __VA_ARGS__), false)

/* Returns the real path of `path`, or of the nearest directory above it that exists. */
static const char *existing_part(const char *path, struct arena *arena)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (real || text_equal(path, ".") || text_equal(path, "/"))
        return arena_strdup(arena, text_or(real, "/"));
    return existing_part(dirname(arena_strdup(arena, path)), arena);
}

/* ---- The way there */

static bool is_in_group(const struct user_account *user, gid_t group)
{
    for (size_t i = 0; i < user->group_count; i++) {
        if (user->groups[i] == group)
            return true;
    }
    return user->gid == group;
}

static void check_mode(struct search *search, const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return;
    unsigned mode = status.st_mode & ALLPERMS;
    bool is_for_people = status.st_gid == USERS_GID || status.st_gid >= FIRST_ORDINARY_GID;
    bool is_member = search->user && is_in_group(search->user, status.st_gid);
    if (mode & S_IXOTH) {
        /* A member of the group gets the group's bits, even if the others' would allow more. */
        if (!(mode & S_IXGRP) && (is_for_people || is_member))
            FLAW("%s has mode %04o, so tasks of the group %u cannot reach their sandboxes; run "
                 "`chmod g+x` on it",
                 path, mode, status.st_gid);
    } else if (mode & S_IXGRP && getxattr(path, "system.posix_acl_access", NULL, 0) > 0) {
        add_flaw(search,
                 arena_printf(search->arena,
                              "%s is open only to the users in its ACL, so others' tasks cannot "
                              "reach their sandboxes",
                              path),
                 true);
    } else if (mode & S_IXGRP && (is_for_people || is_member)) {
        if (!is_member)
            add_flaw(search,
                     arena_printf(search->arena,
                                  "%s has mode %04o, so only tasks of the group %u can reach their "
                                  "sandboxes; `chmod o+x` on it lets all in",
                                  path, mode, status.st_gid),
                     !search->user);
    } else {
        FLAW(
            "%s has mode %04o, so users' tasks cannot reach their sandboxes; run `chmod a+x` on it",
            path, mode);
    }
}

/* Checks each directory above `path`. */
static void check_way_to(struct search *search, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        check_mode(search, arena_printf(search->arena, "%.*s", MAX((int)(slash - path), 1), path));
}

static const char *sandboxes_of(const char *work_dir, struct arena *arena)
{
    return existing_part(arena_printf(arena, "%s/" SANDBOXES_DIRECTORY, work_dir), arena);
}

/* The agent corrects the mode of `sandboxes` itself, but that may be a link to another disk. An
 * agent that is not root runs only its own user's tasks. */
static void check_passage(struct search *search, const char *work_dir)
{
    if (geteuid() != 0)
        return;
    const char *real = existing_part(work_dir, search->arena);
    check_way_to(search, real);
    check_mode(search, real);
    check_way_to(search, sandboxes_of(work_dir, search->arena));
}

bool work_dir_is_open_to_all(const char *work_dir)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct search search = { .arena = &arena };
    check_passage(&search, work_dir);
    return !search.flaws.count;
}

/* ---- The file system */

static void check_mount(struct search *search, const char *path)
{
    static const struct {
        unsigned long flag;
        const char *option;
        const char *effect;
    } options[] = {
        { .flag = ST_RDONLY, .option = "read-only", .effect = "no task can start" },
        { .flag = ST_NOEXEC,
          .option = "noexec",
          .effect = "tasks cannot run the programs that they fetch or build" },
        { .flag = MOUNTED_NOSYMFOLLOW,
          .option = "nosymfollow",
          .effect = "tasks cannot reach their volumes" },
    };
    struct statvfs disk;
    if (statvfs(path, &disk) < 0)
        return;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (disk.f_flag & options[i].flag)
            FLAW("%s is mounted %s, so %s; mount it without that, or choose another --work_dir",
                 path, options[i].option, options[i].effect);
    }
}

static int open_nameless_file(const char *directory)
{
    AUTO_FREE char *path = xasprintf("%s/.probe-XXXXXX", directory);
    int fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 || errno != EOPNOTSUPP)
        return fd;
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

/* NFS with root_squash refuses the change, and FAT and many shares ignore it. */
static void check_owners(struct search *search, const char *path)
{
    AUTO_CLOSE int fd = geteuid() == 0 ? open_nameless_file(path) : -1;
    struct stat status;
    if (fd < 0)
        return;
    int problem = fchown(fd, NOBODY, NOBODY) < 0 ? errno : 0;
    bool is_ignored = !problem && fstat(fd, &status) == 0 && status.st_uid != NOBODY;
    if (!is_ignored && (!problem || problem == ENOSPC || problem == EDQUOT))
        return;
    FLAW("the agent cannot give files in %s to a user (%s), so no sandbox can be its task's; "
         "choose a --work_dir on a local Linux file system",
         path, problem ? strerror(problem) : "the change is ignored");
}

struct work_dir_flaws work_dir_find_flaws(const char *work_dir, const struct user_account *user,
                                          struct arena *arena)
{
    struct search search = { .user = user && user->uid != 0 ? user : NULL, .arena = arena };
    const char *sandboxes = sandboxes_of(work_dir, arena);
    check_passage(&search, work_dir);
    check_mount(&search, sandboxes);
    check_owners(&search, sandboxes);
    return search.flaws;
}
