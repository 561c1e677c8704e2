/* Answers the master's requests for `masterctl doctor`: this host's time, and whether it knows a
 * user. The look-up runs off the loop. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct examiner;

struct examiner *examiner_create(struct event_base *base,
                                 void (*send)(void *context, const Frame *frame), void *context);
void examiner_destroy(struct examiner *server); /* accepts NULL */
void examiner_serve(struct examiner *server, const Frame *request);
/* Call this when the connection has ended. Requests that came on it get no answer. */
void examiner_drop_requests(struct examiner *server);
