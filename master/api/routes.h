/* Every HTTP route of the master. mezzo-master-http(7) describes them. */
#pragma once

#include "common/http/server.h"

extern const struct http_route master_routes[];
