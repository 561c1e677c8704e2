/* Measures what each executor is using, with its tasks, for /monitor/statistics, /containers and
 * GET_CONTAINERS. */
#pragma once

#include "agent/api/async_request.h"

void statistics_get(struct http_request *request);
void statistics_get_containers(struct http_request *request);
async_response_fn statistics_fill_containers;
