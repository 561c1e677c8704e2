/* The agent's part of Mesos's operator API: POST /api/v1. */
#pragma once

#include "common/http/server.h"

void operator_api_post(struct http_request *request);
