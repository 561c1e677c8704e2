/* An event loop that other threads can send messages to. The mailbox owns the loop, and its user
 * runs it. */
#pragma once

#include "common/loop/loop.h"

struct mailbox;

/* `on_mail` is called on the loop, in order, and takes over the message, which may be NULL. Returns
 * NULL if no more files can be opened. */
struct mailbox *mailbox_create(void (*on_mail)(void *context, int kind, void *message),
                               void *context);
void mailbox_destroy(struct mailbox *mailbox); /* accepts NULL */

struct event_base *mailbox_base(const struct mailbox *mailbox);
/* Copies `message` into the mailbox, from any thread. */
void mailbox_send(struct mailbox *mailbox, int kind, const void *message);
