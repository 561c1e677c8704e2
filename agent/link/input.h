/* Passes a task's standard input on to its shim, and answers once that has taken it. */
#pragma once

#include "agent/link/output.h"

struct input_server;

/* Borrows `work_dir` and `handlers`. */
struct input_server *input_server_create(struct event_base *base, const char *work_dir,
                                         const struct channel_handlers *handlers, void *context);
void input_server_destroy(struct input_server *server); /* accepts NULL */

void input_serve(struct input_server *server, const Frame *request);
/* Call this when the connection has ended. Requests that came on it get no answer. */
void input_drop_requests(struct input_server *server);
