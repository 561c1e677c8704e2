#include "agent/api/async_request.h"

#include "agent/runtime/packet.h"

static void run(struct work_item *job)
{
    struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    if (!inquiry->is_abandoned)
        inquiry->answer(inquiry);
    arena_free(&inquiry->arena);
}

static void respond(struct inquiry *inquiry)
{
    if (inquiry->status != HTTP_OK)
        http_refuse(inquiry->request, inquiry->status, "%s", inquiry->refusal.text);
    else if (inquiry->deliver)
        inquiry->deliver(inquiry);
    else if (inquiry->content_type)
        http_respond(inquiry->request, HTTP_OK, inquiry->content_type, &inquiry->body);
    else
        http_respond_json(inquiry->request, &inquiry->body);
}

static void finish(struct work_item *job)
{
    AUTO_FREE struct inquiry *inquiry = CONTAINER_OF(job, struct inquiry, job);
    if (inquiry->request)
        respond(inquiry);
    close_if_open(&inquiry->file);
    buf_free(&inquiry->body);
    node_view_free(&inquiry->node);
}

static void on_gone(void *argument, enum departure how UNUSED)
{
    struct inquiry *inquiry = argument;
    inquiry->request = NULL;
    inquiry->is_abandoned = true;
}

struct inquiry *inquiry_create(struct http_request *request)
{
    struct web *web = request->context;
    const struct web_settings *settings = &web->settings;
    return NEW(struct inquiry, .web = web, .request = request, .job = { run, finish },
               .caller = request->identity,
               .node = node_take_view(settings->node(settings->context)),
               .readings = settings->read(settings->context), .now = clock_now(), .status = HTTP_OK,
               .file = -1);
}

void inquiry_submit(struct inquiry *inquiry, enum desk desk, inquiry_fn *answer)
{
    static const struct http_watcher watcher = { on_gone };
    inquiry->answer = answer;
    http_watch(inquiry->request, &watcher, inquiry);
    worker_submit(inquiry->web->desks[desk], &inquiry->job);
}

int inquiry_refuse(struct inquiry *inquiry, enum http_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *message = xvasprintf(format, args);
    va_end(args);
    inquiry->status = status;
    return error_set(&inquiry->refusal, "%s", message);
}

bool inquiry_may_read(const struct inquiry *inquiry, const struct run_description *run)
{
    return identity_may_act_for(&inquiry->caller, run->user) ||
           identity_may_act_for(&inquiry->caller, run->owner);
}

const char *inquiry_sandbox(struct inquiry *inquiry, const char *run_id)
{
    return arena_printf(&inquiry->arena, "%s/%s/%s", inquiry->web->settings.work_dir,
                        SANDBOXES_DIRECTORY, run_id);
}
