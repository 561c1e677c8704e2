#include "agent/host/disk_usage.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/host/output_piece.h"
#include "agent/host/run_stats.h"
#include "agent/runtime/log_format.h"
#include "common/base/disk.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

/* Deeper levels keep no descriptor, and are found again through "..". */
enum { OPEN_LEVELS = 32, BLOCK_SIZE = 512 };
enum { DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, LISTABLE = S_IRUSR | S_IXUSR };

struct level {
    struct level *parent;
    size_t depth;
    int fd;
    struct stat status;
    bool was_unlocked;
    struct buf children; /* the names of its directories, each with its NUL */
    size_t next;
};

struct walk {
    struct disk_usage size;
    int64_t since_ms;
    const atomic_bool *stop;
    struct level *level;
    const uid_t *users;
    size_t user_count;
    bool has_other_user;
};

static void note_user(struct walk *walk, const struct stat *status)
{
    bool is_expected = S_ISDIR(status->st_mode) && status->st_uid == geteuid();
    for (size_t i = 0; i < walk->user_count; i++)
        is_expected |= status->st_uid == walk->users[i];
    walk->has_other_user |= !is_expected;
}

static bool is_log(const char *name)
{
    return text_equal(name, output_names[0]) || text_equal(name, output_names[1]);
}

