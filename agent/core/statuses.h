/* Each run's queue of status updates. A status is stored before it is sent, one is in flight at a
 * time, and it is sent again until the framework acknowledges it. */
#pragma once

#include "agent/core/internal.h"

/* Makes `state` the run's latest, and queues the status that says so. */
void statuses_add(struct node *node, struct run *run, const RunState *state,
                  TaskStatusSource source);
/* Does the same with a status that an executor wrote, and adds what only the agent knows. */
void statuses_add_given(struct node *node, struct run *run, const RunState *state,
                        const TaskStatus *given);
/* Makes a new task TASK_STAGING, without a status. */
void statuses_stage(struct node *node, struct run *task);
/* Call this once the run's ticket is committed. Its statuses may then be sent. */
void statuses_note_stored(struct run *run);
/* Tells the master what the run is waiting for. That is not stored, and lasts until the next
 * status or, if it says that the run cannot die, until its end. */
void statuses_set_activity(struct node *node, struct run *run, const Activity *activity);
void statuses_repeat_activity(struct node *node, struct run *run);
/* Sends whatever is stored and has not been sent on this connection. */
void statuses_send(struct node *node, struct run *run);
/* Drops the statuses up to `sequence`. Erases and frees the run if that includes its end. */
void statuses_acknowledge(struct node *node, struct run *run, uint32_t sequence);
void statuses_forget_connection(struct node *node, struct run *run);

/* Returns the newest state that the master may be told. The result may point to `space`. */
RunState *statuses_stored_state(const struct run *run, RunState *space);
/* Replaces the queue of a restored run that lacks some of its records. */
void statuses_salvage(struct node *node, struct run *run);
