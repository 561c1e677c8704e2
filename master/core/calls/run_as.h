/* As which user a framework's tasks run. The shim applies --root_submissions again
 * (agent/helpers/shim/child.c), since only the host knows which names have uid 0. */
#pragma once

#include "master/core/base/state.h"

/* Returns `named` if the peer may run tasks as that user, and NULL if it is refused. But many
 * clients name root by default, some with no setting for it. So root, for a known caller who may
 * not be root, means `submitter`, which is then returned. */
const char *run_as_resolve(const struct master *master, const struct peer *peer, const char *named,
                           const char *submitter, struct error *err);
