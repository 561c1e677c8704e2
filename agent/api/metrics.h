/* The agent's metrics: /metrics/snapshot and GET_METRICS in Mesos's form, and /metrics in
 * Prometheus's. */
#pragma once

#include "agent/api/async_request.h"

void metrics_get_snapshot(struct http_request *request);
void metrics_get_prometheus(struct http_request *request);
async_response_fn metrics_fill_response;
