/* The loopback rule: a TCP caller on this host is the Unix user who owns its socket. A system
 * account may be a forwarder, which would lend that account to everyone, so it may only read. */
#pragma once

#include <sys/types.h>

#include "common/model/identity.h"

struct loopback_rule {
    const char *accounts; /* system accounts that count as users; may be NULL */
    bool includes_root;
};

/* Returns IDENTITY_USER or IDENTITY_READER. May block on a directory service. */
enum identity_kind loopback_kind(const struct loopback_rule *rule, uid_t uid, const char *name);
