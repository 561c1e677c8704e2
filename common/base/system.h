/* What a core may not ask for itself: the clock, randomness, and who and where we are. */
#pragma once

#include <sys/time.h>
#include <sys/types.h>

#include "common/base/timers.h"

struct instant clock_now(void);
int64_t clock_monotonic_ms(void);
struct timeval timeval_from_ms(int64_t ms);

void random_bytes(void *out, size_t length); /* good for secrets */
uint64_t random_seed(void);

/* These may block on a directory service or on DNS. The caller frees the result. */
char *user_name_of(uid_t uid);                 /* NULL if there is no such user */
bool user_id_of(const char *name, uid_t *uid); /* false if there is no such user */
/* Below UID_MIN of /etc/login.defs. */
bool uid_is_system_account(uid_t uid);
bool user_is_in_group(const char *user, const char *group);
char *host_name(bool fully_qualified);
