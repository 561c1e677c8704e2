/* Lets a master lead after another, whose tasks were not stored where this one can read them.
 *
 * The new leader learns the tasks from the agents' reports. That time is the recovery, which lasts
 * until every agent has reported, but at most 30 s. Each agent's row lists the runs that were
 * reported lost or came back, so that the next leader says the same of them. */
#pragma once

#include "master/core/base/state.h"

/* Returns whether a stored record is of no use to such a master, and erases it if so. */
bool takeover_discards(struct master *master, const MasterRecord *record);
void takeover_restore_agent(struct agent *agent, const AgentRow *row);
/* Call this once all records are restored. */
void takeover_begin(struct master *master);
/* Ends the recovery if no agent has yet to report. */
void takeover_note_report(struct master *master);

/* Call this for a run that this master learns of for the first time. Returns why the run is to be
 * killed, or NULL. An earlier run under the same task id is abandoned. */
const char *takeover_check_run(struct master *master, const struct agent *agent,
                               const RunReport *report);
/* Notes which of the agent's runs had been reported lost or unreachable. Call this after its
 * reports, and then save the agent. */
void takeover_note_runs(struct master *master, struct agent *agent,
                        const Registration *registration);
void takeover_forget_agent(struct agent *agent);
