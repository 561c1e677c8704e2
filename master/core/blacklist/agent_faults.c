#include "master/core/blacklist/agent_faults.h"

#include <inttypes.h>

#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/policy.h"

enum { MAX_FAULT_LENGTH = 500 };

void agent_faults_check(struct master *master, struct machine *machine)
{
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        if (!agent->blacklist->fault || !agent->peer)
            continue;
        AUTO_FREE char *reason = xasprintf("its agent %s", agent->blacklist->fault);
        AUTO_FREE char *evidence = xasprintf("the agent at %s says so", agent->address);
        struct host_record *host_record = host_record_get(master, machine, NULL);
        list_append(&master->blacklist->faulty_machines, &machine->blacklist->faulty_link);
        policy_add(master, host_record, reason, evidence);
        return;
    }
    if (machine->blacklist)
        list_remove(&machine->blacklist->faulty_link);
}

void blacklist_note_health(struct master *master, struct agent *agent, const AgentHealth *health)
{
    free(agent->blacklist->fault);
    agent->blacklist->fault = text_shorten(health->fault, MAX_FAULT_LENGTH);
    agent->blacklist->may_leave = health->planned;
    agent_faults_check(master, agent->machine);
    blacklist_review_soon(master);
}

void blacklist_note_connection(struct master *master, struct agent *agent)
{
    const struct blacklist_policy *policy = &master->config.blacklist;
    bool master_was_paused = master->timers.paused_ms - agent->blacklist->paused_before_ms >=
                             master->config.agent_ping_timeout_ms;
    agent->blacklist->paused_before_ms = master->timers.paused_ms;
    if (agent->blacklist->may_leave || master_was_paused || agent->machine->holds[HOLD_DRAINED] ||
        agent->machine->holds[HOLD_DOWN])
        return;
    if (!agent->blacklist->flaps ||
        master->timers.now_ms - agent->blacklist->first_flap_ms >= policy->window_ms) {
        agent->blacklist->flaps = 0;
        agent->blacklist->first_flap_ms = master->timers.now_ms;
    }
    agent->blacklist->flaps++;
    if (agent->blacklist->flaps < policy->flaps)
        return;
    AUTO_FREE char *evidence =
        xasprintf("the agent at %s reconnected %" PRId64 " times in %s", agent->address,
                  agent->blacklist->flaps,
                  format_duration(master->timers.now_ms - agent->blacklist->first_flap_ms).text);
    policy_add(master, host_record_get(master, agent->machine, NULL), "its agent keeps flapping",
               evidence);
}
