/* A local proxy to the master for this user's HTTP clients: frameworks, and a browser. */
#pragma once

#include "tools/masterctl/lib/ctl.h"

typedef void proxy_ready_fn(struct ctl *ctl, int port, void *context);

/* Connects, listens at 127.0.0.1, calls `on_ready`, and serves until SIGINT or SIGTERM. Port 0
 * picks a free one. Reports its own failures, and returns the exit code. */
int proxy_run(struct ctl *ctl, uint16_t wanted_port, proxy_ready_fn *on_ready, void *context);
