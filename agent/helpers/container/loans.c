#include "agent/helpers/container/loans.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "agent/helpers/container/owner_walk.h"
#include "agent/runtime/descriptor.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#define LOANS_LINK "loans"
/* Only root can set it. Its value is a `struct inner_owner`. */
#define OWNER_ATTRIBUTE "trusted.mezzo.owner"

/* This stands for an id that was not a subordinate one. To chown, it means no change. */
#define NO_ID UINT32_MAX

/* A file's owner, as the container knew it. */
struct inner_owner {
    uint32_t uid;
    uint32_t gid;
};

/* A loan is stored as it lies in memory, so its layout must stay. */
struct loan {
    uint32_t has_ended;
    uint32_t is_sandbox;
    int64_t since; /* in seconds */
    struct id_maps ids;
    uint32_t group; /* of the top, if that was one of the user's; or else her own */
    uint32_t is_group_inherited;
    uint64_t device; /* these four name the top, which the user may rename */
    uint64_t inode;
    int32_t handle_type;
    uint32_t handle_size; /* 0 if the file system gives none */
    unsigned char handle[MAX_HANDLE_SZ];
    char run_id[NAME_MAX + 1];
    char path[PATH_MAX];
};

/* All of one user's loans. Nothing else changes them while `directory` is open. */
struct ledger {
    int directory;
    struct arena arena;
    struct loan *items;
    size_t count;
};

static void ledger_close(struct ledger *ledger)
{
    close_if_open(&ledger->directory);
    arena_free(&ledger->arena);
}

static const char *file_name(struct ledger *ledger, const struct loan *loan)
{
    return arena_printf(&ledger->arena, "%s.%jx.%jx", loan->run_id, (uintmax_t)loan->device,
                        (uintmax_t)loan->inode);
}

/* A handle is opened through any directory of its file system, such as the nearest that is left
 * above the old path. */
static void follow_rename(struct loan *loan)
{
    AUTO_FREE char *above = xstrdup(loan->path);
    AUTO_CLOSE int directory = -1;
    struct stat status;
    if (lstat(above, &status) == 0 && status.st_dev == loan->device && status.st_ino == loan->inode)
        return;
    for (char *slash; directory < 0 && (slash = strrchr(above, '/')) != NULL;) {
        *slash = '\0';
        directory = descriptor_open(AT_FDCWD, text_or(above, "/"), O_RDONLY | O_DIRECTORY,
                                    RESOLVE_NO_SYMLINKS);
    }
    if (!loan->handle_size || fstat(directory, &status) < 0 || status.st_dev != loan->device)
        return;
    AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + MAX_HANDLE_SZ);
    handle->handle_type = loan->handle_type;
    handle->handle_bytes = loan->handle_size;
    memcpy(handle->f_handle, loan->handle, MAX_HANDLE_SZ);
    AUTO_CLOSE int top = open_by_handle_at(directory, handle, O_PATH | O_CLOEXEC);
    AUTO_FREE char *opened = descriptor_path(top);
    char path[PATH_MAX] = "";
    /* The kernel may not know the path of a file that is not a directory, and then says "/". */
    if (readlink(opened, path, sizeof(path) - 1) > 1)
        memcpy(loan->path, path, sizeof(path));
}

static int ledger_open(struct ledger *ledger, const char *path, struct error *err)
{
    if (make_directories(LOANS_DIRECTORY, 0700, err) < 0 || make_directories(path, 0700, err) < 0)
        return -1;
    ledger->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *list =
        ledger->directory < 0 || flock(ledger->directory, LOCK_EX) < 0 ? NULL : opendir(path);
    if (!list)
        return error_sys(err, errno, "read %s", path);
    for (const struct dirent *entry; (entry = readdir(list)) != NULL;) {
        AUTO_CLOSE int fd = openat(ledger->directory, entry->d_name, O_RDONLY | O_CLOEXEC);
        struct loan loan;
        if (read(fd, &loan, sizeof(loan)) != sizeof(loan))
            continue;
        AUTO_FREE char *container = xasprintf(CONTAINERS_DIRECTORY "/%s", loan.run_id);
        if (access(container, F_OK) < 0 && errno == ENOENT)
            loan.has_ended = true;
        follow_rename(&loan);
        ARENA_APPEND(&ledger->arena, ledger->items, ledger->count, loan);
    }
    closedir(list);
    return 0;
}

