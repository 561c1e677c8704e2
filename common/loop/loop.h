/* Small helpers for libevent, and the signals and limits of a daemon. A loop takes no locks, so
 * only its own thread may touch it or its events. */
#pragma once

#include <event2/event.h>

#include "common/base/system.h"

/* Declares the parameters of a libevent callback that needs only its context. */
#define CALLBACK_OF(context) evutil_socket_t fd UNUSED, short what UNUSED, void *context

struct event_base *loop_create(void);
void event_after(struct event *event, int64_t delay_ms);
/* Schedules the event for a time on the monotonic clock. NEVER cancels it. */
void event_at(struct event *event, int64_t monotonic_ms);
/* Runs the event once the callbacks that are already due in this turn of the loop have run. */
void event_soon(struct event *event);
void event_destroy(struct event *event); /* accepts NULL */

struct signal_handlers {
    struct event *events[4];
    size_t count;
};

void signal_handle(struct signal_handlers *handlers, struct event_base *base, int number,
                   event_callback_fn handle, void *context);
void signal_handlers_free(struct signal_handlers *handlers);

/* Ignores SIGPIPE, makes sure of descriptors 0 to 2, and keys the hash tables. */
void process_prepare(void);
/* Raises the limit on open files as far as allowed, and returns it. */
int64_t process_raise_file_limit(void);
