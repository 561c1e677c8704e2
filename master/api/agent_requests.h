/* Does what agents ask for their own HTTP servers: it checks the passwords that are sent to them,
 * and certifies their names and addresses. An agent gets nothing that derives from a password. */
#pragma once

#include "master/api/server_state.h"

/* Borrows both arguments. The server's `keyring` must be set. */
struct agent_requests *agent_requests_create(struct server *server,
                                             const struct keyring_files *files);
void agent_requests_destroy(struct agent_requests *requests); /* accepts NULL */

/* Keeps that master's name and address from agents, from now on. */
void agent_requests_note_master(struct agent_requests *requests, const MasterInfo *master);
/* Leaves unanswered what the present core has asked. */
void agent_requests_abandon(struct agent_requests *requests);

/* These are members of `struct master_io`. Their context is the server. */
RefusalCode agent_requests_check_password(void *context, const char *hostname,
                                          const PasswordCheck *check, struct identity *user,
                                          struct error *err);
int agent_requests_certify_server(void *context, const struct server_claim *claim,
                                  struct error *err);
