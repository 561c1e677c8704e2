/* What it takes to lead after another master, whose tasks were not stored where this one can see.
 */
#pragma once

#include "master/core/base/state.h"

/* Whether a stored record is of no use to such a master. It has been erased if so. */
bool takeover_discards(struct master *master, const MasterRecord *record);
void takeover_begin(struct master *master); /* once all is restored */
void takeover_note_report(struct master *master);

/* For a run that this master hears of for the first time. Returns why it is to be killed, or NULL.
 */
const char *takeover_check_run(struct master *master, const struct agent *agent,
                               const RunReport *report);
/* After an agent's reports: stores which runs are back that were reported lost or unreachable. */
void takeover_note_runs(struct master *master, struct agent *agent,
                        const Registration *registration);
void takeover_restore_agent(struct agent *agent, const AgentRow *row);
void takeover_forget_agent(struct agent *agent);
