#include "master/core/blacklist/blacklist.h"

#include "master/core/blacklist/entries.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/probation.h"

struct blacklist *blacklist_create(void)
{
    return xcalloc(1, sizeof(struct blacklist));
}

void blacklist_destroy(struct master *master)
{
    timer_stop(&master->timers, &master->blacklist->review);
    entries_destroy(master);
    free(master->blacklist->limit_warning);
    free(master->blacklist);
}

void blacklist_add_agent(struct agent *agent)
{
    agent->blacklist = NEW(struct agent_blacklist, .may_leave = true);
}

void blacklist_expect_reconnection(struct agent *agent)
{
    agent->blacklist->may_leave = true;
}

void blacklist_forget_agent(struct agent *agent)
{
    free(agent->blacklist->fault);
    free(agent->blacklist);
}

void blacklist_add_framework(struct framework *framework)
{
    framework->blacklist = xcalloc(1, sizeof(struct framework_blacklist));
}

/* ---- What the allocator asks */

static bool is_backed_off(const struct master *master, const struct host_record *host_record,
                          const struct agent *agent)
{
    if (!host_record)
        return false;
    if (timer_is_running(&host_record->backoff))
        return true;
    return host_record->on_probation && !probation_allows_offer(master, host_record, agent);
}

static enum host_restriction restriction(const struct master *master, const struct agent *agent,
                                         const struct framework *framework)
{
    const struct machine *machine = agent->machine;
    if (!host_records_restrict(machine))
        return HOST_UNRESTRICTED;
    if (host_records_find_entry(machine, framework))
        return HOST_BLACKLISTED;
    if (is_backed_off(master, host_record_find(machine, NULL), agent) ||
        is_backed_off(master, host_record_find(machine, framework), agent))
        return HOST_BACKED_OFF;
    return HOST_UNRESTRICTED;
}

const struct host_filter blacklist_host_filter = {
    .restriction = restriction,
    .is_on_probation = probation_applies,
    .trim_offer = probation_trim_offer,
    .is_failing = failures_are_recent,
};
