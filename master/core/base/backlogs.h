/* Tracks whose launches and messages wait in the connection to an agent. When too much waits, only
 * the users who have much of it are refused more. */
#pragma once

#include "master/core/base/state.h"

/* Call just before the user's `message` is sent to the agent. */
void backlog_add(struct master *master, struct agent *agent, struct user *user,
                 const ProtobufCMessage *message);
/* Returns whether so much waits for the agent, and so much of it is the user's, that nothing large
 * of that user should be added. */
bool backlog_is_full_for(struct master *master, struct agent *agent, const struct user *user);
void backlog_clear(struct master *master, struct agent *agent);
