/* Deletes the data of destroyed volumes, one at a time and in the order asked. Unless an operator
 * asks, a volume that holds another user's data is left as it is. */
#pragma once

#include "common/codec/pb.h"

struct event_base;
struct wiper;

/* Borrows `agent` and `work_dir`. */
struct wiper *wiper_create(struct event_base *base, const AgentInfo *agent, const char *work_dir,
                           void (*send)(void *context, const Frame *frame), void *context);
void wiper_destroy(struct wiper *gc); /* accepts NULL */
/* Copies the request, and sends VOLUME_WIPED when it is done. */
void wiper_serve(struct wiper *gc, const VolumeWipe *request);
