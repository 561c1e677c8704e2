#include "agent/host/disk_quota.h"

#include <sys/stat.h>

#include "agent/core/disk.h"
#include "agent/host/disk_usage.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/loop.h"
#include "common/loop/worker.h"

struct overfull_volume {
    const char *path;
    int64_t size;
    int64_t bytes;
};

struct measurement {
    int64_t sandbox_bytes;
    const char *cause; /* NULL unless the run has overfilled a volume */
};

struct overfull_volumes {
    struct arena arena;
    struct overfull_volume *items;
    size_t count;
};

struct round {
    struct arena arena;
    struct run_disks runs;
    struct measurement *measurements; /* one for each run */
};

struct disk_quota {
    const struct sandbox_gc_settings *settings;
    struct node *(*feed)(void *context);
    void *context;
    struct worker *worker;
    struct event *timer;
    struct work_item work;
    atomic_bool stopping;
    struct round round;               /* belongs to the worker until it is done */
    struct overfull_volumes overfull; /* always belongs to the worker */
};

static struct overfull_volume *find_overfull(const struct overfull_volumes *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (text_equal(list->items[i].path, path))
            return &list->items[i];
    }
    return NULL;
}

static void note_volume(struct overfull_volumes *list, struct overfull_volume volume)
{
    struct overfull_volume *known = find_overfull(list, volume.path);
    if (known) {
        known->bytes = volume.bytes;
    } else if (volume.bytes > volume.size) {
        volume.path = arena_strdup(&list->arena, volume.path);
        ARENA_APPEND(&list->arena, list->items, list->count, volume);
    }
}

/* Only a run under which a volume has grown is at fault, so that another can clean it up. Returns
 * the cause, or NULL, and notes the sizes in `found`. */
static const char *check_volumes(struct disk_quota *quota, const struct run_disk *run,
                                 struct overfull_volumes *found, struct arena *arena)
{
    for (size_t i = 0; i < run->volume_count; i++) {
        const struct volume_use *volume = &run->volumes[i];
        if (!volume->can_overfill)
            continue;
        struct disk_usage size =
            disk_usage_measure(volume->path, run->began_ms - FILE_CLOCK_LAG_MS, &quota->stopping);
        const struct overfull_volume *before = find_overfull(&quota->overfull, volume->path);
        bool has_grown = size.changed_bytes && (!before || size.bytes > before->bytes);
        note_volume(found, (struct overfull_volume){
                               .path = volume->path, .size = volume->size, .bytes = size.bytes });
        if (has_grown && size.bytes > volume->size)
            return arena_printf(arena,
                                "because its volume '%s' has grown to %s, and has a size of %s; "
                                "resize the volume, or run a task that only deletes from it",
                                volume->id, format_size(size.bytes).text,
                                format_size(volume->size).text);
    }
    return NULL;
}

static int64_t measure_sandbox(struct disk_quota *quota, const char *run_id)
{
    const char *work_dir = quota->settings->work_dir;
    AUTO_FREE char *path = xasprintf("%s/%s/%s", work_dir, SANDBOXES_DIRECTORY, run_id);
    struct disk_usage size = disk_usage_measure(path, 0, &quota->stopping);
    struct stat status;
    if (lstat(path, &status) == 0)
        disk_usage_add_unlinked(&size, work_dir, run_id, status.st_dev, true);
    return size.bytes;
}

static void measure(struct work_item *work)
{
    struct disk_quota *quota = CONTAINER_OF(work, struct disk_quota, work);
    struct round *round = &quota->round;
    struct overfull_volumes found = { 0 };
    for (size_t i = 0; i < round->runs.count; i++) {
        const struct run_disk *run = &round->runs.items[i];
        round->measurements[i] =
            (struct measurement){ .sandbox_bytes =
                                      run->limit ? measure_sandbox(quota, run->run_id) : 0,
                                  .cause = check_volumes(quota, run, &found, &round->arena) };
    }
    /* An overfull volume is followed while it is idle, so that its next task starts from the truth.
     */
    for (size_t i = 0; i < quota->overfull.count; i++) {
        struct overfull_volume volume = quota->overfull.items[i];
        if (find_overfull(&found, volume.path))
            continue;
        volume.bytes = disk_usage_measure(volume.path, 0, &quota->stopping).bytes;
        note_volume(&found, volume);
    }
    arena_free(&quota->overfull.arena);
    quota->overfull = found;
}

