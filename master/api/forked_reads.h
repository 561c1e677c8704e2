/* Answers whose size grows with the cluster.
 *
 * A small one is written at once. A large one is written by a forked child, whose copy-on-write
 * memory is the state at one instant: it is consistent however slowly it is read, and costs the
 * loop only the fork and the passing on of slices. The pipe between them is the back-pressure. */
#pragma once

#include "master/api/server_state.h"
#include "master/views/views.h"

/* For an answer that goes on after the view, which is then one RecordIO record. */
struct continuation {
    void (*on_taken)(
        struct continuation *continuation); /* what changes from now on is not in the view */
    void (*on_sent)(
        struct continuation *continuation); /* it must watch the request itself from now on */
    void (*on_gone)(struct continuation *continuation);
};

/* Copies the query and the format from `sheet`. `sequel` may be NULL. */
void forked_reads_serve(struct http_request *request, view_fn *view, const struct sheet *sheet,
                        struct continuation *continuation);
/* Just after the core has settled, so that all that a view shows has been announced. */
void forked_reads_start_next(struct server *server);
void forked_reads_free(struct server *server); /* after the gate is destroyed */
