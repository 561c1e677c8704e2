#include "master/core/base/peers.h"

#include "master/core/cluster/agents.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/relay.h"

struct held_frame {
    struct pb_packed *frame;
    uint64_t ticket;
    struct confirmation how;
    struct link link;
};

int identity_check_expiry(const struct master *master, const struct identity *identity,
                          struct error *err)
{
    if (!identity->expires_ms || identity->expires_ms > master->timers.wall_ms)
        return 0;
    return error_set(err, "the certificate of %s%s expired at %s", identity->name,
                     *identity->run_id ? ", with which this task was launched," : "",
                     format_time(identity->expires_ms).text);
}

static void watch_expiry(void *core, struct timer *timer)
{
    struct master *master = core;
    struct peer *peer = CONTAINER_OF(timer, struct peer, expiry);
    struct error why;
    if (identity_check_expiry(master, &peer->identity, &why) < 0)
        peer_close(master, peer, REFUSAL(UNAUTHENTICATED, why.text));
    else
        timer_start(&master->timers, timer, peer->identity.expires_ms - master->timers.wall_ms,
                    watch_expiry);
}

void peer_set_identity(struct master *master, struct peer *peer, const struct identity *identity)
{
    peer->identity = *identity;
    if (identity->expires_ms)
        timer_start(&master->timers, &peer->expiry, identity->expires_ms - master->timers.wall_ms,
                    watch_expiry);
}

struct peer *peer_create(struct master *master, const struct identity *identity, void *connection)
{
    struct peer *peer = NEW(struct peer, .connection = connection);
    peer->serial = ordered_set_add(&master->peers, peer);
    peer_set_identity(master, peer, identity);
    if (*identity->run_id)
        multimap_add(&master->peers_by_run, identity->run_id, &peer->run_link);
    return peer;
}

static void drop_held(struct peer *peer, struct held_frame *held)
{
    peer->barriers -= !held->how.may_be_overtaken;
    list_remove(&held->link);
    free(held->frame);
    free(held);
}

static void retire(struct master *master, struct peer *peer)
{
    peer->connection = NULL;
    LIST_DRAIN (held, &peer->held, struct held_frame, link)
        drop_held(peer, held);
    timer_stop(&master->timers, &peer->expiry);
    ordered_set_remove(&master->peers, peer->serial);
    multimap_remove(&master->peers_by_run, &peer->run_link);
    list_append(&master->closed_peers, &peer->link);
    relays_drop_asker(master, peer);
    clones_forget_peer(master, peer);
}

void peer_forget(struct master *master, struct peer *peer, bool deliberate)
{
    retire(master, peer);
    if (peer->agent)
        agent_disconnect(master, peer->agent);
    if (peer->framework)
        framework_disconnect(master, peer->framework, deliberate);
}

void peer_close(struct master *master, struct peer *peer, const Refusal *refusal)
{
    if (!peer || !peer->connection)
        return;
    master->io.close(peer->connection, refusal);
    peer_forget(master, peer, false);
}

void peers_free_closed(struct master *master)
{
    LIST_DRAIN (peer, &master->closed_peers, struct peer, link) {
        list_remove(&peer->link);
        free(peer);
    }
}

void peers_destroy(struct master *master)
{
    ORDERED_SET_EACH (peer, &master->peers, struct peer)
        retire(master, peer);
    peers_free_closed(master);
    ordered_set_free(&master->peers);
    multimap_free(&master->peers_by_run);
}

bool peer_is_operator(const struct peer *peer)
{
    return peer->identity.kind == IDENTITY_OPERATOR;
}

bool peer_may_act_for(const struct peer *peer, const char *user)
{
    return identity_may_act_for(&peer->identity, user);
}

size_t peer_backlog(const struct master *master, const struct peer *peer)
{
    return peer && peer->connection && !peer->over_http ? master->io.backlog(peer->connection) : 0;
}

bool peer_is_swamped(const struct master *master, const struct peer *peer)
{
    enum { MAX_AGENT_BACKLOG = 128 * MIB };
    return peer_backlog(master, peer) > MAX_AGENT_BACKLOG;
}

void peer_send_now(struct master *master, struct peer *peer, const Frame *frame)
{
    if (peer && peer->connection)
        master->io.send(peer->connection, frame);
}

