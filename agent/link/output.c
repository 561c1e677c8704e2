#include "agent/link/output.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "agent/host/spool.h"
#include "agent/host/task_logs.h"
#include "agent/runtime/descriptor.h"
#include "agent/runtime/work_dir.h"
#include "common/base/disk.h"
#include "common/base/multimap.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/loop/loop.h"
#include "common/loop/worker.h"
#include "common/model/mesos_rules.h"

enum {
    WAIT_MS = 30 * SECOND_MS,
    BLIND_WAIT_MS = 200,      /* when the files cannot be watched */
    FULL_WAIT_MS = SECOND_MS, /* before the reader is told of a full disk */
    MAX_READS_AT_ONCE = 16,
    MAX_BACKLOG = 2 * MIB,
    BACKLOG_WAIT_MS = 5
};

struct output_server {
    struct event_base *base;
    const char *work_dir;
    int64_t min_free_disk;
    const struct channel_handlers *handlers;
    void *context;
    struct worker *worker;
    struct event *changes; /* inotify; NULL if there is none to be had */
    struct event *resume;
    struct multimap readers_by_run;
    struct list queued;
    struct list reading; /* the readers that the worker has */
    struct list waiting;
};

struct reader {
    struct output_server *server;
    uint64_t request;
    char *run_id;
    size_t max_bytes;
    bool consumes;
    bool follows;
    bool may_wait;    /* cleared when its wait has timed out */
    bool was_live;    /* the run was live when the read began */
    bool run_changed; /* the run has started or ended since then */
    bool dropped;
    int watches[OUTPUT_STREAMS];
    struct event *timeout;
    struct link link;
    struct link run_link;

    struct work_item work;
    struct output_piece pieces[OUTPUT_STREAMS];
    bool is_spooled;
    bool disk_is_full;
    int result;
    struct error err;
};

static void stop_waiting(struct reader *reader)
{
    event_del(reader->timeout);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        /* This wakes any other reader that shares the watch, which then sets its own. */
        if (reader->watches[i] > 0)
            inotify_rm_watch(event_get_fd(reader->server->changes), reader->watches[i]);
        reader->watches[i] = 0;
    }
}

static void close_files(struct reader *reader)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        close_if_open(&reader->pieces[i].fd);
}

static void destroy(struct reader *reader)
{
    stop_waiting(reader);
    close_files(reader);
    for (size_t i = 0; i < OUTPUT_STREAMS; i++)
        buf_free(&reader->pieces[i].data);
    list_remove(&reader->link);
    multimap_remove(&reader->server->readers_by_run, &reader->run_link);
    event_free(reader->timeout);
    free(reader->run_id);
    free(reader);
}

/* Only a few reads run at a time, since each holds two descriptors and up to two pieces. */
static void start_reads(struct output_server *server)
{
    while (server->queued.count && server->reading.count < MAX_READS_AT_ONCE) {
        if (server->handlers->backlog(server->context) > MAX_BACKLOG) {
            event_after(server->resume, BACKLOG_WAIT_MS);
            return;
        }
        struct reader *reader = LIST_HEAD_OF(&server->queued, struct reader, link);
        reader->was_live = server->handlers->is_live(server->context, reader->run_id);
        reader->run_changed = false;
        list_append(&server->reading, &reader->link);
        worker_submit(server->worker, &reader->work);
    }
}

static void on_resume(CALLBACK_OF(server))
{
    start_reads(server);
}

static void wake(struct reader *reader)
{
    stop_waiting(reader);
    list_append(&reader->server->queued, &reader->link);
    start_reads(reader->server);
}

static void on_timeout(CALLBACK_OF(argument))
{
    struct reader *reader = argument;
    reader->may_wait = false;
    wake(reader);
}

static void on_changes(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct output_server *server = argument;
    alignas(struct inotify_event) char events[4096];
    ssize_t length = read(fd, events, sizeof(events));
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(events + at);
        at += (ssize_t)(sizeof(*event) + event->len);
        LIST_EACH (reader, &server->waiting, struct reader, link) {
            if (event->mask & IN_Q_OVERFLOW || reader->watches[0] == event->wd ||
                reader->watches[1] == event->wd)
                wake(reader);
        }
    }
}

