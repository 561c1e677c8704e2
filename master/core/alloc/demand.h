/* A framework's demand is the resource requests that it has stated: what it is waiting to launch. A
 * framework role with requests is offered only what fits them, and no more than they need. Once it
 * has launched that many tasks, it is offered anything again. */
#pragma once

#include "master/core/alloc/types.h"

int demand_check(const Demand *demand, const FrameworkInfo *info, struct error *err);
/* Replaces the framework's demand. `demand` has passed demand_check, and may be NULL. */
void demand_set(struct master *master, struct framework *framework, const Demand *demand);
/* Drops the framework role's requests, and its earmark. */
void demand_clear(struct master *master, struct framework_role *framework_role);
/* Handles a scheduler's REQUEST. */
void on_request(const struct request *request, const SchedulerCall *call);

/* Records that the offer has room for `tasks` more tasks of the request. */
void demand_note_offer(struct offer *offer, struct resource_request *resource_request,
                       uint64_t tasks);
/* Undoes every demand_note_offer of the offer. */
void demand_note_offer_gone(struct master *master, struct offer *offer);
/* Takes one task off the request whose size is most like `resources`. */
void demand_note_launch(struct master *master, struct framework_role *framework_role,
                        const struct resources *resources);

uint64_t demand_waiting_tasks(const struct framework *framework);