void peer_ping(struct master *master, struct peer *peer)
{
    if (peer)
        peer->pings++;
    peer_send_now(master, peer, FRAME(PING, .ping = MSG(Empty)));
}

static void explain_wait(struct master *master, struct peer *peer)
{
    if (!master->store_trouble)
        return;
    AUTO_FREE char *message = xasprintf("waiting for the master, which %s", master->store_trouble);
    peer_send_now(master, peer, FRAME(NOTICE, .notice = MSG(Notice, .message = message)));
}

void peers_explain_store_trouble(struct master *master)
{
    LIST_EACH (peer, &master->holding_peers, struct peer, link)
        explain_wait(master, peer);
}

static void hold(struct master *master, struct peer *peer, const Frame *frame, uint64_t ticket,
                 struct confirmation how)
{
    if (!peer->held.count) {
        list_append(&master->holding_peers, &peer->link);
        explain_wait(master, peer);
    }
    struct held_frame *held =
        NEW(struct held_frame, .frame = pb_keep(frame), .ticket = ticket, .how = how);
    list_append(&peer->held, &held->link);
    peer->barriers += !how.may_be_overtaken;
}

static void send_when(struct master *master, struct peer *peer, const Frame *frame, uint64_t ticket,
                      struct confirmation how)
{
    if (!peer || !peer->connection)
        return;
    if (peer->barriers || !journal_is_committed(&master->journal, ticket)) {
        hold(master, peer, frame, ticket, how);
        return;
    }
    master->io.send(peer->connection, frame);
    if (how.on_sent)
        how.on_sent(master, how.tag);
}

void peer_send(struct master *master, struct peer *peer, const Frame *frame)
{
    send_when(master, peer, frame, 0, (struct confirmation){ 0 });
}

void peer_confirm(struct master *master, struct peer *peer, const Frame *frame,
                  struct confirmation how)
{
    send_when(master, peer, frame, journal_ticket(&master->journal), how);
}

void peers_release_committed(struct master *master)
{
    LIST_EACH (peer, &master->holding_peers, struct peer, link) {
        LIST_DRAIN (held, &peer->held, struct held_frame, link) {
            if (!journal_is_committed(&master->journal, held->ticket))
                break;
            struct confirmation how = held->how;
            AUTO_ARENA struct arena arena = { 0 };
            master->io.send(peer->connection, pb_open(held->frame, &arena));
            drop_held(peer, held);
            if (how.on_sent)
                how.on_sent(master, how.tag);
        }
        if (!peer->held.count)
            list_remove(&peer->link);
    }
}

void peer_notify(struct master *master, struct peer *peer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    text_repair(message);
    peer_send(master, peer, FRAME(NOTICE, .notice = MSG(Notice, .message = message)));
}

static Frame numbered(const struct request *request, const Frame *answer)
{
    Frame copy = *answer;
    copy.has_request = request->frame->has_request;
    copy.request = request->frame->request;
    return copy;
}

void request_answer(const struct request *request, const Frame *answer)
{
    Frame frame = numbered(request, answer);
    (request->peer->over_http ? peer_send_now : peer_send)(request->master, request->peer, &frame);
}

void request_confirm(const struct request *request, const Frame *answer)
{
    Frame frame = numbered(request, answer);
    peer_confirm(request->master, request->peer, &frame, (struct confirmation){ 0 });
}

void request_done(const struct request *request)
{
    /* Among frames, `done` also shows that every earlier event has been sent. */
    bool at_once = request->stores_nothing && request->peer->over_http;
    if (request->frame->has_request)
        (at_once ? request_answer : request_confirm)(request, FRAME(DONE, .done = MSG(Empty)));
}

void request_refuse(const struct request *request, RefusalCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    text_repair(message);
    request->master->figures.refusals++;
    const struct identity *caller = &request->peer->identity;
    bool of_note = code == REFUSAL_CODE_FORBIDDEN || code == REFUSAL_CODE_UNAUTHENTICATED;
    log_write(of_note ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "request refused %s=%s reason=%s",
              identity_kind_name(caller->kind), caller->name, message);
    request_answer(request,
                   FRAME(REFUSAL, .refusal = MSG(Refusal, SET(code, code), .message = message)));
}
