#include "agent/core/disk.h"

#include "agent/core/run_resources.h"
#include "agent/core/runs.h"
#include "agent/core/volumes.h"
#include "common/base/units.h"

/* This is beyond any disk, and small enough to be summed. */
#define LARGEST_MEGABYTES 1e9

static void add_volumes(struct run_disk *disk, const TaskInfo *task, const char *work_dir,
                        struct arena *arena)
{
    for (size_t i = 0; i < task->n_resources; i++) {
        const Resource *resource = task->resources[i];
        if (!resource_is_volume(resource))
            continue;
        AUTO_FREE char *path = volume_directory(resource, work_dir);
        struct volume_use use = {
            .id = arena_strdup(arena, resource->disk->persistence->id),
            .path = arena_strdup(arena, path),
            .size = (int64_t)(MIN(resource->scalar->value, LARGEST_MEGABYTES) * MIB),
            .can_overfill =
                resource->disk->volume->mode == VOLUME_MODE_RW && !disk_is_mount(resource->disk),
        };
        ARENA_APPEND(arena, disk->volumes, disk->volume_count, use);
    }
}

/* Returns the time of the first status, or the present if a restart of the agent has lost that. */
static int64_t began_ms(const struct run *run, struct instant now)
{
    const struct run *owner = run->executor ? run->executor->run : run;
    const struct past_statuses *past = &owner->past_statuses;
    return past->count ? (int64_t)(past->items[0].timestamp * SECOND_MS) : now.wall_ms;
}

static struct run_disk describe(const struct run *run, const char *work_dir, struct instant now,
                                struct arena *arena)
{
    AUTO_LIMITS struct limits limits = run_resources_limits(run);
    struct run_disk disk = { .run_id = arena_strdup(arena, run->launch->run_id),
                             .request = limits.disk,
                             .limit = run_resources_disk_limit(run),
                             .began_ms = began_ms(run, now),
                             .is_attached = run->launch->attachment != NULL };
    add_volumes(&disk, run->launch->task, work_dir, arena);
    return disk;
}

struct run_disks node_list_disks(const struct node *node, const char *work_dir, struct instant now,
                                 struct arena *arena)
{
    struct run_disks disks = { .listed_ms = now.wall_ms };
    LIST_EACH (run, &node->runs, struct run, link) {
        if (!run_has_ended(run))
            ARENA_APPEND(arena, disks.items, disks.count, describe(run, work_dir, now, arena));
    }
    return disks;
}

struct run_disk node_disk_of_run(const struct node *node, const char *run_id, const char *work_dir,
                                 struct instant now, struct arena *arena)
{
    const struct run *run = map_get(&node->runs_by_id, run_id);
    return run && !run_has_ended(run) ? describe(run, work_dir, now, arena)
                                      : (struct run_disk){ 0 };
}

void node_run_uses_disk(struct node *node, const char *run_id, int64_t used, struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    int64_t limit = run ? run_resources_disk_limit(run) : 0;
    if (!limit || used <= limit)
        return;
    AUTO_FREE char *cause =
        xasprintf("because its %s holds %s, and it asked for %s of disk; ask for more",
                  run->members.count ? "group's shared sandbox" : "sandbox", format_size(used).text,
                  format_size(limit).text);
    run_kill_for(node, run, REASON_CONTAINER_LIMITATION_DISK, cause, 0);
}

void node_kill_for_disk(struct node *node, const char *run_id, const char *cause,
                        struct instant now)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    timers_advance(&node->timers, now);
    if (run && !run_has_ended(run))
        run_kill_for(node, run->executor ? run->executor->run : run,
                     REASON_CONTAINER_LIMITATION_DISK, cause, 0);
}

void node_retry_start(struct node *node, const char *run_id)
{
    struct run *run = map_get(&node->runs_by_id, run_id);
    if (run && !run_has_ended(run))
        run_supervise_again(node, run);
}
