/* Owns the peers, and sends them frames, in order. A frame that confirms a change waits for its
 * commit, and later frames wait behind it. Sending to a NULL or closed peer does nothing. */
#pragma once

#include "master/core/base/state.h"

/* These three are for cluster/sessions.c, which also tells the peer's agent or framework. */
struct peer *peer_create(struct master *master, const struct identity *identity, void *connection,
                         bool over_http);
void peer_set_identity(struct peer *peer, const struct identity *identity);
void peer_retire(struct master *master, struct peer *peer);
/* A retired peer stays valid until this is called. */
void peers_free_closed(struct master *master);
void peers_destroy(struct master *master); /* once all are retired */

/* Returns the bytes that are queued for the peer, or 0 over HTTP. */
size_t peer_backlog(const struct master *master, const struct peer *peer);
/* Returns whether so much is queued for an agent's peer that nothing large should be added. */
bool peer_is_backlogged(const struct master *master, const struct peer *peer);

/* ---- Sending */

void peer_send(struct master *master, struct peer *peer, const Frame *frame);
/* Sends the frame ahead of any that wait for a commit. */
void peer_send_now(struct master *master, struct peer *peer, const Frame *frame);
void peer_ping(struct master *master, struct peer *peer);

/* peer_confirm sends its frame only once everything written so far is committed. */
struct confirmation {
    bool may_be_overtaken;                                /* later frames need not wait for it */
    void (*on_sent)(struct master *master, uint64_t tag); /* not called if the peer leaves first */
    uint64_t tag;
};

void peer_confirm(struct master *master, struct peer *peer, const Frame *frame,
                  struct confirmation how);
/* Sends the frames whose commit has come. */
void peers_release_committed(struct master *master);
/* Tells each peer that waits for a commit why the store cannot make it. */
void peers_explain_store_error(struct master *master);

/* Sends a Notice, which is text for the person behind the peer. */
void peer_notify(struct master *master, struct peer *peer, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* ---- Answering a request */

/* Answers without waiting for a commit of its own. */
void request_answer(const struct request *request, const Frame *answer);
/* Answers once everything written so far is committed. */
void request_confirm(const struct request *request, const Frame *answer);
/* Confirms with Done, if the request asked for an answer. */
void request_done(const struct request *request);
void request_refuse(const struct request *request, RefusalCode code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* ---- Sending events to a framework */

/* `event_` is the scheduler's; other members of FrameworkEvent may follow. */
#define EVENT_FRAME(event_, ...) \
    FRAME(EVENT, .event = MSG(FrameworkEvent, .event = (event_), __VA_ARGS__))

void framework_send(struct master *master, const struct framework *framework,
                    const SchedulerEvent *event);
/* Sends the event once everything written so far is committed. */
void framework_confirm(struct master *master, const struct framework *framework,
                       const SchedulerEvent *event);
