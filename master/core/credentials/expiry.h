/* Decides when tokens and certificates have expired. The wall clock may be wrong, and be corrected
 * later. So a record is not erased by that clock alone: the master also counts, on its own timers,
 * the time that it has seen pass. That count starts from the wall clock when the record is made or
 * restored; if the record then seems over a day overdue, the clock is not believed. */
#pragma once

#include "master/core/credentials/internal.h"

#define MAX_LIFETIME_MS (3650LL * DAY_MS)

int expiry_check_lifetime(uint64_t lifetime_ms, struct error *err);

/* Returns until when to keep a record, on the timers' clock. An expired record is kept for a while,
 * so that the master can say that it has expired. */
int64_t expiry_kept_until(const struct master *master, int64_t expires_ms);
/* Returns whether both clocks say that the record may be erased. */
bool expiry_is_long_past(const struct master *master, int64_t expires_ms, int64_t kept_until_ms);
