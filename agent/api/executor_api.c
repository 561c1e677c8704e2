#include "agent/api/executor_api.h"

#include "agent/api/context.h"
#include "common/base/list.h"
#include "common/base/text.h"
#include "common/base/users.h"
#include "common/http/mesos_api.h"

struct executor_api {
    struct executor_api_owner owner;
    struct list unstored_updates; /* in the order of their tickets */
};

struct event_stream {
    struct executor_api *api;
    struct http_request *request;
    struct executor *executor;
    enum mesos_api_format format;
};

struct unstored_update {
    struct http_request *request;
    uint64_t ticket;
    struct link link;
};

static struct executor_api *api_of(const struct http_request *request)
{
    const struct api_server *server = request->context;
    return server->settings.executors;
}

static struct node *feed(const struct executor_api *api)
{
    return api->owner.feed(api->owner.context);
}

bool executor_api_send_event(void *argument, const ExecutorEvent *event)
{
    const struct event_stream *stream = argument;
    mesos_api_send_event(stream->request, stream->format, event);
    return http_stream_has_room(stream->request);
}

void executor_api_end_stream(void *argument)
{
    AUTO_FREE struct event_stream *stream = argument;
    http_stream_end(stream->request);
}

static void on_stream_gone(void *argument, enum close_reason how UNUSED)
{
    AUTO_FREE struct event_stream *stream = argument;
    node_executor_left(feed(stream->api), stream->executor, clock_now());
}

static void on_room(void *argument)
{
    const struct event_stream *stream = argument;
    node_executor_has_room(feed(stream->api), stream->executor);
}

/* Returns NULL if it has refused the request. */
static struct event_stream *open_stream(struct http_request *request, struct executor *executor)
{
    static const struct http_watcher watcher = { .on_gone = on_stream_gone, .on_room = on_room };
    enum mesos_api_format format;
    if (!mesos_api_choose_format(request, &format))
        return NULL;
    struct event_stream *stream = NEW(struct event_stream, .api = api_of(request),
                                      .request = request, .executor = executor, .format = format);
    http_watch(request, &watcher, stream);
    mesos_api_begin_events(request, format);
    return stream;
}

static void forget_update(void *argument, enum close_reason how UNUSED)
{
    struct unstored_update *update = argument;
    list_remove(&update->link);
}

void executor_api_committed(struct executor_api *api)
{
    LIST_DRAIN (update, &api->unstored_updates, struct unstored_update, link) {
        if (!journal_is_committed(node_journal(feed(api)), update->ticket))
            return;
        list_remove(&update->link);
        http_respond(update->request, HTTP_ACCEPTED, NULL, NULL);
    }
}

/* Some executors never send an update again once they have had their 202. */
static void accept_when_stored(struct http_request *request)
{
    static const struct http_watcher watcher = { .on_gone = forget_update };
    struct executor_api *api = api_of(request);
    struct unstored_update *update = arena_alloc(&request->arena, sizeof(*update));
    *update = (struct unstored_update){ .request = request,
                                        .ticket = journal_ticket(node_journal(feed(api))) };
    list_append(&api->unstored_updates, &update->link);
    http_watch(request, &watcher, update);
    executor_api_committed(api);
}

static void carry_out(struct http_request *request, struct executor *executor,
                      const ExecutorCall *call)
{
    struct executor_api *api = api_of(request);
    struct event_stream *stream = NULL;
    struct error err;
    if (call->type == EXECUTOR_CALL_TYPE_SUBSCRIBE) {
        stream = open_stream(request, executor);
        if (!stream)
            return;
    } else if (call->type == EXECUTOR_CALL_TYPE_MESSAGE &&
               api->owner.is_congested(api->owner.context)) {
        http_refuse(request, HTTP_UNAVAILABLE,
                    "the master has yet to take earlier messages; send this one again later");
        return;
    }
    RefusalCode code = node_executor_call(feed(api), executor, call, stream, clock_now(), &err);
    if (code)
        http_refuse(request, mesos_api_status_of(code), "%s", err.text);
    else if (call->type == EXECUTOR_CALL_TYPE_UPDATE)
        accept_when_stored(request);
    else if (!stream)
        http_respond(request, HTTP_ACCEPTED, NULL, NULL);
}

/* One uid can have several names, so a caller by another name may still be the executor's user. */
struct user_check {
    struct http_request *request;
    const ExecutorCall *call;
    const char *user; /* whose uid was looked up */
    bool has_same_uid;
};

static void look_up_user(void *state)
{
    struct user_check *check = state;
    uid_t uid;
    check->has_same_uid = user_id_of(check->user, &uid) && uid == check->request->client->uid;
}

static void authorize(void *state)
{
    struct user_check *check = state;
    struct http_request *request = check->request;
    const ExecutorCall *call = check->call;
    struct executor *executor = node_find_executor(feed(api_of(request)), call);
    const char *user = executor ? node_executor_user(executor) : NULL;
    if (!executor) {
        http_refuse(request, HTTP_BAD_REQUEST,
                    "no executor '%.255s' of the framework %.255s is running on this agent",
                    call->executor_id->value, call->framework_id->value);
    } else if (text_equal(user, request->client->identity.name) ||
               (check->has_same_uid && text_equal(user, check->user))) {
        carry_out(request, executor, call);
    } else if (!check->user) {
        check->user = arena_strdup(&request->arena, user);
        http_offload(request, HTTP_LOOKUP, look_up_user, authorize, check);
    } else {
        http_refuse(request, HTTP_FORBIDDEN,
                    "the executor '%s' runs as %s, but the caller has uid %u",
                    call->executor_id->value, user, request->client->uid);
    }
}

static void on_call(struct http_request *request, void *call)
{
    struct error err;
    if (node_check_executor_call(call, &err) < 0) {
        http_refuse(request, HTTP_BAD_REQUEST, "%s", err.text);
        return;
    }
    struct user_check *check = arena_alloc(&request->arena, sizeof(*check));
    *check = (struct user_check){ .request = request, .call = call };
    authorize(check);
}

void executor_api_post(struct http_request *request)
{
    mesos_api_read_call(request, ExecutorCall_DESCRIPTOR, on_call);
}

struct executor_api *executor_api_create(struct executor_api_owner owner)
{
    return NEW(struct executor_api, .owner = owner);
}

void executor_api_destroy(struct executor_api *api)
{
    free(api);
}
