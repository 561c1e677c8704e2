/* What a Unix user on the master's own host is to the master. */
#pragma once

#include "master/api/server.h"

/* May block on a directory service. */
int local_users_identify(const struct server_options *options, uid_t uid, struct identity *identity,
                         struct error *err);
