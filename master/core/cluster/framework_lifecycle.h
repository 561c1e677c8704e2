/* A framework's life: its scheduler's connection and heartbeats, its failover timeout, and its
 * removal. */
#pragma once

#include "master/core/base/state.h"

/* For a framework that this master has not met: it gets at least ten minutes to subscribe. */
void framework_await_return(struct master *master, struct framework *framework);
void framework_connect(struct master *master, struct framework *framework, struct peer *peer);
/* Parts it from its peer, drops its offers and filters, and starts no timeout. */
void framework_deactivate(struct master *master, struct framework *framework);
void framework_disconnect(struct master *master, struct framework *framework, bool deliberate);
/* Its tasks are killed. `why` completes "Killed because the framework ...". */
void framework_remove(struct master *master, struct framework *framework, const char *why);
void frameworks_trim_history(struct master *master);
/* Call this after the peers and tasks are destroyed. */
void frameworks_destroy(struct master *master);
