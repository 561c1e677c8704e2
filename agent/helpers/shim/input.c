#include "agent/helpers/shim/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/alloc.h"

enum { WAITING_CONNECTIONS = 4 };

int input_open(struct input *input, const char *run_id)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), SPOOL_DIRECTORY "/%s/" SPOOL_INPUT_SOCKET,
             run_id);
    unlink(address.sun_path);
    input->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (input->listener < 0 ||
        bind(input->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(input->listener, WAITING_CONNECTIONS) < 0 || pipe2(input->pipe, O_CLOEXEC) < 0)
        return -1;
    return fcntl(input->pipe[1], F_SETFL, O_NONBLOCK);
}

struct pollfd input_awaits(const struct input *input)
{
    if (input->passed < input->length)
        return (struct pollfd){ .fd = input->pipe[1], .events = POLLOUT };
    return (struct pollfd){ .fd = input->connection >= 0 ? input->connection : input->listener,
                            .events = POLLIN };
}

static void take_piece(struct input *input)
{
    struct input_header header;
    if (!input->piece)
        input->piece = xmalloc(SPOOL_INPUT_PIECE);
    struct iovec parts[] = { { &header, sizeof(header) }, { input->piece, SPOOL_INPUT_PIECE } };
    ssize_t got = readv(input->connection, parts, COUNT_OF(parts));
    if (got < 0 && errno == EAGAIN)
        return;
    size_t length = (size_t)got - sizeof(header);
    bool is_next = got >= (ssize_t)sizeof(header) && !input->has_ended &&
                   header.offset <= input->taken && input->taken - header.offset <= length;
    if (is_next) {
        input->passed = input->taken - header.offset;
        input->length = length;
        input->taken = header.offset + length;
        input->has_ended = header.is_last;
    }
    send(input->connection, &input->taken, sizeof(input->taken), MSG_NOSIGNAL);
    close_if_open(&input->connection);
}

void input_step(struct input *input)
{
    if (input->passed < input->length) {
        ssize_t put =
            write(input->pipe[1], input->piece + input->passed, input->length - input->passed);
        input->passed += (size_t)MAX(put, 0);
    } else if (input->connection >= 0) {
        take_piece(input);
    } else {
        input->connection = accept4(input->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    }
    if (input->has_ended && input->passed == input->length)
        close_if_open(&input->pipe[1]);
}

uint64_t input_consumed(const struct input *input)
{
    int unread = 0;
    ioctl(input->pipe[0], FIONREAD, &unread);
    uint64_t piped = input->taken - (input->length - input->passed);
    return piped - MIN((uint64_t)unread, piped);
}
