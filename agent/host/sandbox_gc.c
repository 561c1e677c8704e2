#include "agent/host/sandbox_gc.h"

#include "agent/host/gc_round.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/loop/loop.h"
#include "common/loop/worker.h"

/* After a round that could do nothing, the next waits so many times as long as that one took. */
enum { REST_FACTOR = 4 };

/* A run that was killed to make room. */
struct victim {
    struct link link;
    char *run_id;
    bool has_ended; /* before the present round began */
};

struct janitor {
    const struct janitor_settings *settings;
    const struct janitor_handlers *handlers;
    void *context;
    struct worker *worker;
    struct event *timer;
    struct work_item job;
    atomic_bool stopping;
    struct janitor_counts counts;
    struct list victims;

    bool is_busy;
    bool expiry_is_due;
    bool has_news; /* which makes another round worth while, however little has been written */
    int64_t began_ms;
    int64_t rested_ms;
    struct disk_space last_disk;

    /* The worker's while it is busy. */
    bool expires;
    struct clearing clearing;
    struct clearing_round round;
};

/* As in Mesos, the fuller the disk, the shorter. What is fresh goes only when its room is needed.
 */
int64_t sandbox_lifetime_ms(const struct janitor_settings *settings)
{
    double share = MAX(1 - settings->headroom - disk_space_of(settings->work_dir).used_share, 0.0);
    return MAX((int64_t)(share * (double)settings->gc_delay_ms),
               MIN(settings->gc_delay_ms, (int64_t)FRESH_MS));
}

static void forget_victim(struct victim *victim)
{
    list_remove(&victim->link);
    free(victim->run_id);
    free(victim);
}

static bool is_among(struct run_disks runs, const char *run_id)
{
    for (size_t i = 0; i < runs.count; i++) {
        if (text_equal(runs.items[i].run_id, run_id))
            return true;
    }
    return false;
}

static void begin_round(struct janitor *janitor)
{
    struct clearing_round *round = &janitor->round;
    round->runs = node_list_disks(janitor->handlers->feed(janitor->context),
                                  janitor->settings->work_dir, clock_now(), &round->arena);
    LIST_EACH (victim, &janitor->victims, struct victim, link) {
        char *run_id = arena_strdup(&round->arena, victim->run_id);
        map_put(&round->killed, run_id, run_id);
        victim->has_ended = !is_among(round->runs, run_id);
    }
    janitor->expires = janitor->expiry_is_due;
    janitor->expiry_is_due = false;
    janitor->has_news = false;
    janitor->is_busy = true;
    janitor->began_ms = clock_monotonic_ms();
    worker_submit(janitor->worker, &janitor->job);
}

static void work(struct work_item *job)
{
    struct janitor *janitor = CONTAINER_OF(job, struct janitor, job);
    if (janitor->expires)
        clearing_expire(&janitor->clearing, &janitor->round);
    clearing_make_room(&janitor->clearing, &janitor->round);
}

static void report(struct janitor *janitor, const struct clearing_round *round)
{
    for (size_t i = 0; i < round->kill_count; i++) {
        const struct disk_kill *kill = &round->kills[i];
        struct node *node = janitor->handlers->feed(janitor->context);
        if (!node_run_is_live(node, kill->run_id))
            continue;
        log_warn("task killed to make room run=%s reason=%s", kill->run_id, kill->cause);
        list_append(&janitor->victims, &NEW(struct victim, .run_id = xstrdup(kill->run_id))->link);
        node_kill_for_disk(node, kill->run_id, kill->cause, clock_now());
    }
    janitor->handlers->on_holder(janitor->context, round->holder);
}

static void on_done(struct work_item *job)
{
    struct janitor *janitor = CONTAINER_OF(job, struct janitor, job);
    struct clearing_round *round = &janitor->round;
    int64_t now_ms = clock_monotonic_ms();
    LIST_EACH (victim, &janitor->victims, struct victim, link) {
        if (victim->has_ended)
            forget_victim(victim);
    }
    if (!janitor->stopping)
        report(janitor, round);
    janitor->counts.removals += round->counts.removals;
    janitor->counts.failures += round->counts.failures;
    janitor->has_news |= round->has_progressed || janitor->victims.count;
    janitor->rested_ms =
        round->has_progressed ? now_ms : now_ms + REST_FACTOR * (now_ms - janitor->began_ms);
    janitor->last_disk = round->disk;
    janitor->is_busy = false;
    map_free(&round->killed);
    arena_free(&round->arena);
    *round = (struct clearing_round){ 0 };
    if (janitor->expires)
        event_after(janitor->timer, janitor->settings->gc_interval_ms);
    else if (janitor->expiry_is_due)
        event_after(janitor->timer, 0);
}

static void on_due(CALLBACK_OF(argument))
{
    struct janitor *janitor = argument;
    janitor->expiry_is_due = true;
    if (!janitor->is_busy)
        begin_round(janitor);
}

/* Whether a real amount has been written since the last round. */
static bool has_shrunk(const struct janitor *janitor, struct disk_space disk, enum disk_unit unit)
{
    struct room then = clearing_room(janitor->settings, janitor->last_disk, unit);
    struct room now = clearing_room(janitor->settings, disk, unit);
    return then.free - now.free >= disk_reclaim_least_gain(now);
}

void janitor_note_space(struct janitor *janitor, struct disk_space disk)
{
    const struct janitor_settings *settings = janitor->settings;
    int64_t now_ms = clock_monotonic_ms();
    if (janitor->is_busy)
        return;
    if (!clearing_is_needed(settings, disk) && !janitor->victims.count) {
        janitor->has_news = true;
        return;
    }
    bool is_full = disk_is_full(disk, settings->min_free_disk);
    bool has_filled = is_full && !disk_is_full(janitor->last_disk, settings->min_free_disk);
    bool is_worth_a_look = janitor->has_news || has_shrunk(janitor, disk, IN_BYTES) ||
                           has_shrunk(janitor, disk, IN_INODES) ||
                           (is_full && now_ms - janitor->began_ms >= SECOND_MS);
    if (has_filled || (is_worth_a_look && now_ms >= janitor->rested_ms))
        begin_round(janitor);
}

/* A task that ended by itself before the kill reached it has its results like any other. */
void janitor_note_end(struct janitor *janitor, const char *run_id, bool was_killed)
{
    LIST_EACH (victim, &janitor->victims, struct victim, link) {
        if (!was_killed && text_equal(victim->run_id, run_id))
            forget_victim(victim);
    }
}

struct janitor *janitor_create(struct event_base *base, const struct janitor_settings *settings,
                               const struct janitor_handlers *handlers, void *context)
{
    struct janitor *janitor = NEW(struct janitor, .settings = settings, .handlers = handlers,
                                  .context = context, .worker = worker_create(base),
                                  .job = { .run = work, .done = on_done }, .has_news = true);
    janitor->clearing = (struct clearing){ .settings = settings, .stop = &janitor->stopping };
    janitor->timer = evtimer_new(base, on_due, janitor);
    event_after(janitor->timer, settings->gc_interval_ms);
    return janitor;
}

void janitor_destroy(struct janitor *janitor)
{
    if (!janitor)
        return;
    janitor->stopping = true;
    worker_destroy(janitor->worker);
    event_free(janitor->timer);
    LIST_DRAIN (victim, &janitor->victims, struct victim, link)
        forget_victim(victim);
    clearing_free(&janitor->clearing);
    free(janitor);
}

struct janitor_counts janitor_counts(const struct janitor *janitor)
{
    return janitor->counts;
}
