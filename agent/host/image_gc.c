#include "agent/host/image_gc.h"

#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/host/run_stats.h"
#include "agent/runtime/container_commands.h"
#include "agent/runtime/image_store.h"
#include "common/base/disk.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define USES IMAGES_DIRECTORY "/*/" USES_DIRECTORY "/*"

struct entry {
    char *path;
    int64_t changed_ms;
};

struct entries {
    struct arena arena;
    struct entry *items;
    size_t count;
};

static void entries_free(struct entries *entries)
{
    arena_free(&entries->arena);
}

static int oldest_first(const void *a, const void *b)
{
    int64_t x = ((const struct entry *)a)->changed_ms;
    int64_t y = ((const struct entry *)b)->changed_ms;
    if (x != y)
        return x < y ? -1 : 1;
    return 0;
}

static struct entries list_entries(const char *work_dir, const char *pattern)
{
    struct entries entries = { 0 };
    AUTO_BUF struct buf whole = { 0 };
    glob_t found = { 0 };
    for (const char *c = work_dir; *c; c++)
        buf_printf(&whole, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    buf_printf(&whole, "/%s", pattern);
    glob(whole.data, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct stat status;
        if (lstat(found.gl_pathv[i], &status) < 0)
            continue;
        struct entry entry = { .path = arena_strdup(&entries.arena, found.gl_pathv[i]),
                               .changed_ms = file_time_ms(status.st_mtim) };
        ARENA_APPEND(&entries.arena, entries.items, entries.count, entry);
    }
    globfree(&found);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(struct entry), oldest_first);
    return entries;
}

static int ask_helper(const char *const *arguments, struct error *err)
{
    AUTO_FREE char *program = path_beside_program("../libexec/mezzo/mezzo-container");
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    char said[sizeof(err->text)] = "";
    pid_t pid;
    int status = 0;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    int problem = posix_spawn(&pid, program, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        return error_sys(err, problem, "start %s", program);
    waitpid(pid, &status, 0);
    if (status == 0)
        return 0;
    return error_set(err, "%s",
                     pread(errors, said, sizeof(said) - 1, 0) > 0 ? text_trim(said)
                                                                  : "its helper died");
}

static bool is_locked(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0;
}

bool image_gc_remove(const struct sandbox_gc_settings *settings, const char *use)
{
    AUTO_FREE char *copy = xstrdup(use);
    const char *id = strrchr(use, '/') + 1;
    const char *uid = strrchr(dirname(dirname(copy)), '/') + 1;
    struct error err;
    if (ask_helper((const char *[]){ CONTAINER_HELPER, CONTAINER_COMMAND_FORGET, settings->work_dir,
                                     settings->podman, uid, id, NULL },
                   &err) < 0)
        log_warn("image not removed image=%s uid=%s reason=%s", id, uid, err.text);
    else if (access(use, F_OK) < 0 && !text_equal(id, REMAINS))
        log_info("unused image removed image=%s uid=%s", id, uid);
    return access(use, F_OK) < 0;
}

static bool is_stale(const struct sandbox_gc_settings *settings, const struct entry *entry)
{
    return clock_now().wall_ms - entry->changed_ms > gc_policy_lifetime_ms(settings) &&
           !is_locked(entry->path);
}

void image_gc_remove_stale(const struct sandbox_gc_settings *settings, const atomic_bool *stop)
{
    AUTO(entries_free)
    struct entries uses = list_entries(settings->work_dir, USES);
    AUTO(entries_free)
    struct entries pulls =
        list_entries(settings->work_dir, IMAGES_DIRECTORY "/*/" PULLS_DIRECTORY "/*");
    for (size_t i = 0; settings->podman && i < uses.count && !*stop; i++) {
        if (is_stale(settings, &uses.items[i]))
            image_gc_remove(settings, uses.items[i].path);
    }
    for (size_t i = 0; i < pulls.count; i++) {
        if (is_stale(settings, &pulls.items[i]))
            unlink(pulls.items[i].path);
    }
}

void image_gc_visit_unused(const struct sandbox_gc_settings *settings,
                           void (*visit)(void *context, const char *use), void *context)
{
    AUTO(entries_free) struct entries uses = list_entries(settings->work_dir, USES);
    for (size_t i = 0; settings->podman && i < uses.count; i++) {
        if (!is_locked(uses.items[i].path))
            visit(context, uses.items[i].path);
    }
}

void image_gc_remove_containers(const struct sandbox_gc_settings *settings, const atomic_bool *stop)
{
    AUTO(entries_free)
    struct entries all = list_entries(settings->work_dir, CONTAINERS_DIRECTORY "/*");
    for (size_t i = 0; i < all.count && !*stop; i++) {
        const char *run_id = strrchr(all.items[i].path, '/') + 1;
        struct run_facts facts;
        struct error err;
        if (!run_stats_read_if_live(settings->work_dir, run_id, &facts) &&
            ask_helper((const char *[]){ CONTAINER_HELPER, CONTAINER_COMMAND_REMOVE,
                                         settings->work_dir, run_id, NULL },
                       &err) < 0)
            log_warn("container not removed run=%s reason=%s effect=it is tried again", run_id,
                     err.text);
    }
}
