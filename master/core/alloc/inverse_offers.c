#include "master/core/alloc/inverse_offers.h"

#include <inttypes.h>

#include "master/core/alloc/filters.h"
#include "master/core/alloc/internal.h"
#include "master/core/alloc/offers.h"
#include "master/core/alloc/worklist.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"

/* A framework that answers with no filter is still not asked in a tight loop. */
enum { LEAST_PAUSE_MS = SECOND_MS };

/* This is one framework's part in the maintenance of one agent. It outlasts the offer itself, to
 * keep the answer. */
struct inverse_offer {
    struct framework *framework;
    struct agent *agent;
    char *id; /* NULL unless it is outstanding */
    enum inverse_offer_answer answer;
    struct timer filter;
    struct link framework_link;
    struct link agent_link;
};

static void withdraw(struct master *master, struct inverse_offer *offer, bool tell)
{
    timer_stop(&master->timers, &offer->filter);
    if (!offer->id)
        return;
    if (tell)
        framework_send(master, offer->framework,
                       EVENT(RESCIND_INVERSE_OFFER,
                             .rescind_inverse_offer =
                                 MSG(SchedulerEventRescindInverseOffer,
                                     .inverse_offer_id = MSG(OfferID, .value = offer->id))));
    map_remove(&master->allocator->inverse_offers_by_id, offer->id);
    replace_string(&offer->id, NULL);
}

static void destroy(struct master *master, struct inverse_offer *offer)
{
    withdraw(master, offer, true);
    list_remove(&offer->framework_link);
    list_remove(&offer->agent_link);
    free(offer);
}

static struct inverse_offer *find_or_add(struct agent *agent, struct framework *framework)
{
    LIST_EACH (offer, &agent->allocation->inverse_offers, struct inverse_offer, agent_link) {
        if (offer->framework == framework)
            return offer;
    }
    struct inverse_offer *offer = NEW(struct inverse_offer, .framework = framework, .agent = agent,
                                      .answer = INVERSE_OFFER_UNANSWERED);
    list_append(&agent->allocation->inverse_offers, &offer->agent_link);
    list_append(&framework->allocation->inverse_offers, &offer->framework_link);
    return offer;
}

static void send_inverse_offer(struct master *master, struct inverse_offer *offer)
{
    struct allocator *allocator = master->allocator;
    AUTO_ARENA struct arena arena = { 0 };
    offer->id = xasprintf("%s-I%" PRIu64, master->id, allocator->inverse_offers_made);
    allocator->inverse_offers_made++;
    map_put(&allocator->inverse_offers_by_id, offer->id, offer);
    InverseOffer *message =
        MSG(InverseOffer, .id = MSG(OfferID, .value = offer->id),
            .url = offer_url(offer->agent, &arena), .framework_id = offer->framework->info->id,
            .agent_id = offer->agent->info->id,
            .unavailability = machine_unavailability(offer->agent->machine));
    framework_send(master, offer->framework,
                   EVENT(INVERSE_OFFERS,
                         .inverse_offers = MSG(SchedulerEventInverseOffers,
                                               .inverse_offers = &message, .n_inverse_offers = 1)));
}

void inverse_offers_make(struct master *master, struct agent *agent)
{
    if (!machine_unavailability(agent->machine))
        return;
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (!task->charged || !task->framework || !task->framework->peer)
            continue;
        struct inverse_offer *offer = find_or_add(agent, task->framework);
        if (!offer->id && !timer_is_running(&offer->filter))
            send_inverse_offer(master, offer);
    }
}

void inverse_offers_renew(struct master *master, struct framework *framework)
{
    LIST_EACH (offer, &framework->allocation->inverse_offers, struct inverse_offer, framework_link)
        timer_stop(&master->timers, &offer->filter);
    if (!framework->tasks.count)
        return;
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link)
        worklist_add_machine(master, machine);
}

static void on_filter_over(void *master, struct timer *timer)
{
    worklist_add_agent(master, CONTAINER_OF(timer, struct inverse_offer, filter)->agent);
}

void on_inverse_offer_answer(const struct request *request, const SchedulerCall *call)
{
    struct master *master = request->master;
    bool accepts = call->type == SCHEDULER_CALL_TYPE_ACCEPT_INVERSE_OFFERS;
    const SchedulerCallAcceptInverseOffers *yes = call->accept_inverse_offers;
    const SchedulerCallDeclineInverseOffers *no = call->decline_inverse_offers;
    size_t count = accepts ? yes->n_inverse_offer_ids : no->n_inverse_offer_ids;
    int64_t pause_ms = filters_duration_ms(accepts ? yes->filters : no->filters);
    for (size_t i = 0; i < count; i++) {
        const OfferID *id = accepts ? yes->inverse_offer_ids[i] : no->inverse_offer_ids[i];
        struct inverse_offer *offer = map_get(&master->allocator->inverse_offers_by_id, id->value);
        if (!offer || offer->framework != request->peer->framework)
            continue;
        withdraw(master, offer, false);
        offer->answer = accepts ? INVERSE_OFFER_ACCEPTED : INVERSE_OFFER_DECLINED;
        timer_start(&master->timers, &offer->filter, MAX(pause_ms, (int64_t)LEAST_PAUSE_MS),
                    on_filter_over);
    }
    request_done(request);
}

void inverse_offers_drop_agent(struct master *master, struct agent *agent)
{
    LIST_DRAIN (offer, &agent->allocation->inverse_offers, struct inverse_offer, agent_link)
        destroy(master, offer);
}

void inverse_offers_drop_framework(struct master *master, struct framework *framework)
{
    LIST_DRAIN (offer, &framework->allocation->inverse_offers, struct inverse_offer, framework_link)
        destroy(master, offer);
}

void inverse_offers_each_answer(const struct agent *agent,
                                void (*visit)(void *context, const struct framework *framework,
                                              enum inverse_offer_answer answer),
                                void *context)
{
    LIST_EACH (offer, &agent->allocation->inverse_offers, struct inverse_offer, agent_link)
        visit(context, offer->framework, offer->answer);
}

void inverse_offers_list_answers(const struct agent *agent, MaintenanceView *view,
                                 struct arena *arena)
{
    static const char *const names[] = { [INVERSE_OFFER_UNANSWERED] = "unanswered",
                                         [INVERSE_OFFER_ACCEPTED] = "accepted",
                                         [INVERSE_OFFER_DECLINED] = "declined" };
    LIST_EACH (offer, &agent->allocation->inverse_offers, struct inverse_offer, agent_link)
        PB_APPEND(arena, view, answers,
                  ARENA_MSG(arena, MaintenanceViewAnswer, .framework_id = offer->framework->id,
                            .agent_id = agent->id, .answer = names[offer->answer]));
}
