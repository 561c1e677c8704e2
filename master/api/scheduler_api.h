/* The Mesos v1 scheduler API. Each stream of events is one peer of the core, and every call that
 * shows its Mesos-Stream-Id is passed on as a frame from that peer. */
#pragma once

#include "master/api/server_state.h"

void scheduler_api_serve(struct http_request *request);
/* Ends bursts of events, and disconnects and frees ended subscriptions. Call it after the core has
 * settled. */
void scheduler_api_settle(struct server *server);
/* Call it after the listener is destroyed. */
void scheduler_api_free(struct server *server);
