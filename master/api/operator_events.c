#include "master/api/operator_events.h"

#include <assert.h>

#include "common/base/text.h"
#include "master/api/forked_reads.h"
#include "master/views/views.h"

enum { MAX_OF_ONE_USER = 16 };

/* One encoding of an event, shared by all who have yet to be sent it. */
struct encoded_event {
    struct buf bytes;
    size_t references;
};

struct queued_event {
    struct encoded_event *record;
    struct link link;
};

struct subscriber {
    struct continuation continuation;
    struct server *server;
    struct http_request *request;
    struct identity reader;
    enum mesos_api_format format;
    enum { AWAITS_STATE, GETS_STATE, LIVE } phase;
    struct list unsent;
    size_t unsent_bytes;
    bool has_missed_one; /* such a subscriber is dropped even if it catches up */
    int64_t progress_ms; /* when it last took something, or had nothing waiting */
    struct event *timer;
    struct link link;
};

static void dequeue(struct subscriber *subscriber, struct queued_event *queued)
{
    struct encoded_event *record = queued->record;
    subscriber->unsent_bytes -= record->bytes.length;
    list_remove(&queued->link);
    free(queued);
    assert(record->references > 0);
    record->references--;
    if (record->references)
        return;
    buf_free(&record->bytes);
    free(record);
}

static void destroy(struct subscriber *subscriber)
{
    LIST_DRAIN (queued, &subscriber->unsent, struct queued_event, link)
        dequeue(subscriber, queued);
    list_remove(&subscriber->link);
    event_free(subscriber->timer);
    free(subscriber);
}

static void send_unsent(void *argument)
{
    struct subscriber *subscriber = argument;
    LIST_DRAIN (queued, &subscriber->unsent, struct queued_event, link) {
        if (!http_stream_has_room(subscriber->request))
            return;
        mesos_api_send_record(subscriber->request, &queued->record->bytes);
        dequeue(subscriber, queued);
        subscriber->progress_ms = clock_monotonic_ms();
    }
}

static bool is_too_far_behind(const struct subscriber *subscriber)
{
    return subscriber->has_missed_one ||
           subscriber->unsent_bytes > (size_t)subscriber->server->limits->max_backlog;
}

/* `*shared` is the event in this subscriber's format. If it is NULL, `event` is encoded into it. */
static void queue_event(struct subscriber *subscriber, struct encoded_event **shared,
                        const MasterEvent *event)
{
    if (!*shared) {
        *shared = NEW(struct encoded_event, .references = 0);
        mesos_api_encode(&(*shared)->bytes, subscriber->format, event);
    }
    if (!subscriber->unsent.count)
        subscriber->progress_ms = clock_monotonic_ms();
    (*shared)->references++;
    subscriber->unsent_bytes += (*shared)->bytes.length;
    struct queued_event *queued = NEW(struct queued_event, .record = *shared);
    list_append(&subscriber->unsent, &queued->link);
}

void operator_events_announce(void *context, MasterEventType type, const void *subject)
{
    const struct server *server = context;
    AUTO_ARENA struct arena arena = { 0 };
    /* Each encoding is made once: by format, and by whether the subscriber may see all of the
     * event. */
    struct encoded_event *shared[2][2] = { 0 };
    LIST_EACH (subscriber, &server->subscribers, struct subscriber, link) {
        subscriber->has_missed_one = is_too_far_behind(subscriber);
        if (subscriber->phase == AWAITS_STATE || subscriber->has_missed_one)
            continue;
        bool is_whole = view_event_is_unredacted(type, subject, &subscriber->reader);
        struct encoded_event **record = &shared[subscriber->format][is_whole];
        const MasterEvent *event = NULL;
        if (!*record)
            event = view_event(server->master, type, subject, &subscriber->reader, &arena);
        queue_event(subscriber, record, event);
    }
    LIST_EACH (subscriber, &server->subscribers, struct subscriber, link) {
        if (subscriber->phase == LIVE && is_too_far_behind(subscriber))
            event_soon(subscriber->timer);
        else if (subscriber->phase == LIVE)
            send_unsent(subscriber);
    }
}

static int check_subscriber(const struct subscriber *subscriber, struct error *err)
{
    struct server *server = subscriber->server;
    if (is_too_far_behind(subscriber) ||
        (subscriber->unsent.count &&
         clock_monotonic_ms() - subscriber->progress_ms > server->limits->stall_timeout_ms))
        return error_set(err, "the subscriber is not reading (--stall_timeout, --max_backlog)");
    return master_check_identity(server->master, &subscriber->reader, clock_now(), err);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct subscriber *subscriber = argument;
    struct error err;
    struct encoded_event *heartbeat = NULL;
    if (check_subscriber(subscriber, &err) < 0) {
        http_stream_abort(subscriber->request, err.text);
        destroy(subscriber);
        return;
    }
    event_after(subscriber->timer, EVENT_HEARTBEAT_MS);
    queue_event(subscriber, &heartbeat, MSG(MasterEvent, SET(type, MASTER_EVENT_TYPE_HEARTBEAT)));
    send_unsent(subscriber);
}

static void on_stream_gone(void *subscriber, enum close_reason reason UNUSED)
{
    destroy(subscriber);
}

static void on_state_taken(struct continuation *continuation)
{
    CONTAINER_OF(continuation, struct subscriber, continuation)->phase = GETS_STATE;
}

static void on_state_sent(struct continuation *continuation)
{
    static const struct http_watcher watcher = { .on_gone = on_stream_gone,
                                                 .on_room = send_unsent };
    struct subscriber *subscriber = CONTAINER_OF(continuation, struct subscriber, continuation);
    subscriber->phase = LIVE;
    subscriber->progress_ms = clock_monotonic_ms();
    http_watch(subscriber->request, &watcher, subscriber);
    event_soon(subscriber->timer);
}

static void on_state_lost(struct continuation *continuation)
{
    destroy(CONTAINER_OF(continuation, struct subscriber, continuation));
}

void operator_events_subscribe(struct http_request *request, enum mesos_api_format format)
{
    struct server *server = request->context;
    size_t own = 0;
    LIST_EACH (other, &server->subscribers, struct subscriber, link) {
        if (text_equal(other->reader.name, request->identity.name))
            own++;
    }
    if (server->subscribers.count >= (size_t)server->options.max_subscribers ||
        own >= MAX_OF_ONE_USER) {
        http_refuse(request, HTTP_UNAVAILABLE,
                    "there are %zu subscribers already (--max_operator_event_stream_subscribers), "
                    "and you have %zu of your %d",
                    server->subscribers.count, own, MAX_OF_ONE_USER);
        return;
    }
    struct subscriber *subscriber =
        NEW(struct subscriber,
            .continuation = { .on_taken = on_state_taken,
                              .on_sent = on_state_sent,
                              .on_gone = on_state_lost },
            .server = server, .request = request, .reader = request->identity, .format = format);
    subscriber->timer = evtimer_new(server->base, on_timer, subscriber);
    list_append(&server->subscribers, &subscriber->link);
    forked_reads_serve(request, view_subscribed,
                       &(struct view_writer){ .is_protobuf = format == MESOS_API_PROTOBUF },
                       &subscriber->continuation);
}
