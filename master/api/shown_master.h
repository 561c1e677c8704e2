/* What an HTTP caller is told of where the master is. Clients call again at the address in `leader`
 * or MasterInfo, so one that came through `masterctl proxy` is given the proxy's. */
#pragma once

#include "common/http/server.h"

/* The result lasts as long as the request and the core. */
const MasterInfo *shown_master(struct http_request *request);
