/* The audit log, which also records the cluster's events. Operators' actions, other users' actions
 * and events each have their own cap, so that none can push another out. Among those other users,
 * the one with the most entries loses the oldest. */
#pragma once

#include "master/core/base/state.h"

/* Records what a caller did. With `for_operators`, only operators see the entry. */
void audit_log_action(struct master *master, const struct identity *caller, const char *action,
                      const char *detail, bool for_operators);
/* Records a request that has been granted. */
void audit_log_request(const struct request *request, bool for_operators);
/* Records an event that no caller asked for. `hostname` and `detail` may be NULL. */
void audit_log_event(struct master *master, const char *action, const char *hostname,
                     const char *detail);

/* Returns the view of an item of master.events, or NULL if the reader may not see it. */
EventView *audit_log_view(const void *item, const struct identity *reader, struct arena *arena);
int audit_log_restore(struct master *master, const MasterRecord *record, struct error *err);
void audit_log_destroy(struct master *master);
