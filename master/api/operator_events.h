/* The operator API's event stream: the whole state, and then every change to it. */
#pragma once

#include "common/http/mesos_api.h"
#include "master/api/server_state.h"

void operator_events_subscribe(struct http_request *request, enum mesos_api_format format);
/* Implements `announce` of `struct master_io`. `context` is the server. */
void operator_events_announce(void *context, MasterEventType type, const void *subject);
