/* Answers whose size grows with the cluster.
 *
 * A small one is written at once. A large one is written by a forked child, whose copy-on-write
 * memory is the state at one instant: it is consistent however slowly it is read, and costs the
 * loop only the fork and the passing on of slices. The pipe between them is the back-pressure. */
#pragma once

#include "master/api/server.h"
#include "master/views/writer.h"

/* For an answer that goes on after the view, which is then one RecordIO record. */
struct sequel {
    void (*on_taken)(struct sequel *sequel); /* what changes from now on is not in the view */
    void (*on_sent)(struct sequel *sequel);  /* it must watch the request itself from now on */
    void (*on_gone)(struct sequel *sequel);
};

/* Copies the query and the format from `sheet`. `sequel` may be NULL. */
void snapshot_serve(struct http_request *request, view_fn *view, const struct sheet *sheet,
                    struct sequel *sequel);
/* Just after the core has settled, so that all that a view shows has been announced. */
void snapshots_take(struct server *server);
void snapshots_free(struct server *server); /* after the gate is destroyed */
