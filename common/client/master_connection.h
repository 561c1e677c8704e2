/* A connection to the master that keeps itself up: it finds the leader, dials, checks the master's
 * certificate, agrees on a version, matches answers to requests, and after any failure dials again
 * with jittered back-off. Agents, libmezzo and masterctl all use it.
 *
 * Handlers are called only from the loop. They may do anything but destroy the connection. */
#pragma once

#include "common/client/connector.h"
#include "common/client/destination.h"
#include "common/net/address.h"
#include "common/net/frames.h"

struct master_connection;

struct master_connection_failure {
    const char *message; /* a whole sentence that names the master */
    RefusalCode code;    /* if the master refused; otherwise 0 */
    bool untrusted;      /* we refused the master */
};

struct master_connection_handlers {
    void (*on_up)(void *context, const Welcome *welcome);
    void (*on_frame)(void *context, const Frame *frame); /* for a frame that answers no request */
    void (*on_down)(void *context, const struct master_connection_failure *failure);
};

/* `answer` may be a Refusal. It is NULL if the connection was lost first; on_down follows. */
typedef void master_connection_answer_fn(void *context, const Frame *answer);

/* Borrows `destination`, and reads it again at each attempt. A login may change it. Dialling begins
 * when the loop runs. */
struct master_connection *
master_connection_create(struct event_base *base, struct destination *destination,
                         int64_t max_backoff_ms, const struct master_connection_handlers *handlers,
                         void *context);
void master_connection_destroy(struct master_connection *connection); /* accepts NULL */

bool master_connection_is_up(const struct master_connection *connection);
/* Drops the frame unless the connection is up. */
void master_connection_send(struct master_connection *connection, const Frame *frame);
/* Call this only while the connection is up. */
void master_connection_request(struct master_connection *connection, const Frame *frame,
                               master_connection_answer_fn *on_answer, void *context);
size_t master_connection_backlog(const struct master_connection *connection);
void master_connection_flush(struct master_connection *connection);
/* Gives this connection up if the master is silent for so long. 0 waits for ever. */
void master_connection_expect_traffic(struct master_connection *connection, int64_t silence_ms);
/* Gives a framework's connection up if the master misses a few heartbeats. */
void master_connection_expect_heartbeats(struct master_connection *connection,
                                         const SchedulerEventSubscribed *subscribed);
/* Closes and dials again at once. on_down is not called. */
void master_connection_redial(struct master_connection *connection);
/* Closes as if the master had refused the connection with `refusal`. */
void master_connection_fail(struct master_connection *connection, const Refusal *refusal);
/* Closes a connection that is up, and tries the other masters first. */
void master_connection_try_others(struct master_connection *connection, const char *why);
/* Call this only while the connection is up. */
const struct target *master_connection_target(const struct master_connection *connection);
struct address master_connection_local_address(const struct master_connection *connection);

/* Returns whether trying again unchanged would meet the same refusal. */
bool refusal_is_final(RefusalCode code);
bool master_connection_failure_is_final(const struct master_connection_failure *failure);
