/* Drains and maintenance windows. Both belong to a machine and are stored in one PlanRow, so they
 * outlast its agents. A machine that is drained or down has a hold, and so is not offered. */
#pragma once

#include "master/core/base/state.h"

void on_drain(const struct request *request);
void on_maintenance(const struct request *request);

/* Call this when an agent has reported its tasks. If its host is drained, they are killed, unless
 * the drain keeps tasks. */
void maintenance_enforce_drain(struct master *master, const struct agent *agent);
/* Marks gone the agents that have no tasks left, where the drain asked for that. */
void maintenance_mark_drained_gone(struct master *master);

/* Lists, for use in a sentence, the hosts that have that hold but no agent. Returns NULL if there
 * are none. The caller frees the text. */
char *maintenance_name_absent_hosts(const struct master *master, enum hold hold);
/* The machine must have a maintenance window. */
MaintenanceView *maintenance_view(const struct machine *machine, struct arena *arena);
/* Returns false if either window is NULL. */
bool maintenance_windows_are_equal(const Unavailability *a, const Unavailability *b);

int maintenance_restore(struct master *master, const MasterRecord *record, struct error *err);
void maintenance_forget_machine(struct machine *machine);
