/* Decides who may connect: certificates, join tokens, the rotation of the CA, and the credentials
 * of tasks. This part owns the records of those, while the CA's keys stay with the driver. It
 * promises that:
 *
 *   - a certificate or join token is committed before it is handed out;
 *   - a certificate's revocation is kept for good, while a revoked token is erased;
 *   - when an operator revokes a certificate, every connection made with it is closed, except the
 *     one that asked;
 *   - of a join token's secret only the digest is stored, and a task's secret is derived anew each
 *     time;
 *   - a record expires by the wall clock, but is erased only when the master's own timers agree
 *     (expiry.h);
 *   - a wall clock that is ahead does not lock out an agent of the cluster before it has had the
 *     time to renew. Users' certificates and join tokens get no such grace.
 *
 * This is the only public header of the folder. Its functions begin with credentials_, except the
 * handlers of requests. */
#pragma once

#include "master/core/base/state.h"

struct credentials *credentials_create(void);
/* Starts the hourly sweep of expired records. A standby does not call this. */
void credentials_start(struct master *master);
void credentials_destroy(struct master *master);

/* ---- Certificates */

void on_join(const struct request *request);
void on_renewal(const struct request *request);
void on_new_ca_stored(const struct request *request);
void on_issue_certificate(const struct request *request);
void on_revoke_certificate(const struct request *request);

/* Refuses a certificate that is revoked, or whose CA is retired. One that the site's CA issued is
 * recorded, so that it can be revoked. */
int credentials_check(struct master *master, const struct identity *identity, struct error *err);
/* Checks the expiry of an agent's certificate. A member of the cluster is let in until it has had
 * the time to renew, whatever the wall clock says; `expires_ms` is set to that time. */
int credentials_check_agent_expiry(const struct master *master, struct identity *agent,
                                   struct instant now, struct error *err);
/* Returns whether the agent's certificate stems from a join for that port. */
bool credentials_issued_for_port(const struct master *master, const struct identity *agent,
                                 int64_t port);
/* Revokes the certificates of a key that another has replaced. It closes no connection. */
void credentials_revoke_key(struct master *master, const char *hostname, const char *key_digest);
/* Tells the agent which ways in to take, which certificates to refuse and, during a rotation, which
 * CAs to accept. */
void credentials_send_access(struct master *master, const struct agent *agent);
void credentials_send_access_to_all(struct master *master);

int credentials_restore_certificate(struct master *master, const MasterRecord *record,
                                    struct error *err);
/* The items are for credentials_certificate_view. */
const struct ordered_set *credentials_certificates(const struct master *master);
/* Returns NULL if the reader may not see the certificate. */
CertificateView *credentials_certificate_view(const struct master *master, const void *item,
                                              const struct identity *reader, struct arena *arena);

/* ---- What agents ask for their own HTTP servers */

void on_check_password(const struct request *request);
void on_certify_server(const struct request *request);

/* ---- Join tokens */

void on_create_token(const struct request *request);
void on_revoke_token(const struct request *request);

int credentials_restore_token(struct master *master, const MasterRecord *record, struct error *err);
/* The items are for credentials_token_view. */
const struct ordered_set *credentials_tokens(const struct master *master);
TokenView *credentials_token_view(const struct master *master, const void *item,
                                  struct arena *arena);

/* ---- Rotating the CA */

void on_rotate_ca(const struct request *request);
void on_read_rotation(const struct request *request);

bool credentials_rotation_is_unfinished(const struct master *master);
int credentials_restore_rotation(struct master *master, const MasterRecord *record,
                                 struct error *err);
/* Call this once the records are restored. Fails if this master has only a CA that has been
 * replaced. */
int credentials_resume_rotation(struct master *master, struct error *err);
/* Call this after each commit. It puts a step of the rotation into effect once that is stored. */
void credentials_note_commit(struct master *master);

/* ---- The credentials of tasks */

/* Returns whether the launch is to carry a secret. A task in an image must ask for one, since the
 * image may not be trustworthy. */
bool credentials_task_gets_secret(const RunLaunch *launch);
/* master.h describes these two, as master_run_secret and master_identify_run. */
bool credentials_task_secret(const struct master *master, const char *run_id,
                             char secret[DIGEST_TEXT_SIZE]);
RefusalCode credentials_identify_task(const struct master *master, const char *run_id,
                                      struct identity *identity, struct error *err);
/* Closes the connections made with the credential of a task that has ended, or whose credential is
 * revoked. Call this before tasks_save. */
void credentials_review_tasks(struct master *master);
/* Returns whether a certificate of the task's user or owner has been revoked since its launch. This
 * is for a task that another master launched. */
bool credentials_task_was_revoked(const struct master *master, const struct task *task);

/* Records, at each subscription, when the scheduler's access expires and which task it is part
 * of. */
void credentials_note_framework_access(const struct master *master, struct framework *framework,
                                       const struct peer *peer);
/* Fails if the peer showed a task's credential, and that does not cover the existing framework to
 * which it subscribes. */
int credentials_check_resubscription(const struct master *master, const struct peer *peer,
                                     const struct framework *framework, const char *instance,
                                     struct error *err);
