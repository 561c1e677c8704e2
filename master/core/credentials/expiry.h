/* The wall clock may be wrong, and be corrected later. So nothing that cannot be undone rests on it
 * alone: the master also counts, on its own timers, the time that it has seen pass. */
#pragma once

#include "master/core/credentials/internal.h"

/* ---- Tokens and certificates */

#define MAX_LIFETIME_MS (3650LL * DAY_MS)

int expiry_check_lifetime(uint64_t lifetime_ms, struct error *err);
/* One that has expired is kept for a while, to be able to say so. The first gives the time for the
 * second, on the timers' clock. */
int64_t expiry_kept_until(const struct master *master, int64_t expires_ms);
bool expiry_is_long_past(const struct master *master, int64_t expires_ms, int64_t kept_until_ms);
