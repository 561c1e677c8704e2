/* The master's core: every decision, and no I/O.
 *
 * A driver feeds it inputs, each with the time. After one or more inputs, and whenever the deadline
 * passes, the driver calls master_settle, which fires timers, makes offers and ends the batch of
 * writes. Effects leave through `struct master_io`, whose functions only queue and never call back.
 */
#pragma once

#include "common/base/timers.h"
#include "master/core/interface/config.h"
#include "master/core/interface/io.h"

struct master;
struct peer;

/* Borrows the strings in `config`. Returns NULL if a setting is wrong. */
struct master *master_create(const struct master_config *config, const struct master_io *io,
                             struct instant now, struct error *err);
void master_destroy(struct master *master); /* accepts NULL */

/* ---- Starting */

/* Call master_restore with each stored record, in the order of records.proto, and then
 * master_finish_restore. Both come before any other input. */
int master_restore(struct master *master, const MasterRecord *record, struct error *err);
int master_finish_restore(struct master *master, struct error *err);

/* ---- Leadership */

/* Sets the time, on the monotonic clock, from which another master may lead. Once an input's time
 * has reached it, this master handles no frame, makes no offer and confirms nothing, for good.
 * Until the first call there is no limit. */
void master_set_lease(struct master *master, int64_t until_ms);
/* Returns false on a standby, and once the lease has run out. */
bool master_may_act(struct master *master, struct instant now);
void master_set_term(struct master *master, const Term *term); /* copies it; it is only shown */
const Term *master_term(const struct master *master);          /* NULL until a term is set */

const MasterInfo *master_info(const struct master *master);

/* ---- Inputs */

/* Returns NULL if the identity's certificate is revoked. */
struct peer *master_connect(struct master *master, const struct identity *identity,
                            void *connection, struct instant now, struct error *err);
/* Does the same for a scheduler's HTTP stream. Such a peer's answers travel apart from its events,
 * so they may overtake them. It has no time to reconnect beyond its failover timeout. */
struct peer *master_connect_http(struct master *master, const struct identity *identity,
                                 void *connection, struct instant now, struct error *err);
void master_receive(struct master *master, struct peer *peer, const Frame *frame,
                    struct instant now);
/* `deliberate` means that the peer's process is known to have left, rather than its connection
 * broken. */
void master_disconnect(struct master *master, struct peer *peer, bool deliberate,
                       struct instant now);
/* Reports that the store has committed every batch up to `batch`. */
void master_committed(struct master *master, uint64_t batch, struct instant now);
/* Returns true until the first batch is committed. */
bool master_is_at_first_commit(const struct master *master);
/* `error` says why writes cannot be committed. It is NULL when they can again. */
void master_set_store_error(struct master *master, const char *error);
/* While few connections are left, `error` says who has them; otherwise it is NULL. It is only
 * shown. */
void master_set_connection_error(struct master *master, const char *error);
/* Call this about once a second, with how late the driver's timer was and when the master's
 * certificate expires. */
void master_tick(struct master *master, int64_t lag_ms, int64_t certificate_expires_ms,
                 struct instant now);

/* Acts on the inputs so far. Returns the latest time at which to call it again, on the monotonic
 * clock, or NEVER. */
int64_t master_settle(struct master *master, struct instant now);

/* ---- For extensions and the driver */

/* Returns the journal for an extension's records. master_settle ends its batches. */
struct journal *master_journal(struct master *master);
/* Sends an answer that was put off. Does nothing if that peer has left. */
void master_answer(struct master *master, uint64_t peer, const Frame *answer);
/* Adds an operator's action that does not pass through the core to the audit log. */
void master_audit(struct master *master, const struct identity *caller, const char *action,
                  const char *detail);

/* ---- Checks and lookups for the transports */

/* Fails if the identity has expired or is revoked. A transport calls this before it looks for the
 * peer that a call belongs to. */
int master_check_identity(struct master *master, const struct identity *identity,
                          struct instant now, struct error *err);
/* Checks the expiry of an agent's certificate. A member of the cluster is let in until it has had
 * the time to renew, whatever the wall clock says, and `expires_ms` is then moved to that time. */
int master_check_agent_expiry(const struct master *master, struct identity *agent,
                              struct instant now, struct error *err);
/* Fills in the secret of a run's task credential. It is empty if there is no such run, or tasks
 * have no credentials. Returns false if that may change, as agents have yet to report what they
 * run. */
bool master_run_secret(const struct master *master, const char *run_id,
                       char secret[DIGEST_TEXT_SIZE]);
/* Fills in the identity of a process that has shown the run's secret. Returns 0, or why the process
 * is refused. */
RefusalCode master_identify_run(const struct master *master, const char *run_id,
                                struct identity *identity, struct error *err);
/* Closes each peer that came in by a principal for which `exists` is now false, and has agents
 * forget the passwords that they have had checked. */
void master_review_principals(struct master *master,
                              bool (*exists)(const void *context, const char *principal),
                              const void *context, struct instant now);
/* Checks the form of a scheduler's call, without looking at any state. */
int master_check_call(const SchedulerCall *call, struct error *err);
/* Returns NULL if the framework is unknown or removed. Otherwise sets *stream to the connection of
 * its HTTP peer, or to NULL. */
const FrameworkInfo *master_find_framework(const struct master *master, const char *id,
                                           void **stream);
