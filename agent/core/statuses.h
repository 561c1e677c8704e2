/* Each run's queue of status updates. A status is stored before it is sent, one is in flight at a
 * time, and it is sent again until the framework acknowledges it. */
#pragma once

#include "agent/core/internal.h"

/* Makes `state` the run's latest, and queues the status that says so. */
void statuses_add(struct node *node, struct run *run, const RunState *state,
                  TaskStatusSource source);
/* The same with a status that an executor wrote, to which it adds what only the agent knows. */
void statuses_add_given(struct node *node, struct run *run, const RunState *state,
                        const TaskStatus *given);
/* Not stored, and good until the next status. */
void statuses_set_activity(struct node *node, struct run *run, const Activity *activity);
void statuses_repeat_activity(struct node *node, struct run *run);
/* Sends whatever is stored and has not been sent on this connection. */
void statuses_send(struct node *node, struct run *run);
/* May destroy the run. */
void statuses_acknowledge(struct node *node, struct run *run, uint32_t sequence);
void statuses_forget_connection(struct node *node, struct run *run);

/* The newest state that may be told. `space` is used if the latest is not stored yet. */
RunState *statuses_stored_state(const struct run *run, RunState *space);
/* For a restored run that lacks some of its records. */
void statuses_salvage(struct node *node, struct run *run);
/* Of its container, if that has one of its own; otherwise NULL. */
const char *statuses_address(const struct run *run);
