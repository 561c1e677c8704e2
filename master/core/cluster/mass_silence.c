#include "master/core/cluster/mass_silence.h"

#include "master/core/base/audit_log.h"
#include "master/core/blacklist/blacklist.h"

enum { FEWEST_FOR_MAJORITY = 3 };

/* The count includes the ping that is on its way. */
static bool is_silent(const struct master *master, const struct agent *agent)
{
    return agent->missed_pings >= MIN(master->config.max_agent_ping_timeouts, 2);
}

static bool most_are_silent(struct master *master)
{
    /* Thousands of agents can run out of time in one turn, and one count serves them all. */
    if (master->silence_counted_ms == master->timers.now_ms)
        return master->most_are_silent;
    size_t present = 0;
    size_t silent = 0;
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        if (agent->state != AGENT_UNREACHABLE)
            present++;
        if (is_silent(master, agent))
            silent++;
    }
    master->silence_counted_ms = master->timers.now_ms;
    master->most_are_silent = present >= FEWEST_FOR_MAJORITY && 2 * silent > present;
    return master->most_are_silent;
}

/* Spares them all at once, so that those which are slow to return still have their time when the
 * rest are back. */
static void spare_silent_agents(struct master *master)
{
    int64_t wait_ms = master->config.agent_reregister_timeout_ms;
    bool is_new = !master->spared_agents.count;
    ORDERED_SET_EACH (agent, &master->agents, struct agent) {
        if (!is_silent(master, agent) || agent->spared_until_ms || agent->removal_link.list)
            continue;
        agent->spared_until_ms = master->timers.now_ms + wait_ms;
        blacklist_expect_reconnection(agent);
        list_append(&master->spared_agents, &agent->spared_link);
    }
    if (!is_new)
        return;
    AUTO_FREE char *detail = xasprintf("%zu silent agents get %s more to return",
                                       master->spared_agents.count, format_duration(wait_ms).text);
    log_warn("most agents are silent reason=this master may be cut off effect=%s", detail);
    audit_log_event(master, "agents_silent", NULL, detail);
}

bool mass_silence_spares(struct master *master, struct agent *agent)
{
    if (!agent->spared_until_ms && most_are_silent(master))
        spare_silent_agents(master);
    if (master->timers.now_ms < agent->spared_until_ms)
        return true;
    list_remove(&agent->spared_link);
    return false;
}

void mass_silence_forget(struct agent *agent)
{
    agent->spared_until_ms = 0;
    list_remove(&agent->spared_link);
}

bool mass_silence_is_suspected(struct master *master)
{
    return master->spared_agents.count || most_are_silent(master);
}
