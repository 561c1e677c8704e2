/* The audit trail, and what has befallen the cluster. What operators did, what others did and what
 * happened each have their own cap, so that none can push another out. Among those others, the user
 * with the most entries gives way. */
#pragma once

#include "master/core/base/state.h"

void audit_log_action(struct master *master, const struct identity *caller, const char *action,
                      const char *detail, bool for_operators);
/* The request has been granted. */
void audit_log_request(const struct request *request, bool for_operators);
/* `hostname` and `detail` may be NULL. */
void audit_log_event(struct master *master, const char *action, const char *hostname,
                     const char *detail);

/* Of an item of master.events. NULL if it is not for that peer. */
EventView *audit_log_view(const void *item, const struct identity *reader, struct arena *arena);
int audit_log_restore(struct master *master, const MasterRecord *record, struct error *err);
void audit_log_destroy(struct master *master);
