#include "agent/api/janitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/api/image_sweep.h"
#include "agent/api/live_run.h"
#include "agent/api/sandbox_tree.h"
#include "agent/core/disk.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/loop.h"
#include "common/net/worker.h"

enum { LOGGED_FAILURES = 5 }; /* in one round */

struct sandbox {
    const char *run_id;
    int64_t amount; /* when it last changed, or its size */
};

/* One of the two jobs. They have a thread each, since removing can take long. */
struct chore {
    struct janitor *janitor;
    int64_t interval_ms;
    struct worker *worker;
    struct event *timer;
    struct job job;
    bool is_busy;

    /* The worker's while it is busy. */
    int64_t began_ms;
    struct arena arena;
    struct map live_runs;
    struct sandbox *sandboxes;
    size_t count;
};

struct janitor {
    const struct janitor_settings *settings;
    struct node *(*feed)(void *context);
    void *context;
    struct chore collecting;
    struct chore measuring;
    atomic_bool stopping;
    _Atomic uint64_t removals;
    _Atomic uint64_t failures;
};

static char *sandbox_path(const struct chore *chore, const char *run_id)
{
    return xasprintf("%s/%s/%s", chore->janitor->settings->work_dir, SANDBOXES_DIRECTORY, run_id);
}

/* ---- Collecting */

/* Of blocks or of inodes, whichever is the larger. */
static double used_share(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) < 0 || !disk.f_blocks)
        return 0;
    double used = (double)(disk.f_blocks - disk.f_bfree);
    return MAX(used / MAX(used + (double)disk.f_bavail, 1.0),
               disk.f_files ? 1 - (double)disk.f_favail / (double)disk.f_files : 0);
}

/* As in Mesos, the fuller the disk, the shorter. The least lets a waiting user read the output. */
int64_t sandbox_lifetime_ms(const struct janitor_settings *settings)
{
    double share = MAX(1 - settings->headroom - used_share(settings->work_dir), 0.0);
    return MAX((int64_t)(share * (double)settings->gc_delay_ms),
               MIN(settings->gc_delay_ms, settings->gc_interval_ms));
}

static int oldest_first(const void *a, const void *b)
{
    int64_t x = ((const struct sandbox *)a)->amount;
    int64_t y = ((const struct sandbox *)b)->amount;
    return (x > y) - (x < y);
}

/* By the time of the last change, which unlike the others its user cannot set. */
static void list_unused(struct chore *chore)
{
    AUTO_FREE char *path = sandbox_path(chore, "");
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        struct stat status;
        if (*entry->d_name == '.' || map_get(&chore->live_runs, entry->d_name) ||
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        int64_t changed_ms = status.st_ctim.tv_sec * SECOND_MS + status.st_ctim.tv_nsec / 1000000;
        ARENA_APPEND(&chore->arena, chore->sandboxes, chore->count,
                     ((struct sandbox){ arena_strdup(&chore->arena, entry->d_name), changed_ms }));
    }
    closedir(directory);
    if (chore->count)
        qsort(chore->sandboxes, chore->count, sizeof(struct sandbox), oldest_first);
}

/* A run that the database has lost is still being killed. */
static bool has_shim(const struct chore *chore, const char *run_id)
{
    struct run_facts facts;
    return live_run_read(chore->janitor->settings->work_dir, run_id, &facts);
}

