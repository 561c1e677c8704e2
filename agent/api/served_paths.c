#include "agent/api/served_paths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "agent/runtime/fs_user.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/users.h"

struct naming {
    struct arena *arena;
    struct served_paths paths;
    struct map seen;
};

static void add_name(struct naming *naming, const struct run_view *view, const char *name)
{
    if (map_get(&naming->seen, name))
        return;
    map_put(&naming->seen, name, BORROW(view));
    ARENA_APPEND(naming->arena, naming->paths.items, naming->paths.count,
                 ((struct served_path){ .name = name, .view = view }));
}

static void add_names(struct naming *naming, struct async_request *async,
                      const struct run_view *view)
{
    const struct run_description *run = view->description;
    const char *latest = arena_printf(naming->arena, "/frameworks/%s/executors/%s/runs/latest",
                                      run->framework_id, run->executor_id);
    add_name(naming, view, async_request_sandbox(async, run->run_id));
    if (!run->executor_run_id) {
        add_name(naming, view, latest);
        return;
    }
    add_name(naming, view, arena_printf(naming->arena, "%s/tasks/%s", latest, run->id));
    add_name(naming, view,
             arena_printf(naming->arena, "%s/tasks/%s",
                          async_request_sandbox(async, run->executor_run_id), run->id));
}

static void add_runs(struct naming *naming, struct async_request *async, bool live)
{
    for (size_t i = async->node.run_count; i > 0; i--) {
        const struct run_view *view = &async->node.runs[i - 1];
        if (view->has_sandbox && run_view_is_live(view) == live)
            add_names(naming, async, view);
    }
}

/* A name goes to a run that is alive, or else to the newest. */
struct served_paths served_paths_list(struct async_request *async)
{
    struct naming naming = { .arena = &async->arena };
    add_runs(&naming, async, true);
    add_runs(&naming, async, false);
    map_free(&naming.seen);
    return naming.paths;
}

/* Returns the path without empty parts or ".", and with a slash before each part; or NULL if it has
 * "..". */
static const char *normalise(const char *path, struct arena *arena)
{
    AUTO_BUF struct buf normal = { 0 };
    for (char *rest = arena_strdup(arena, path); rest;) {
        const char *part = strsep(&rest, "/");
        if (text_equal(part, ".."))
            return NULL;
        if (*part && !text_equal(part, "."))
            buf_printf(&normal, "/%s", part);
    }
    return arena_strdup(arena, buf_text(&normal));
}

static const struct served_path *longest_match(struct served_paths paths, const char *path)
{
    const struct served_path *best = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        size_t length = strlen(paths.items[i].name);
        if (text_starts_with(path, paths.items[i].name) && strchr("/", path[length]) &&
            (!best || length > strlen(best->name)))
            best = &paths.items[i];
    }
    return best;
}

/* A sandbox outlasts the memory of its run, and one uid can have several names. */
static bool belongs_to_caller(const struct async_request *async, const char *sandbox)
{
    struct stat status;
    uid_t uid;
    return async->caller.kind == IDENTITY_USER && lstat(sandbox, &status) == 0 &&
           user_id_of(async->caller.name, &uid) && uid == status.st_uid;
}

