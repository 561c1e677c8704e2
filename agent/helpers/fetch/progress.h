/* Tells the shim what the fetcher is doing. The shim takes a silence for a stall. */
#pragma once

#include "common/base/error.h"

/* Begins a step. `verb` is a word such as "fetching", and `what` is the URI as it may be shown.
 * Borrows both. */
void progress_begin(const char *verb, const char *what);
/* Tells the shim only if `done` has changed, and not often, so it may be called freely. `total` is
 * 0 if unknown. */
void progress_update(int64_t done, int64_t total);
/* Reports that another fetcher, which this one is waiting for, has made progress. */
void progress_wait(void);
/* Sets a file whose time is to be touched along with each report, or -1 for none. */
void progress_share(int fd);
void progress_fail(const struct error *err);
