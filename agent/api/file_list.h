/* Lists a directory of a sandbox. */
#pragma once

#include "agent/api/async_request.h"

/* Lists the request's `path`, sorted by name; a plain file is its own list. Returns NULL if it has
 * refused the request. Blocks. */
AgentResponseListFiles *file_list(struct async_request *async);