static bool is_rotated_log(int sandbox, const char *name)
{
    const char *dot = strchr(name, '.');
    if (!dot || !dot[1] || dot[1 + strspn(dot + 1, "0123456789")])
        return false;
    AUTO_FREE char *log = xstrndup(name, (size_t)(dot - name));
    AUTO_FREE char *mark = xasprintf(ROTATION_MARK, log);
    struct stat status;
    return is_log(log) && fstatat(sandbox, mark, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void count_file(struct walk *walk, const char *name, const struct stat *status)
{
    /* A file with several names is counted once in all. */
    int64_t bytes = status->st_blocks * BLOCK_SIZE / MAX((int64_t)status->st_nlink, 1);
    note_user(walk, status);
    walk->size.bytes += bytes;
    walk->size.inodes++;
    if (file_time_ms(status->st_ctim) >= walk->since_ms)
        walk->size.changed_bytes += bytes;
    if (!walk->level->depth && is_rotated_log(walk->level->fd, name))
        walk->size.log_bytes += bytes;
    if (!walk->level->depth && is_log(name))
        walk->size.open_log_bytes += bytes;
}

static void read_level(struct walk *walk)
{
    struct level *level = walk->level;
    int copy = fcntl(level->fd, F_DUPFD_CLOEXEC, 0);
    DIR *directory = copy < 0 ? NULL : fdopendir(copy);
    if (!directory) {
        close_if_open(&copy);
        return;
    }
    for (const struct dirent *entry; !*walk->stop && (entry = readdir(directory)) != NULL;) {
        const char *name = entry->d_name;
        struct stat status;
        if (text_equal(name, ".") || text_equal(name, "..") ||
            fstatat(level->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (!S_ISDIR(status.st_mode))
            count_file(walk, name, &status);
        else if (status.st_dev == level->status.st_dev)
            buf_add(&level->children, name, strlen(name) + 1);
    }
    closedir(directory);
}

/* An agent that is not root owns its tasks' files, and opens a locked directory for a moment. */
static void descend(struct walk *walk, int parent_fd, const char *name)
{
    struct level *parent = walk->level;
    struct level level = { .parent = parent, .depth = parent ? parent->depth + 1 : 0 };
    if (fstatat(parent_fd, name, &level.status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISDIR(level.status.st_mode))
        return;
    note_user(walk, &level.status);
    level.was_unlocked =
        geteuid() != 0 && (level.status.st_mode & LISTABLE) != LISTABLE &&
        fchmodat(parent_fd, name, level.status.st_mode | LISTABLE, AT_SYMLINK_NOFOLLOW) == 0;
    level.fd = openat(parent_fd, name, DIRECTORY);
    if (level.fd < 0)
        return;
    if (parent && parent->depth >= OPEN_LEVELS)
        close_if_open(&parent->fd);
    walk->size.bytes += level.status.st_blocks * BLOCK_SIZE;
    walk->size.inodes++;
    walk->level = xmalloc(sizeof(level));
    *walk->level = level;
    read_level(walk);
}

/* A level stays without a descriptor, and is given up, if its child has been moved out of it. */
static void ascend(struct walk *walk)
{
    AUTO_FREE struct level *level = walk->level;
    struct level *parent = level->parent;
    struct stat status;
    if (parent && parent->fd < 0 && level->fd >= 0) {
        parent->fd = openat(level->fd, "..", DIRECTORY);
        if (parent->fd >= 0 &&
            (fstat(parent->fd, &status) < 0 || status.st_ino != parent->status.st_ino))
            close_if_open(&parent->fd);
    }
    if (level->was_unlocked && level->fd >= 0)
        fchmod(level->fd, level->status.st_mode);
    close_if_open(&level->fd);
    buf_free(&level->children);
    walk->level = parent;
}

static void walk_tree(struct walk *walk, const char *path)
{
    descend(walk, AT_FDCWD, path);
    while (walk->level) {
        struct level *level = walk->level;
        if (level->fd < 0 || level->next == level->children.length || *walk->stop) {
            ascend(walk);
            continue;
        }
        const char *name = level->children.data + level->next;
        level->next += strlen(name) + 1;
        descend(walk, level->fd, name);
    }
}

struct disk_usage disk_usage_measure(const char *path, int64_t since_ms, const atomic_bool *stop)
{
    struct walk walk = { .since_ms = since_ms, .stop = stop };
    walk_tree(&walk, path);
    return walk.size;
}

bool disk_usage_belongs_to(const char *path, const uid_t *users, size_t count,
                           const atomic_bool *stop)
{
    struct walk walk = { .stop = stop, .users = users, .user_count = count };
    walk_tree(&walk, path);
    return walk.size.inodes && !walk.has_other_user && !*stop;
}

/* ---- Files without a name */

struct search {
    struct disk_usage *size;
    dev_t device;
    const char *run_id; /* NULL if files from anywhere count */
    struct arena arena;
    struct map seen;
};

/* The link's text is read first, since a look at a file on a dead server would hang. */
static bool may_count(const struct search *search, int directory, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(directory, name, target, sizeof(target) - 1) < 0)
        return errno == ENAMETOOLONG;
    return strstr(target, " (deleted)") && (!search->run_id || strstr(target, search->run_id) ||
                                            text_starts_with(target, CONTAINER_SANDBOX));
}

static void search_links(struct search *search, pid_t pid, const char *kind)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, kind);
    DIR *links = opendir(path);
    if (!links)
        return;
    for (const struct dirent *entry; (entry = readdir(links)) != NULL;) {
        struct stat status;
        if (!may_count(search, dirfd(links), entry->d_name) ||
            fstatat(dirfd(links), entry->d_name, &status, 0) < 0 || status.st_nlink ||
            status.st_dev != search->device)
            continue;
        char *inode = arena_printf(&search->arena, "%ju", (uintmax_t)status.st_ino);
        if (map_get(&search->seen, inode))
            continue;
        map_put(&search->seen, inode, inode);
        search->size->bytes += status.st_blocks * BLOCK_SIZE;
        search->size->inodes++;
    }
    closedir(links);
}

void disk_usage_add_unlinked(struct disk_usage *size, const char *work_dir, const char *run_id,
                             dev_t device, bool only_sandbox)
{
    struct run_facts facts;
    if (!run_stats_read_if_live(work_dir, run_id, &facts))
        return;
    struct search search = { .size = size,
                             .device = device,
                             .run_id = only_sandbox ? run_id : NULL };
    AUTO(process_list_free)
    struct process_list list = process_list_of(facts.init ? facts.init : facts.shim);
    for (size_t i = 0; i < list.count; i++) {
        search_links(&search, list.items[i].pid, "fd");
        search_links(&search, list.items[i].pid, "map_files");
    }
    map_free(&search.seen);
    arena_free(&search.arena);
}
