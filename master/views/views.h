/* The core's state in the shapes that Mesos's endpoints and operator API give. Views only read,
 * and show a task's command, container, checks and messages to its user and to operators alone. */
#pragma once

#include "common/metrics/mesos_metrics.h"
#include "master/views/writer.h"

/* Returns whether every view would take no more than a millisecond or two. */
bool view_is_small(const struct master *master);

/* ---- The v0 endpoints (v0_state.c) */

view_fn view_state, view_state_summary, view_slaves, view_frameworks, view_tasks;

/* ---- The operator API (responses.c) */

enum { EVENT_HEARTBEAT_MS = 15000 };

view_fn view_get_state, view_get_agents, view_get_frameworks, view_get_executors, view_get_tasks,
    view_subscribed;
/* Returns whether the reader sees all of an event that the core has announced. */
bool view_event_is_unredacted(MasterEventType type, const void *subject,
                              const struct identity *reader);
MasterEvent *view_event(const struct master *master, MasterEventType type, const void *subject,
                        const struct identity *reader, struct arena *arena);
/* Returns NULL if the agent is unknown. */
const MasterResponseGetAgentsAgent *view_agent(const struct master *master, const char *id,
                                               struct arena *arena);
MasterResponseGetMaster *view_master(const struct master *master, struct arena *arena);

/* ---- What operators have set (settings.c) */

view_fn view_v0_roles, view_get_roles;
MasterResponseGetWeights *view_weights(const struct master *master, struct arena *arena);
QuotaQuotaStatus *view_quota(const struct master *master, struct arena *arena);
bool view_has_quota(const struct master *master, const char *role);
MaintenanceSchedule *view_schedule(const struct master *master, struct arena *arena);
MaintenanceClusterStatus *view_maintenance(const struct master *master, struct arena *arena);
/* Returns the machine's hostname, or else that of an agent at its address, or else that address. */
const char *view_machine_name(const struct master *master, const MachineID *machine);

/* ---- Metrics (metrics.c, prometheus.c) */

void view_metrics(const struct master *master, struct metrics *metrics);
void view_prometheus(const struct master *master, struct buf *out);
