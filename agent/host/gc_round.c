#include "agent/host/gc_round.h"

#include <assert.h>
#include <inttypes.h>

#include "agent/host/image_gc.h"
#include "agent/host/task_logs.h"
#include "agent/runtime/sandbox_tree.h"
#include "agent/runtime/work_dir.h"
#include "common/base/log.h"
#include "common/base/system.h"
#include "common/base/units.h"

enum { LOGGED_FAILURES = 5 }; /* in one round */

struct room gc_round_room(const struct sandbox_gc_settings *settings, struct disk_space disk,
                          enum disk_unit unit)
{
    struct room room = { .size = disk.size,
                         .free = disk.free,
                         .reserve = disk_reserve(disk, settings->min_free_disk) };
    if (unit == IN_INODES)
        room = (struct room){ .size = disk.inodes,
                              .free = disk.free_inodes,
                              .reserve = disk_inode_reserve(disk) };
    room.headroom = (int64_t)(settings->headroom * (double)room.size);
    return room;
}

bool gc_round_is_needed(const struct sandbox_gc_settings *settings, struct disk_space disk)
{
    return disk_reclaim_is_needed(gc_round_room(settings, disk, IN_BYTES)) ||
           disk_reclaim_is_needed(gc_round_room(settings, disk, IN_INODES));
}

static void forget_stuck(struct gc_state *state)
{
    map_free(&state->stuck);
    arena_free(&state->stuck_arena);
}

void gc_state_free(struct gc_state *state)
{
    forget_stuck(state);
    disk_inventory_free(&state->inventory);
}

static bool remove_sandbox(const struct gc_state *state, struct gc_round *round, const char *path)
{
    struct error err;
    if (sandbox_tree_remove(path, state->stop, &err) == 0) {
        round->counts.removals++;
        return true;
    }
    if (*state->stop)
        return false;
    round->counts.failures++;
    if (round->counts.failures <= LOGGED_FAILURES)
        log_warn("sandbox not removed reason=%s", err.text);
    return false;
}

void gc_round_expire(struct gc_state *state, struct gc_round *round)
{
    const struct sandbox_gc_settings *settings = state->settings;
    forget_stuck(state);
    work_dir_make_sandboxes_private(settings->work_dir);
    image_gc_remove_containers(settings, state->stop);
    image_gc_remove_stale(settings, state->stop);
    AUTO(disk_inventory_free)
    struct disk_inventory all = disk_inventory_of_sandboxes(settings, round->runs);
    disk_inventory_sort_by_age(&all);
    for (size_t i = 0; i < all.count && !*state->stop; i++) {
        if (round->runs.listed_ms - all.items[i].changed_ms <= gc_policy_lifetime_ms(settings))
            break;
        if (!all.items[i].is_running)
            remove_sandbox(state, round, all.items[i].path);
    }
    if (round->counts.removals)
        log_info("old sandboxes removed count=%" PRIu64 " kept_for=%s", round->counts.removals,
                 format_duration(gc_policy_lifetime_ms(settings)).text);
}

/* ---- Making room */

static struct holding holding_of(const struct gc_state *state, const struct gc_round *round,
                                 const struct item *item, enum disk_unit unit)
{
    bool is_stuck = map_get(&state->stuck, item->path) != NULL;
    struct holding holding = {
        .kind = HOLDING_KEPT,
        .user = item->user,
        .amount = item->size.bytes,
        .logs = item->kind == ITEM_SANDBOX && !is_stuck ? item->size.log_bytes : 0,
        .open_logs = item->kind == ITEM_SANDBOX ? item->size.open_log_bytes : 0,
        .request = item->request,
        .age_ms = clock_now().wall_ms - item->changed_ms,
        .logs_are_copies = item->is_attached,
        .was_killed = item->kind == ITEM_SANDBOX && map_get(&round->killed, item->name),
    };
    if (item->is_running)
        holding.kind = HOLDING_RUNNING;
    else if (item->kind == ITEM_SANDBOX && !is_stuck)
        holding.kind = HOLDING_FINISHED;
    else if (!is_stuck &&
             (item->kind == ITEM_IMAGE || (item->kind == ITEM_CACHE && item->size.inodes > 1)))
        holding.kind = HOLDING_CACHE;
    if (unit == IN_BYTES)
        return holding;
    /* A request for a part of the disk is one for as large a part of its inodes. */
    double share = MIN((double)item->request / (double)round->disk.size, 1.0);
    holding.request = (int64_t)(share * (double)round->disk.inodes);
    holding.amount = item->size.inodes;
    holding.logs = holding.open_logs = 0;
    return holding;
}

static bool is_needed(const struct gc_state *state, const struct disk_reclaim_step *step,
                      enum disk_unit unit)
{
    const struct sandbox_gc_settings *settings = state->settings;
    return !*state->stop &&
           gc_round_room(settings, disk_space_of(settings->work_dir), unit).free < step->until_free;
}

static bool trim(const struct gc_state *state, const struct disk_reclaim_step *step,
                 const struct item *item)
{
    size_t files = 0;
    while (task_logs_remove_oldest(item->path)) {
        files++;
        if (!is_needed(state, step, IN_BYTES))
            break;
    }
    if (files)
        log_info("oldest logs removed to make room run=%s files=%zu", item->name, files);
    return files > 0;
}

