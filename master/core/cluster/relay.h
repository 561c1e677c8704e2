/* Passes on the requests that only an agent can answer: an exchange of a task's output or input,
 * the use of resources, and the checks of `masterctl doctor`. A relay is one such request that
 * awaits its answer. The master keeps no data or offsets between exchanges, so after any break the
 * client goes on from its own offsets. */
#pragma once

#include "master/core/base/state.h"

void on_read_output(const struct request *request);
void on_read_usage(const struct request *request);
void on_examine(const struct request *request);
/* Handles an agent's answer to any of those three, which may be a refusal. */
void on_relayed_answer(const struct request *request);

/* Returns whether somebody has begun to read the task's output, and has neither reached the end nor
 * left. */
bool relays_task_is_being_read(const struct master *master, const struct task *task);

/* Refuses every request that waits for an agent that has disconnected. */
void relays_fail(struct master *master, struct agent *agent);
/* Forgets the requests of a peer that has left. */
void relays_drop_asker(struct master *master, struct peer *peer);
void relays_forget_task(struct task *task);
/* Call this once the peers are destroyed. */
void relays_destroy(struct master *master);
