/* The agent's part of Mesos's operator API: POST /api/v1. */
#pragma once

#include "common/net/http.h"

void operator_api_post(struct http_request *request);
