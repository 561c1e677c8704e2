#include "agent/link/doctor.h"

#include "agent/runtime/work_dir_flaws.h"
#include "common/base/system.h"
#include "common/base/users.h"
#include "common/loop/worker.h"

struct doctor_server {
    struct event_base *base;
    const char *work_dir;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker; /* NULL until the first request */
    uint64_t connection;   /* counts the connections that have ended */
    const char *gpu_trouble;
};

struct doctor_request {
    struct work_item work;
    struct doctor_server *server;
    uint64_t connection;
    uint64_t request;
    char *user;
    bool has_user;
    struct arena arena;
    struct work_dir_flaws flaws;
};

static void look_up(struct work_item *work)
{
    struct doctor_request *pending = CONTAINER_OF(work, struct doctor_request, work);
    struct user_account account = { 0 };
    struct error ignored;
    pending->has_user = pending->user && user_look_up(pending->user, &account, &ignored) == 0;
    pending->flaws = work_dir_find_flaws(pending->server->work_dir,
                                         pending->has_user ? &account : NULL, &pending->arena);
    user_account_free(&account);
}

static void answer(struct work_item *work)
{
    AUTO_FREE struct doctor_request *pending = CONTAINER_OF(work, struct doctor_request, work);
    struct doctor_server *server = pending->server;
    Examination *result = MSG(Examination, .time = (double)clock_now().wall_ms / SECOND_MS,
                              MAYBE(knows_user, pending->user != NULL, pending->has_user));
    for (size_t i = 0; i < pending->flaws.count; i++) {
        if (!pending->flaws.items[i].may_be_meant)
            PB_APPEND(&pending->arena, result, work_dir_flaws, pending->flaws.items[i].text);
    }
    result->gpu_trouble = server->gpu_trouble;
    if (pending->connection == server->connection)
        server->send(server->context,
                     FRAME(EXAMINATION, SET(request, pending->request), .examination = result));
    free(pending->user);
    arena_free(&pending->arena);
}

void doctor_server_serve(struct doctor_server *server, const Frame *request)
{
    if (!server->worker)
        server->worker = worker_create(server->base);
    struct doctor_request *pending =
        NEW(struct doctor_request, .work = { .run = look_up, .done = answer }, .server = server,
            .connection = server->connection, .request = request->request,
            .user = xstrdup(request->examine->user));
    worker_submit(server->worker, &pending->work);
}

void doctor_server_set_gpu_trouble(struct doctor_server *server, const char *trouble)
{
    server->gpu_trouble = trouble;
}

void doctor_server_drop_requests(struct doctor_server *server)
{
    server->connection++;
}

struct doctor_server *doctor_server_create(struct event_base *base, const char *work_dir,
                                           void (*send)(void *context, const Frame *frame),
                                           void *context)
{
    return NEW(struct doctor_server, .base = base, .work_dir = work_dir, .send = send,
               .context = context);
}

void doctor_server_destroy(struct doctor_server *server)
{
    if (!server)
        return;
    doctor_server_drop_requests(server);
    worker_destroy(server->worker);
    free(server);
}
