/* The events on their way to an executor. They leave in order, each once everything written before
 * it is committed, and only as fast as the executor reads. */
#pragma once

#include "agent/core/internal.h"

/* Queues a copy of the event. This and the next two do nothing unless the executor is
 * subscribed. */
void outbox_add(struct node *node, struct executor *executor, const ExecutorEvent *event);
/* Returns false, and queues nothing, if too much already waits for the executor. */
bool outbox_offer(struct node *node, struct executor *executor, const ExecutorEvent *event);
/* Queues the task's LAUNCH, and marks the task as handed over. */
void outbox_add_launch(struct node *node, struct run *task);
/* Undoes outbox_add_launch, if the LAUNCH has not left yet. */
void outbox_withdraw_launch(struct node *node, struct run *task);

/* Sends SUBSCRIBED. The outbox must be closed. */
void outbox_open(struct node *node, struct executor *executor, void *stream);
/* Forgets the stream, and what was waiting for it. */
void outbox_close(struct node *node, struct executor *executor);
/* Call this when a full stream has room again. */
void outbox_resume(struct node *node, struct executor *executor);
void outbox_send_all(struct node *node);