/* The watch is set through the descriptor, which was opened with the user's rights. */
static int watch(const struct output_server *server, int fd)
{
    AUTO_FREE char *path = descriptor_path(fd);
    if (!server->changes || fd < 0)
        return 0;
    return inotify_add_watch(event_get_fd(server->changes), path,
                             IN_MODIFY | IN_ATTRIB | IN_MOVE_SELF | IN_ONESHOT);
}

static void wait_for_more(struct reader *reader)
{
    bool watched = true;
    bool missed_change = reader->run_changed;
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        reader->watches[i] = watch(reader->server, reader->pieces[i].fd);
        if (reader->watches[i] <= 0)
            watched = false;
        bool is_stale = reader->is_spooled
                            ? spool_piece_is_stale(&reader->pieces[i], output_names[i])
                            : task_logs_piece_is_stale(&reader->pieces[i]);
        if (is_stale)
            missed_change = true;
    }
    close_files(reader);
    list_append(&reader->server->waiting, &reader->link);
    int64_t wait_ms = reader->disk_is_full ? FULL_WAIT_MS : WAIT_MS;
    event_after(reader->timeout, watched ? wait_ms : BLIND_WAIT_MS);
    if (missed_change)
        wake(reader);
}

static void refuse(const struct output_server *server, uint64_t request, const char *message)
{
    server->handlers->send(
        server->context,
        FRAME(REFUSAL, SET(request, request),
              .refusal = MSG(Refusal, SET(code, REFUSAL_CODE_NOT_FOUND), .message = message)));
}

static void answer(const struct reader *reader)
{
    const struct output_server *server = reader->server;
    const struct output_piece *out = &reader->pieces[0];
    const struct output_piece *err = &reader->pieces[1];
    bool can_wait_for_file = reader->follows && reader->was_live;
    bool is_incomplete = out->is_incomplete || err->is_incomplete ||
                         ((out->is_absent || err->is_absent) && !can_wait_for_file);
    Output *output = MSG(Output, .has_stdout_data = out->data.length > 0,
                         .stdout_data = { out->data.length, (uint8_t *)out->data.data },
                         .has_stderr_data = err->data.length > 0,
                         .stderr_data = { err->data.length, (uint8_t *)err->data.data },
                         .stdout_offset = out->offset, .stderr_offset = err->offset,
                         SET(more, out->more || err->more), SET(ended, !reader->was_live),
                         MAYBE(stdout_skipped, out->skipped > 0, out->skipped),
                         MAYBE(stderr_skipped, err->skipped > 0, err->skipped),
                         MAYBE(incomplete, is_incomplete, true),
                         MAYBE(disk_is_full, reader->disk_is_full, true));
    server->handlers->send(server->context,
                           FRAME(OUTPUT, SET(request, reader->request), .output = output));
}

static bool has_output(const struct reader *reader)
{
    for (size_t i = 0; i < OUTPUT_STREAMS; i++) {
        if (reader->pieces[i].data.length || reader->pieces[i].more)
            return true;
    }
    return false;
}

/* A run that has no spool is read from its logs, where the same bytes have the same offsets. */
static void read_files(struct work_item *work)
{
    struct reader *reader = CONTAINER_OF(work, struct reader, work);
    const char *work_dir = reader->server->work_dir;
    AUTO_FREE char *sandbox = xasprintf("%s/%s/%s", work_dir, SANDBOXES_DIRECTORY, reader->run_id);
    AUTO_CLOSE int spool = reader->consumes ? spool_open(work_dir, reader->run_id) : -1;
    reader->is_spooled = spool >= 0;
    if (reader->is_spooled)
        reader->result = spool_consume(spool, reader->max_bytes, reader->pieces, &reader->err);
    else
        reader->result = task_logs_read(sandbox, reader->max_bytes, reader->pieces, &reader->err);
    reader->disk_is_full = reader->was_live && !has_output(reader) &&
                           disk_is_full(disk_space_of(work_dir), reader->server->min_free_disk);
}

