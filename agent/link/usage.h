/* Answers the master's requests for what the runs are using, off the loop. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct usage_server;

/* Borrows `work_dir`. */
struct usage_server *usage_server_create(struct event_base *base, const char *work_dir,
                                         void (*send)(void *context, const Frame *frame),
                                         void *context);
void usage_server_destroy(struct usage_server *server); /* accepts NULL */

void usage_serve(struct usage_server *server, uint64_t request);
/* Call this when the connection has ended. Requests that came on it get no answer. */
void usage_drop_requests(struct usage_server *server);