static int ledger_write(struct ledger *ledger, const struct loan *loan, struct error *err)
{
    AUTO_CLOSE int fd = openat(ledger->directory, file_name(ledger, loan),
                               O_WRONLY | O_CREAT | O_CLOEXEC | O_DSYNC, 0600);
    if (fd < 0 || write_all(fd, loan, sizeof(*loan)) < 0)
        return error_sys(err, errno, "note that %s is lent to a container", loan->path);
    return 0;
}

static bool is_the_user_s(const struct statx *status, void *argument)
{
    const struct loan *loan = argument;
    return status->stx_uid == loan->ids.users.own;
}

/* No container of the user's reaches into a directory that another user keeps to himself. In a
 * store of the user's own rootless podman or Docker, subordinate ids must keep their files. */
static bool is_lent(int directory, const struct statx *status, void *argument)
{
    const struct loan *loan = argument;
    if (!is_the_user_s(status, argument) && !id_is_subordinate(&loan->ids.users, status->stx_uid))
        return (status->stx_mode & (S_IXGRP | S_IXOTH)) != 0;
    return loan->is_sandbox ||
           (faccessat(directory, "storage.lock", F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
            faccessat(directory, "engine-id", F_OK, AT_SYMLINK_NOFOLLOW) < 0);
}

/* ---- Lending */

/* The files of a team's directory go back to the team. */
static uint32_t group_for(const struct loan *loan, const struct statx *status)
{
    return loan->is_group_inherited || status->stx_ino == loan->inode ? loan->group
                                                                      : loan->ids.groups.own;
}

static int give_to_inner_owner(int file, const struct statx *status, void *argument)
{
    const struct loan *loan = argument;
    AUTO_FREE char *path = descriptor_path(file);
    struct inner_owner owner;
    if (getxattr(path, OWNER_ATTRIBUTE, &owner, sizeof(owner)) != sizeof(owner))
        return 0;
    /* If the user has given the file to one of her teams meanwhile, it stays with that. */
    uint32_t gid = status->stx_gid == group_for(loan, status) ? owner.gid : NO_ID;
    if (owner_change(file, id_on_host(&loan->ids.users, owner.uid, NO_ID),
                     id_on_host(&loan->ids.groups, gid, NO_ID)) < 0)
        return -1;
    return removexattr(path, OWNER_ATTRIBUTE);
}

static int describe_top(struct loan *loan, const struct user_account *user, int place)
{
    AUTO_FREE struct file_handle *handle = xcalloc(1, sizeof(*handle) + MAX_HANDLE_SZ);
    AUTO_FREE char *opened = descriptor_path(place);
    struct stat status;
    int mount_id;
    if (fstat(place, &status) < 0 || readlink(opened, loan->path, sizeof(loan->path) - 1) < 0)
        return -1;
    loan->device = status.st_dev;
    loan->inode = status.st_ino;
    loan->group = user->gid;
    for (size_t i = 0; i < user->group_count; i++) {
        if (user->groups[i] == status.st_gid)
            loan->group = status.st_gid;
    }
    loan->is_group_inherited = (status.st_mode & S_ISGID) != 0;
    handle->handle_bytes = MAX_HANDLE_SZ;
    if (name_to_handle_at(place, "", handle, &mount_id, AT_EMPTY_PATH) == 0) {
        loan->handle_type = handle->handle_type;
        loan->handle_size = handle->handle_bytes;
        memcpy(loan->handle, handle->f_handle, MAX_HANDLE_SZ);
    }
    return 0;
}

/* An earlier container that still has the place may have changed its group. */
static void inherit_group(struct loan *loan, const struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++) {
        const struct loan *other = &ledger->items[i];
        if (other->device == loan->device && other->inode == loan->inode) {
            loan->group = other->group;
            loan->is_group_inherited = other->is_group_inherited;
        }
    }
}

bool loans_was_lent(int place)
{
    AUTO_FREE char *opened = descriptor_path(place);
    return getxattr(opened, OWNER_ATTRIBUTE, NULL, 0) > 0;
}

