/* Has the master check the passwords that callers send, since an agent is trusted with nothing that
 * derives from them. A verdict is remembered for a minute, under a digest whose key exists only in
 * this process. Each address or local user may try only so many passwords that are not known to be
 * right. */
#pragma once

#include "agent/api/context.h"
#include "common/http/ways_in.h"

/* Borrows `server`. */
struct password_checks *password_checks_create(struct api_server *server);
/* The connection to the master must not answer afterwards. Accepts NULL. */
void password_checks_destroy(struct password_checks *checks);

/* Works as `authenticate` of a `struct http_service`. */
bool password_checks_authenticate(struct password_checks *checks, struct http_request *request,
                                  const struct http_password *password);
void password_checks_forget_verdicts(struct password_checks *checks);

/* Mesos's name for the realm of an agent's endpoints. */
#define AGENT_REALM "mesos-agent-readonly"
