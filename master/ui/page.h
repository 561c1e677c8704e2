/* The web page, which is compiled in. It reads the cluster through /api/mezzo. */
#pragma once

#include "common/http/server.h"

/* Serves the routes "/" and "/ui". */
void page_serve(struct http_request *request);
