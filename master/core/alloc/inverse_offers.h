/* An inverse offer is Mesos's way of asking a framework to leave an agent whose host has a
 * maintenance window. The answers are shown to the operator, and force nothing. They are not
 * stored. */
#pragma once

#include "master/core/base/state.h"

enum inverse_offer_answer {
    INVERSE_OFFER_UNANSWERED,
    INVERSE_OFFER_ACCEPTED,
    INVERSE_OFFER_DECLINED
};

/* Asks each framework that has tasks on the agent, unless it has an inverse offer outstanding
 * there, or the filter of its last answer still runs. */
void inverse_offers_make(struct master *master, struct agent *agent);
/* Call this when the framework has subscribed or revived, so that it is asked again. */
void inverse_offers_renew(struct master *master, struct framework *framework);
/* Handles ACCEPT_INVERSE_OFFERS and DECLINE_INVERSE_OFFERS. */
void on_inverse_offer_answer(const struct request *request, const SchedulerCall *call);

/* These two rescind the inverse offers, and forget the answers. */
void inverse_offers_drop_agent(struct master *master, struct agent *agent);
void inverse_offers_drop_framework(struct master *master, struct framework *framework);

/* Calls `visit` with the latest answer of each framework that was asked to leave the agent, in the
 * order in which they were first asked. */
void inverse_offers_each_answer(const struct agent *agent,
                                void (*visit)(void *context, const struct framework *framework,
                                              enum inverse_offer_answer answer),
                                void *context);
/* Appends the same answers to `view`, as text. */
void inverse_offers_list_answers(const struct agent *agent, MaintenanceView *view,
                                 struct arena *arena);
