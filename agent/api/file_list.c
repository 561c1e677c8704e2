#include "agent/api/file_list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>

#include "agent/api/served_paths.h"
#include "agent/runtime/fs_user.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/users.h"

enum { MAX_ENTRIES = 20000, MAX_PATH_BYTES = 4 * MIB, NANOSECONDS = 1000000000 };

struct entry {
    char *path;
    struct stat status;
};

struct entries {
    struct entry *items;
    size_t count;
    size_t path_bytes;
};

static bool are_too_many(const struct entries *entries)
{
    return entries->count > MAX_ENTRIES || entries->path_bytes > MAX_PATH_BYTES;
}

static int read_directory(struct async_request *async, struct entries *entries)
{
    DIR *directory = fdopendir(async->file);
    if (!directory)
        return served_paths_fail(async, errno);
    async->file = -1;
    for (const struct dirent *found;
         !are_too_many(entries) && (found = readdir(directory)) != NULL;) {
        struct entry entry;
        if (text_equal(found->d_name, ".") || text_equal(found->d_name, "..") ||
            fs_user_stat(dirfd(directory), found->d_name, &entry.status) < 0)
            continue;
        entry.path = arena_printf(&async->arena, "%s/%s", async->path, found->d_name);
        entries->path_bytes += strlen(entry.path);
        ARENA_APPEND(&async->arena, entries->items, entries->count, entry);
    }
    closedir(directory);
    if (!are_too_many(entries))
        return 0;
    return async_request_refuse(async, HTTP_BAD_REQUEST,
                                "%.500s has too many entries to list; its "
                                "files can still be read by name",
                                async->path);
}

static int read_entries(struct async_request *async, struct entries *entries)
{
    const char *beneath = "";
    struct entry own = { 0 };
    AUTO_LEAVE_SANDBOX int sandbox = served_paths_visit(async, &beneath);
    async->file = sandbox < 0 ? -1 : served_paths_open(async, sandbox, beneath, &own.status);
    if (async->file < 0)
        return -1;
    if (S_ISDIR(own.status.st_mode))
        return read_directory(async, entries);
    own.path = arena_strdup(&async->arena, async->path);
    ARENA_APPEND(&async->arena, entries->items, entries->count, own);
    return 0;
}

static const char *name_or_number(char *name, unsigned number, struct arena *arena)
{
    if (!name)
        return arena_printf(arena, "%u", number);
    text_repair(name);
    return arena_strdup(arena, name);
}

static const char *user_name(uid_t uid, struct arena *arena)
{
    AUTO_FREE char *name = user_name_of(uid);
    return name_or_number(name, uid, arena);
}

static const char *group_name(gid_t gid, struct arena *arena)
{
    enum { ROOM = 256 * KIB }; /* the entry includes the names of all members */
    AUTO_FREE char *room = xmalloc(ROOM);
    struct group group;
    struct group *found = NULL;
    getgrgid_r(gid, &group, room, ROOM, &found);
    return name_or_number(found ? found->gr_name : NULL, gid, arena);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->path, ((const struct entry *)b)->path);
}

AgentResponseListFiles *file_list(struct async_request *async)
{
    struct arena *arena = &async->arena;
    struct entries entries = { 0 };
    if (read_entries(async, &entries) < 0)
        return NULL;
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(struct entry), by_path);
    AgentResponseListFiles *list = ARENA_MSG(arena, AgentResponseListFiles);
    const char *user = NULL;
    const char *group = NULL;
    for (size_t i = 0; i < entries.count; i++) {
        const struct stat *status = &entries.items[i].status;
        /* A user can give a file any time. */
        int64_t seconds =
            MAX(MIN(status->st_mtime, INT64_MAX / NANOSECONDS), INT64_MIN / NANOSECONDS);
        if (!i || status->st_uid != entries.items[i - 1].status.st_uid)
            user = user_name(status->st_uid, arena);
        if (!i || status->st_gid != entries.items[i - 1].status.st_gid)
            group = group_name(status->st_gid, arena);
        text_repair(entries.items[i].path);
        PB_APPEND(
            arena, list, file_infos,
            ARENA_MSG(arena, FileInfo, .path = entries.items[i].path,
                      SET(nlink, (int32_t)status->st_nlink), SET(size, (uint64_t)status->st_size),
                      SET(mode, status->st_mode),
                      .mtime = ARENA_MSG(arena, TimeInfo, .nanoseconds = seconds * NANOSECONDS),
                      .uid = user, .gid = group));
    }
    return list;
}
