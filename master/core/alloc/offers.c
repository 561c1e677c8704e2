#include "master/core/alloc/offers.h"

#include <assert.h>
#include <inttypes.h>

#include "master/core/alloc/demand.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/hoarding.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/quota.h"
#include "master/core/alloc/reservers.h"
#include "master/core/alloc/role_accounts.h"
#include "master/core/alloc/tiers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"

/* A framework that has let an offer time out gets the timeout divided by this for its next. */
enum { SILENT_TIMEOUT_FRACTION = 10 };
/* For this many timeouts afterwards, the same goes for each other framework of that user that has
 * not answered meanwhile. */
enum { SILENT_USER_TIMEOUTS = 6 };

static void on_timeout(void *core, struct timer *timer)
{
    struct master *master = core;
    struct offer *offer = CONTAINER_OF(timer, struct offer, timeout);
    list_append(&master->allocator->overdue_offers, &offer->overdue_link);
    worklist_add_agent(master, offer->agent);
}

bool offer_is_overdue(const struct offer *offer)
{
    return offer->overdue_link.list != NULL;
}

void offer_note_unanswered(const struct master *master, const struct offer *offer)
{
    struct user *user = offer->framework_role->framework->user;
    int64_t now_ms = master->timers.now_ms;
    if (now_ms >= user->silent_until_ms)
        user->silent_since_ms = offer->made_ms;
    user->silent_until_ms = now_ms + SILENT_USER_TIMEOUTS * master->config.offer_timeout_ms;
}

static int64_t timeout_for(const struct master *master, const struct framework *framework)
{
    const struct user *user = framework->user;
    bool is_silent =
        framework->unanswered || (master->timers.now_ms < user->silent_until_ms &&
                                  framework->allocation->answered_ms <= user->silent_since_ms);
    return master->config.offer_timeout_ms / (is_silent ? SILENT_TIMEOUT_FRACTION : 1);
}

static struct offer *create(struct master *master, struct framework_role *framework_role,
                            struct agent *agent)
{
    struct allocator *allocator = master->allocator;
    struct framework *framework = framework_role->framework;
    assert(framework->peer && !agent_first_hold(agent));
    struct offer *offer = NEW(struct offer, .framework_role = framework_role, .agent = agent,
                              .made_ms = master->timers.now_ms);
    offer->serial = ordered_set_add(&allocator->offers, offer);
    offer->id = xasprintf("%s-O%" PRIu64, master->id, offer->serial - 1);
    map_put(&allocator->offers_by_id, offer->id, offer);
    list_append(&agent->offers, &offer->agent_link);
    list_append(&framework->allocation->unsent_offers, &offer->framework_link);
    list_append(&allocator->frameworks_with_unsent_offers, &framework->allocation->unsent_link);
    if (master->config.offer_timeout_ms)
        timer_start(&master->timers, &offer->timeout, timeout_for(master, framework), on_timeout);
    return offer;
}

struct offer *offer_add(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *resources)
{
    struct framework *framework = framework_role->framework;
    struct offer *offer = NULL;
    LIST_EACH (other, &agent->offers, struct offer, agent_link) {
        if (other->framework_role == framework_role &&
            other->framework_link.list == &framework->allocation->unsent_offers)
            offer = other;
    }
    if (!offer)
        offer = create(master, framework_role, agent);
    resources_merge(&offer->resources, resources);
    resources_add_exclusive(&agent->offered, resources);
    resources_add_scalars(&framework->offered, resources);
    role_account_allocate(master, framework_role->account, resources);
    quota_recount_free(master, agent);
    reservers_charge(master, agent);
    return offer;
}

URL *offer_url(const struct agent *agent, struct arena *arena)
{
    Address *address = ARENA_MSG(arena, Address, .hostname = agent->info->hostname, .ip = agent->ip,
                                 .port = agent->info->port);
    return ARENA_MSG(arena, URL, .scheme = "http", .address = address, .path = "/slave(1)");
}

Offer *offer_to_message(const struct offer *offer, struct arena *arena)
{
    const struct agent *agent = offer->agent;
    const FrameworkInfo *framework = offer->framework_role->framework->info;
    const char *role =
        HAS_CAPABILITY(framework, MULTI_ROLE) ? offer->framework_role->account.role->name : NULL;
    struct resource_format format = { .refined = HAS_CAPABILITY(framework, RESERVATION_REFINEMENT),
                                      .allocation_role = role };
    struct resource_list resources = resources_to_list(&offer->resources, format, arena);
    Offer *message = ARENA_MSG(
        arena, Offer, .id = ARENA_MSG(arena, OfferID, .value = offer->id),
        .framework_id = framework->id, .agent_id = agent->info->id,
        .hostname = agent->info->hostname, .url = offer_url(agent, arena),
        .unavailability = machine_unavailability(agent->machine), .domain = agent->info->domain,
        LIST(resources, resources), LIST(attributes, ATTRIBUTES_OF(agent->info)),
        .allocation_info = role ? ARENA_MSG(arena, ResourceAllocationInfo, .role = role) : NULL);
    LIST_EACH (executor, &agent->executors, struct task, executor_link) {
        if (executor->framework == offer->framework_role->framework && !executor->row.vacated)
            PB_APPEND(arena, message, executor_ids,
                      ARENA_MSG(arena, ExecutorID, .value = executor->row.task_id));
    }
    return message;
}

