/* Custom executors that keep to the protocol, unless their host is flawed. Each outlives its agent,
 * subscribes again with what is unacknowledged, and exits when it has long been idle. */
#pragma once

#include "tests/sim/supervisor.h"

void fake_executor_create(struct process *process, const RunLaunch *launch);
void fake_executor_begin(struct fake_executor *executor);
/* Ends the executor and its tasks. Accepts NULL. */
void fake_executor_end(struct fake_executor *executor);
void fake_executors_lose_agent(struct host *host);

/* These are callbacks for `struct node_io`. */
bool fake_executor_send_event(void *stream, const ExecutorEvent *event);
void fake_executor_end_stream(void *stream);
