#include "agent/host/volume_gc.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/volumes.h"
#include "agent/host/disk_usage.h"
#include "agent/runtime/sandbox_tree.h"
#include "agent/runtime/volumes.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/users.h"
#include "common/loop/worker.h"

struct volume_gc {
    struct event_base *base;
    const AgentInfo *agent;
    const char *work_dir;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker; /* NULL until the first request */
    atomic_bool stopping;
};

struct deletion {
    struct work_item work;
    struct volume_gc *gc;
    VolumeWipe *request;
    bool has_failed;
    bool is_kept;
    struct error err;
};

/* The files themselves say whose they are, so this holds whatever the master has forgotten. An
 * agent that is not root runs every task as itself, and has no users to tell apart. */
static bool may_wipe(const struct volume_gc *gc, const VolumeWipe *request, int directory)
{
    if (request->wipes_all || geteuid() != 0)
        return true;
    AUTO_FREE uid_t *users = xcalloc(request->n_users + 1, sizeof(uid_t));
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/.", directory);
    size_t count = 0;
    for (size_t i = 0; i < request->n_users; i++) {
        if (user_id_of(request->users[i], &users[count]))
            count++;
    }
    return disk_usage_belongs_to(path, users, count, &gc->stopping);
}

static int wipe(struct deletion *deletion, struct error *err)
{
    const struct volume_gc *gc = deletion->gc;
    const Resource *resource = deletion->request->volume;
    AUTO_BUF struct buf list = { 0 };
    struct volume_place volume;
    if (volume_check(gc->agent, resource, err) < 0)
        return -1;
    volume_describe(&list, resource, false);
    char *rest = list.data;
    volume_next(&rest, gc->work_dir, &volume);
    AUTO_FREE char *path = volume_directory(resource, gc->work_dir);
    AUTO_CLOSE int fd = volume_open(&volume, false, err);
    if (fd < 0)
        return err->sys == ENOENT ? 0 : -1;
    deletion->is_kept = !may_wipe(gc, deletion->request, fd);
    if (deletion->is_kept) {
        log_warn("volume data kept path=%s reason=some of it is another user's", path);
        return 0;
    }
    bool is_mount = disk_is_mount(resource->disk);
    /* The directory is taken from its user first, who could otherwise go on adding to it. */
    if (fchown(fd, geteuid(), getegid()) < 0 || fchmod(fd, 0700) < 0 ||
        sandbox_tree_empty_directory(fd, is_mount ? LOST_AND_FOUND : NULL, &gc->stopping) < 0 ||
        (!is_mount && rmdir(path) < 0))
        return error_sys(err, errno, "delete what is in %s", path);
    log_info("volume deleted path=%s", path);
    return 0;
}

static void run(struct work_item *work)
{
    struct deletion *deletion = CONTAINER_OF(work, struct deletion, work);
    deletion->has_failed = wipe(deletion, &deletion->err) < 0;
}

static void answer(struct work_item *work)
{
    AUTO_FREE struct deletion *deletion = CONTAINER_OF(work, struct deletion, work);
    struct volume_gc *gc = deletion->gc;
    if (!gc->stopping)
        gc->send(gc->context, FRAME(VOLUME_WIPED,
                                    .volume_wiped = MSG(
                                        VolumeWiped, .attempt = deletion->request->attempt,
                                        .problem = deletion->has_failed ? deletion->err.text : NULL,
                                        SET(kept, deletion->is_kept))));
    pb_free(deletion->request);
}

void volume_gc_serve(struct volume_gc *gc, const VolumeWipe *request)
{
    if (!gc->worker)
        gc->worker = worker_create(gc->base);
    struct deletion *deletion = NEW(struct deletion, .work = { .run = run, .done = answer },
                                    .gc = gc, .request = pb_clone(request, NULL));
    worker_submit(gc->worker, &deletion->work);
}

struct volume_gc *volume_gc_create(struct event_base *base, const AgentInfo *agent,
                                   const char *work_dir,
                                   void (*send)(void *context, const Frame *frame), void *context)
{
    return NEW(struct volume_gc, .base = base, .agent = agent, .work_dir = work_dir, .send = send,
               .context = context);
}

void volume_gc_destroy(struct volume_gc *gc)
{
    if (!gc)
        return;
    gc->stopping = true;
    worker_destroy(gc->worker);
    free(gc);
}
