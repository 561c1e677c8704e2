/* A connection to the master that keeps itself up: it finds the leader, dials, checks the master's
 * certificate, agrees on a version, matches answers to requests, and after any failure dials again
 * with jittered back-off. Agents, libmezzo and masterctl all use it.
 *
 * Handlers are called only from the loop. They may do anything but destroy the uplink. */
#pragma once

#include "common/client/connector.h"
#include "common/client/destination.h"
#include "common/net/address.h"
#include "common/net/frames.h"

struct uplink;

struct uplink_failure {
    const char *message; /* a whole sentence that names the master */
    RefusalCode code;    /* if the master refused; otherwise 0 */
    bool untrusted;      /* we refused the master */
};

struct uplink_handlers {
    void (*on_up)(void *context, const Welcome *welcome);
    void (*on_frame)(void *context, const Frame *frame); /* any that answers no request */
    void (*on_down)(void *context, const struct uplink_failure *failure);
};

/* `answer` may be a Refusal. It is NULL if the connection was lost first; on_down follows. */
typedef void uplink_answer_fn(void *context, const Frame *answer);

/* Borrows `destination`, and reads it again at each attempt. A login may change it. Starts with the
 * loop. */
struct uplink *uplink_create(struct event_base *base, struct destination *destination,
                             int64_t max_backoff_ms, const struct uplink_handlers *handlers,
                             void *context);
void uplink_destroy(struct uplink *uplink); /* accepts NULL */

bool uplink_is_up(const struct uplink *uplink);
void uplink_send(struct uplink *uplink, const Frame *frame); /* dropped unless it is up */
void uplink_request(struct uplink *uplink, const Frame *frame, uplink_answer_fn *on_answer,
                    void *context); /* only while up */
size_t uplink_backlog(const struct uplink *uplink);
void uplink_flush(struct uplink *uplink);
/* Gives this connection up if the master is silent for so long. 0 waits for ever. */
void uplink_expect_traffic(struct uplink *uplink, int64_t silence_ms);
/* The same for a framework, which may miss a few heartbeats. */
void uplink_expect_heartbeats(struct uplink *uplink, const SchedulerEventSubscribed *subscribed);
/* Closes and dials again at once. No handler is told. */
void uplink_redial(struct uplink *uplink);
/* Closes as if the master had refused the connection with `refusal`. */
void uplink_fail(struct uplink *uplink, const Refusal *refusal);
/* While it is up: closes, and tries the other masters first. */
void uplink_shun(struct uplink *uplink, const char *why);
const struct target *uplink_target(const struct uplink *uplink); /* while it is up */
struct address uplink_local_address(const struct uplink *uplink);

/* Whether trying again unchanged would meet the same refusal. */
bool refusal_is_final(RefusalCode code);
bool uplink_failure_is_final(const struct uplink_failure *failure);
