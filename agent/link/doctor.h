/* Answers the master's requests for `masterctl doctor`: this host's time, and whether it knows a
 * user. The look-up runs off the loop. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct doctor_server;

struct doctor_server *doctor_server_create(struct event_base *base,
                                           void (*send)(void *context, const Frame *frame),
                                           void *context);
void doctor_server_destroy(struct doctor_server *server); /* accepts NULL */
/* Borrows `trouble`, which may be NULL. */
void doctor_server_set_gpu_trouble(struct doctor_server *server, const char *trouble);
void doctor_server_serve(struct doctor_server *server, const Frame *request);
/* Call this when the connection has ended. Requests that came on it get no answer. */
void doctor_server_drop_requests(struct doctor_server *server);
