/* Native callers over TLS who show a secret in place of a certificate. */
#pragma once

#include "master/api/server.h"

/* Returns why the caller is refused, or 0. Then either it is known, and `proof` is the master's
 * own; or the login meant nothing here, and both are left as they were. */
RefusalCode logins_check(const struct server *server, SSL *tls, const Login *login,
                         struct identity *identity, char proof[DIGEST_TEXT_SIZE],
                         struct error *err);
/* Closes the connections of principals that have left --credentials, and of their tasks. */
void logins_review(const struct server *server);
