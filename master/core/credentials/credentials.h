/* Who may connect: certificates, join tokens, the rotation of the CA, and the credentials of tasks.
 * This part owns the records of those, while keys stay with the driver. It promises that:
 *
 *   - a certificate or token is committed before it is handed out;
 *   - a revocation is kept for good, and closes the connections that rest on it;
 *   - of a join token only the digest is kept, and of a task's credential nothing;
 *   - a wrong wall clock erases nothing, and locks out no member of the cluster.
 *
 * This is its only public header. */
#pragma once

#include "master/core/base/state.h"

struct credentials *credentials_create(void);
void credentials_start(struct master *master); /* unless it is a standby */
void credentials_destroy(struct master *master);

/* ---- Certificates */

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
int certificate_restore(struct master *master, const MasterRecord *record, struct error *err);
/* For an agent whose certificate's expiry has not been checked. A member of the cluster is let in
 * until it has had the time to renew, whatever the wall clock says; `expires_ms` is set to that. */
int expiry_check_agent(const struct master *master, struct identity *agent, struct instant now,
                       struct error *err);
/* The items are for certificate_view, which returns NULL if the reader may not see one. */
const struct ordered_set *credentials_certificates(const struct master *master);
CertificateView *certificate_view(const struct master *master, const void *item,
                                  const struct identity *reader, struct arena *arena);

/* ---- Join tokens */

void on_create_token(const struct request *request);
void on_revoke_token(const struct request *request);
int token_restore(struct master *master, const MasterRecord *record, struct error *err);
/* The items are for token_view. */
const struct ordered_set *credentials_tokens(const struct master *master);
TokenView *token_view(const struct master *master, const void *item, struct arena *arena);

/* ---- Rotating the CA */

void on_rotate_ca(const struct request *request);
void on_read_rotation(const struct request *request);
bool rotation_is_unfinished(const struct master *master);
int rotation_restore(struct master *master, const MasterRecord *record, struct error *err);
/* Once the records are restored. Fails if this master has only a CA that has been replaced. */
int rotation_resume(struct master *master, struct error *err);
void rotation_note_commit(struct master *master);

/* ---- The credentials of tasks */

/* master.h describes these two, as master_run_secret and master_identify_run. */
bool task_credential_secret(const struct master *master, const char *run_id,
                            char secret[DIGEST_TEXT_SIZE]);
RefusalCode task_credential_identify(const struct master *master, const char *run_id,
                                     struct identity *identity, struct error *err);
/* Call this before tasks_save. It cuts off those who logged in as a task that has ended. */
void task_credentials_review(struct master *master);
/* Whether that has happened to a task since another master launched it. */
bool task_credential_was_revoked(const struct master *master, const struct task *task);
/* A task in an image must ask for its credential, since the image may be a stranger's. */
bool task_gets_credential(const RunLaunch *launch);
/* At each subscription. */
void task_credential_note_access(const struct master *master, struct framework *framework,
                                 const struct peer *peer);
/* The same for a subscription to a framework that exists. */
int task_credential_check_return(const struct master *master, const struct peer *peer,
                                 const struct framework *framework, const char *instance,
                                 struct error *err);
