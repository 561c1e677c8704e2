#include "master/core/cluster/gone_agents.h"

#include "master/core/base/model.h"
#include "master/core/base/peers.h"

/* Mesos remembers about as many. */
enum { MAX_FORGOTTEN_AGENTS = 100000 };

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

static void erase(struct master *master, struct gone_agent *gone)
{
    JOURNAL_ROW(master, GONE_AGENTS, true, .gone_agents = gone->row);
    destroy(master, gone);
}

static void allow_return(struct master *master, struct gone_agent *gone)
{
    gone->row->has_may_return = gone->row->may_return = true;
    JOURNAL_ROW(master, GONE_AGENTS, false, .gone_agents = gone->row);
    list_append(&master->forgotten_agents, &gone->link);
    if (master->forgotten_agents.count > MAX_FORGOTTEN_AGENTS)
        erase(master, LIST_HEAD_OF(&master->forgotten_agents, struct gone_agent, link));
}

static void on_too_old(void *master, struct timer *timer)
{
    allow_return(master, CONTAINER_OF(timer, struct gone_agent, old_age));
}

static struct gone_agent *add(struct master *master, const GoneRow *row)
{
    struct gone_agent *gone = NEW(struct gone_agent, .row = pb_clone(row, NULL));
    map_put(&master->gone_by_id, gone->row->id, gone);
    list_append(row->may_return ? &master->forgotten_agents : &master->gone, &gone->link);
    return gone;
}

static const GoneRow *find_marked(const struct master *master, const char *agent_id)
{
    const struct gone_agent *gone = map_get(&master->gone_by_id, agent_id);
    return gone && !gone->row->may_return ? gone->row : NULL;
}

void gone_note_removal(struct master *master, const struct agent *agent, const char *why)
{
    if (gone_remembers(master, agent->id))
        return;
    struct gone_agent *gone =
        add(master, MSG(GoneRow, .id = agent->id, .hostname = agent->info->hostname, .why = why,
                        SET(gone_ms, master->timers.wall_ms)));
    allow_return(master, gone);
}

bool gone_remembers(const struct master *master, const char *agent_id)
{
    return map_get(&master->gone_by_id, agent_id) != NULL;
}

bool gone_readmit(struct master *master, const char *agent_id)
{
    struct gone_agent *gone = map_get(&master->gone_by_id, agent_id);
    if (!gone)
        return false;
    erase(master, gone);
    return true;
}

static void add_with_age(struct master *master, const GoneRow *row)
{
    struct gone_agent *gone = add(master, row);
    int64_t age_ms = master->config.registry_max_agent_age_ms;
    if (!row->may_return)
        timer_start(&master->timers, &gone->old_age,
                    time_until_stored_ms(master, row->gone_ms + age_ms, age_ms), on_too_old);
}

int gone_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const GoneRow *row = record->gone_agents;
    if (!row->why)
        return error_set(err, "its reason is missing");
    add_with_age(master, row);
    return 0;
}

bool gone_by_operator(const struct master *master, const char *agent_id)
{
    const GoneRow *gone = find_marked(master, agent_id);
    return gone && gone->state == TASK_GONE_BY_OPERATOR;
}

bool gone_send_shutdown(struct master *master, struct peer *peer, const char *agent_id)
{
    const GoneRow *gone = find_marked(master, agent_id);
    if (gone)
        peer_confirm(master, peer,
                     FRAME(DISMISSAL, .dismissal = MSG(Dismissal, .message = gone->why)),
                     (struct confirmation){ 0 });
    return gone != NULL;
}

void gone_mark(struct master *master, const struct agent *agent, TaskState state, const char *why)
{
    GoneRow *row = MSG(GoneRow, .id = agent->id, .hostname = agent->info->hostname, .why = why,
                       SET(gone_ms, master->timers.wall_ms), SET(state, state));
    JOURNAL_ROW(master, GONE_AGENTS, false, .gone_agents = row);
    add_with_age(master, row);
}

void gone_destroy(struct master *master)
{
    LIST_DRAIN (gone, &master->gone, struct gone_agent, link)
        destroy(master, gone);
    LIST_DRAIN (gone, &master->forgotten_agents, struct gone_agent, link)
        destroy(master, gone);
    map_free(&master->gone_by_id);
}

bool gone_is_marked(const struct master *master, const char *agent_id)
{
    return find_marked(master, agent_id) != NULL;
}
