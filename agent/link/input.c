#include "agent/link/input.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "agent/host/spool.h"
#include "agent/runtime/spool_format.h"
#include "common/base/list.h"
#include "common/loop/loop.h"
#include "common/model/mesos_rules.h"

_Static_assert((int)MAX_INPUT_PIECE <= (int)SPOOL_INPUT_PIECE, "a shim takes a whole piece");

struct input_server {
    struct event_base *base;
    const char *work_dir;
    const struct channel_handlers *handlers;
    void *context;
    struct list deliveries;
};

/* A piece that a shim has yet to take. */
struct delivery {
    struct input_server *server;
    uint64_t request;
    int connection;
    struct event *answered;
    struct link link;
};

static void destroy(struct delivery *delivery)
{
    list_remove(&delivery->link);
    event_free(delivery->answered);
    close_if_open(&delivery->connection);
    free(delivery);
}

static void answer(const struct input_server *server, uint64_t request, Output *output)
{
    server->handlers->send(server->context, FRAME(OUTPUT, SET(request, request), .output = output));
}

static void on_answered(CALLBACK_OF(argument))
{
    struct delivery *delivery = argument;
    uint64_t taken = 0;
    bool is_taken = recv(delivery->connection, &taken, sizeof(taken), 0) == sizeof(taken);
    answer(delivery->server, delivery->request,
           MSG(Output, MAYBE(stdin_offset, is_taken, taken), SET(ended, !is_taken)));
    destroy(delivery);
}

/* The socket is reached through the open directory, whose path may be too long for a socket's
 * address. */
static int send_to_shim(int connection, int spool, const Input *input)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SPOOL_INPUT_SOCKET,
             spool);
    struct input_header header = { .offset = input->offset, .is_last = input->is_last != 0 };
    struct iovec parts[] = { { .iov_base = &header, .iov_len = sizeof(header) },
                             { .iov_base = input->data.data, .iov_len = input->data.len } };
    if (connect(connection, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -1;
    return (int)sendmsg(connection,
                        &(struct msghdr){ .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) },
                        MSG_NOSIGNAL);
}

static void answer_failure(const struct input_server *server, const Frame *request, int problem)
{
    if (problem == ECONNREFUSED || problem == EPIPE || problem == ECONNRESET) {
        answer(server, request->request, MSG(Output, SET(ended, true)));
    } else if (problem == ENOENT) {
        bool is_live = server->handlers->is_live(server->context, request->read_run->run_id);
        answer(server, request->request, MSG(Output, SET(ended, !is_live)));
    } else {
        AUTO_FREE char *message =
            xasprintf("the agent cannot pass input on: %s", strerror(problem));
        server->handlers->send(server->context,
                               FRAME(REFUSAL, SET(request, request->request),
                                     .refusal = MSG(Refusal, SET(code, REFUSAL_CODE_UNAVAILABLE),
                                                    .message = message)));
    }
}

void input_serve(struct input_server *server, const Frame *request)
{
    const ReadRun *read = request->read_run;
    struct error err;
    if (check_id("run id", read->run_id, &err) < 0) {
        answer_failure(server, request, ENOENT);
        return;
    }
    AUTO_CLOSE int spool = spool_open(server->work_dir, read->run_id);
    int connection =
        spool < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection < 0 || send_to_shim(connection, spool, read->input) < 0) {
        answer_failure(server, request, errno);
        close_if_open(&connection);
        return;
    }
    struct delivery *delivery = NEW(struct delivery, .server = server, .request = request->request,
                                    .connection = connection);
    delivery->answered = event_new(server->base, connection, EV_READ, on_answered, delivery);
    event_add(delivery->answered, NULL);
    list_append(&server->deliveries, &delivery->link);
}

void input_drop_requests(struct input_server *server)
{
    LIST_DRAIN (delivery, &server->deliveries, struct delivery, link)
        destroy(delivery);
}

struct input_server *input_server_create(struct event_base *base, const char *work_dir,
                                         const struct channel_handlers *handlers, void *context)
{
    return NEW(struct input_server, .base = base, .work_dir = work_dir, .handlers = handlers,
               .context = context);
}

void input_server_destroy(struct input_server *server)
{
    if (server)
        input_drop_requests(server);
    free(server);
}
