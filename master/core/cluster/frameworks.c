#include "master/core/cluster/frameworks.h"

#include <math.h>

#include "master/core/alloc/demand.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/min_allocatable.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/announcements.h"
#include "master/core/base/peers.h"
#include "master/core/base/users.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

/* The most that Mesos can hold: 2^63 nanoseconds. */
#define MAX_FAILOVER_S 9.2e9

enum {
    HEARTBEAT_MS = 15 * SECOND_MS,
    HTTP_HEARTBEAT_MS = 5 * SECOND_MS, /* some clients give up after 10 s of silence */
    RECONNECT_GRACE_MS = 10 * SECOND_MS,
    ATTACHED_GRACE_MS = 10 * MINUTE_MS,
    RESTART_GRACE_MS = 10 * MINUTE_MS,
    STALLED_BACKLOG = 4 * MIB,
    MAX_ROLES = 1000,
    MAX_INFO_BYTES = 64 * KIB /* an agent reports every one of its frameworks in one frame */
};

static int check_roles(const FrameworkInfo *info, struct error *err)
{
    bool multi_role = HAS_CAPABILITY(info, MULTI_ROLE);
    if (multi_role && info->n_roles && framework_sets_role(info))
        return error_set(err, "a MULTI_ROLE framework sets `roles`, not `role` as well");
    if (!multi_role && info->n_roles)
        return error_set(err, "`roles` needs the MULTI_ROLE capability");
    struct role_names roles = framework_roles(info);
    if (roles.count > MAX_ROLES || info->n_offer_filters > MAX_ROLES)
        return error_set(err, "a framework may have at most %d roles", MAX_ROLES);
    for (size_t i = 0; i < roles.count; i++) {
        if (check_role(roles.items[i], err) < 0)
            return -1;
        if (roles_include((struct role_names){ roles.items, i }, roles.items[i]))
            return error_set(err, "the role '%s' is listed twice", roles.items[i]);
    }
    return 0;
}

static int check_offer_filters(const FrameworkInfo *info, struct error *err)
{
    for (size_t i = 0; i < info->n_offer_filters; i++) {
        const OfferFilters *filters = info->offer_filters[i]->value;
        if (!filters || !filters->min_allocatable_resources)
            continue;
        struct minimums *minimums = minimums_from_message(filters->min_allocatable_resources, err);
        if (!minimums)
            return error_wrap(err, "offer_filters[%s]", text_or(info->offer_filters[i]->key, ""));
        minimums_destroy(minimums);
    }
    return 0;
}

int framework_info_check(const FrameworkInfo *info, struct error *err)
{
    if (protobuf_c_message_get_packed_size(&info->base) > MAX_INFO_BYTES)
        return error_set(err, "the FrameworkInfo is larger than %s",
                         format_size(MAX_INFO_BYTES).text);
    if (info->id && *info->id->value && check_id("framework id", info->id->value, err) < 0)
        return -1;
    if (isnan(info->failover_timeout) || info->failover_timeout > MAX_FAILOVER_S)
        return error_set(err, "failover_timeout must be at most %g seconds", MAX_FAILOVER_S);
    return check_roles(info, err) < 0 ? -1 : check_offer_filters(info, err);
}

struct framework *framework_find(const struct master *master, const char *id)
{
    struct framework *framework = map_get(&master->frameworks_by_id, id);
    return framework && !framework->removed_ms ? framework : NULL;
}

struct framework *framework_find_or_fail(const struct master *master, const char *id,
                                         struct error *err)
{
    struct framework *framework = framework_find(master, id);
    if (!framework)
        error_set(err, "there is no framework '%.255s'; `masterctl frameworks` lists them", id);
    return framework;
}

static void set_extra_roles(struct framework *framework, size_t count)
{
    framework->user->extra_roles += count - framework->extra_roles;
    framework->extra_roles = count;
}

void framework_set_info(struct master *master, struct framework *framework,
                        const FrameworkInfo *info, struct role_names suppressed)
{
    FrameworkInfo *copy = pb_clone(info, NULL);
    pb_free(framework->info);
    framework->info = copy;
    set_extra_roles(framework, extra_roles_in(framework_roles(copy)));
    claimants_update(master, framework, suppressed);
}

struct framework *framework_create(struct master *master, const FrameworkInfo *info,
                                   const char *owner)
{
    struct framework *framework =
        NEW(struct framework, .id = xstrdup(info->id->value), .owner = xstrdup(owner),
            .registered_ms = master->timers.wall_ms,
            .user = user_acquire(master, sharing_user(owner, info)));
    framework->serial = ordered_set_add(&master->frameworks, framework);
    map_put(&master->frameworks_by_id, framework->id, framework);
    framework_set_info(master, framework, info, (struct role_names){ 0 });
    return framework;
}

