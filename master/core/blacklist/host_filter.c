/* Answers the allocator, which asks before each offer whether the host is restricted. */
#include "master/core/blacklist/blacklist.h"
#include "master/core/blacklist/failure_tracking.h"
#include "master/core/blacklist/host_records.h"
#include "master/core/blacklist/probation.h"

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
