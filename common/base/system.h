/* Gives what a core may not ask for itself: the clock, randomness, and the machine's settings. A
 * core's driver calls these and passes the results in. */
#pragma once

#include <sys/time.h>
#include <sys/types.h>

#include "common/base/timers.h"

struct instant clock_now(void);
int64_t clock_monotonic_ms(void);
struct timeval timeval_from_ms(int64_t ms);

void random_bytes(void *out, size_t length); /* good for secrets */
uint64_t random_seed(void);

/* Returns whether `uid` is root's, or is below UID_MIN of /etc/login.defs. It reads that file. */
bool uid_is_system_account(uid_t uid);