static void write_record(struct master *master, const struct framework *framework, bool erase)
{
    FrameworkRow *row =
        MSG(FrameworkRow, .id = framework->id, .name = framework->info->name,
            .user = framework->info->user, .owner = framework->owner,
            .instance = framework->instance, SET(registered_ms, framework->registered_ms),
            MAYBE(removed_ms, framework->removed_ms != 0, framework->removed_ms),
            .info = framework->info, .principal = framework->principal,
            SET(lost_track, framework->lost_track), .access = framework->access,
            MAYBE(told_lost_ms, framework->told_lost_ms != 0, framework->told_lost_ms));
    JOURNAL_ROW(master, FRAMEWORKS, erase, .frameworks = row);
}

void framework_save(struct master *master, struct framework *framework)
{
    changes_note_framework(master, framework);
    write_record(master, framework, false);
}

/* A master that is cut off from its agents is likely cut off from its schedulers too. */
static void on_time_up(struct master *master, struct framework *framework, const char *why)
{
    bool gets_more_time = framework->may_be_cut_off &&
                          (master->spared_agents.count || liveness_suspects_master(master));
    framework->may_be_cut_off = false;
    if (gets_more_time)
        framework_await_return(master, framework);
    else
        framework_remove(master, framework, why);
}

static void on_failover_timeout(void *master, struct timer *timer)
{
    on_time_up(master, CONTAINER_OF(timer, struct framework, timer),
               "did not return within its failover timeout");
}

static int64_t failover_ms(const struct framework *framework)
{
    return (int64_t)ceil(MAX(framework->info->failover_timeout, 0.0) * SECOND_MS);
}

static void note_absence(struct framework *framework)
{
    if (failover_ms(framework))
        list_append(&framework->user->absent_frameworks, &framework->absent_link);
}

/* What is history no longer counts towards its user's limits. */
static void retire(struct master *master, struct framework *framework)
{
    claimants_destroy(master, framework);
    set_extra_roles(framework, 0);
    list_remove(&framework->absent_link);
}

void framework_await_return(struct master *master, struct framework *framework)
{
    note_absence(framework);
    timer_start(&master->timers, &framework->timer,
                MAX(failover_ms(framework), (int64_t)RESTART_GRACE_MS), on_failover_timeout);
}

int framework_restore(struct master *master, const FrameworkRow *row, struct error *err)
{
    if (!row->info || !row->info->id || !row->owner)
        return error_set(err, "its info or owner is missing");
    struct framework *framework = framework_create(master, row->info, row->owner);
    framework->instance = xstrdup(row->instance);
    framework->principal = xstrdup(row->principal);
    framework->lost_track = row->lost_track;
    framework->told_lost_ms = row->told_lost_ms;
    framework->access = pb_clone(row->access, NULL);
    framework->predates_master = true;
    framework->registered_ms = row->registered_ms;
    framework->is_announced = true;
    framework->removed_ms = row->removed_ms;
    if (!framework->removed_ms) {
        framework_await_return(master, framework);
        return 0;
    }
    retire(master, framework);
    user_history_add(&master->removed_frameworks, framework->user->name, &framework->removed_link);
    return 0;
}

void framework_send(struct master *master, const struct framework *framework,
                    const SchedulerEvent *event)
{
    peer_send(master, framework->peer, EVENT_FRAME(BORROW(event)));
}

void framework_confirm(struct master *master, const struct framework *framework,
                       const SchedulerEvent *event)
{
    peer_confirm(master, framework->peer, EVENT_FRAME(BORROW(event)), (struct confirmation){ 0 });
}

static int64_t heartbeat_ms(const struct framework *framework)
{
    return framework->peer->over_http ? HTTP_HEARTBEAT_MS : HEARTBEAT_MS;
}

/* A scheduler that is suspended keeps its connection, so what waits for it must stop growing. */
static void send_heartbeat(void *core, struct timer *timer)
{
    struct master *master = core;
    struct framework *framework = CONTAINER_OF(timer, struct framework, timer);
    bool is_stalled =
        framework->attachment && peer_backlog(master, framework->peer) > STALLED_BACKLOG;
    if (is_stalled != framework->is_stalled) {
        framework->is_stalled = is_stalled;
        claimants_want_offers(master, framework);
    }
    if (!is_stalled)
        framework_send(master, framework, EVENT(HEARTBEAT));
    timer_start(&master->timers, timer, is_stalled ? SECOND_MS : heartbeat_ms(framework),
                send_heartbeat);
}

void framework_connect(struct master *master, struct framework *framework, struct peer *peer)
{
    framework->peer = peer;
    peer->framework = framework;
    list_remove(&framework->absent_link);
    SchedulerEventSubscribed *subscribed =
        MSG(SchedulerEventSubscribed, .framework_id = framework->info->id,
            SET(heartbeat_interval_seconds, in_seconds(heartbeat_ms(framework))),
            .master_info = master->info);
    framework_confirm(master, framework, EVENT(SUBSCRIBED, .subscribed = subscribed));
    send_heartbeat(master, &framework->timer);
    updates_replay(master, framework);
    inverse_offers_renew(master, framework);
    feedback_replay(master, framework);
    claimants_note_answer(master, framework, ANSWER_NEW);
    claimants_want_offers(master, framework);
}

