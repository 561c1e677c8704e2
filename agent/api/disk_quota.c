#include "agent/api/disk_quota.h"

#include <sys/stat.h>

#include "agent/api/tree_size.h"
#include "agent/core/disk.h"
#include "agent/shim/packet.h"
#include "common/base/disk.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/loop.h"
#include "common/net/worker.h"

struct overfull_volume {
    const char *path;
    int64_t size;
    int64_t bytes;
};

struct verdict {
    int64_t sandbox_bytes;
    const char *cause; /* NULL unless it has overfilled a volume */
};

struct round {
    struct arena arena;
    struct run_disks runs;
    struct verdict *verdicts; /* one for each run */
    struct overfull_volume *overfull;
    size_t overfull_count;
};

struct disk_quota {
    const struct janitor_settings *settings;
    struct node *(*feed)(void *context);
    void *context;
    struct worker *worker;
    struct event *timer;
    struct job job;
    atomic_bool stopping;
    struct round round; /* the worker's, until it is done */
    struct round last;
};

static const struct overfull_volume *find_overfull(const struct round *round, const char *path)
{
    for (size_t i = 0; i < round->overfull_count; i++) {
        if (text_equal(round->overfull[i].path, path))
            return &round->overfull[i];
    }
    return NULL;
}

static void note_volume(struct round *round, struct overfull_volume volume)
{
    if (volume.bytes <= volume.size || find_overfull(round, volume.path))
        return;
    volume.path = arena_strdup(&round->arena, volume.path);
    ARENA_APPEND(&round->arena, round->overfull, round->overfull_count, volume);
}

/* Only a run under which the volume has grown is to blame, so that another can clean it up. */
static const char *judge_volume(struct disk_quota *quota, const struct run_disk *run,
                                const struct volume_use *volume)
{
    struct tree_size size =
        tree_measure(volume->path, run->began_ms - FILE_CLOCK_LAG_MS, &quota->stopping);
    const struct overfull_volume *before = find_overfull(&quota->last, volume->path);
    note_volume(&quota->round, (struct overfull_volume){ volume->path, volume->size, size.bytes });
    if (size.bytes <= volume->size || !size.changed_bytes ||
        (before && size.bytes <= before->bytes))
        return NULL;
    return arena_printf(&quota->round.arena,
                        "because its volume '%s' has grown to %s, and has a size of %s; resize the "
                        "volume, or run a task that only deletes from it",
                        volume->id, format_size(size.bytes).text, format_size(volume->size).text);
}

static int64_t measure_sandbox(struct disk_quota *quota, const char *run_id)
{
    const char *work_dir = quota->settings->work_dir;
    AUTO_FREE char *path = xasprintf("%s/%s/%s", work_dir, SANDBOXES_DIRECTORY, run_id);
    struct tree_size size = tree_measure(path, 0, &quota->stopping);
    struct stat status;
    if (lstat(path, &status) == 0)
        tree_add_unlinked(&size, work_dir, run_id, status.st_dev, true);
    return size.bytes;
}

static void measure(struct job *job)
{
    struct disk_quota *quota = CONTAINER_OF(job, struct disk_quota, job);
    struct round *round = &quota->round;
    for (size_t i = 0; i < round->runs.count; i++) {
        const struct run_disk *run = &round->runs.items[i];
        struct verdict *verdict = &round->verdicts[i];
        *verdict = (struct verdict){ run->limit ? measure_sandbox(quota, run->run_id) : 0 };
        for (size_t j = 0; j < run->volume_count && !verdict->cause; j++) {
            if (run->volumes[j].can_overfill)
                verdict->cause = judge_volume(quota, run, &run->volumes[j]);
        }
    }
    /* An overfull volume is followed while it is idle, so that its next task starts from the truth.
     */
    for (size_t i = 0; i < quota->last.overfull_count; i++) {
        struct overfull_volume volume = quota->last.overfull[i];
        if (find_overfull(round, volume.path))
            continue;
        volume.bytes = tree_measure(volume.path, 0, &quota->stopping).bytes;
        note_volume(round, volume);
    }
}

static void on_measured(struct job *job)
{
    struct disk_quota *quota = CONTAINER_OF(job, struct disk_quota, job);
    for (size_t i = 0; i < quota->round.runs.count && !quota->stopping; i++) {
        const char *run_id = quota->round.runs.items[i].run_id;
        const struct verdict *verdict = &quota->round.verdicts[i];
        struct node *node = quota->feed(quota->context);
        if (verdict->cause)
            node_kill_for_disk(node, run_id, verdict->cause, clock_now());
        else
            node_run_uses_disk(node, run_id, verdict->sandbox_bytes, clock_now());
    }
    arena_free(&quota->last.arena);
    quota->last = quota->round;
    quota->round = (struct round){ 0 };
    event_after(quota->timer, quota->settings->measure_interval_ms);
}

static void on_due(CALLBACK_OF(argument))
{
    struct disk_quota *quota = argument;
    struct round *round = &quota->round;
    round->runs = node_list_disks(quota->feed(quota->context), quota->settings->work_dir,
                                  clock_now(), &round->arena);
    round->verdicts = arena_alloc(&round->arena, round->runs.count * sizeof(struct verdict));
    worker_submit(quota->worker, &quota->job);
}

struct disk_quota *disk_quota_create(struct event_base *base,
                                     const struct janitor_settings *settings,
                                     struct node *(*feed)(void *context), void *context)
{
    struct disk_quota *quota =
        NEW(struct disk_quota, .settings = settings, .feed = feed, .context = context,
            .worker = worker_create(base), .job = { .run = measure, .done = on_measured });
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
    arena_free(&quota->last.arena);
    free(quota);
}
