/* What a framework has said that it is waiting to launch. While it has, it is offered only what
 * fits, and no more than that. Once it has launched so many tasks, it is offered anything again. */
#pragma once

#include "master/core/alloc/types.h"

int demand_check(const Demand *demand, const FrameworkInfo *info, struct error *err);
/* `demand` has passed the check. It may be NULL. */
void demand_set(struct master *master, struct framework *framework, const Demand *demand);
void demand_clear(struct master *master, struct framework_role *framework_role);
void on_request(const struct request *request, const SchedulerCall *call);

void demand_note_offer(struct offer *offer, struct resource_request *resource_request,
                       uint64_t tasks);
void demand_note_offer_gone(struct master *master, struct offer *offer);
void demand_note_launch(struct master *master, struct framework_role *framework_role,
                        const struct resources *resources);
uint64_t demand_waiting_tasks(const struct framework *framework);
