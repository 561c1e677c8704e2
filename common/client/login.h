/* Reaches a master over the network without a client file: by a principal's secret, by the
 * credential of the task that this process belongs to, or by being sent on to the local socket. */
#pragma once

#include "common/client/destination.h"
#include "common/net/stream.h"

/* Returns the Login for the Hello, or NULL if there is no secret. */
Login *login_describe(const struct destination *destination, SSL *tls, struct arena *arena);

enum login_result { LOGIN_FAILED, LOGIN_DONE, LOGIN_MOVED /* call login_move */ };

enum login_result login_conclude(struct destination *destination, struct stream *stream,
                                 const Welcome *welcome, struct error *err);
/* Returns whether a standby's refusal names a local socket that can be trusted, and notes that
 * socket. */
bool login_may_move(struct destination *destination, struct stream *stream, const Refusal *refusal);
/* Makes the socket that was noted the destination, to be dialled next. */
void login_move(struct destination *destination);
