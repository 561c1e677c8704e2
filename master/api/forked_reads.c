#include "master/api/forked_reads.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/http/mesos_api.h"
#include "master/api/shown_master.h"

enum {
    /* Each child can come to hold a copy of all that changes while it lives. */
    MAX_CHILDREN = 16,
    MAX_CHILDREN_OF_READER = 8,
    CHILDREN_FOR_OPERATORS = 4, /* in addition to both limits */
    MAX_WAIT_MS = 10 * SECOND_MS,
    STALLS_PER_ANSWER = 20,
    PIPE_SIZE = MIB,
    SLICE_SIZE = 256 * KIB,
    CHILD_OUTPUT_FD = 3,
    CHILD_NICENESS = 10
};

struct snapshot {
    struct server *server;
    struct http_request *request; /* NULL once it is answered or gone */
    view_fn *view;
    struct view_writer writer;
    char *callback; /* of jsonp, or "" */
    struct continuation *continuation;
    struct link link; /* in server.waiting_snapshots or server.forked_snapshots */

    pid_t child; /* 0 once reaped */
    bool child_succeeded;
    int pipe; /* -1 once read to its end */
    struct event *readable;
    struct event *stall;
    int64_t deadline_ms;
};

static const char *media_type(const struct snapshot *snapshot)
{
    if (*snapshot->callback)
        return "text/javascript";
    return mesos_api_media_type(snapshot->writer.is_protobuf ? MESOS_API_PROTOBUF : MESOS_API_JSON);
}

static void close_pipe(struct snapshot *snapshot)
{
    event_destroy(snapshot->readable);
    snapshot->readable = NULL;
    close_if_open(&snapshot->pipe);
}

/* Stops serving the request. The struct is freed only once the child has been reaped. */
static void release(struct snapshot *snapshot)
{
    snapshot->request = NULL;
    if (snapshot->continuation)
        snapshot->continuation->on_gone(snapshot->continuation);
    snapshot->continuation = NULL;
    close_pipe(snapshot);
    event_destroy(snapshot->stall);
    snapshot->stall = NULL;
    if (snapshot->child) {
        kill(snapshot->child, SIGKILL);
        return;
    }
    server_settle_soon(snapshot->server);
    list_remove(&snapshot->link);
    buf_free(&snapshot->writer.out);
    free(snapshot->callback);
    free(snapshot);
}

static void pass_to_continuation(struct snapshot *snapshot)
{
    struct continuation *continuation = snapshot->continuation;
    snapshot->continuation = NULL;
    continuation->on_sent(continuation);
}

/* Writes the view. What it has not written to the pipe already stays in the buffer, and `prefix`
 * gets the RecordIO length that must precede it, or "". */
static void write_view(struct snapshot *snapshot, char prefix[static sizeof(struct short_text)])
{
    struct view_writer *writer = &snapshot->writer;
    if (*snapshot->callback)
        buf_printf(&writer->out, "%s(", snapshot->callback);
    snapshot->view(writer);
    buf_puts(&writer->out, *snapshot->callback ? ")" : "");
    snprintf(prefix, sizeof(struct short_text), "%zu\n", writer->out.length);
    if (!snapshot->continuation)
        *prefix = '\0';
}

static void answer_at_once(struct snapshot *snapshot)
{
    struct short_text prefix;
    write_view(snapshot, prefix.text);
    if (snapshot->continuation) {
        http_stream_begin(snapshot->request, media_type(snapshot));
        http_stream_write(snapshot->request, prefix.text, &snapshot->writer.out);
        snapshot->continuation->on_taken(snapshot->continuation);
        pass_to_continuation(snapshot);
    } else {
        http_respond(snapshot->request, HTTP_OK, media_type(snapshot), &snapshot->writer.out);
    }
    release(snapshot);
}

/* The child has only this thread, so it may take no lock that another thread might have held at the
 * fork. That is why it does not log. */
