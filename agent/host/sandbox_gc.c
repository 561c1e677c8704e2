#include "agent/host/sandbox_gc.h"

#include <assert.h>

#include "agent/host/gc_round.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/loop/loop.h"
#include "common/loop/worker.h"

/* After a round that could do nothing, the next waits this many times as long as that one took. */
enum { BACKOFF_FACTOR = 4 };

/* A run that was killed to make room. */
struct evicted_run {
    struct link link;
    char *run_id;
    bool has_ended; /* before the present round began */
};

struct sandbox_gc {
    const struct sandbox_gc_settings *settings;
    const struct sandbox_gc_handlers *handlers;
    void *context;
    struct worker *worker;
    struct event *timer;
    struct work_item work;
    atomic_bool stopping;
    struct sandbox_gc_counts counts;
    struct list evicted_runs;

    bool is_busy;
    bool expiry_is_due;
    /* Something has happened that makes another round worth while, however little has been
     * written. */
    bool should_retry;
    int64_t began_ms;
    int64_t not_before_ms;
    struct disk_space last_disk;

    /* These belong to the worker during a round. */
    bool expires;
    struct gc_state state;
    struct gc_round round;
};

static void forget_evicted(struct evicted_run *evicted)
{
    list_remove(&evicted->link);
    free(evicted->run_id);
    free(evicted);
}

static bool is_among(struct run_disks runs, const char *run_id)
{
    for (size_t i = 0; i < runs.count; i++) {
        if (text_equal(runs.items[i].run_id, run_id))
            return true;
    }
    return false;
}

static void begin_round(struct sandbox_gc *gc)
{
    struct gc_round *round = &gc->round;
    assert(!gc->is_busy);
    round->runs = node_list_disks(gc->handlers->feed(gc->context), gc->settings->work_dir,
                                  clock_now(), &round->arena);
    LIST_EACH (evicted, &gc->evicted_runs, struct evicted_run, link) {
        char *run_id = arena_strdup(&round->arena, evicted->run_id);
        map_put(&round->killed, run_id, run_id);
        evicted->has_ended = !is_among(round->runs, run_id);
    }
    gc->expires = gc->expiry_is_due;
    gc->expiry_is_due = false;
    gc->should_retry = false;
    gc->is_busy = true;
    gc->began_ms = clock_monotonic_ms();
    worker_submit(gc->worker, &gc->work);
}

static void run_round(struct work_item *work)
{
    struct sandbox_gc *gc = CONTAINER_OF(work, struct sandbox_gc, work);
    if (gc->expires)
        gc_round_expire(&gc->state, &gc->round);
    gc_round_make_room(&gc->state, &gc->round);
}

static void report(struct sandbox_gc *gc, const struct gc_round *round)
{
    for (size_t i = 0; i < round->kill_count; i++) {
        const struct disk_kill *kill = &round->kills[i];
        struct node *node = gc->handlers->feed(gc->context);
        if (!node_run_is_live(node, kill->run_id))
            continue;
        log_warn("task killed to make room run=%s reason=%s", kill->run_id, kill->cause);
        struct evicted_run *evicted = NEW(struct evicted_run, .run_id = xstrdup(kill->run_id));
        list_append(&gc->evicted_runs, &evicted->link);
        node_kill_for_disk(node, kill->run_id, kill->cause, clock_now());
    }
    gc->handlers->on_holder(gc->context, round->holder);
}

static void on_done(struct work_item *work)
{
    struct sandbox_gc *gc = CONTAINER_OF(work, struct sandbox_gc, work);
    struct gc_round *round = &gc->round;
    int64_t now_ms = clock_monotonic_ms();
    LIST_EACH (evicted, &gc->evicted_runs, struct evicted_run, link) {
        if (evicted->has_ended)
            forget_evicted(evicted);
    }
    if (!gc->stopping)
        report(gc, round);
    gc->counts.removals += round->counts.removals;
    gc->counts.failures += round->counts.failures;
    gc->should_retry |= round->has_progressed || gc->evicted_runs.count;
    gc->not_before_ms =
        round->has_progressed ? now_ms : now_ms + BACKOFF_FACTOR * (now_ms - gc->began_ms);
    gc->last_disk = round->disk;
    gc->is_busy = false;
    map_free(&round->killed);
    arena_free(&round->arena);
    *round = (struct gc_round){ 0 };
    if (gc->expires)
        event_after(gc->timer, gc->settings->gc_interval_ms);
    else if (gc->expiry_is_due)
        event_after(gc->timer, 0);
}

static void on_due(CALLBACK_OF(argument))
{
    struct sandbox_gc *gc = argument;
    gc->expiry_is_due = true;
    if (!gc->is_busy)
        begin_round(gc);
}

/* Returns whether enough has been written since the last round to matter. */
static bool has_shrunk(const struct sandbox_gc *gc, struct disk_space disk, enum disk_unit unit)
{
    struct room then = gc_round_room(gc->settings, gc->last_disk, unit);
    struct room now = gc_round_room(gc->settings, disk, unit);
    return then.free - now.free >= disk_reclaim_least_gain(now);
}

void sandbox_gc_note_space(struct sandbox_gc *gc, struct disk_space disk)
{
    const struct sandbox_gc_settings *settings = gc->settings;
    int64_t now_ms = clock_monotonic_ms();
    if (gc->is_busy)
        return;
    if (!gc_round_is_needed(settings, disk) && !gc->evicted_runs.count) {
        gc->should_retry = true;
        return;
    }
    bool is_full = disk_is_full(disk, settings->min_free_disk);
    bool has_filled = is_full && !disk_is_full(gc->last_disk, settings->min_free_disk);
    bool is_worth_a_look = gc->should_retry || has_shrunk(gc, disk, IN_BYTES) ||
                           has_shrunk(gc, disk, IN_INODES) ||
                           (is_full && now_ms - gc->began_ms >= SECOND_MS);
    if (has_filled || (is_worth_a_look && now_ms >= gc->not_before_ms))
        begin_round(gc);
}

/* A task that ended by itself before the kill reached it has its results like any other. */
void sandbox_gc_note_end(struct sandbox_gc *gc, const char *run_id, bool was_killed)
{
    LIST_EACH (evicted, &gc->evicted_runs, struct evicted_run, link) {
        if (!was_killed && text_equal(evicted->run_id, run_id))
            forget_evicted(evicted);
    }
}

struct sandbox_gc *sandbox_gc_create(struct event_base *base,
                                     const struct sandbox_gc_settings *settings,
                                     const struct sandbox_gc_handlers *handlers, void *context)
{
    struct sandbox_gc *gc =
        NEW(struct sandbox_gc, .settings = settings, .handlers = handlers, .context = context,
            .worker = worker_create(base), .work = { .run = run_round, .done = on_done },
            .should_retry = true);
    gc->state = (struct gc_state){ .settings = settings, .stop = &gc->stopping };
    gc->timer = evtimer_new(base, on_due, gc);
    event_after(gc->timer, settings->gc_interval_ms);
    return gc;
}

void sandbox_gc_destroy(struct sandbox_gc *gc)
{
    if (!gc)
        return;
    gc->stopping = true;
    worker_destroy(gc->worker);
    event_free(gc->timer);
    LIST_DRAIN (evicted, &gc->evicted_runs, struct evicted_run, link)
        forget_evicted(evicted);
    gc_state_free(&gc->state);
    free(gc);
}

struct sandbox_gc_counts sandbox_gc_counts(const struct sandbox_gc *gc)
{
    return gc->counts;
}
