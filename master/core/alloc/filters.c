#include "master/core/alloc/filters.h"

#include <math.h>

#include "master/core/alloc/internal.h"
#include "master/core/alloc/worklist.h"

#define DEFAULT_REFUSAL_S 5.0
#define MAX_REFUSAL_S (365.0 * 24 * 3600)

enum { FIRST_PAUSE_MS = 4, MAX_PAUSE_MS = SECOND_MS, MAX_FILTERS_PER_PAIR = 8 };

struct filter {
    struct framework_role *framework_role;
    struct agent *agent;
    struct resources resources;
    struct timer expiry; /* the filter blocks only while this runs */
    int64_t pause_ms;    /* not 0 for a pause, which is kept afterwards to size the next one */
    struct link framework_role_link;
    struct link agent_link;
    struct filter *next_indexed; /* in its framework role's `indexed_filters` */
};

static void destroy(struct master *master, struct filter *filter)
{
    timer_stop(&master->timers, &filter->expiry);
    list_remove(&filter->framework_role_link);
    list_remove(&filter->agent_link);
    resources_free(&filter->resources);
    free(filter);
}

static void on_expiry(void *master, struct timer *timer)
{
    struct filter *filter = CONTAINER_OF(timer, struct filter, expiry);
    worklist_add_agent(master, filter->agent);
    if (!filter->pause_ms)
        destroy(master, filter);
}

int64_t filters_duration_ms(const Filters *filters)
{
    double seconds =
        filters && filters->has_refuse_seconds ? filters->refuse_seconds : DEFAULT_REFUSAL_S;
    if (!(seconds >= 0))
        seconds = DEFAULT_REFUSAL_S;
    return (int64_t)ceil(MIN(seconds, MAX_REFUSAL_S) * SECOND_MS);
}

/* Drops what the new filter makes needless, and returns how long a pause would now be. */
static int64_t prune(struct master *master, const struct framework_role *framework_role,
                     struct agent *agent, const struct resources *resources, int64_t due_ms)
{
    int64_t pause_ms = FIRST_PAUSE_MS;
    struct filter *oldest = NULL;
    size_t kept = 0;
    LIST_EACH (filter, &agent->allocation->filters, struct filter, agent_link) {
        if (filter->framework_role != framework_role)
            continue;
        if (filter->pause_ms && resources_equal(&filter->resources, resources))
            pause_ms = MIN(2 * filter->pause_ms, (int64_t)MAX_PAUSE_MS);
        if (filter->pause_ms ||
            (filter->expiry.due_ms <= due_ms && resources_contain(resources, &filter->resources))) {
            destroy(master, filter);
            continue;
        }
        if (!oldest)
            oldest = filter;
        kept++;
    }
    if (kept >= MAX_FILTERS_PER_PAIR)
        destroy(master, oldest);
    return pause_ms;
}

void filters_refuse(struct master *master, struct framework_role *framework_role,
                    struct agent *agent, const struct resources *resources, const Filters *filters,
                    bool pause)
{
    int64_t duration_ms = filters_duration_ms(filters);
    int64_t pause_ms =
        prune(master, framework_role, agent, resources, master->timers.now_ms + duration_ms);
    bool is_pause = pause && !duration_ms;
    if (!resources->count || (!duration_ms && !is_pause))
        return;
    struct filter *filter =
        NEW(struct filter, .framework_role = framework_role, .agent = agent,
            .resources = resources_copy(resources), .pause_ms = is_pause ? pause_ms : 0);
    list_append(&framework_role->filters, &filter->framework_role_link);
    list_append(&agent->allocation->filters, &filter->agent_link);
    timer_start(&master->timers, &filter->expiry, is_pause ? pause_ms : duration_ms, on_expiry);
}

void filters_clear_framework_role(struct master *master, struct framework_role *framework_role)
{
    LIST_DRAIN (filter, &framework_role->filters, struct filter, framework_role_link)
        destroy(master, filter);
}

void filters_clear_agent(struct master *master, struct agent *agent)
{
    LIST_DRAIN (filter, &agent->allocation->filters, struct filter, agent_link)
        destroy(master, filter);
}

static struct filter *first_indexed(const struct master *master,
                                    const struct framework_role *framework_role)
{
    bool is_current = framework_role->filter_index_serial == master->allocator->filter_index_serial;
    return is_current ? framework_role->indexed_filters : NULL;
}

void filters_index_agent(struct master *master, const struct agent *agent)
{
    master->allocator->filter_index_serial++;
    LIST_EACH (filter, &agent->allocation->filters, struct filter, agent_link) {
        struct framework_role *framework_role = filter->framework_role;
        if (!timer_is_running(&filter->expiry))
            continue;
        filter->next_indexed = first_indexed(master, framework_role);
        framework_role->indexed_filters = filter;
        framework_role->filter_index_serial = master->allocator->filter_index_serial;
    }
}

int64_t filters_blocking(const struct master *master, const struct framework_role *framework_role,
                         const struct resources *resources)
{
    for (const struct filter *filter = first_indexed(master, framework_role); filter;
         filter = filter->next_indexed) {
        if (resources_contain(&filter->resources, resources))
            return MAX(filter->expiry.due_ms - master->timers.now_ms, 1);
    }
    return 0;
}