int loans_begin(const struct container_context *context, int place, bool is_sandbox,
                struct error *err)
{
    AUTO_FREE char *opened = descriptor_path(place);
    AUTO_FREE char *directory = xasprintf(LOANS_DIRECTORY "/%u", context->user.uid);
    AUTO_FREE char *link = xasprintf("%s/" LOANS_LINK, context->directory);
    AUTO(ledger_close) struct ledger ledger = { .directory = -1 };
    struct loan loan = { .is_sandbox = is_sandbox, .since = time(NULL), .ids = context->ids };
    /* NFS has no such attributes. It lets nobody give a file away either. */
    if (!is_sandbox && getxattr(opened, OWNER_ATTRIBUTE, NULL, 0) < 0 && errno == ENOTSUP)
        return 0;
    snprintf(loan.run_id, sizeof(loan.run_id), "%s", context->start.run_id);
    if (describe_top(&loan, &context->user, place) < 0 ||
        (symlink(directory, link) < 0 && errno != EEXIST))
        return error_sys(err, errno, "note what is lent to its container");
    struct owner_walk walk = { .wants = is_the_user_s,
                               .change = give_to_inner_owner,
                               .enters = is_lent,
                               .argument = &loan,
                               .activity = "giving a volume's files to the image's users" };
    context_report_progress(true, "waiting for another task of '%s' to hand back its files",
                            context->user.name);
    if (ledger_open(&ledger, directory, err) < 0)
        return -1;
    inherit_group(&loan, &ledger);
    if (ledger_write(&ledger, &loan, err) < 0)
        return -1;
    /* On a read-only file system the files stay as they are. */
    if (owner_walk_run(&walk, place, err) < 0 && err->sys != EROFS)
        return error_wrap(err, "give the files of %s to the image's users", loan.path);
    return 0;
}

/* ---- Handing back */

static bool is_borrowed(const struct statx *status, void *argument)
{
    const struct loan *loan = argument;
    bool is_subordinate =
        id_is_subordinate(&loan->ids.users, status->stx_uid) ||
        (is_the_user_s(status, argument) && id_is_subordinate(&loan->ids.groups, status->stx_gid));
    return is_subordinate && (loan->is_sandbox || status->stx_ctime.tv_sec >= loan->since);
}

static uint32_t inner_id(const struct id_map *map, uint32_t host_id)
{
    return id_is_subordinate(map, host_id) ? host_id - map->first + 1 : NO_ID;
}

/* If the disk has no room for the attribute, the user's access matters more. */
static int give_to_user(int file, const struct statx *status, void *argument)
{
    const struct loan *loan = argument;
    AUTO_FREE char *path = descriptor_path(file);
    struct inner_owner owner = { .uid = inner_id(&loan->ids.users, status->stx_uid),
                                 .gid = inner_id(&loan->ids.groups, status->stx_gid) };
    setxattr(path, OWNER_ATTRIBUTE, &owner, sizeof(owner), 0);
    return owner_change(file, loan->ids.users.own,
                        owner.gid == NO_ID ? NO_ID : group_for(loan, status));
}

static bool is_within(const char *path, const char *outer)
{
    return text_equal(outer, "/") ||
           (text_starts_with(path, outer) && strchr("/", path[strlen(outer)]));
}

static bool is_still_in_use(const struct ledger *ledger, const char *path)
{
    for (size_t i = 0; i < ledger->count; i++) {
        const struct loan *other = &ledger->items[i];
        if (!other->has_ended && (is_within(path, other->path) || is_within(other->path, path)))
            return true;
    }
    return false;
}

/* A place that has gone needs nothing. A file that cannot be changed is no reason to keep the
 * container, so it is only logged. */
static void hand_back(struct loan *loan)
{
    AUTO_CLOSE int place = descriptor_open(AT_FDCWD, loan->path, O_PATH, RESOLVE_NO_SYMLINKS);
    struct owner_walk walk = {
        .wants = is_borrowed, .change = give_to_user, .enters = is_lent, .argument = loan
    };
    struct error err;
    if (place >= 0 && owner_walk_run(&walk, place, &err) < 0)
        log_warn("files not handed back run=%s path=%s: %s", loan->run_id, loan->path, err.text);
}

int loans_end(int directory, const char *run_id, struct error *err)
{
    AUTO(ledger_close) struct ledger ledger = { .directory = -1 };
    char path[PATH_MAX] = "";
    if (readlinkat(directory, LOANS_LINK, path, sizeof(path) - 1) <= 0)
        return 0;
    if (ledger_open(&ledger, path, err) < 0)
        return -1;
    for (size_t i = 0; i < ledger.count; i++) {
        if (text_equal(ledger.items[i].run_id, run_id))
            ledger.items[i].has_ended = true;
    }
    for (size_t i = 0; i < ledger.count; i++) {
        struct loan *loan = &ledger.items[i];
        if (!loan->has_ended)
            continue;
        if (!is_still_in_use(&ledger, loan->path)) {
            hand_back(loan);
            unlinkat(ledger.directory, file_name(&ledger, loan), 0);
        } else if (text_equal(loan->run_id, run_id) && ledger_write(&ledger, loan, err) < 0) {
            return -1;
        }
    }
    return 0;
}
