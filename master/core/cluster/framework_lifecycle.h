/* A framework's life: its scheduler's connection and heartbeats, its failover timeout, and its
 * removal. frameworks.h keeps the record. A framework has at most one scheduler at a time, and one
 * that has none is removed when its timeout ends. */
#pragma once

#include "master/core/base/state.h"

/* Starts the failover timeout, but of at least ten minutes. This is for a framework whose scheduler
 * may have had no way to reach this master. */
void framework_await_return(struct master *master, struct framework *framework);
/* Sends SUBSCRIBED, and then all that the framework has yet to receive or to acknowledge. */
void framework_connect(struct master *master, struct framework *framework, struct peer *peer);
/* Detaches the framework from its peer, and drops its offers and filters. It starts no timeout. */
void framework_deactivate(struct master *master, struct framework *framework);
/* Starts the failover timeout. A framework that left deliberately and has none is removed at once.
 * One that lost its connection gets at least ten seconds, or ten minutes if it is attached, as
 * `masterctl run` is. Its tasks run on meanwhile. */
void framework_disconnect(struct master *master, struct framework *framework, bool deliberate);
/* Kills the framework's tasks, and moves it to the history. `why` completes "Killed because the
 * framework ...". */
void framework_remove(struct master *master, struct framework *framework, const char *why);

void frameworks_trim_history(struct master *master);
/* Call this after the peers and tasks are destroyed. */
void frameworks_destroy(struct master *master);