/* The order matters because most frameworks take the first offer that fits. */
static void put_failing_hosts_last(const struct master *master, struct framework *framework)
{
    struct list failing = { 0 };
    LIST_EACH (offer, &framework->allocation->unsent_offers, struct offer, framework_link) {
        if (master->allocator->host_filter->is_failing(framework, offer->agent->machine))
            list_append(&failing, &offer->framework_link);
    }
    list_append_all(&framework->allocation->unsent_offers, &failing);
}

void offers_send(struct master *master)
{
    LIST_DRAIN (allocation, &master->allocator->frameworks_with_unsent_offers,
                struct framework_allocation, unsent_link) {
        struct framework *framework = allocation->framework;
        AUTO_ARENA struct arena arena = { 0 };
        SchedulerEventOffers *event = MSG(SchedulerEventOffers);
        put_failing_hosts_last(master, framework);
        bool is_stored = true;
        LIST_EACH (offer, &framework->allocation->unsent_offers, struct offer, framework_link) {
            PB_APPEND(&arena, event, offers, offer_to_message(offer, &arena));
            is_stored &= journal_is_committed(&master->journal, offer->agent->conversion_ticket);
        }
        list_append_all(&framework->offers, &framework->allocation->unsent_offers);
        list_remove(&framework->allocation->unsent_link);
        /* An offer is how most frameworks learn that their reservation was made, so it waits until
         * that is stored. */
        if (is_stored)
            framework_send(master, framework, EVENT(OFFERS, .offers = event));
        else
            framework_confirm(master, framework, EVENT(OFFERS, .offers = event));
    }
}

void offer_remove(struct master *master, struct offer *offer)
{
    struct framework *framework = offer->framework_role->framework;
    resources_subtract_scalars(&framework->offered, &offer->resources);
    role_account_charge(master, offer->framework_role->account, &offer->resources, RELEASE);
    hoarding_note_offer_end(master, offer);
    demand_note_offer_gone(master, offer);
    resources_subtract(&offer->agent->offered, &offer->resources);
    worklist_add_agent(master, offer->agent);
    timer_stop(&master->timers, &offer->timeout);
    list_remove(&offer->framework_link);
    list_remove(&offer->agent_link);
    list_remove(&offer->overdue_link);
    map_remove(&master->allocator->offers_by_id, offer->id);
    ordered_set_remove(&master->allocator->offers, offer->serial);
    resources_free(&offer->resources);
    free(offer->id);
    free(offer);
}

static void note_decline(const struct master *master, struct agent *agent)
{
    if (!agent->allocation->declined_since_ms)
        agent->allocation->declined_since_ms = MAX(master->timers.now_ms, 1);
}

void offer_decline(struct master *master, struct offer *offer, const Filters *filters)
{
    filters_refuse(master, offer->framework_role, offer->agent, &offer->resources, filters, true);
    note_decline(master, offer->agent);
    offer_remove(master, offer);
}

void offer_rescind(struct master *master, struct offer *offer)
{
    framework_send(master, offer->framework_role->framework,
                   EVENT(RESCIND, .rescind = MSG(SchedulerEventRescind,
                                                 .offer_id = MSG(OfferID, .value = offer->id))));
    offer_remove(master, offer);
}

struct offer *offer_find(const struct master *master, const char *id)
{
    return map_get(&master->allocator->offers_by_id, id);
}

void offers_note_accept(struct master *master, struct framework_role *framework_role,
                        struct agent *agent, const struct resources *rest, const Filters *filters,
                        bool was_used)
{
    filters_refuse(master, framework_role, agent, rest, filters, !was_used);
    tiers_note_answer(master, framework_role->framework, was_used ? ANSWER_USED : ANSWER_DECLINED);
    if (!was_used) {
        note_decline(master, agent);
        return;
    }
    agent->allocation->declined_since_ms = 0;
    hoarding_note_use(master, agent, framework_role->framework->user,
                      resources_amount(rest, "cpus") > 0);
}
