#include "master/core/base/peers.h"

#include <assert.h>

struct waiting_frame {
    struct pb_packed *frame;
    uint64_t ticket;
    struct confirmation how;
    struct link link;
};

struct peer *peer_create(struct master *master, const struct identity *identity, void *connection,
                         bool over_http)
{
    struct peer *peer =
        NEW(struct peer, .identity = *identity, .connection = connection, .over_http = over_http);
    peer->serial = ordered_set_add(&master->peers, peer);
    if (*identity->run_id)
        multimap_add(&master->peers_by_run, identity->run_id, &peer->run_link);
    return peer;
}

void peer_set_identity(struct peer *peer, const struct identity *identity)
{
    peer->identity = *identity;
}

static void drop_waiting(struct peer *peer, struct waiting_frame *waiting)
{
    if (!waiting->how.may_be_overtaken)
        peer->barriers--;
    list_remove(&waiting->link);
    free(waiting->frame);
    free(waiting);
}

void peer_retire(struct master *master, struct peer *peer)
{
    peer->connection = NULL;
    LIST_DRAIN (waiting, &peer->waiting_frames, struct waiting_frame, link)
        drop_waiting(peer, waiting);
    assert(!peer->barriers);
    ordered_set_remove(&master->peers, peer->serial);
    multimap_remove(&master->peers_by_run, &peer->run_link);
    list_append(&master->closed_peers, &peer->link);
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
    assert(!master->peers.count);
    peers_free_closed(master);
    ordered_set_free(&master->peers);
    multimap_free(&master->peers_by_run);
}

size_t peer_backlog(const struct master *master, const struct peer *peer)
{
    return peer && peer->connection && !peer->over_http ? master->io.backlog(peer->connection) : 0;
}

bool peer_is_backlogged(const struct master *master, const struct peer *peer)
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
    if (!master->store_error)
        return;
    AUTO_FREE char *message = xasprintf("waiting for the master, which %s", master->store_error);
    peer_send_now(master, peer, FRAME(NOTICE, .notice = MSG(Notice, .message = message)));
}

void peers_explain_store_error(struct master *master)
{
    LIST_EACH (peer, &master->waiting_peers, struct peer, link)
        explain_wait(master, peer);
}

static void queue_for_commit(struct master *master, struct peer *peer, const Frame *frame,
                             uint64_t ticket, struct confirmation how)
{
    if (!peer->waiting_frames.count) {
        list_append(&master->waiting_peers, &peer->link);
        explain_wait(master, peer);
    }
    struct waiting_frame *waiting =
        NEW(struct waiting_frame, .frame = pb_keep(frame), .ticket = ticket, .how = how);
    list_append(&peer->waiting_frames, &waiting->link);
    if (!how.may_be_overtaken)
        peer->barriers++;
}

static void send_when(struct master *master, struct peer *peer, const Frame *frame, uint64_t ticket,
                      struct confirmation how)
{
    if (!peer || !peer->connection)
        return;
    if (peer->barriers || !journal_is_committed(&master->journal, ticket)) {
        queue_for_commit(master, peer, frame, ticket, how);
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
    LIST_EACH (peer, &master->waiting_peers, struct peer, link) {
        LIST_DRAIN (waiting, &peer->waiting_frames, struct waiting_frame, link) {
            if (!journal_is_committed(&master->journal, waiting->ticket))
                break;
            struct confirmation how = waiting->how;
            AUTO_ARENA struct arena arena = { 0 };
            master->io.send(peer->connection, pb_open(waiting->frame, &arena));
            drop_waiting(peer, waiting);
            if (how.on_sent)
                how.on_sent(master, how.tag);
        }
        if (!peer->waiting_frames.count)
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
    if (request->peer->over_http)
        peer_send_now(request->master, request->peer, &frame);
    else
        peer_send(request->master, request->peer, &frame);
}

void request_confirm(const struct request *request, const Frame *answer)
{
    Frame frame = numbered(request, answer);
    peer_confirm(request->master, request->peer, &frame, (struct confirmation){ 0 });
}

void request_done(const struct request *request)
{
    /* Among frames, `done` also shows that every earlier event has been sent. */
    if (!request->frame->has_request)
        return;
    if (request->stores_nothing && request->peer->over_http)
        request_answer(request, FRAME(DONE, .done = MSG(Empty)));
    else
        request_confirm(request, FRAME(DONE, .done = MSG(Empty)));
}

void request_refuse(const struct request *request, RefusalCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    text_repair(message);
    request->master->metrics.refusals++;
    const struct identity *caller = &request->peer->identity;
    bool is_denial = code == REFUSAL_CODE_FORBIDDEN || code == REFUSAL_CODE_UNAUTHENTICATED;
    log_write(is_denial ? LOG_LEVEL_WARNING : LOG_LEVEL_DEBUG, "request refused %s=%s reason=%s",
              identity_kind_name(caller->kind), caller->name, message);
    request_answer(request,
                   FRAME(REFUSAL, .refusal = MSG(Refusal, SET(code, code), .message = message)));
}

void framework_send(struct master *master, const struct framework *framework,
                    const SchedulerEvent *event)
{
    peer_send(master, framework->peer, EVENT_FRAME(BORROW(event)));
}

void framework_confirm(struct master *master, const struct framework *framework,
                       const SchedulerEvent *event)
{
    peer_confirm(master, framework->peer, EVENT_FRAME(BORROW(event)), (struct confirmation){ 0 });
}