static void collect(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct janitor *janitor = chore->janitor;
    size_t removed = 0;
    size_t failed = 0;
    /* Images go first: they can be pulled again, and a task's output cannot. */
    sweep_containers(janitor->settings, &janitor->stopping);
    sweep_images(janitor->settings, &janitor->stopping);
    list_unused(chore);
    for (size_t i = 0; i < chore->count && !janitor->stopping; i++) {
        const struct sandbox *sandbox = &chore->sandboxes[i];
        if (chore->began_ms - sandbox->amount <= sandbox_lifetime_ms(janitor->settings))
            break;
        AUTO_FREE char *path = sandbox_path(chore, sandbox->run_id);
        struct error err;
        if (has_shim(chore, sandbox->run_id))
            continue;
        if (sandbox_remove(path, &janitor->stopping, &err) == 0)
            removed++;
        else if (!janitor->stopping && failed++ < LOGGED_FAILURES)
            log_warn("sandbox not removed reason=%s", err.text);
    }
    janitor->removals += removed;
    janitor->failures += failed;
    if (removed)
        log_info("old sandboxes removed count=%zu kept_for=%s", removed,
                 format_duration(sandbox_lifetime_ms(janitor->settings)).text);
}

/* ---- Measuring */

static void measure(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    for (size_t i = 0; i < chore->count; i++) {
        AUTO_FREE char *path = sandbox_path(chore, chore->sandboxes[i].run_id);
        chore->sandboxes[i].amount = sandbox_measure(path, &chore->janitor->stopping);
    }
}

/* ---- Both */

static void note_run(void *argument, const char *run_id, bool has_disk_limit)
{
    struct chore *chore = argument;
    char *copy = arena_strdup(&chore->arena, run_id);
    if (chore == &chore->janitor->collecting)
        map_put(&chore->live_runs, copy, copy);
    else if (has_disk_limit)
        ARENA_APPEND(&chore->arena, chore->sandboxes, chore->count, ((struct sandbox){ copy }));
}

static void on_due(CALLBACK_OF(argument))
{
    struct chore *chore = argument;
    chore->is_busy = true;
    chore->began_ms = clock_now().wall_ms;
    node_visit_runs(chore->janitor->feed(chore->janitor->context), note_run, chore);
    worker_submit(chore->worker, &chore->job);
}

static void on_done(struct job *job)
{
    struct chore *chore = CONTAINER_OF(job, struct chore, job);
    struct janitor *janitor = chore->janitor;
    for (size_t i = 0; chore == &janitor->measuring && !janitor->stopping && i < chore->count; i++)
        node_run_uses_disk(janitor->feed(janitor->context), chore->sandboxes[i].run_id,
                           chore->sandboxes[i].amount, clock_now());
    map_free(&chore->live_runs);
    arena_free(&chore->arena);
    chore->sandboxes = NULL;
    chore->count = 0;
    chore->is_busy = false;
    event_after(chore->timer, chore->interval_ms);
}

static void start(struct event_base *base, struct chore *chore, struct chore described)
{
    *chore = described;
    chore->job.done = on_done;
    chore->worker = worker_create(base);
    chore->timer = evtimer_new(base, on_due, chore);
    event_after(chore->timer, chore->interval_ms);
}

struct janitor *janitor_create(struct event_base *base, const struct janitor_settings *settings,
                               struct node *(*feed)(void *context), void *context)
{
    struct janitor *janitor = NEW(struct janitor, settings, feed, context);
    start(base, &janitor->collecting,
          (struct chore){ janitor, settings->gc_interval_ms, .job.run = collect });
    if (settings->enforces_disk)
        start(base, &janitor->measuring,
              (struct chore){ janitor, settings->measure_interval_ms, .job.run = measure });
    return janitor;
}

void janitor_destroy(struct janitor *janitor)
{
    if (!janitor)
        return;
    janitor->stopping = true;
    worker_destroy(janitor->collecting.worker);
    worker_destroy(janitor->measuring.worker);
    event_destroy(janitor->collecting.timer);
    event_destroy(janitor->measuring.timer);
    free(janitor);
}

struct janitor_counts janitor_counts(const struct janitor *janitor)
{
    return (struct janitor_counts){ janitor->removals, janitor->failures };
}

void janitor_hurry(struct janitor *janitor)
{
    if (janitor && !janitor->collecting.is_busy)
        event_after(janitor->collecting.timer, 0);
}
