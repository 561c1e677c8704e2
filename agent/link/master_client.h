/* The agent as a client of the master: it keeps the connection up, joins with a token, and renews
 * the certificate. Key, certificate and CA are one file, work_dir/tls/agent.pem. */
#pragma once

#include "common/client/master_connection.h"
#include "common/net/certificate.h"

struct master_client;

struct master_client_settings {
    const char *master;     /* never a Unix socket */
    const char *join_token; /* may be NULL */
    const char *work_dir;
    const char *hostname;
    uint16_t port;
    int64_t max_backoff_ms;
};

/* on_up is called only for a connection that is made with a certificate, and not for one on which
 * the agent joins. */
struct master_client_handlers {
    /* Fails if that master is not to be followed. */
    int (*on_up)(void *context, const struct address *local, uint64_t epoch, struct error *err);
    void (*on_frame)(void *context, const Frame *frame);
    void (*on_down)(void *context);
    /* The master has refused this agent for good, or the certificate of a join could not be stored
     * or used. */
    void (*on_fatal)(void *context, const char *message);
    /* This is called with the first credential for HTTPS and with each change, perhaps before
     * master_client_create has returned. `expires_ms` is of the certificate in agent.pem. */
    void (*on_credential)(void *context, const struct credential *served, int64_t expires_ms);
};

/* Borrows the strings in `settings`, and `handlers`. */
struct master_client *master_client_create(struct event_base *base,
                                           const struct master_client_settings *settings,
                                           const struct master_client_handlers *handlers,
                                           void *context, struct error *err);
void master_client_destroy(struct master_client *client); /* accepts NULL */

void master_client_send(struct master_client *client, const Frame *frame);
/* Returns false, and does not call `on_answer`, unless the agent is registered. */
bool master_client_ask(struct master_client *client, const Frame *frame,
                       master_connection_answer_fn *on_answer, void *context);
void master_client_flush(struct master_client *client);
size_t master_client_backlog(const struct master_client *client); /* bytes not yet sent */
/* Reads agent.pem again, and reconnects if it has changed. Renews the server certificate. */
void master_client_reload(struct master_client *client);

char *master_client_credential_path(const char *work_dir); /* the caller frees it */
/* Checks that the credential is whole, and is for the agent on `hostname`. */
int master_client_check_credential(const struct credential *credential, const char *hostname,
                                   struct identity *identity, struct error *err);
