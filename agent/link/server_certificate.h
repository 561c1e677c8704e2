/* The certificate that the agent shows to HTTPS callers. The master issues it for the agent's key,
 * and for as much of its name and address as the master can confirm. It is kept in memory, and
 * asked for at each registration and again well before it expires. */
#pragma once

#include "common/client/master_connection.h"
#include "common/net/certificate.h"

struct server_certificate;

struct server_certificate_owner {
    void *context;
    /* Returns false if the agent is not registered. */
    bool (*ask_master)(void *context, const Frame *frame, master_connection_answer_fn *on_answer,
                       void *argument);
    void (*on_change)(void *context);
};

struct server_certificate *server_certificate_create(struct event_base *base,
                                                     struct server_certificate_owner owner);
void server_certificate_destroy(struct server_certificate *server); /* accepts NULL */

void server_certificate_renew_soon(struct server_certificate *server);
/* Returns `own` with this certificate in place of the agent's, if there is one for that key. The
 * result borrows its members. */
struct credential server_certificate_apply(const struct server_certificate *server,
                                           const struct credential *own);
