/* Answers whose size grows with the cluster.
 *
 * A small one is written at once. A large one is written by a forked child, whose copy-on-write
 * memory is the state at one instant: it is consistent however slowly it is read, and costs the
 * loop only the fork and the passing on of slices. The pipe between them is the back-pressure. */
#pragma once

#include "master/api/server_state.h"
#include "master/views/views.h"

/* Continues a response after the view, which is then the first RecordIO record. Either on_sent or
 * on_gone is the last call. */
struct continuation {
    void (*on_taken)(
        struct continuation *continuation); /* what changes from now on is not in the view */
    void (*on_sent)(struct continuation *continuation); /* the owner must now watch the request */
    void (*on_gone)(struct continuation *continuation);
};

/* Queues the request for forked_reads_start_next. Copies the query and the format from `writer`.
 * `continuation` may be NULL. */
void forked_reads_serve(struct http_request *request, view_fn *view,
                        const struct view_writer *writer, struct continuation *continuation);
/* Starts one waiting answer. Call it just after the core has settled, so that every change that a
 * view shows has been announced. */
void forked_reads_start_next(struct server *server);
/* Call it after the listener is destroyed. */
void forked_reads_free(struct server *server);
