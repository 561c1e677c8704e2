#include "agent/link/backpressure.h"

#include <fcntl.h>

#include "agent/host/spool.h"
#include "common/loop/loop.h"

/* The connection takes more than a minute to give up a master that is cut off or stopped. So after
 * one silent period the master is pinged, and after a second it counts as absent. */
enum { PERIOD_MS = 3 * SECOND_MS };

struct backpressure {
    const char *work_dir;
    const struct backpressure_handlers *handlers;
    void *context;
    struct event *timer;
    int lock; /* -1 while the master is absent */
    bool has_heard;
    bool has_asked;
};

static void on_period(CALLBACK_OF(argument))
{
    struct backpressure *backpressure = argument;
    bool is_in_doubt = !backpressure->has_heard &&
                       backpressure->handlers->has_attached_runs(backpressure->context);
    if (is_in_doubt && backpressure->has_asked) {
        backpressure_note_master_absent(backpressure);
        return;
    }
    if (is_in_doubt)
        backpressure->handlers->send(backpressure->context, FRAME(PING, .ping = MSG(Empty)));
    backpressure->has_asked = is_in_doubt;
    backpressure->has_heard = false;
    event_after(backpressure->timer, PERIOD_MS);
}

void backpressure_note_frame(struct backpressure *backpressure)
{
    backpressure->has_heard = true;
    if (backpressure->lock >= 0)
        return;
    backpressure->lock = spool_open(backpressure->work_dir, "");
    fcntl(backpressure->lock, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
    event_after(backpressure->timer, PERIOD_MS);
}

void backpressure_note_master_absent(struct backpressure *backpressure)
{
    close_if_open(&backpressure->lock);
    event_del(backpressure->timer);
}

struct backpressure *backpressure_create(struct event_base *base, const char *work_dir,
                                         const struct backpressure_handlers *handlers,
                                         void *context)
{
    struct backpressure *backpressure = NEW(struct backpressure, .work_dir = work_dir,
                                            .handlers = handlers, .context = context, .lock = -1);
    backpressure->timer = evtimer_new(base, on_period, backpressure);
    return backpressure;
}

void backpressure_destroy(struct backpressure *backpressure)
{
    if (!backpressure)
        return;
    close_if_open(&backpressure->lock);
    event_free(backpressure->timer);
    free(backpressure);
}
