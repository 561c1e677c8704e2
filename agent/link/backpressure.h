/* Tells the shims, by the lock of agent/runtime/spool_format.h, whether the master is there. While
 * it is, a slow reader slows its task. While it is not, output spools and the task goes on. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct backpressure;

struct backpressure_handlers {
    void (*send)(void *context, const Frame *frame);
    bool (*has_attached_runs)(void *context);
};

/* Borrows `work_dir` and `handlers`. */
struct backpressure *backpressure_create(struct event_base *base, const char *work_dir,
                                         const struct backpressure_handlers *handlers,
                                         void *context);
void backpressure_destroy(struct backpressure *backpressure); /* accepts NULL */

/* Call this for every frame from the master. */
void backpressure_note_frame(struct backpressure *backpressure);
void backpressure_note_master_absent(struct backpressure *backpressure);
