/* Mesos's operator API, at POST /api/v1. One table says how each call is served. */
#pragma once

#include "common/metrics/mesos_metrics.h"
#include "master/api/server_state.h"

void operator_api_serve(struct http_request *request);
struct metrics operator_api_metrics(struct http_request *request); /* in the request's arena */
/* The master has no sandboxes, and its log is not served. */
void operator_api_refuse_files(struct http_request *request);
