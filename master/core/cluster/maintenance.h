/* Planned work on a host: a drain, and a maintenance window. Each is one more hold. */
#pragma once

#include "master/core/base/state.h"

/* The hosts under that hold that have no agent, for a sentence; or NULL. The caller frees it. */
char *maintenance_name_absent_hosts(const struct master *master, enum hold hold);

void on_drain(const struct request *request);
void on_maintenance(const struct request *request);

/* Call when an agent has reported its tasks: on a drained host they are killed. */
void maintenance_enforce_drain(struct master *master, const struct agent *agent);
void maintenance_mark_drained_gone(struct master *master); /* where the drain asked for that */
int maintenance_restore(struct master *master, const MasterRecord *record, struct error *err);

MaintenanceView *maintenance_view(const struct machine *machine, struct arena *arena);
bool windows_are_equal(const Unavailability *a, const Unavailability *b); /* false for NULL */
void maintenance_forget_machine(struct machine *machine);
