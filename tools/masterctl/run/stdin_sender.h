/* Sends our standard input to a task, a piece at a time, and no faster than the task takes it. It
 * goes on from the same offset after any outage. */
#pragma once

#include "common/client/master_connection.h"

struct stdin_sender;

/* Called when the task cannot be given all of the input. */
typedef void stdin_sender_failure_fn(void *context, const char *why);

/* Borrows `connection`. Destroy the sender after the loop has ended, and before the connection runs
 * again. */
struct stdin_sender *stdin_sender_create(struct event_base *base,
                                         struct master_connection *connection,
                                         stdin_sender_failure_fn *on_failure, void *context);
void stdin_sender_destroy(struct stdin_sender *sender); /* accepts NULL */

/* Sends the input from its beginning to a task that is running. */
void stdin_sender_start(struct stdin_sender *sender, const TaskName *name);
/* Call this when the task has ended, whether or not sending was started. `outcome` may be NULL.
 * Returns whether the input is still whole, for another attempt. */
bool stdin_sender_stop(struct stdin_sender *sender, const Outcome *outcome);
