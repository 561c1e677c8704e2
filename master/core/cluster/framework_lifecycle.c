#include "master/core/cluster/framework_lifecycle.h"

#include <assert.h>
#include <math.h>

#include "master/core/alloc/framework_roles.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/tiers.h"
#include "master/core/base/announcements.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/mass_silence.h"
#include "master/core/cluster/operation_status.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

enum {
    HEARTBEAT_MS = 15 * SECOND_MS,
    HTTP_HEARTBEAT_MS = 5 * SECOND_MS, /* some clients give up after 10 s of silence */
    RECONNECT_GRACE_MS = 10 * SECOND_MS,
    ATTACHED_GRACE_MS = 10 * MINUTE_MS,
    RESTART_GRACE_MS = 10 * MINUTE_MS,
    STALLED_BACKLOG = 4 * MIB,
};

/* A master that is cut off from its agents is likely cut off from its schedulers too. */
static void on_time_up(struct master *master, struct framework *framework, const char *why)
{
    bool gets_more_time = framework->may_be_cut_off && mass_silence_is_suspected(master);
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

void framework_await_return(struct master *master, struct framework *framework)
{
    note_absence(framework);
    timer_start(&master->timers, &framework->timer,
                MAX(failover_ms(framework), (int64_t)RESTART_GRACE_MS), on_failover_timeout);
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
        tiers_update(master, framework);
    }
    if (!is_stalled)
        framework_send(master, framework, EVENT(HEARTBEAT));
    timer_start(&master->timers, timer, is_stalled ? SECOND_MS : heartbeat_ms(framework),
                send_heartbeat);
}

void framework_connect(struct master *master, struct framework *framework, struct peer *peer)
{
    assert(!framework->peer && !framework->removed_ms);
    framework->peer = peer;
    peer->framework = framework;
    list_remove(&framework->absent_link);
    SchedulerEventSubscribed *subscribed =
        MSG(SchedulerEventSubscribed, .framework_id = framework->info->id,
            SET(heartbeat_interval_seconds, in_seconds(heartbeat_ms(framework))),
            .master_info = master->info);
    framework_confirm(master, framework, EVENT(SUBSCRIBED, .subscribed = subscribed));
    send_heartbeat(master, &framework->timer);
    status_updates_replay(master, framework);
    inverse_offers_renew(master, framework);
    operation_status_replay(master, framework);
    tiers_note_answer(master, framework, ANSWER_NEW);
    tiers_update(master, framework);
}

void framework_deactivate(struct master *master, struct framework *framework)
{
    if (framework->peer)
        framework->peer->framework = NULL;
    framework->peer = NULL;
    announce_framework_change(master, framework);
    timer_stop(&master->timers, &framework->timer);
    framework_roles_deactivate(master, framework);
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
    list_remove(&framework->absent_link);
    framework_drop_roles(master, framework);
    operation_status_drop(master, framework, true);
    reconcile_drop(master, framework);
    blacklist_end_framework(master, framework);
    framework_mark_removed(master, framework);
    AUTO_FREE char *cause = xasprintf("because the framework %s", why);
    LIST_DRAIN (task, &framework->tasks, struct task, framework_link)
        task_abandon(master, task, cause);
}

static void destroy(struct master *master, struct framework *framework)
{
    timer_stop(&master->timers, &framework->timer);
    list_remove(&framework->absent_link);
    operation_status_drop(master, framework, false);
    reconcile_drop(master, framework);
    tasks_forget_framework(framework);
    framework_destroy(master, framework);
}

void frameworks_trim_history(struct master *master)
{
    while ((int64_t)master->removed_frameworks.count > master->config.max_completed_frameworks) {
        struct framework *oldest = LIST_HEAD_OF(user_history_largest(&master->removed_frameworks),
                                                struct framework, removed_link);
        framework_erase(master, oldest);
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
    frameworks_free(master);
}
