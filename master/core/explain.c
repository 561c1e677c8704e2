#include "master/core/explain.h"

#include <math.h>

#include "master/core/allocator.h"
#include "master/core/blacklist.h"
#include "master/core/minimums.h"
#include "master/core/peers.h"
#include "master/core/plans.h"
#include "master/core/probation.h"
#include "master/core/standings.h"

enum cause {
    TOO_SMALL,
    RESERVED,
    HELD,
    LISTED,
    DOUBTED,
    BUSY,
    OFFERED,
    BELOW_MINIMUM,
    HAS_ROOM,
    CAUSES
};

struct survey {
    const struct master *master;
    const struct resources *wanted;
    const char *role;
    const struct framework *framework; /* the asker, if it is one */
    size_t counts[CAUSES];
    const struct agent *examples[CAUSES];
    const struct agent *largest;
};

static bool fits(const struct survey *survey, const struct resources *resources)
{
    AUTO_RESOURCES struct resources usable = resources_usable_by(resources, survey->role);
    return resources_cover(&usable, survey->wanted);
}

static const struct entry *entry_against(const struct survey *survey, const struct agent *agent)
{
    const struct entry *entry = standing_entry(agent->machine->with_cluster);
    return entry ? entry : standing_entry(standing_find(agent->machine, survey->framework));
}

static bool is_doubted(const struct survey *survey, const struct agent *agent)
{
    LIST_EACH (standing, &agent->machine->restrictions, struct standing, restriction_link) {
        if ((!standing->framework || standing->framework == survey->framework) &&
            (timer_is_running(&standing->hold) ||
             !probation_allows_offer(survey->master, standing, agent)))
            return true;
    }
    return false;
}

static enum cause judge(const struct survey *survey, const struct agent *agent)
{
    if (!resources_cover(&agent->total, survey->wanted))
        return TOO_SMALL;
    if (!fits(survey, &agent->total))
        return RESERVED;
    if (entry_against(survey, agent))
        return LISTED;
    if (agent_first_hold(agent))
        return HELD;
    if (is_doubted(survey, agent))
        return DOUBTED;
    AUTO_RESOURCES struct resources unused = agent_free_resources(agent);
    if (fits(survey, &unused))
        return minimums_are_met(survey->master->minimums, &unused) ? HAS_ROOM : BELOW_MINIMUM;
    resources_add(&unused, &agent->offered);
    return fits(survey, &unused) ? OFFERED : BUSY;
}

/* The fraction that the agent has of the resource that it is shortest of. */
static double closeness(const struct survey *survey, const struct agent *agent)
{
    double least = INFINITY;
    for (size_t i = 0; i < survey->wanted->count; i++) {
        const struct resource *wanted = &survey->wanted->items[i];
        least = MIN(least, (double)resources_amount(&agent->total, wanted->kind->name) /
                               (double)wanted->milli);
    }
    return least;
}

static bool is_larger(const struct survey *survey, const struct agent *agent,
                      const struct agent *other)
{
    double difference = closeness(survey, agent) - closeness(survey, other);
    if (difference > 0 || difference < 0)
        return difference > 0;
    return resources_amount(&agent->total, "cpus") > resources_amount(&other->total, "cpus");
}

static void describe_never(const struct survey *survey, const char *wanted, struct buf *out)
{
    AUTO_RESOURCES struct resources sizes = resources_quantities(&survey->largest->total);
    AUTO_FREE char *largest = resources_describe(&sizes);
    if (survey->counts[RESERVED])
        buf_printf(out,
                   "no agent could ever fit %s in the role '%s': %s is large enough, but is "
                   "reserved for other roles",
                   wanted, survey->role, survey->examples[RESERVED]->info->hostname);
    else
        buf_printf(out, "no agent could ever fit %s: the largest is %s, with %s", wanted,
                   survey->largest->info->hostname, largest);
}

static void describe_example(const struct survey *survey, enum cause cause, struct buf *out)
{
    const struct agent *agent = survey->examples[cause];
    const struct offer *offer = LIST_HEAD_OF(&agent->offers, struct offer, agent_link);
    const char *lead = survey->counts[cause] > 1 ? "such as " : "";
    AUTO_FREE char *entry = cause == LISTED ? entry_describe(entry_against(survey, agent)) : NULL;
    if (cause == HELD || entry)
        buf_printf(out, " (%s%s: %s)", lead, agent->info->hostname,
                   text_or(entry, agent_first_hold(agent)));
    else if (cause == OFFERED && offer)
        buf_printf(out, " (%s%s of %s)", lead, offer->claimant->framework->id,
                   offer->claimant->framework->owner);
}

static void describe_wait(const struct survey *survey, const char *wanted, struct buf *out)
{
    static const char *const phrases[CAUSES] = {
        [TOO_SMALL] = "too small",
        [RESERVED] = "reserved for other roles",
        [HELD] = "held back",
        [LISTED] = "on the blacklist",
        [DOUBTED] = "given little work after failures",
        [BUSY] = "busy with other tasks",
        [OFFERED] = "on offer to a framework that has not answered",
        [BELOW_MINIMUM] = "left with less than --min_allocatable_resources",
        [HAS_ROOM] = "able to take it now",
    };
    size_t agents = survey->master->agents.count;
    buf_printf(out, "%s: of %zu agent%s", wanted, agents, plural(agents));
    for (enum cause cause = CAUSES; cause-- > 0;) {
        if (!survey->counts[cause])
            continue;
        buf_printf(out, ", %zu %s %s", survey->counts[cause],
                   survey->counts[cause] == 1 ? "is" : "are", phrases[cause]);
        describe_example(survey, cause, out);
    }
}

void on_explain(const struct request *request)
{
    const Explain *explain = request->frame->explain;
    const char *role = text_or(explain->role, "*");
    AUTO_RESOURCES struct resources asked = { 0 };
    struct error err;
    if (resources_from_list(&asked, RESOURCES_OF(explain, resources), &err) < 0 ||
        check_role(role, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    AUTO_RESOURCES struct resources wanted = resources_quantities(&asked);
    struct survey survey = { .master = request->master,
                             .wanted = &wanted,
                             .role = role,
                             .framework = request->peer->framework };
    ROSTER_EACH (agent, &request->master->agents, struct agent) {
        enum cause cause = judge(&survey, agent);
        survey.counts[cause]++;
        survey.examples[cause] = agent;
        if (!survey.largest || is_larger(&survey, agent, survey.largest))
            survey.largest = agent;
    }

    AUTO_FREE char *size = resources_describe(&wanted);
    AUTO_BUF struct buf message = { 0 };
    bool never_fits = survey.largest && survey.counts[TOO_SMALL] + survey.counts[RESERVED] ==
                                            request->master->agents.count;
    /* The size of a host that is down is not known, so it may well be large enough. */
    AUTO_FREE char *down = plans_name_absent(request->master, HOLD_DOWN);
    never_fits &= !down;
    if (!survey.largest)
        buf_printf(&message, "%s: %s", size,
                   down ? "there is no agent" : "no agent has joined this master yet");
    else if (never_fits)
        describe_never(&survey, size, &message);
    else
        describe_wait(&survey, size, &message);
    if (down)
        buf_printf(&message, "; down for maintenance: %s", down);
    request_answer(request,
                   FRAME(EXPLANATION, .explanation = MSG(Explanation, .message = message.data,
                                                         SET(never_fits, never_fits))));
}