void framework_deactivate(struct master *master, struct framework *framework)
{
    if (framework->peer)
        framework->peer->framework = NULL;
    framework->peer = NULL;
    changes_note_framework(master, framework);
    timer_stop(&master->timers, &framework->timer);
    demand_set(master, framework, NULL);
    LIST_DRAIN (offer, &framework->offers, struct offer, framework_link)
        offer_remove(master, offer);
    inverse_offers_drop_framework(master, framework);
    for (size_t i = 0; i < framework->claimant_count; i++)
        filters_clear_claimant(master, framework->claimants[i]);
}

/* A scheduler that was a process of a task cannot return once that task has ended. */
static void await_attached(void *core, struct timer *timer)
{
    struct master *master = core;
    struct framework *framework = CONTAINER_OF(timer, struct framework, timer);
    const struct task *host =
        map_get(&master->tasks_by_run, text_or(framework->access->run_id, ""));
    int64_t left_ms = framework->return_by_ms - master->timers.now_ms;
    if (framework->access->run_id && (!host || host->row.vacated))
        framework_remove(master, framework, "was started by a task that has ended");
    else if (left_ms <= 0)
        on_time_up(master, framework, "lost its connection, and did not return in 10m");
    else
        timer_start(&master->timers, timer, MIN(left_ms, (int64_t)RECONNECT_GRACE_MS),
                    await_attached);
}

void framework_disconnect(struct master *master, struct framework *framework, bool deliberate)
{
    int64_t grace_ms = framework->attachment ? ATTACHED_GRACE_MS : RECONNECT_GRACE_MS;
    int64_t timeout_ms = MAX(failover_ms(framework), deliberate ? 0 : grace_ms);
    if (!timeout_ms) {
        framework_remove(master, framework, "left, and has no failover timeout");
        return;
    }
    log_info("framework disconnected framework=%s removed_in=%s", framework->id,
             format_duration(timeout_ms).text);
    framework_deactivate(master, framework);
    note_absence(framework);
    framework->may_be_cut_off = !deliberate;
    framework->return_by_ms = master->timers.now_ms + timeout_ms;
    if (framework->attachment && !failover_ms(framework))
        timer_start(&master->timers, &framework->timer, RECONNECT_GRACE_MS, await_attached);
    else
        timer_start(&master->timers, &framework->timer, timeout_ms, on_failover_timeout);
}

void framework_remove(struct master *master, struct framework *framework, const char *why)
{
    log_info("framework removed framework=%s tasks=%zu reason=it %s", framework->id,
             framework->tasks.count, why);
    framework_deactivate(master, framework);
    retire(master, framework);
    feedback_drop(master, framework, true);
    questions_drop(master, framework);
    standings_drop_framework(master, framework);
    framework->removed_ms = master->timers.wall_ms;
    user_history_add(&master->removed_frameworks, framework->user->name, &framework->removed_link);
    framework_save(master, framework);
    AUTO_FREE char *cause = xasprintf("because the framework %s", why);
    LIST_DRAIN (task, &framework->tasks, struct task, framework_link)
        task_abandon(master, task, cause);
}

static void destroy(struct master *master, struct framework *framework)
{
    timer_stop(&master->timers, &framework->timer);
    retire(master, framework);
    feedback_drop(master, framework, false);
    questions_drop(master, framework);
    user_history_remove(&master->removed_frameworks, &framework->removed_link);
    list_remove(&framework->change_link);
    map_remove(&master->frameworks_by_id, framework->id);
    ordered_set_remove(&master->frameworks, framework->serial);
    user_release(master, framework->user);
    map_free(&framework->tasks_by_id);
    resources_free(&framework->used);
    resources_free(&framework->offered);
    pb_free(framework->info);
    free(framework->claimants);
    free(framework->id);
    free(framework->owner);
    free(framework->principal);
    free(framework->instance);
    pb_free(framework->access);
    pb_free(framework->attachment);
    free(framework);
}

void frameworks_trim_history(struct master *master)
{
    while ((int64_t)master->removed_frameworks.count > master->config.max_completed_frameworks) {
        struct framework *oldest = LIST_HEAD_OF(user_history_largest(&master->removed_frameworks),
                                                struct framework, removed_link);
        write_record(master, oldest, true);
        destroy(master, oldest);
    }
}

void frameworks_destroy(struct master *master)
{
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework) {
        framework->peer = NULL;
        framework_deactivate(master, framework);
        destroy(master, framework);
    }
    user_history_free(&master->removed_frameworks);
    ordered_set_free(&master->frameworks);
    map_free(&master->frameworks_by_id);
}
