/* Answers the master's requests for `masterctl doctor`: this host's time, whether it knows a
 * user, and the flaws of its work directory. The look-ups run off the loop. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct doctor_server;

/* Borrows `work_dir`. */
struct doctor_server *doctor_server_create(struct event_base *base, const char *work_dir,
                                           void (*send)(void *context, const Frame *frame),
                                           void *context);
void doctor_server_destroy(struct doctor_server *server); /* accepts NULL */
/* Borrows `trouble`, which may be NULL. */
void doctor_server_set_gpu_trouble(struct doctor_server *server, const char *trouble);
void doctor_server_serve(struct doctor_server *server, const Frame *request);
/* Call this when the connection has ended. Requests that came on it get no answer. */
void doctor_server_drop_requests(struct doctor_server *server);
