/* Mesos's way of asking a framework to leave an agent whose host has a maintenance window. The
 * answers are shown to the operator, and force nothing. They are not stored. */
#pragma once

#include "master/core/base/state.h"

/* Asks each framework that has tasks there, unless it has been asked or its answer still holds. */
void inverse_offers_make(struct master *master, struct agent *agent);
/* Call when it has subscribed or revived: it is asked again. */
void inverse_offers_renew(struct master *master, struct framework *framework);
void on_inverse_offer_answer(const struct request *request, const SchedulerCall *call);

/* Rescinds them, and forgets the answers. */
void inverse_offers_drop_agent(struct master *master, struct agent *agent);
void inverse_offers_drop_framework(struct master *master, struct framework *framework);

void inverse_offers_list_answers(const struct agent *agent, MaintenanceView *view,
                                 struct arena *arena);
