/* The events on their way to an executor. They leave in order, each once everything written before
 * it is committed, and only as fast as the executor reads. */
#pragma once

#include "agent/core/internal.h"

/* Each does nothing unless the executor is subscribed. */
void outbox_add(struct node *node, struct executor *executor, const ExecutorEvent *event);
/* The same, but returns false rather than keep yet more for an executor that is not reading. */
bool outbox_offer(struct node *node, struct executor *executor, const ExecutorEvent *event);
/* Marks the task as handed over. */
void outbox_add_launch(struct node *node, struct run *task);
/* Undoes that, if the LAUNCH has not left yet. */
void outbox_withdraw_launch(struct node *node, struct run *task);

/* Sends SUBSCRIBED. The outbox must be closed. */
void outbox_open(struct node *node, struct executor *executor, void *stream);
/* Forgets the stream, and what was waiting for it. */
void outbox_close(struct node *node, struct executor *executor);
void outbox_resume(struct node *node, struct executor *executor);
void outboxes_send(struct node *node);
