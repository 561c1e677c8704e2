/* Lists a directory of a sandbox. */
#pragma once

#include "agent/api/async_request.h"

/* Of the inquiry's `path`, sorted; a plain file is its own list. NULL if it has refused. Blocks. */
AgentResponseListFiles *file_list(struct inquiry *inquiry);
