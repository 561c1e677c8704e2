/* Decides who a Unix user on the master's own host is: an operator, a user, or refused. Root, the
 * master's own user and the members of --operator_group are operators. */
#pragma once

#include <sys/types.h>

#include "common/model/identity.h"

struct local_user_policy {
    const char *operator_group; /* may be NULL */
    bool is_private;            /* only the user who runs the master is admitted */
};

/* May block on a directory service. */
int local_users_identify(const struct local_user_policy *policy, uid_t uid,
                         struct identity *identity, struct error *err);
