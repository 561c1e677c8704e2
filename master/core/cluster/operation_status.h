/* Tells a framework what became of the operations that it gave an id. A success is stored, and sent
 * again until it is acknowledged. An error is sent once. */
#pragma once

#include "master/core/alloc/types.h"

/* Fails if the id is invalid or in use, or if the user has too many unacknowledged operations. */
int operation_status_check_id(const struct framework *framework, const OperationID *id,
                              struct error *err);
void operation_status_finished(struct master *master, const struct framework_role *framework_role,
                               const struct agent *agent, const OperationID *id,
                               const struct resources *produced);
/* `id` may be NULL. Mesos then says nothing; here the cause is logged, and sent as a notice. */
void operation_status_error(struct master *master, struct framework *framework,
                            const OperationID *id, const char *message);

void on_acknowledge_operation(const struct request *request, const SchedulerCall *call);
void on_reconcile_operations(const struct request *request, const SchedulerCall *call);
/* Sends every unacknowledged status again, to a framework that has subscribed. */
void operation_status_replay(struct master *master, struct framework *framework);

int operation_status_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Frees the framework's unacknowledged statuses and, with `erase`, their stored rows too. */
void operation_status_drop(struct master *master, struct framework *framework, bool erase);
