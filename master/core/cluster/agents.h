/* The registry of agents: their descriptions, connections and health. */
#pragma once

#include "master/core/base/state.h"

/* It starts disconnected, with no resources. `id` is not in use, or is NULL for a new one. */
struct agent *agent_create(struct master *master, const char *id);
void agent_set_details(struct agent *agent, const char *ip, const char *software,
                       const char *key_digest);
/* `info` has been checked, and `total` read from it; this takes over `total`. */
void agent_set_info(struct master *master, struct agent *agent, const AgentInfo *info,
                    struct resources total);
void agent_save(struct master *master, const struct agent *agent);
/* Returns NULL on failure. */
struct agent *agent_restore(struct master *master, const AgentRow *row, struct error *err);

void agent_connect(struct master *master, struct agent *agent, struct peer *peer);
void agent_disconnect(struct master *master, struct agent *agent);
/* It has told this master what it runs, or has been given up. */
void agent_mark_reported(struct master *master, struct agent *agent);
void agent_set_health(struct master *master, struct agent *agent, const AgentHealth *health);

void on_agent_health(const struct request *request);

/* ---- The steps of agent_removal.c */

/* What its connection still brings is then ignored. */
void agent_disconnect_for_good(struct master *master, struct agent *agent);
void agent_set_unreachable(struct master *master, struct agent *agent);
/* It can then no longer be found by its id. */
void agent_unlist(struct master *master, const struct agent *agent);
void agent_destroy(struct master *master, struct agent *agent); /* after liveness_stop */
void agents_destroy(struct master *master);                     /* once each is destroyed */