static void on_read(struct work_item *work)
{
    struct reader *reader = CONTAINER_OF(work, struct reader, work);
    struct output_server *server = reader->server;
    bool no_sandbox = reader->result < 0 && !reader->is_spooled && reader->err.sys == ENOENT;
    bool failed = reader->result < 0 && !(no_sandbox && reader->was_live);
    if (!reader->dropped && !failed && !has_output(reader) && reader->may_wait &&
        reader->was_live) {
        wait_for_more(reader);
    } else {
        if (!reader->dropped && failed)
            refuse(server, reader->request,
                   no_sandbox
                       ? "the task has no sandbox: it never started, or the sandbox was deleted"
                       : reader->err.text);
        else if (!reader->dropped)
            answer(reader);
        destroy(reader);
    }
    start_reads(server);
}

void output_serve(struct output_server *server, const Frame *request)
{
    const ReadRun *read = request->read_run;
    const OutputRange *range = read->range;
    struct error err;
    if (check_id("run id", read->run_id, &err) < 0) {
        refuse(server, request->request, err.text);
        return;
    }
    struct reader *reader =
        NEW(struct reader, .server = server, .request = request->request,
            .run_id = xstrdup(read->run_id),
            .max_bytes = range->max_bytes ? MIN(range->max_bytes, (uint32_t)MAX_OUTPUT_PIECE)
                                          : MAX_OUTPUT_PIECE,
            .consumes = range->consume, .follows = range->wait, .may_wait = range->wait,
            .work = { .run = read_files, .done = on_read },
            .pieces = { { .offset = range->stdout_offset, .fd = -1 },
                        { .offset = range->stderr_offset, .fd = -1 } });
    reader->timeout = evtimer_new(server->base, on_timeout, reader);
    multimap_add(&server->readers_by_run, reader->run_id, &reader->run_link);
    wake(reader);
}

void output_run_changed(struct output_server *server, const char *run_id)
{
    LIST_EACH (reader, multimap_get(&server->readers_by_run, run_id), struct reader, run_link) {
        reader->run_changed = true;
        if (reader->link.list == &server->waiting)
            wake(reader);
    }
}

void output_wake_readers(struct output_server *server)
{
    LIST_EACH (reader, &server->waiting, struct reader, link) {
        if (!reader->disk_is_full)
            wake(reader);
    }
}

struct removal {
    struct work_item work;
    const char *work_dir;
    char *run_id;
};

static void remove_spool(struct work_item *work)
{
    const struct removal *removal = CONTAINER_OF(work, struct removal, work);
    spool_remove(removal->work_dir, removal->run_id);
}

static void on_removed(struct work_item *work)
{
    struct removal *removal = CONTAINER_OF(work, struct removal, work);
    free(removal->run_id);
    free(removal);
}

void output_drop_spool(struct output_server *server, const char *run_id)
{
    struct removal *removal =
        NEW(struct removal, .work = { .run = remove_spool, .done = on_removed },
            .work_dir = server->work_dir, .run_id = xstrdup(run_id));
    worker_submit(server->worker, &removal->work);
}

void output_drop_requests(struct output_server *server)
{
    list_append_all(&server->queued, &server->waiting);
    LIST_DRAIN (reader, &server->queued, struct reader, link)
        destroy(reader);
    LIST_EACH (reader, &server->reading, struct reader, link)
        reader->dropped = true;
}

struct output_server *output_server_create(struct event_base *base, const char *work_dir,
                                           int64_t min_free_disk,
                                           const struct channel_handlers *handlers, void *context)
{
    struct output_server *server =
        NEW(struct output_server, .base = base, .work_dir = work_dir, .handlers = handlers,
            .min_free_disk = min_free_disk, .context = context, .worker = worker_create(base));
    server->resume = evtimer_new(base, on_resume, server);
    int fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (fd >= 0) {
        server->changes = event_new(base, fd, EV_READ | EV_PERSIST, on_changes, server);
        event_add(server->changes, NULL);
    }
    return server;
}

void output_server_destroy(struct output_server *server)
{
    if (!server)
        return;
    output_drop_requests(server);
    worker_destroy(server->worker);
    AUTO_CLOSE int fd = server->changes ? event_get_fd(server->changes) : -1;
    event_destroy(server->changes);
    event_free(server->resume);
    multimap_free(&server->readers_by_run);
    free(server);
}
