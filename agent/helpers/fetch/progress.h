/* Tells the shim what the fetcher is doing. The shim takes a silence for a stall. */
#pragma once

#include "common/base/error.h"

/* "fetching", and the URI as it may be shown. Borrows both. */
void progress_begin(const char *verb, const char *what);
/* Call freely: it is passed on only if `done` has changed, and not often. `total` is 0 if unknown.
 */
void progress_update(int64_t done, int64_t total);
/* Another fetcher, which this one is waiting for, has made progress. */
void progress_wait(void);
/* A file whose time is to be touched along with each report, or -1. */
void progress_share(int fd);
void progress_fail(const struct error *err);
