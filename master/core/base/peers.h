/* Talking to peers. Sending to a NULL or closed peer does nothing. */
#pragma once

#include "master/core/base/state.h"

struct peer *peer_create(struct master *master, const struct identity *identity, void *connection);
/* After a renewal. A peer is closed when its certificate expires. */
void peer_set_identity(struct master *master, struct peer *peer, const struct identity *identity);
int identity_check_expiry(const struct master *master, const struct identity *identity,
                          struct error *err);
/* Ends the connection, with `refusal` as the last word if it is not NULL. */
void peer_close(struct master *master, struct peer *peer, const Refusal *refusal);
/* The connection has ended. The struct stays valid until peers_free_closed. */
void peer_forget(struct master *master, struct peer *peer, bool deliberate);
void peers_free_closed(struct master *master);
void peers_destroy(struct master *master);

bool peer_is_operator(const struct peer *peer);
/* An operator, or that very user. */
bool peer_may_act_for(const struct peer *peer, const char *user);

/* The bytes that it has yet to take. 0 over HTTP. */
size_t peer_backlog(const struct master *master, const struct peer *peer);
/* An agent with so much waiting for it that nothing large should be added. */
bool peer_is_swamped(const struct master *master, const struct peer *peer);

void peer_send(struct master *master, struct peer *peer, const Frame *frame);
/* Ahead of whatever is held for the peer. */
void peer_send_now(struct master *master, struct peer *peer, const Frame *frame);
void peer_ping(struct master *master, struct peer *peer);

/* What confirms a change is sent only once everything written so far is committed. */
struct confirmation {
    bool may_be_overtaken;                                /* later frames need not wait for it */
    void (*on_sent)(struct master *master, uint64_t tag); /* not called if the peer leaves first */
    uint64_t tag;
};

void peer_confirm(struct master *master, struct peer *peer, const Frame *frame,
                  struct confirmation how);
void peers_release_committed(struct master *master);
void peers_explain_store_trouble(struct master *master);

void peer_notify(struct master *master, struct peer *peer, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* `event_` is the scheduler's; other members of FrameworkEvent may follow. */
#define EVENT_FRAME(event_, ...) \
    FRAME(EVENT, .event = MSG(FrameworkEvent, .event = (event_), __VA_ARGS__))

void request_answer(const struct request *request, const Frame *answer);
void request_confirm(const struct request *request, const Frame *answer);
/* Confirms with Done, if the request asked for an answer. */
void request_done(const struct request *request);
void request_refuse(const struct request *request, RefusalCode code, const char *format, ...)
    PRINTF_LIKE(3, 4);
