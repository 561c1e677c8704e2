/* The wall clock may be wrong, and be corrected later. So nothing that cannot be undone rests on it
 * alone: the master also counts, on its own timers, the time that it has seen pass. */
#pragma once

#include "master/core/master.h"

/* How long it is until the stored time `due_ms`. One that is long past shows that the clock is
 * wrong, or that the master was down, and then the answer is `if_doubtful_ms`. */
int64_t expiry_wait_ms(const struct master *master, int64_t due_ms, int64_t if_doubtful_ms);

/* For an agent whose certificate's expiry has not been checked. A member of the cluster is let in
 * until it has had the time to renew, whatever the wall clock says; `expires_ms` is set to that. */
int expiry_check_agent(const struct master *master, struct identity *agent, struct instant now,
                       struct error *err);

/* ---- Tokens and certificates */

#define MAX_LIFETIME_MS (3650LL * DAY_MS)

int expiry_check_lifetime(uint64_t lifetime_ms, struct error *err);
/* One that has expired is kept for a while, to be able to say so. The first gives the time for the
 * second, on the timers' clock. */
int64_t expiry_kept_until(const struct master *master, int64_t expires_ms);
bool expiry_is_long_past(const struct master *master, int64_t expires_ms, int64_t kept_until_ms);