/* Returns NULL if it has refused the request. */
static const char *find_sandbox(struct async_request *async, const char *path, const char **beneath)
{
    struct error err;
    if (identity_check_not_reader(&async->caller, &err) < 0) {
        async_request_refuse(async, HTTP_FORBIDDEN, "%s", err.text);
        return NULL;
    }
    const struct served_path *known = longest_match(served_paths_list(async), path);
    const char *top = async_request_sandbox(async, "");
    if (!known && !text_starts_with(path, top)) {
        async_request_refuse(
            async, HTTP_NOT_FOUND,
            "%.500s is in no sandbox; /files/debug lists the paths that are served", path);
        return NULL;
    }
    *beneath = known ? path + strlen(known->name) : strchrnul(path + strlen(top), '/');
    const char *sandbox = known ? async_request_sandbox(async, known->view->description->run_id)
                                : arena_printf(&async->arena, "%.*s", (int)(*beneath - path), path);
    if (async->caller.kind == IDENTITY_OPERATOR ||
        (known && async_request_may_read(async, known->view->description)) ||
        belongs_to_caller(async, sandbox))
        return sandbox;
    struct stat status;
    if (known || lstat(sandbox, &status) == 0)
        async_request_refuse(
            async, HTTP_FORBIDDEN,
            "%s may not read that sandbox; only its user, whoever submitted the task "
            "and an operator with a certificate may",
            async->caller.name);
    else
        async_request_refuse(async, HTTP_NOT_FOUND, "there is no sandbox %.500s", sandbox);
    return NULL;
}

int served_paths_visit(struct async_request *async, const char **beneath)
{
    if (strlen(async->path) >= PATH_MAX)
        return served_paths_fail(async, ENAMETOOLONG);
    /* Mesos takes a file's URI too. */
    static const char SCHEME[] = "file://";
    size_t skipped = text_starts_with(async->path, SCHEME) ? strlen(SCHEME) : 0;
    const char *path = normalise(async->path + skipped, &async->arena);
    if (!path)
        return async_request_refuse(async, HTTP_BAD_REQUEST, "the path may not contain '..'");
    async->path = path;
    const char *sandbox = find_sandbox(async, path, beneath);
    if (!sandbox)
        return -1;
    int fd = fs_user_enter_sandbox(sandbox);
    if (fd < 0 && errno == ENOENT)
        return async_request_refuse(
            async, HTTP_NOT_FOUND,
            "the task has no sandbox: it has not started, or it was deleted");
    return fd < 0 ? served_paths_fail(async, errno) : fd;
}

int served_paths_fail(struct async_request *async, int problem)
{
    if (problem == ENOENT || problem == ENOTDIR || problem == ENAMETOOLONG)
        async->status = HTTP_NOT_FOUND;
    else if (problem == EACCES)
        async->status = HTTP_FORBIDDEN;
    else
        async->status = HTTP_UNAVAILABLE;
    return error_sys(&async->refusal, problem, "read %.500s as its task's user", async->path);
}

/* This uses O_PATH, so that nothing is opened before its kind is known, and a link is not
 * followed. */
static int step(struct async_request *async, int directory, const char *name, struct stat *status)
{
    int fd = fs_user_open(directory, name, O_PATH);
    if (fd < 0 || fstat(fd, status) < 0)
        served_paths_fail(async, errno);
    else if (S_ISLNK(status->st_mode))
        async_request_refuse(async, HTTP_FORBIDDEN,
                             "%s is a symbolic link, and those are not followed", name);
    else if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode))
        async_request_refuse(async, HTTP_BAD_REQUEST, "%s is neither a plain file nor a directory",
                             name);
    if (async->status != HTTP_OK)
        close_if_open(&fd);
    return fd;
}

int served_paths_open(struct async_request *async, int sandbox, const char *beneath,
                      struct stat *status)
{
    AUTO_CLOSE int parent = -1;
    AUTO_CLOSE int found = step(async, sandbox, ".", status);
    const char *name = ".";
    for (char *rest = *beneath ? arena_strdup(&async->arena, beneath + 1) : NULL;
         rest && found >= 0;) {
        close_if_open(&parent);
        parent = found;
        name = strsep(&rest, "/");
        found = step(async, parent, name, status);
    }
    if (found < 0)
        return -1;
    /* If the user has swapped the file meanwhile, fs_user_open_file still takes only a plain one.
     */
    int fd = S_ISDIR(status->st_mode) ? fs_user_open(found, ".", O_RDONLY | O_DIRECTORY)
                                      : fs_user_open_file(parent, name, O_RDONLY);
    return fd < 0 ? served_paths_fail(async, errno) : fd;
}
