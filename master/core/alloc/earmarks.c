#include "master/core/alloc/earmarks.h"

#include <assert.h>
#include <math.h>

#include "master/core/alloc/eligibility.h"
#include "master/core/alloc/hoarding.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/worklist.h"

/* What runs on the agent may never end, so an earmark that does not grow times out. The next may
 * last twice as long, so that it outlasts the tasks that do end. The timeout grows for only one
 * framework role of a user at a time, or many of them could keep every agent idle for ever
 * longer. */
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
        AUTO_RESOURCES struct resources usable =
            eligibility_usable_resources(framework_role, &agent->total);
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
    AUTO_RESOURCES struct resources usable =
        eligibility_usable_resources(framework_role, available);
    struct resources part = { 0 };
    quota_trim(master, framework_role->account.role, &usable, BESIDE_GUARANTEES);
    for (size_t i = 0; i < resource_request->size.count; i++) {
        struct resource item = resource_request->size.items[i];
        struct resources one = { .items = &item, .count = 1 };
        if (item.kind->type == RESOURCE_SCALAR && !resource_kind_is_whole(item.kind))
            item.milli = MIN(item.milli, resources_amount(&usable, item.kind->name));
        resources_take(&usable, &one, 1, &part);
    }
    return part;
}

static double covered_fraction(const struct resource_request *resource_request,
                               const struct resources *there)
{
    return fmin(resource_request_coverage(resource_request, there), 1);
}

static void leave_agent(struct master *master, struct framework_role *framework_role)
{
    if (framework_role->earmarked_agent)
        worklist_add_agent(master, framework_role->earmarked_agent);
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
    hoarding_note_earmark_failed(master, framework_role->earmarked_agent, user);
    master->allocator->logical_time++;
    framework_role->earmark_expired_at = master->allocator->logical_time;
    leave_agent(master, framework_role);
}

/* Returns whether the agent has more of a task free than the present earmark covers. After a
 * timeout, only an agent where a task has ended since then qualifies. */
static bool could_do_better(const struct framework_role *framework_role, const struct agent *agent,
                            const struct resources *available)
{
    bool is_closer = false;
    for (size_t i = 0; i < framework_role->resource_request_count; i++)
        is_closer |= covered_fraction(&framework_role->resource_requests[i], available) >
                     framework_role->earmarked_fraction;
    return is_closer && agent->allocation->released_at >= framework_role->earmark_expired_at;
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
    double fraction = covered_fraction(resource_request, &part);
    if (!is_here && fraction <= framework_role->earmarked_fraction)
        return;
    if (!is_here) {
        leave_agent(master, framework_role);
        framework_role->earmarked_agent = agent;
        list_append(&agent->allocation->earmarks, &framework_role->earmark_link);
    }
    framework_role->earmark_timeout_ms =
        MAX(framework_role->earmark_timeout_ms, (int64_t)FIRST_TIMEOUT_MS);
    if (fraction > framework_role->earmarked_fraction) {
        /* Another framework of the user, or the same demand again, does not restart the time. */
        int64_t spent_ms = hoarding_note_earmark(master, agent, framework_role->framework->user);
        timer_start(&master->timers, &framework_role->earmark_timer,
                    MAX(framework_role->earmark_timeout_ms - spent_ms, 0), on_earmark_timeout);
    }
    framework_role->earmarked_fraction = fraction;
    resources_subtract_exclusive(available, &part);
}

void earmark_end(struct master *master, struct framework_role *framework_role)
{
    assert(!framework_role->earmarked_agent == !framework_role->earmark_link.list);
    if (framework_role->framework->user->long_earmark == framework_role)
        framework_role->framework->user->long_earmark = NULL;
    framework_role->earmark_timeout_ms = 0;
    framework_role->earmark_expired_at = 0;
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
