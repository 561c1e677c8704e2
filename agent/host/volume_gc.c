#include "agent/host/volume_gc.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/core/volumes.h"
#include "agent/host/tree_size.h"
#include "agent/runtime/sandbox_tree.h"
#include "agent/runtime/volumes.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/users.h"
#include "common/loop/worker.h"

struct wiper {
    struct event_base *base;
    const AgentInfo *agent;
    const char *work_dir;
    void (*send)(void *context, const Frame *frame);
    void *context;
    struct worker *worker; /* from the first request */
    atomic_bool stopping;
};

struct wiping {
    struct work_item job;
    struct wiper *wiper;
    VolumeWipe *request;
    bool has_failed;
    bool is_kept;
    struct error err;
};

/* The files themselves say whose they are, so this holds whatever the master has forgotten. An
 * agent that is not root runs every task as itself, and has no users to tell apart. */
static bool may_wipe(const struct wiper *wiper, const VolumeWipe *request, int directory)
{
    if (request->wipes_all || geteuid() != 0)
        return true;
    AUTO_FREE uid_t *users = xcalloc(request->n_users + 1, sizeof(uid_t));
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/.", directory);
    size_t count = 0;
    for (size_t i = 0; i < request->n_users; i++)
        count += user_id_of(request->users[i], &users[count]);
    return tree_belongs_to(path, users, count, &wiper->stopping);
}

static int wipe(struct wiping *wiping, struct error *err)
{
    const struct wiper *wiper = wiping->wiper;
    const Resource *resource = wiping->request->volume;
    AUTO_BUF struct buf list = { 0 };
    struct volume_place volume;
    if (volume_check(wiper->agent, resource, err) < 0)
        return -1;
    volume_describe(&list, resource, false);
    volume_next(&(char *){ list.data }, wiper->work_dir, &volume);
    AUTO_FREE char *path = volume_directory(resource, wiper->work_dir);
    AUTO_CLOSE int fd = volume_open(&volume, false, err);
    if (fd < 0)
        return err->sys == ENOENT ? 0 : -1;
    wiping->is_kept = !may_wipe(wiper, wiping->request, fd);
    if (wiping->is_kept) {
        log_warn("volume data kept path=%s reason=some of it is another user's", path);
        return 0;
    }
    bool is_mount = disk_is_mount(resource->disk);
    /* Taken back first, so that its user cannot go on adding to it. */
    if (fchown(fd, geteuid(), getegid()) < 0 || fchmod(fd, 0700) < 0 ||
        tree_empty(fd, is_mount ? LOST_AND_FOUND : NULL, &wiper->stopping) < 0 ||
        (!is_mount && rmdir(path) < 0))
        return error_sys(err, errno, "delete what is in %s", path);
    log_info("volume deleted path=%s", path);
    return 0;
}

static void run(struct work_item *job)
{
    struct wiping *wiping = CONTAINER_OF(job, struct wiping, job);
    wiping->has_failed = wipe(wiping, &wiping->err) < 0;
}

static void answer(struct work_item *job)
{
    AUTO_FREE struct wiping *wiping = CONTAINER_OF(job, struct wiping, job);
    struct wiper *wiper = wiping->wiper;
    if (!wiper->stopping)
        wiper->send(wiper->context,
                    FRAME(VOLUME_WIPED, .volume_wiped = MSG(
                                            VolumeWiped, .attempt = wiping->request->attempt,
                                            .problem = wiping->has_failed ? wiping->err.text : NULL,
                                            SET(kept, wiping->is_kept))));
    pb_free(wiping->request);
}

void wiper_serve(struct wiper *wiper, const VolumeWipe *request)
{
    if (!wiper->worker)
        wiper->worker = worker_create(wiper->base);
    worker_submit(wiper->worker,
                  &NEW(struct wiping, { run, answer }, wiper, pb_clone(request, NULL))->job);
}

struct wiper *wiper_create(struct event_base *base, const AgentInfo *agent, const char *work_dir,
                           void (*send)(void *context, const Frame *frame), void *context)
{
    return NEW(struct wiper, base, agent, work_dir, send, context);
}

void wiper_destroy(struct wiper *wiper)
{
    if (!wiper)
        return;
    wiper->stopping = true;
    worker_destroy(wiper->worker);
    free(wiper);
}
