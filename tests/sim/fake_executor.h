/* Custom executors that keep to the protocol, unless their host is flawed. Each outlives its agent,
 * subscribes again with what is unacknowledged, and exits when it has long been idle. */
#pragma once

#include "tests/sim/supervisor.h"

void worker_create(struct process *process, const RunLaunch *launch);
void worker_begin(struct worker *worker);
/* Ends the executor and its tasks. Accepts NULL. */
void worker_end(struct worker *worker);
void workers_lose_agent(struct host *host);

/* These are callbacks for `struct node_io`. */
bool worker_send_event(void *stream, const ExecutorEvent *event);
void worker_end_stream(void *stream);
