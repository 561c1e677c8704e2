/* Reaching a master over the network without a client file: by a principal's secret, by the
 * credential of the task that this process belongs to, or by being sent on to the local socket. */
#pragma once

#include "common/client/destination.h"
#include "common/net/stream.h"

/* For the hello; NULL if there is no secret. */
Login *login_describe(const struct destination *destination, SSL *tls, struct arena *arena);

enum login_result { LOGIN_FAILED, LOGIN_DONE, LOGIN_MOVED /* call login_move */ };

enum login_result login_conclude(struct destination *destination, struct stream *stream,
                                 const Welcome *welcome, struct error *err);
/* Whether a standby's refusal names a socket that will do. */
bool login_may_move(struct destination *destination, struct stream *stream, const Refusal *refusal);
/* Makes that socket the destination, to be dialled next. */
void login_move(struct destination *destination);