static bool remove_item(const struct gc_state *state, struct gc_round *round,
                        const struct item *item)
{
    if (item->kind == ITEM_IMAGE)
        return image_gc_remove(state->settings, item->path);
    bool is_cache = item->kind == ITEM_CACHE;
    bool is_removed = is_cache ? sandbox_tree_empty(item->path, state->stop)
                               : remove_sandbox(state, round, item->path);
    if (!is_removed)
        return false;
    log_info("%s to make room path=%s uid=%u size=%s",
             is_cache ? "cache emptied" : "sandbox removed", item->path, item->user,
             format_size(item->size.bytes).text);
    return true;
}

static void add_kill(const struct gc_state *state, struct gc_round *round,
                     const struct disk_reclaim_step *step, enum disk_unit unit)
{
    const struct item *item = &state->inventory.items[step->holding];
    AUTO_FREE char *user = disk_inventory_name_user(item->user);
    AUTO_FREE char *amounts = NULL;
    if (unit == IN_INODES)
        amounts = xasprintf("%" PRId64 " files there, %" PRId64 " of them in this task",
                            step->user_amount, item->size.inodes);
    else
        amounts = xasprintf("%s there, %s of it in this task, having asked for %s",
                            format_size(step->user_amount).text, format_size(item->size.bytes).text,
                            step->user_request ? format_size(step->user_request).text : "none");
    struct disk_kill kill = {
        .run_id = arena_strdup(&round->arena, item->name),
        .cause = arena_printf(&round->arena,
                              "because the disk of %s was full, and %s held %s. Its sandbox is "
                              "deleted; ask for the disk that it needs",
                              state->settings->agent->hostname, user, amounts),
    };
    ARENA_APPEND(&round->arena, round->kills, round->kill_count, kill);
}

/* What cannot be removed is left out of later plans, or they would count on it and remove nothing
 * else. */
static void carry_out(struct gc_state *state, struct gc_round *round,
                      const struct disk_reclaim_step *step, enum disk_unit unit)
{
    assert(step->holding < state->inventory.count);
    const struct item *item = &state->inventory.items[step->holding];
    round->has_progressed = true;
    if (step->action == RECLAIM_KILL) {
        add_kill(state, round, step, unit);
        return;
    }
    bool is_done =
        step->action == RECLAIM_TRIM ? trim(state, step, item) : remove_item(state, round, item);
    if (is_done)
        return;
    /* The shim removes the logs of an attached run too, and may have come first. */
    if (item->is_attached &&
        disk_usage_measure(item->path, 0, state->stop).log_bytes != item->size.log_bytes)
        return;
    char *path = arena_strdup(&state->stuck_arena, item->path);
    map_put(&state->stuck, path, path);
}

static void reclaim(struct gc_state *state, struct gc_round *round, enum disk_unit unit)
{
    const struct disk_inventory *inventory = &state->inventory;
    AUTO_FREE struct holding *holdings = xcalloc(inventory->count, sizeof(*holdings));
    for (size_t i = 0; i < inventory->count; i++)
        holdings[i] = holding_of(state, round, &inventory->items[i], unit);
    struct disk_reclaim_plan plan =
        disk_reclaim_plan(gc_round_room(state->settings, round->disk, unit), holdings,
                          inventory->count, &round->arena);
    for (size_t i = 0; i < plan.count; i++) {
        if (is_needed(state, &plan.steps[i], unit))
            carry_out(state, round, &plan.steps[i], unit);
    }
}

static void name_holder(const struct gc_state *state, struct gc_round *round)
{
    struct disk_space disk = round->disk;
    bool of_inodes = disk.free_inodes < disk_inode_reserve(disk);
    AUTO_FREE char *holder = disk_inventory_name_holder(
        &state->inventory, of_inodes ? disk.inodes - disk.free_inodes : disk.size - disk.free,
        of_inodes);
    round->holder = arena_strdup(&round->arena, holder);
}

void gc_round_make_room(struct gc_state *state, struct gc_round *round)
{
    const struct sandbox_gc_settings *settings = state->settings;
    struct disk_space before = disk_space_of(settings->work_dir);
    round->disk = before;
    if (!before.size || (!round->killed.count && !gc_round_is_needed(settings, before)))
        return;
    struct disk_inventory inventory =
        disk_inventory_take(settings, round->runs, &state->inventory, state->stop);
    disk_inventory_free(&state->inventory);
    state->inventory = inventory;
    /* What was written during the walk may be missing from the inventory, and must count against
     * nobody. */
    struct disk_space after = disk_space_of(settings->work_dir);
    round->disk.free = MAX(before.free, after.free);
    round->disk.free_inodes = MAX(before.free_inodes, after.free_inodes);
    for (enum disk_unit unit = IN_BYTES; unit < DISK_UNITS && !round->has_progressed; unit++)
        reclaim(state, round, unit);
    if (!round->has_progressed && disk_is_full(round->disk, settings->min_free_disk))
        name_holder(state, round);
}
