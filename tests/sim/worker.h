/* A custom executor's process: it subscribes, and runs the jobs that it is handed. It is for worlds
 * whose agents do not crash. */
#pragma once

#include "tests/sim/host.h"

void worker_start(struct host *host, const RunLaunch *launch);
void worker_kill(struct host *host, const char *run_id); /* if that is a worker's */
void workers_destroy(struct host *host);

/* For `struct node_io`. */
bool worker_send_event(void *stream, const ExecutorEvent *event);
void worker_end_stream(void *stream);
