/* The operator API's calls that change something. Each is turned into the frame that masterctl
 * would send, and the v0 endpoints use these functions too. `call` must have the member that its
 * type needs. */
#pragma once

#include "master/api/server_state.h"

typedef void operator_call_fn(struct http_request *request, const MasterCall *call);

operator_call_fn operator_writes_operation, operator_writes_weights, operator_writes_update_quota,
    operator_writes_set_quota, operator_writes_remove_quota, operator_writes_schedule,
    operator_writes_maintenance, operator_writes_drain, operator_writes_deactivate,
    operator_writes_reactivate, operator_writes_mark_gone, operator_writes_teardown,
    operator_writes_logging_level;
