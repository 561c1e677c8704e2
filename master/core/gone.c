#include "master/core/gone.h"

#include "master/core/agents.h"
#include "master/core/machines.h"
#include "master/core/peers.h"

struct gone_agent {
    GoneRow *row;
    struct timer old_age;
    struct link link;
};

static void destroy(struct master *master, struct gone_agent *gone)
{
    timer_stop(&master->timers, &gone->old_age);
    map_remove(&master->gone_by_id, gone->row->id);
    list_remove(&gone->link);
    pb_free(gone->row);
    free(gone);
}

static void on_too_old(void *core, struct timer *timer)
{
    struct master *master = core;
    struct gone_agent *gone = CONTAINER_OF(timer, struct gone_agent, old_age);
    JOURNAL_ROW(master, GONE_AGENTS, true, .gone_agents = gone->row);
    destroy(master, gone);
}

int gone_restore(struct master *master, const GoneRow *row, struct error *err)
{
    if (!row->why)
        return error_set(err, "its reason is missing");
    struct gone_agent *gone = NEW(struct gone_agent, pb_clone(row, NULL));
    map_put(&master->gone_by_id, gone->row->id, gone);
    list_append(&master->gone, &gone->link);
    timer_start(&master->timers, &gone->old_age,
                row->gone_ms + master->config.registry_max_agent_age_ms - master->timers.wall_ms,
                on_too_old);
    return 0;
}

bool gone_by_operator(const struct master *master, const char *agent_id)
{
    const struct gone_agent *gone = map_get(&master->gone_by_id, agent_id);
    return gone && gone->row->state == TASK_GONE_BY_OPERATOR;
}

bool gone_turn_away(struct master *master, struct peer *peer, const char *agent_id)
{
    const struct gone_agent *gone = map_get(&master->gone_by_id, agent_id);
    if (gone)
        peer_confirm(master, peer,
                     FRAME(DISMISSAL, .dismissal = MSG(Dismissal, .message = gone->row->why)),
                     (struct confirmation){ 0 });
    return gone != NULL;
}

void gone_dismiss(struct master *master, struct agent *agent, TaskState state, const char *why)
{
    GoneRow *row = MSG(GoneRow, .id = agent->id, .hostname = agent->info->hostname, .why = why,
                       SET(gone_ms, master->timers.wall_ms), SET(state, state));
    struct error impossible;
    JOURNAL_ROW(master, GONE_AGENTS, false, .gone_agents = row);
    gone_restore(master, row, &impossible);
    gone_turn_away(master, agent->peer, agent->id);
    agent_remove(master, agent, state, why);
}

void on_mark_gone(const struct request *request)
{
    const char *name = request->frame->mark_gone->agent;
    if (!map_get(&request->master->gone_by_id, name)) {
        struct agent *agent = agent_find_or_refuse(request, name);
        if (!agent)
            return;
        AUTO_FREE char *why =
            xasprintf("was marked gone by operator %s", request->peer->identity.name);
        gone_dismiss(request->master, agent, TASK_GONE_BY_OPERATOR, why);
    }
    request_done(request);
}

void gone_destroy(struct master *master)
{
    LIST_DRAIN (gone, &master->gone, struct gone_agent, link)
        destroy(master, gone);
    map_free(&master->gone_by_id);
}
