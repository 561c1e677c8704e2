/* The endpoints /state and /flags, in the JSON of Mesos's agent. */
#pragma once

#include "common/http/server.h"

void state_json_get(struct http_request *request);
void state_json_get_flags(struct http_request *request);
