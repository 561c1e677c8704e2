#include "agent/api/async_request.h"

#include <assert.h>

#include "agent/runtime/packet.h"
#include "common/base/users.h"

/* The master has made the same check against its own accounts, which may differ from this host's.
 */
static int check_caller(struct async_request *async)
{
    const struct identity *caller = &async->caller;
    uid_t uid;
    if (caller->kind != IDENTITY_USER || !caller->no_system_account ||
        !user_id_of(caller->name, &uid) || !uid_is_system_account(uid))
        return 0;
    return async_request_refuse(async, HTTP_FORBIDDEN,
                                "the principal '%s' has the name of a system account on this host; "
                                "its entry in the master's --credentials must name a `user`",
                                caller->name);
}

static void run(struct work_item *work)
{
    struct async_request *async = CONTAINER_OF(work, struct async_request, work);
    if (!async->is_abandoned && check_caller(async) == 0)
        async->answer(async);
    arena_free(&async->arena);
}

static void respond(struct async_request *async)
{
    if (async->status != HTTP_OK)
        http_refuse(async->request, async->status, "%s", async->refusal.text);
    else if (async->deliver)
        async->deliver(async);
    else if (async->content_type)
        http_respond(async->request, HTTP_OK, async->content_type, &async->body);
    else
        http_respond_json(async->request, &async->body);
}

static void finish(struct work_item *work)
{
    AUTO_FREE struct async_request *async = CONTAINER_OF(work, struct async_request, work);
    if (async->request)
        respond(async);
    close_if_open(&async->file);
    buf_free(&async->body);
    node_view_free(&async->node);
}

static void on_gone(void *argument, enum close_reason how UNUSED)
{
    struct async_request *async = argument;
    async->request = NULL;
    async->is_abandoned = true;
}

struct async_request *async_request_create(struct http_request *request)
{
    struct api_server *server = request->context;
    const struct api_server_settings *settings = &server->settings;
    return NEW(struct async_request, .server = server, .request = request,
               .work = { .run = run, .done = finish }, .caller = request->identity,
               .node = node_take_view(settings->node(settings->context)),
               .readings = settings->read(settings->context), .now = clock_now(), .status = HTTP_OK,
               .file = -1);
}

void async_request_submit(struct async_request *async, enum api_worker worker,
                          async_request_fn *answer)
{
    static const struct http_watcher watcher = { .on_gone = on_gone };
    assert(!async->answer);
    async->answer = answer;
    http_watch(async->request, &watcher, async);
    worker_submit(async->server->workers[worker], &async->work);
}

int async_request_refuse(struct async_request *async, enum http_status status, const char *format,
                         ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    async->status = status;
    return error_set(&async->refusal, "%s", message);
}

bool async_request_may_read(const struct async_request *async, const struct run_description *run)
{
    return identity_may_act_for(&async->caller, run->user) ||
           identity_may_act_for(&async->caller, run->owner);
}

const char *async_request_sandbox(struct async_request *async, const char *run_id)
{
    return arena_printf(&async->arena, "%s/%s/%s", async->server->settings.work_dir,
                        SANDBOXES_DIRECTORY, run_id);
}
