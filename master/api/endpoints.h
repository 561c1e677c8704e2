/* Every HTTP route of the master. mezzo-master-http(7) describes them. */
#pragma once

#include "common/net/http.h"

extern const struct http_route master_routes[];
