/* Notices that the master's database is an old copy.
 *
 * A task that the master has as STAGING, or does not have, and that its agent does not report,
 * never started. That is true only because an agent forgets no run before the master has stored its
 * end, and an old copy lacks such ends. So each agent has a counter, its stamp, which the master
 * raises and stores before it admits the agent or lets it forget a run. The agent stores the stamp
 * too, and shows it when it registers. */
#pragma once

#include "master/core/base/state.h"

int stamp_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Call this once all records are restored. */
void stamps_begin(struct master *master);

/* Returns whether more has passed between the agent and a master than the database shows. If so,
 * the database counts as outdated from then on. */
bool stamp_check(struct master *master, struct agent *agent, const Registration *registration,
                 bool is_unknown);
/* Continues from the agent's own stamp, and draws no conclusion from it. */
void stamp_adopt(struct agent *agent, const Registration *registration);
/* Returns the stamp for a frame that waits for the commit, or 0 if this master stores no tasks. */
int64_t stamp_next(struct master *master, struct agent *agent);
void stamp_erase(struct master *master, const struct agent *agent);

/* Returns true, and defers the notification, if the task was restored as ended by the master and
 * its agent has yet to report. If the database is old, the framework has been told of that end
 * already, and may have launched the id again on that agent. */
bool stamp_defers_end(struct master *master, struct task *task);
/* Call this once the agent has reported, or has been marked unreachable. */
void stamp_send_deferred_ends(struct master *master, struct agent *agent);
