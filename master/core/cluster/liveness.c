#include "master/core/cluster/liveness.h"

#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/cluster/agent_removal.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/mass_silence.h"

static void reset_missed_pings(struct agent *agent)
{
    agent->missed_pings = 0;
    mass_silence_forget(agent);
    list_remove(&agent->removal_link);
}

void liveness_stop(struct master *master, struct agent *agent)
{
    reset_missed_pings(agent);
    timer_stop(&master->timers, &agent->liveness);
}

/* ---- Marking agents unreachable, no faster than --agent_removal_rate_limit */

static void on_too_old(void *master, struct timer *timer)
{
    agent_remove(master, CONTAINER_OF(timer, struct agent, liveness), TASK_LOST,
                 "was unreachable for longer than --registry_max_agent_age");
}

static void await_old_age(struct master *master, struct agent *agent)
{
    int64_t age_ms = master->config.registry_max_agent_age_ms;
    timer_start(&master->timers, &agent->liveness,
                time_until_stored_ms(master, agent->unreachable_ms + age_ms, age_ms), on_too_old);
}

static void mark_unreachable(struct master *master, struct agent *agent)
{
    const struct master_config *config = &master->config;
    AUTO_FREE char *why =
        agent->reported
            ? xasprintf("it answered no ping for %s",
                        format_duration(agent->missed_pings * config->agent_ping_timeout_ms).text)
            : xasprintf("it did not return within %s of the master's start",
                        format_duration(config->agent_reregister_timeout_ms).text);
    liveness_stop(master, agent);
    agent_mark_unreachable(master, agent, why);
    await_old_age(master, agent);
}

static void mark_next_unreachable(void *core, struct timer *timer)
{
    struct master *master = core;
    struct agent *agent = LIST_HEAD_OF(&master->removal_queue, struct agent, removal_link);
    if (!agent)
        return;
    if (master->config.agent_removal_interval_ms)
        timer_start(&master->timers, timer, master->config.agent_removal_interval_ms,
                    mark_next_unreachable);
    mark_unreachable(master, agent);
}

static void queue_removal(struct master *master, struct agent *agent)
{
    if (!agent->removal_link.list)
        list_append(&master->removal_queue, &agent->removal_link);
    if (!timer_is_running(&master->removal_pause))
        mark_next_unreachable(master, &master->removal_pause);
}

static void on_not_back(void *master, struct timer *timer)
{
    queue_removal(master, CONTAINER_OF(timer, struct agent, liveness));
}

void liveness_await_return(struct master *master, struct agent *agent)
{
    if (agent->state == AGENT_UNREACHABLE)
        await_old_age(master, agent);
    else
        timer_start(&master->timers, &agent->liveness, master->config.agent_reregister_timeout_ms,
                    on_not_back);
}

void liveness_add_warnings(const struct master *master, ClusterStatus *status, struct arena *arena)
{
    const struct agent *first = LIST_HEAD_OF(&master->spared_agents, struct agent, spared_link);
    size_t spared = master->spared_agents.count;
    size_t queued = master->removal_queue.count;
    if (first) {
        int64_t left_ms = MAX(first->spared_until_ms - master->timers.now_ms, 0);
        PB_APPEND(arena, status, troubles,
                  arena_printf(arena,
                               "Most agents fell silent together, so the master suspects its own "
                               "network: it waits %s more for %zu agent%s before any task is lost",
                               format_duration(left_ms / SECOND_MS * SECOND_MS).text, spared,
                               plural(spared)));
    }
    if (queued)
        PB_APPEND(arena, status, troubles,
                  arena_printf(arena,
                               "--agent_removal_rate_limit delays giving up %zu silent agent%s",
                               queued, plural(queued)));
}

/* ---- Pings */

static void on_ping_due(void *core, struct timer *timer);

/* Pings fall on a coarse grid, so that in a large cluster many share one turn of the loop. */
static void await_ping(struct master *master, struct agent *agent)
{
    enum { STEPS = 100 };
    int64_t period_ms = master->config.agent_ping_timeout_ms;
    int64_t step_ms = MAX(period_ms / STEPS, 1);
    int64_t beyond_ms = (master->timers.now_ms + period_ms) % step_ms;
    timer_start(&master->timers, &agent->liveness, period_ms + (step_ms - beyond_ms) % step_ms,
                on_ping_due);
}

/* The master counts missed pings rather than time, and goes on counting after the connection has
 * closed. */
static void on_ping_due(void *core, struct timer *timer)
{
    struct master *master = core;
    struct agent *agent = CONTAINER_OF(timer, struct agent, liveness);
    if (agent->missed_pings >= master->config.max_agent_ping_timeouts &&
        !agent->removal_link.list && !mass_silence_spares(master, agent))
        queue_removal(master, agent);
    if (agent->state == AGENT_UNREACHABLE)
        return;
    agent->missed_pings++;
    peer_ping(master, agent->peer);
    await_ping(master, agent);
}

void liveness_start_pings(struct master *master, struct agent *agent)
{
    reset_missed_pings(agent);
    await_ping(master, agent);
}

void on_pong(const struct request *request)
{
    struct agent *agent = request->peer->agent;
    if (!agent)
        return;
    reset_missed_pings(agent);
    clones_note_pong(request->master, agent);
}
