/* /state and /flags. */
#pragma once

#include "common/http/server.h"

void state_get(struct http_request *request);
void state_get_flags(struct http_request *request);
