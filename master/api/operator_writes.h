/* The operator API's calls that change something, each turned into the frame that masterctl would
 * send. The older endpoints come here too. `call` has the member that its type needs. */
#pragma once

#include "master/api/server.h"

typedef void call_fn(struct http_request *request, const MasterCall *call);

call_fn order_operation, order_weights, order_update_quota, order_set_quota, order_remove_quota,
    order_schedule, order_maintenance, order_drain, order_deactivate, order_reactivate,
    order_mark_gone, order_teardown, order_logging_level;
