/* Custom executors that keep to the protocol, unless their host is flawed. Each outlives its agent,
 * subscribes again with what is unacknowledged, and exits when it has long been idle. */
#pragma once

#include "tests/sim/supervisor.h"

void worker_create(struct process *process, const RunLaunch *launch);
void worker_begin(struct worker *worker);
void worker_end(struct worker *worker); /* and its tasks with it; accepts NULL */
void workers_lose_agent(struct host *host);

/* For `struct node_io`. */
bool worker_send_event(void *stream, const ExecutorEvent *event);
void worker_end_stream(void *stream);
