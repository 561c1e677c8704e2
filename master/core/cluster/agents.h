/* The registry of agents, and what becomes of the tasks of one that is given up. */
#pragma once

#include "master/core/base/state.h"

/* "hostname:port" in lower case. The caller frees it. */
char *agent_address(const char *hostname, int64_t port);

/* It starts disconnected, with no resources. */
struct agent *agent_create(struct master *master, const char *id);
/* `info` has been checked, and `total` read from it; this takes over `total`. */
void agent_set_info(struct master *master, struct agent *agent, const AgentInfo *info,
                    struct resources total);
void agent_save(struct master *master, const struct agent *agent);
int agent_restore(struct master *master, const AgentRow *row, struct error *err);

void agent_connect(struct master *master, struct agent *agent, struct peer *peer);
void agent_disconnect(struct master *master, struct agent *agent);
/* It has told this master what it runs, or has been given up. */
void agent_mark_reported(struct master *master, struct agent *agent);
void agent_mark_unreachable(struct master *master, struct agent *agent, const char *why);
void agent_set_health(struct master *master, struct agent *agent, const AgentHealth *health);
/* Its tasks end in `state`. `why` completes "The agent on HOST ...". */
void agent_remove(struct master *master, struct agent *agent, TaskState state, const char *why);
void agents_destroy(struct master *master);

/* By id, HOST:PORT, or the name of a host with one agent. */
struct agent *agent_find_or_refuse(const struct request *request, const char *name);

void on_agent_health(const struct request *request);
void on_unregister(const struct request *request);
