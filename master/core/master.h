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

/* Borrows the strings in `config`. */
struct master *master_create(const struct master_config *config, const struct master_io *io,
                             struct instant now, struct error *err);
void master_destroy(struct master *master); /* accepts NULL */

/* Before any other input: each stored record, in the order of records.proto. */
int master_restore(struct master *master, const MasterRecord *record, struct error *err);
int master_finish_restore(struct master *master, struct error *err);

/* Once an input's time has reached this one, on the monotonic clock, another master may lead. This
 * one then heeds no frame, makes no offer and confirms nothing, for good. At first there is none.
 */
void master_set_lease(struct master *master, int64_t until_ms);
bool master_may_act(struct master *master, struct instant now);
void master_set_term(struct master *master, const Term *term); /* copies it, to be shown */
const Term *master_term(const struct master *master);          /* NULL unless that was called */

const MasterInfo *master_info(const struct master *master);

/* NULL if the identity's certificate is revoked. */
struct peer *master_connect(struct master *master, const struct identity *identity,
                            void *connection, struct instant now, struct error *err);
/* The same for a scheduler's HTTP stream. Its answers travel apart from its events, so they may
 * overtake them; and it has no time to reconnect beyond its failover timeout. */
struct peer *master_connect_http(struct master *master, const struct identity *identity,
                                 void *connection, struct instant now, struct error *err);
void master_receive(struct master *master, struct peer *peer, const Frame *frame,
                    struct instant now);
/* `deliberate`: the peer's process is known to have left, rather than its connection broken. */
void master_disconnect(struct master *master, struct peer *peer, bool deliberate,
                       struct instant now);
void master_committed(struct master *master, uint64_t batch, struct instant now);
bool master_is_at_first_commit(const struct master *master); /* that has not been called yet */
/* Why writes cannot be committed, or NULL when they can again. */
void master_set_store_trouble(struct master *master, const char *error);
/* Who holds the connections while few are left; otherwise NULL. It is only shown. */
void master_set_connection_trouble(struct master *master, const char *error);

/* Returns the journal for an extension's records. master_settle ends its batches. */
struct journal *master_journal(struct master *master);
/* Does nothing if that peer has left. */
void master_answer(struct master *master, uint64_t peer, const Frame *answer);
/* For an operator's action that does not pass through the core. */
void master_audit(struct master *master, const struct identity *caller, const char *action,
                  const char *detail);
/* About once a second: how late the driver's timer was, and until when its certificate is good. */
void master_take_pulse(struct master *master, int64_t lag_ms, int64_t certificate_expires_ms,
                       struct instant now);

/* For a transport that must find the peer that a call belongs to. */
int master_check_identity(struct master *master, const struct identity *identity,
                          struct instant now, struct error *err);
/* Checks the expiry of an agent's certificate. A member of the cluster is let in until it has had
 * the time to renew, whatever the wall clock says, and `expires_ms` is then moved to that time. */
int master_check_agent_expiry(const struct master *master, struct identity *agent,
                              struct instant now, struct error *err);
/* Empty if there is no such run, or tasks have no credentials. Returns false if that may change,
 * as agents have yet to report what they run. */
bool master_run_secret(const struct master *master, const char *run_id,
                       char secret[DIGEST_TEXT_SIZE]);
/* Whom a process that has shown that secret is taken for. Returns 0, or why it is refused. */
RefusalCode master_identify_run(const struct master *master, const char *run_id,
                                struct identity *identity, struct error *err);
/* Closes each peer that came in by a principal for which `exists` is now false. */
void master_review_principals(struct master *master,
                              bool (*exists)(const void *context, const char *principal),
                              const void *context, struct instant now);
int master_check_call(const SchedulerCall *call, struct error *err);
/* NULL if it is unknown or removed. *stream is the connection of its HTTP peer, or NULL. */
const FrameworkInfo *master_find_framework(const struct master *master, const char *id,
                                           void **stream);

/* Returns when to call it next at the latest, on the monotonic clock; or NEVER. */
int64_t master_settle(struct master *master, struct instant now);
