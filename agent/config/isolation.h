/* The flag --isolation: what Mesos's names of isolators mean for the use of cgroups here. */
#pragma once

#include "common/flags/flags.h"

enum enforcement { ENFORCE_IF_POSSIBLE, ENFORCE_NEVER, ENFORCE_ALWAYS };

/* `names` may be NULL. Adds a warning to `flags` for an isolator that is ignored. */
int isolation_read(const char *names, enum enforcement *enforcement, struct flag_set *flags,
                   struct error *err);