static void on_measured(struct work_item *work)
{
    struct disk_quota *quota = CONTAINER_OF(work, struct disk_quota, work);
    for (size_t i = 0; i < quota->round.runs.count && !quota->stopping; i++) {
        const char *run_id = quota->round.runs.items[i].run_id;
        const struct measurement *measurement = &quota->round.measurements[i];
        struct node *node = quota->feed(quota->context);
        if (measurement->cause)
            node_kill_for_disk(node, run_id, measurement->cause, clock_now());
        else
            node_run_uses_disk(node, run_id, measurement->sandbox_bytes, clock_now());
    }
    arena_free(&quota->round.arena);
    quota->round = (struct round){ 0 };
    event_after(quota->timer, quota->settings->measure_interval_ms);
}

static void on_due(CALLBACK_OF(argument))
{
    struct disk_quota *quota = argument;
    struct round *round = &quota->round;
    round->runs = node_list_disks(quota->feed(quota->context), quota->settings->work_dir,
                                  clock_now(), &round->arena);
    round->measurements =
        arena_alloc(&round->arena, round->runs.count * sizeof(struct measurement));
    worker_submit(quota->worker, &quota->work);
}

/* ---- A last measurement, since a task may end between two rounds */

struct pending_end {
    struct disk_quota *quota;
    struct work_item work;
    struct arena arena;
    struct run_disk run;
    uint32_t pid;
    struct run_end end;
    end_fn *on_checked;
};

static void measure_at_end(struct work_item *work)
{
    struct pending_end *pending = CONTAINER_OF(work, struct pending_end, work);
    const char *cause =
        check_volumes(pending->quota, &pending->run, &pending->quota->overfull, &pending->arena);
    if (!cause)
        return;
    pending->end.failure = RUN_FAILURE_DISK;
    pending->end.message = arena_printf(&pending->arena, "Disk limit exceeded: it fails %s", cause);
}

/* If the agent is stopping, the next one hears of the end again. */
static void on_measured_at_end(struct work_item *work)
{
    struct pending_end *pending = CONTAINER_OF(work, struct pending_end, work);
    if (!pending->quota->stopping)
        pending->on_checked(pending->quota->context, pending->run.run_id, pending->pid,
                            &pending->end);
    arena_free(&pending->arena);
    free(pending);
}

void disk_quota_check_end(struct disk_quota *quota, const char *run_id, uint32_t pid,
                          const struct run_end *end, end_fn *on_checked)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct run_disk run = node_disk_of_run(quota->feed(quota->context), run_id,
                                           quota->settings->work_dir, clock_now(), &arena);
    if (!run.volume_count || end->ending != RUN_EXITED || end->killed || end->failure) {
        on_checked(quota->context, run_id, pid, end);
        return;
    }
    struct pending_end *pending =
        NEW(struct pending_end, .quota = quota,
            .work = { .run = measure_at_end, .done = on_measured_at_end }, .arena = arena,
            .run = run, .pid = pid, .end = *end, .on_checked = on_checked);
    arena = (struct arena){ 0 };
    pending->end.message = arena_strdup(&pending->arena, end->message);
    worker_submit(quota->worker, &pending->work);
}

struct disk_quota *disk_quota_create(struct event_base *base,
                                     const struct sandbox_gc_settings *settings,
                                     struct node *(*feed)(void *context), void *context)
{
    struct disk_quota *quota =
        NEW(struct disk_quota, .settings = settings, .feed = feed, .context = context,
            .worker = worker_create(base), .work = { .run = measure, .done = on_measured });
    quota->timer = evtimer_new(base, on_due, quota);
    event_after(quota->timer, settings->measure_interval_ms);
    return quota;
}

void disk_quota_destroy(struct disk_quota *quota)
{
    if (!quota)
        return;
    quota->stopping = true;
    worker_destroy(quota->worker);
    event_free(quota->timer);
    arena_free(&quota->overfull.arena);
    free(quota);
}
