/* Facts about the model that several parts of the core need. Nothing here changes anything. */
#pragma once

#include "master/core/base/state.h"

/* "hostname:port" in lower case. The caller frees it. */
char *agent_address(const char *hostname, int64_t port);
const char *agent_first_hold(const struct agent *agent); /* NULL if it has none */
/* Neither used nor offered; shared volumes always are. The caller frees them. */
struct resources agent_free_resources(const struct agent *agent);
Unavailability *machine_unavailability(const struct machine *machine); /* or NULL */
/* It is present, and nothing holds it back from everyone. */
bool machine_is_usable(const struct machine *machine);
/* NULL if it is unknown or removed. */
struct framework *framework_find(const struct master *master, const char *id);
bool task_is_executor(const struct task *task);
/* The run of the custom executor whose processes and sandbox it shares; or NULL. */
const char *task_host_run(const TaskRow *row);
/* Under that id, the history included; or NULL. */
const struct task *task_newest_run(const struct master *master, const struct framework *framework,
                                   const char *task_id);
TaskState task_shown_state(const struct task *task);
/* The wall clock may be wrong, and be corrected later, so nothing that cannot be undone rests on it
 * alone. This returns how long it is until the stored time `due_ms`. One that is long past shows
 * that the clock is wrong, or that the master was down, and then the answer is `fallback_ms`. */
int64_t time_until_stored_ms(const struct master *master, int64_t due_ms, int64_t fallback_ms);
