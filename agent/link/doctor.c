#include "agent/link/doctor.h"

#include "common/base/system.h"
#include "common/base/users.h"
#include "common/loop/worker.h"

struct examiner {
    struct event_base *base;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker; /* from the first request */
    uint64_t connection;
};

struct examining {
    struct work_item job;
    struct examiner *examiner;
    uint64_t connection;
    uint64_t request;
    char *user;
    bool has_user;
};

static void look_up(struct work_item *job)
{
    struct examining *examining = CONTAINER_OF(job, struct examining, job);
    uid_t uid;
    examining->has_user = examining->user && user_id_of(examining->user, &uid);
}

static void answer(struct work_item *job)
{
    AUTO_FREE struct examining *examining = CONTAINER_OF(job, struct examining, job);
    struct examiner *examiner = examining->examiner;
    Examination *result = MSG(Examination, .time = (double)clock_now().wall_ms / SECOND_MS,
                              MAYBE(knows_user, examining->user != NULL, examining->has_user));
    if (examining->connection == examiner->connection)
        examiner->send(examiner->context,
                       FRAME(EXAMINATION, SET(request, examining->request), .examination = result));
    free(examining->user);
}

void examiner_serve(struct examiner *examiner, const Frame *request)
{
    if (!examiner->worker)
        examiner->worker = worker_create(examiner->base);
    worker_submit(examiner->worker,
                  &NEW(struct examining, { look_up, answer }, examiner, examiner->connection,
                       request->request, xstrdup(request->examine->user))
                       ->job);
}

void examiner_drop_requests(struct examiner *examiner)
{
    examiner->connection++;
}

struct examiner *examiner_create(struct event_base *base,
                                 void (*send)(void *context, const Frame *frame), void *context)
{
    return NEW(struct examiner, base, send, context);
}

void examiner_destroy(struct examiner *examiner)
{
    if (!examiner)
        return;
    examiner_drop_requests(examiner);
    worker_destroy(examiner->worker);
    free(examiner);
}
