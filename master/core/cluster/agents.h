/* The registry of agents: their descriptions, connections and health. It owns each struct agent,
 * and keeps the allocator, the machines and the blacklist in step with an agent's state. */
#pragma once

#include "master/core/base/state.h"

/* The agent starts disconnected, with no resources. `id` is not in use, or is NULL for a new
 * one. */
struct agent *agent_create(struct master *master, const char *id);
void agent_set_details(struct agent *agent, const char *ip, const char *software,
                       const char *key_digest);
/* Notes what the agent can do that a released one cannot. */
void agent_set_features(struct agent *agent, const Registration *registration);
/* Takes over `total`. The caller has checked `info`, and has read `total` from it. */
void agent_set_info(struct master *master, struct agent *agent, const AgentInfo *info,
                    const char *typed_attributes, struct resources total);
void agent_save(struct master *master, const struct agent *agent);
/* Returns NULL on failure. */
struct agent *agent_restore(struct master *master, const AgentRow *row, struct error *err);

void agent_connect(struct master *master, struct agent *agent, struct peer *peer);
void agent_disconnect(struct master *master, struct agent *agent);
/* Call this once the agent has told this master what it runs, or has been marked unreachable. It
 * sends whatever was waiting for that. */
void agent_mark_reported(struct master *master, struct agent *agent);
/* Sets or lifts HOLD_AGENT_ERROR. */
void agent_set_health(struct master *master, struct agent *agent, const AgentHealth *health);
void on_agent_health(const struct request *request);

/* ---- The steps of agent_removal.c */

/* Disconnects the agent, and makes the master ignore whatever else its connection brings. */
void agent_disconnect_for_good(struct master *master, struct agent *agent);
void agent_set_unreachable(struct master *master, struct agent *agent);
/* Takes the agent out of the index by id. */
void agent_unlist(struct master *master, const struct agent *agent);
/* Call this after liveness_stop. */
void agent_destroy(struct master *master, struct agent *agent);
/* Call this once every agent has been destroyed. */
void agents_destroy(struct master *master);
