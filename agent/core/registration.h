/* The agent's place in the cluster: registering, reporting its health, and leaving.
 *
 * To leave, it kills its runs, waits until the end of each is stored, sends UNREGISTER, and erases
 * its runs and its id when the master has answered. */
#pragma once

#include "agent/core/internal.h"

#define SHUTDOWN_CAUSE "because its agent was shut down"

/* Sends the registration, with a report of every run. */
void registration_send(struct node *node, const char *ip);
/* Stores the id that the master has given, and sends the statuses that were waiting for it. */
void registration_take_answer(struct node *node, const Registered *registered);
void registration_lose_connection(struct node *node);

/* These two do nothing unless the agent is registered. */
void registration_send_health(struct node *node);
void registration_announce_stop(struct node *node);

/* Begins to leave, by killing every run. */
void registration_drain(struct node *node, const char *cause);
/* The master has removed this agent for good. It drains, and leaves without UNREGISTER. */
void registration_take_dismissal(struct node *node, const Dismissal *dismissal);
/* Goes on with leaving, if the agent is draining and the end of every run is stored. */
void registration_leave_if_drained(struct node *node);
/* Erases every run and the agent's id. The master has removed the agent by now, and has told the
 * frameworks how its tasks ended. */
void registration_finish_leaving(struct node *node);
