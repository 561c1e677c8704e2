/* Notices that the master's database is an old copy.
 *
 * A task that the master has as STAGING, or does not have, and that its agent does not report,
 * never started. That holds only because an agent forgets no run before the master has stored its
 * end, and an old copy lacks such ends. So each agent has a counter, its stamp, which the master
 * raises and stores before it admits the agent or lets it forget a run. The agent stores the stamp
 * too, and shows it when it registers. */
#pragma once

#include "master/core/base/state.h"

int stamp_restore(struct master *master, const MasterRecord *record, struct error *err);
void stamps_begin(struct master *master); /* once all is restored */
/* Whether more has passed between the agent and a master than the database shows. */
bool stamp_check(struct master *master, struct agent *agent, const Registration *registration,
                 bool is_unknown);
/* Goes on from the agent's own stamp, without judging it. */
void stamp_adopt(struct agent *agent, const Registration *registration);
/* For a frame that waits for the commit. Returns 0 if this master stores no tasks. */
int64_t stamp_next(struct master *master, struct agent *agent);
void stamp_erase(struct master *master, const struct agent *agent);

/* Whether the task is stored as written off, and its agent has yet to report. If the database is
 * old, the framework has heard that already, and may have launched the id again there. */
bool stamp_defers_end(struct master *master, struct task *task);
/* The agent has reported, or has been given up. */
void stamp_send_deferred_ends(struct master *master, struct agent *agent);
