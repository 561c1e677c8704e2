/* Questions that only an agent can answer: an exchange on a task's channel, the use of resources,
 * an examination. The master keeps nothing of a channel between exchanges, so after any break its
 * client goes on from its own offsets. */
#pragma once

#include "master/core/base/state.h"

void on_read_output(const struct request *request);
void on_read_usage(const struct request *request);
void on_examine(const struct request *request);
/* An agent's answer to any of these, which may be a refusal. */
void on_relayed_answer(const struct request *request);

void relays_fail(struct master *master, struct agent *agent);
void relays_drop_asker(struct master *master, struct peer *peer);
void relays_forget_task(struct task *task);
/* Somebody has begun on its output, and has neither reached the end nor left. */
bool task_is_being_read(const struct master *master, const struct task *task);
/* Call this once the peers are destroyed. */
void relays_destroy(struct master *master);