_Noreturn static void run_child(struct snapshot *snapshot, int write_end)
{
    struct short_text prefix;
    const struct buf *out = &snapshot->writer.out;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "mezzo-view");
    if (dup2(write_end, CHILD_OUTPUT_FD) < 0)
        _exit(EXIT_FAILURE);
    closefrom(CHILD_OUTPUT_FD + 1);
    setpriority(PRIO_PROCESS, 0, CHILD_NICENESS);
    snapshot->writer.spill_fd = snapshot->continuation ? 0 : CHILD_OUTPUT_FD;
    write_view(snapshot, prefix.text);
    bool failed = write_all(CHILD_OUTPUT_FD, prefix.text, strlen(prefix.text)) < 0 ||
                  write_all(CHILD_OUTPUT_FD, out->data, out->length) < 0;
    _exit(failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void finish_if_complete(struct snapshot *snapshot)
{
    if (snapshot->child || snapshot->pipe >= 0)
        return;
    if (snapshot->request && !snapshot->child_succeeded)
        http_stream_abort(snapshot->request, "the process that wrote the answer was killed");
    else if (snapshot->request && snapshot->continuation)
        pass_to_continuation(snapshot);
    else if (snapshot->request)
        http_stream_end(snapshot->request);
    release(snapshot);
}

static void on_child_ended(CALLBACK_OF(argument))
{
    struct server *server = argument;
    LIST_EACH (snapshot, &server->forked_snapshots, struct snapshot, link) {
        int status;
        if (!snapshot->child || waitpid(snapshot->child, &status, WNOHANG) <= 0)
            continue;
        snapshot->child = 0;
        snapshot->child_succeeded = status == 0;
        finish_if_complete(snapshot);
    }
}

static void await_child(struct snapshot *snapshot)
{
    event_add(snapshot->readable, NULL);
    event_at(snapshot->stall, snapshot->deadline_ms);
}

static void await_reader(struct snapshot *snapshot)
{
    event_del(snapshot->readable);
    event_at(snapshot->stall, MIN(clock_monotonic_ms() + snapshot->server->limits->stall_timeout_ms,
                                  snapshot->deadline_ms));
}

static void on_readable(CALLBACK_OF(argument))
{
    static char bytes[SLICE_SIZE];
    struct snapshot *snapshot = argument;
    ssize_t length = read(snapshot->pipe, bytes, sizeof(bytes));
    if (length < 0)
        return;
    if (length == 0) {
        close_pipe(snapshot);
        finish_if_complete(snapshot);
        return;
    }
    http_stream_write(snapshot->request, "",
                      &(struct buf){ .data = bytes, .length = (size_t)length });
    if (!http_stream_has_room(snapshot->request))
        await_reader(snapshot);
}

static void on_room(void *argument)
{
    struct snapshot *snapshot = argument;
    if (snapshot->readable)
        await_child(snapshot);
}

static void on_stall(CALLBACK_OF(argument))
{
    struct snapshot *snapshot = argument;
    if (snapshot->link.list == &snapshot->server->waiting_snapshots)
        http_refuse(snapshot->request, HTTP_UNAVAILABLE,
                    "the master is writing as many large answers as it will (%d, and %d for one "
                    "user), and none has ended in %s; ask again",
                    MAX_CHILDREN, MAX_CHILDREN_OF_READER, format_duration(MAX_WAIT_MS).text);
    else
        http_stream_abort(snapshot->request,
                          "the caller is too slow in reading a large answer (--stall_timeout)");
    release(snapshot);
}

static void on_gone(void *snapshot, enum close_reason reason UNUSED)
{
    release(snapshot);
}

static int fork_child(struct snapshot *snapshot)
{
    int ends[2];
    assert(!snapshot->child && snapshot->pipe < 0);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_CLOSE int write_end = ends[1];
    snapshot->pipe = ends[0];
    fcntl(write_end, F_SETPIPE_SZ, PIPE_SIZE);
    fcntl(snapshot->pipe, F_SETFL, O_NONBLOCK);
    pid_t child = fork();
    if (child == 0)
        run_child(snapshot, write_end);
    snapshot->child = MAX(child, 0);
    return child;
}

static void answer_through_child(struct snapshot *snapshot)
{
    struct server *server = snapshot->server;
    if (!server->child_ended) {
        server->child_ended = evsignal_new(server->base, SIGCHLD, on_child_ended, server);
        event_add(server->child_ended, NULL);
    }
    if (fork_child(snapshot) < 0) {
        http_refuse(snapshot->request, HTTP_UNAVAILABLE,
                    "the master cannot start a process to write so large an answer: %s",
                    strerror(errno));
        release(snapshot);
        return;
    }
    list_append(&server->forked_snapshots, &snapshot->link);
    snapshot->readable =
        event_new(server->base, snapshot->pipe, EV_READ | EV_PERSIST, on_readable, snapshot);
    snapshot->deadline_ms =
        clock_monotonic_ms() + STALLS_PER_ANSWER * server->limits->stall_timeout_ms;
    await_child(snapshot);
    if (snapshot->continuation)
        snapshot->continuation->on_taken(snapshot->continuation);
    else
        http_add_header(snapshot->request, "Connection", "close");
    http_stream_begin(snapshot->request, media_type(snapshot));
}

static bool reader_has_room(const struct server *server, const struct identity *reader)
{
    size_t count = 0;
    LIST_EACH (other, &server->forked_snapshots, struct snapshot, link) {
        if (text_equal(other->writer.reader.name, reader->name))
            count++;
    }
    size_t extra = reader->kind == IDENTITY_OPERATOR ? CHILDREN_FOR_OPERATORS : 0;
    return count < MAX_CHILDREN_OF_READER + extra &&
           server->forked_snapshots.count < MAX_CHILDREN + extra;
}

/* Starts only one in each turn of the loop, so that frameworks are served in between. */
void forked_reads_start_next(struct server *server)
{
    bool is_small = server->waiting_snapshots.count && view_is_small(server->master);
    LIST_EACH (snapshot, &server->waiting_snapshots, struct snapshot, link) {
        if (!is_small && !reader_has_room(server, &snapshot->writer.reader))
            continue;
        if (is_small)
            answer_at_once(snapshot);
        else
            answer_through_child(snapshot);
        if (server->waiting_snapshots.count)
            event_after(server->settle, 0);
        return;
    }
}

void forked_reads_serve(struct http_request *request, view_fn *view,
                        const struct view_writer *writer, struct continuation *continuation)
{
    static const struct http_watcher watcher = { .on_gone = on_gone, .on_room = on_room };
    struct server *server = request->context;
    const char *callback = writer->is_protobuf || continuation ? "" : http_jsonp_callback(request);
    if (!callback)
        return;
    if (text_equal(request->head->method, "HEAD")) {
        http_respond(request, HTTP_OK, mesos_api_media_type(MESOS_API_JSON), NULL);
        return;
    }
    struct snapshot *snapshot =
        NEW(struct snapshot, .server = server, .request = request, .view = view, .writer = *writer,
            .callback = xstrdup(callback), .continuation = continuation, .pipe = -1);
    snapshot->writer.master = server->master;
    snapshot->writer.shown_master = shown_master(request);
    snapshot->writer.reader = request->identity;
    snapshot->writer.flags_json = server->flags_json;
    snapshot->stall = evtimer_new(server->base, on_stall, snapshot);
    event_after(snapshot->stall, MAX_WAIT_MS);
    list_append(&server->waiting_snapshots, &snapshot->link);
    http_watch(request, &watcher, snapshot);
    server_settle_soon(server);
}

void forked_reads_free(struct server *server)
{
    event_destroy(server->child_ended);
    LIST_EACH (snapshot, &server->forked_snapshots, struct snapshot, link) {
        waitpid(snapshot->child, NULL, 0);
        snapshot->child = 0;
        release(snapshot);
    }
}
