/* Questions that only an agent can answer: a task's output, the use of resources, an examination.
 * Output is pulled one piece at a time, so a slow reader costs nothing, and after any break it goes
 * on from its own offsets. */
#pragma once

#include "master/core/state.h"

void on_read_output(const struct request *request);
void on_read_usage(const struct request *request);
void on_examine(const struct request *request);
/* An agent's answer to any of these, which may be a refusal. */
void on_relayed_answer(const struct request *request);

void relays_fail(struct master *master, struct agent *agent);
void relays_drop_asker(struct master *master, struct peer *peer);
