/* Authenticates native peers that prove over TLS that they know a secret, in place of showing a
 * certificate. The secret is a principal's from --credentials, or a task's credential. */
#pragma once

#include <openssl/types.h>

#include "master/auth/passwords.h"
#include "master/core/master.h"

/* Returns why the peer is refused, or 0. With 0, either `identity` is filled in and `proof` is the
 * master's own, or the login means nothing here and both are unchanged. `passwords` may be NULL. */
RefusalCode logins_check(const struct master *master, const struct passwords *passwords, SSL *tls,
                         const Login *login, struct identity *identity,
                         char proof[DIGEST_TEXT_SIZE], struct error *err);
/* Closes the connections of principals that are not in `passwords`, and of their tasks. */
void logins_close_removed(struct master *master, const struct passwords *passwords);
