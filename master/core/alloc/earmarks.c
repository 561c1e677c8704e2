#include "master/core/alloc/earmarks.h"

#include <math.h>

#include "master/core/alloc/eligibility.h"
#include "master/core/alloc/hoarding.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/worklist.h"

/* What runs on the agent may never end, so a saving that does not grow is given up. Each time it
 * may last twice as long, so that it outlasts the tasks that do end. That is for one claimant of a
 * user at a time, or many of them could keep every agent idle for ever longer. */
enum { FIRST_TIMEOUT_MS = 10 * SECOND_MS, MAX_TIMEOUT_MS = 7 * DAY_MS };

const struct resource_request *earmark_request_for(const struct master *master,
                                                   const struct framework_role *framework_role,
                                                   const struct agent *agent)
{
    for (size_t i = 0; i < framework_role->resource_request_count; i++) {
        const struct resource_request *resource_request = &framework_role->resource_requests[i];
        if (resource_request->offered >= resource_request->tasks ||
            eligibility_by_size(framework_role, resource_request, agent))
            continue;
        AUTO_RESOURCES struct resources usable = eligible_resources(framework_role, &agent->total);
        quota_trim(master, framework_role->account.role, &usable, WITHIN_LIMITS);
        if (resources_fit(&usable, &resource_request->size))
            return resource_request;
    }
    return NULL;
}

/* Returns what an earmark would withhold. The caller frees it. */
static struct resources earmarked_part(const struct master *master,
                                       const struct framework_role *framework_role,
                                       const struct resource_request *resource_request,
                                       const struct resources *available)
{
    AUTO_RESOURCES struct resources usable = eligible_resources(framework_role, available);
    struct resources part = { 0 };
    quota_trim(master, framework_role->account.role, &usable, BESIDE_GUARANTEES);
    for (size_t i = 0; i < resource_request->size.count; i++) {
        struct resource item = resource_request->size.items[i];
        struct resources one = { &item, 1 };
        if (item.kind->type == RESOURCE_SCALAR && !kind_is_whole(item.kind))
            item.milli = MIN(item.milli, resources_amount(&usable, item.kind->name));
        resources_take(&usable, &one, 1, &part);
    }
    return part;
}

static double progress(const struct resource_request *resource_request,
                       const struct resources *there)
{
    return fmin(resource_request_coverage(resource_request, there), 1);
}

static void leave_agent(struct master *master, struct framework_role *framework_role)
{
    if (framework_role->earmarked_agent)
        allocator_agent_changed(master, framework_role->earmarked_agent);
    framework_role->earmarked_agent = NULL;
    framework_role->earmarked_fraction = 0;
    list_remove(&framework_role->earmark_link);
    timer_stop(&master->timers, &framework_role->earmark_timer);
}

static void on_earmark_timeout(void *core, struct timer *timer)
{
    struct master *master = core;
    struct framework_role *framework_role =
        CONTAINER_OF(timer, struct framework_role, earmark_timer);
    struct user *user = framework_role->framework->user;
    if (!user->long_earmark)
        user->long_earmark = framework_role;
    if (user->long_earmark == framework_role)
        framework_role->earmark_timeout_ms =
            MIN(2 * framework_role->earmark_timeout_ms, (int64_t)MAX_TIMEOUT_MS);
    delays_note_earmark_failed(master, framework_role->earmarked_agent, user);
    framework_role->gave_up_in_turn = ++master->allocator->turns;
    leave_agent(master, framework_role);
}

static bool could_do_better(const struct framework_role *framework_role, const struct agent *agent,
                            const struct resources *available)
{
    bool is_closer = false;
    for (size_t i = 0; i < framework_role->resource_request_count; i++)
        is_closer |= progress(&framework_role->resource_requests[i], available) >
                     framework_role->earmarked_fraction;
    return is_closer && agent->allocation->freed_in_turn >= framework_role->gave_up_in_turn;
}

void earmark_resources(struct master *master, struct framework_role *framework_role,
                       struct agent *agent, struct resources *available)
{
    bool is_here = framework_role->earmarked_agent == agent;
    if (!is_here && (master->allocator->ranked_framework_roles < 2 ||
                     !could_do_better(framework_role, agent, available)))
        return;
    const struct resource_request *resource_request =
        earmark_request_for(master, framework_role, agent);
    if (!resource_request)
        return;
    AUTO_RESOURCES struct resources part =
        earmarked_part(master, framework_role, resource_request, available);
    double saved = progress(resource_request, &part);
    if (!is_here && saved <= framework_role->earmarked_fraction)
        return;
    if (!is_here) {
        leave_agent(master, framework_role);
        framework_role->earmarked_agent = agent;
        list_append(&agent->allocation->earmarks, &framework_role->earmark_link);
    }
    framework_role->earmark_timeout_ms =
        MAX(framework_role->earmark_timeout_ms, (int64_t)FIRST_TIMEOUT_MS);
    if (saved > framework_role->earmarked_fraction) {
        /* Another framework of the user, or the same demand again, does not restart the time. */
        int64_t spent_ms = delays_note_earmark(master, agent, framework_role->framework->user);
        timer_start(&master->timers, &framework_role->earmark_timer,
                    MAX(framework_role->earmark_timeout_ms - spent_ms, 0), on_earmark_timeout);
    }
    framework_role->earmarked_fraction = saved;
    resources_subtract_exclusive(available, &part);
}

void earmark_end(struct master *master, struct framework_role *framework_role)
{
    if (framework_role->framework->user->long_earmark == framework_role)
        framework_role->framework->user->long_earmark = NULL;
    framework_role->earmark_timeout_ms = 0;
    framework_role->gave_up_in_turn = 0;
    leave_agent(master, framework_role);
}

void earmarks_drop_agent(struct master *master, struct agent *agent)
{
    LIST_DRAIN (framework_role, &agent->allocation->earmarks, struct framework_role, earmark_link)
        leave_agent(master, framework_role);
}

void earmarks_subtract_others(const struct master *master,
                              const struct framework_role *framework_role,
                              const struct agent *agent, struct resources *available)
{
    LIST_EACH (requester, &agent->allocation->earmarks, struct framework_role, earmark_link) {
        const struct resource_request *resource_request =
            requester == framework_role ? NULL : earmark_request_for(master, requester, agent);
        if (!resource_request)
            continue;
        AUTO_RESOURCES struct resources part =
            earmarked_part(master, requester, resource_request, available);
        resources_subtract_exclusive(available, &part);
    }
}

const struct framework_role *earmarks_first(const struct agent *agent)
{
    return LIST_HEAD_OF(&agent->allocation->earmarks, struct framework_role, earmark_link);
}
