/* Certificates: which exist, which are revoked, and who may have a new one. */
#pragma once

#include "master/core/base/state.h"

struct certificate {
    CertificateRow row; /* with strings of its own */
    uint64_t serial;    /* in the roster */
    /* Both on the timers' clock: see expiry.h. */
    int64_t good_until_ms;
    int64_t kept_until_ms;
    struct link name_link;
    struct link revoked_link;
};

void on_join(const struct request *request);
void on_renewal(const struct request *request);
void on_new_ca_stored(const struct request *request);
void on_issue_certificate(const struct request *request);
void on_revoke_certificate(const struct request *request);

/* Refuses a certificate that is revoked, or whose CA is retired. One that the site's CA issued is
 * noted, so that it can be revoked. */
int credentials_check(struct master *master, const struct identity *identity, struct error *err);
/* Whether the agent's certificate stems from a join for that port. */
bool credentials_issued_for_port(const struct master *master, const struct identity *agent,
                                 int64_t port);
/* Revokes the certificates of a key that another has replaced. */
void credentials_retire_key(struct master *master, const char *hostname, const char *key_digest);
/* Which certificates it must refuse. */
void credentials_brief_agent(struct master *master, const struct agent *agent);
/* After the CAs have changed. */
void credentials_review_peers(struct master *master);
/* For those that were stored without their CA. */
void credentials_note_issuer(struct master *master, const char *ca);

bool certificate_is_of_agent(const CertificateRow *row);
CertificateView *certificate_view(const struct master *master,
                                  const struct certificate *certificate, struct arena *arena);

int certificate_restore(struct master *master, const CertificateRow *row, struct error *err);
void credentials_start(struct master *master);
void credentials_destroy(struct master *master);
