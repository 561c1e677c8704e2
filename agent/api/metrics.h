/* The agent's metrics, in Mesos's form and in Prometheus's. */
#pragma once

#include "agent/api/async_request.h"

void figures_get_snapshot(struct http_request *request);
void figures_get_prometheus(struct http_request *request);
response_fn figures_fill_metrics;
