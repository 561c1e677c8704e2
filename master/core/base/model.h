/* Facts about the model that several parts of the core need. Nothing here changes anything. */
#pragma once

#include "master/core/base/state.h"

/* Returns "hostname:port" in lower case. The caller frees it. */
char *agent_address(const char *hostname, int64_t port);
const char *agent_first_hold(const struct agent *agent); /* NULL if it has none */
/* Returns the resources that are neither used nor offered, which shared volumes never are. The
 * caller frees them. */
struct resources agent_free_resources(const struct agent *agent);
Unavailability *machine_unavailability(const struct machine *machine); /* or NULL */
/* Returns whether the machine has an agent that is not unreachable, and no hold. */
bool machine_is_usable(const struct machine *machine);
/* Returns NULL if the framework is unknown or removed. */
struct framework *framework_find(const struct master *master, const char *id);
bool task_is_executor(const struct task *task);
/* Returns the run id of the custom executor whose processes and sandbox the task shares, or
 * NULL. */
const char *task_hosting_run_id(const TaskRow *row);
/* Returns the framework's newest run of that task id, which may be in the history, or NULL. */
const struct task *task_newest_run(const struct master *master, const struct framework *framework,
                                   const char *task_id);
/* Returns the task's state, or TASK_UNREACHABLE if it has not ended and its agent is
 * unreachable. */
TaskState task_shown_state(const struct task *task);
/* Returns how long it is until the stored time `due_ms`. The wall clock may be wrong, and be
 * corrected later, so nothing that cannot be undone rests on it alone. A time that is long past
 * shows that the clock is wrong, or that the master was down, and then the answer is
 * `fallback_ms`. */
int64_t time_until_stored_ms(const struct master *master, int64_t due_ms, int64_t fallback_ms);

/* The format of what is said where root has been taken to mean the submitter, who is its argument.
 */
#define IN_PLACE_OF_ROOT "runs as %s in place of root, which its submitter may not be"
/* Returns its description with the attributes as the operator typed them, for people and for
 * constraints. Frameworks are shown `info`, as Mesos would show it. */
const AgentInfo *agent_as_typed(const struct agent *agent);
