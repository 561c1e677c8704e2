/* Deletes the data of destroyed volumes, one at a time and in the order asked. Unless an operator
 * asks, a volume that holds another user's data is left as it is. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct volume_gc;

/* Borrows `agent` and `work_dir`. */
struct volume_gc *volume_gc_create(struct event_base *base, const AgentInfo *agent,
                                   const char *work_dir,
                                   void (*send)(void *context, const Frame *frame), void *context);
void volume_gc_destroy(struct volume_gc *gc); /* accepts NULL */
/* Copies the request, and sends VOLUME_WIPED when it is done. */
void volume_gc_serve(struct volume_gc *gc, const VolumeWipe *request);
