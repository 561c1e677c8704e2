#include "master/api/subscribers.h"

#include "master/api/snapshots.h"
#include "master/views/views.h"

struct subscriber {
    struct sequel sequel;
    struct server *server;
    struct http_request *request;
    struct identity reader;
    enum api_format format;
    enum { AWAITS_STATE, GETS_STATE, LIVE } phase;
    struct buf unsent; /* records, each after its size as a size_t */
    size_t sent;
    const char *trouble; /* for which it is to be dropped */
    struct event *timer;
    struct link link;
};

static void destroy(struct subscriber *subscriber)
{
    list_remove(&subscriber->link);
    event_free(subscriber->timer);
    buf_free(&subscriber->unsent);
    free(subscriber);
}

static void send_unsent(void *argument)
{
    struct subscriber *subscriber = argument;
    struct buf *unsent = &subscriber->unsent;
    while (subscriber->sent < unsent->length && http_stream_has_room(subscriber->request)) {
        struct buf record = { unsent->data + subscriber->sent + sizeof(size_t) };
        memcpy(&record.length, unsent->data + subscriber->sent, sizeof(size_t));
        api_send_record(subscriber->request, &record);
        subscriber->sent += sizeof(size_t) + record.length;
    }
    if (2 * subscriber->sent < unsent->length)
        return;
    buf_drop_front(unsent, subscriber->sent);
    subscriber->sent = 0;
}

static void queue_event(struct subscriber *subscriber, const MasterEvent *event)
{
    AUTO_BUF struct buf record = { 0 };
    if (subscriber->trouble)
        return;
    api_encode(&record, subscriber->format, event);
    buf_add(&subscriber->unsent, &record.length, sizeof(size_t));
    buf_add(&subscriber->unsent, record.data, record.length);
    if (subscriber->unsent.length - subscriber->sent >
        (size_t)subscriber->server->limits->max_backlog)
        subscriber->trouble = "the subscriber has fallen too far behind (--max_backlog)";
    if (subscriber->phase == LIVE && subscriber->trouble)
        event_soon(subscriber->timer);
    else if (subscriber->phase == LIVE)
        send_unsent(subscriber);
}

void subscribers_announce(void *server, MasterEventType type, const void *subject)
{
    const struct server *self = server;
    LIST_EACH (subscriber, &self->subscribers, struct subscriber, link) {
        AUTO_ARENA struct arena arena = { 0 };
        if (subscriber->phase != AWAITS_STATE)
            queue_event(subscriber,
                        view_event(self->master, type, subject, &subscriber->reader, &arena));
    }
}

static void on_timer(CALLBACK_OF(argument))
{
    struct subscriber *subscriber = argument;
    struct error err;
    if (master_check_identity(subscriber->server->master, &subscriber->reader, clock_now(), &err) <
        0)
        subscriber->trouble = err.text;
    if (subscriber->trouble) {
        http_stream_abort(subscriber->request, subscriber->trouble);
        destroy(subscriber);
        return;
    }
    event_after(subscriber->timer, EVENT_HEARTBEAT_MS);
    queue_event(subscriber, MSG(MasterEvent, SET(type, MASTER_EVENT_TYPE_HEARTBEAT)));
}

static void on_stream_gone(void *subscriber, enum departure how UNUSED)
{
    destroy(subscriber);
}

static void on_state_taken(struct sequel *sequel)
{
    CONTAINER_OF(sequel, struct subscriber, sequel)->phase = GETS_STATE;
}

static void on_state_sent(struct sequel *sequel)
{
    static const struct http_watcher watcher = { on_stream_gone, .on_room = send_unsent };
    struct subscriber *subscriber = CONTAINER_OF(sequel, struct subscriber, sequel);
    subscriber->phase = LIVE;
    http_watch(subscriber->request, &watcher, subscriber);
    event_soon(subscriber->timer);
}

static void on_state_lost(struct sequel *sequel)
{
    destroy(CONTAINER_OF(sequel, struct subscriber, sequel));
}

void subscribers_add(struct http_request *request, enum api_format format)
{
    struct server *server = request->context;
    if (server->subscribers.count >= (size_t)server->options.max_subscribers) {
        http_refuse(request, HTTP_UNAVAILABLE,
                    "there are %zu subscribers already (--max_operator_event_stream_subscribers)",
                    server->subscribers.count);
        return;
    }
    struct subscriber *subscriber =
        NEW(struct subscriber, { on_state_taken, on_state_sent, on_state_lost }, server, request,
            request->identity, format);
    subscriber->timer = evtimer_new(server->base, on_timer, subscriber);
    list_append(&server->subscribers, &subscriber->link);
    snapshot_serve(request, view_subscribed,
                   &(struct sheet){ .is_protobuf = format == API_PROTOBUF }, &subscriber->sequel);
}
