/* Answers the master's requests for task output. One that finds nothing new may wait until the
 * task writes or ends. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct output_server;

struct channel_handlers {
    void (*send)(void *context, const Frame *frame);
    size_t (*backlog)(void *context); /* the bytes that still wait to be sent */
    bool (*is_live)(void *context, const char *run_id);
};

/* Borrows `work_dir` and `handlers`. */
struct output_server *output_server_create(struct event_base *base, const char *work_dir,
                                           int64_t min_free_disk,
                                           const struct channel_handlers *handlers, void *context);
void output_server_destroy(struct output_server *server); /* accepts NULL */

void output_serve(struct output_server *server, const Frame *request);
/* Wakes the readers of a run that has started or ended. */
void output_run_changed(struct output_server *server, const char *run_id);
void output_drop_spool(struct output_server *server, const char *run_id);
/* Wakes all readers, because the disk may be full and they should be told. */
void output_wake_readers(struct output_server *server);
/* Drops all requests, because the connection is gone and with it whoever asked. */
void output_drop_requests(struct output_server *server);
