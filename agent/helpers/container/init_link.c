#include "agent/helpers/container/init_link.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/runtime/report.h"
#include "common/base/file.h"

/* The path is relative, so that it fits. Only root and the container can get at the socket,
 * whatever its mode. */
int init_link_listen(const struct container_context *context, struct error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s/socket", CONTAINERS_DIRECTORY,
             context->start.run_id);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
        chmod(address.sun_path, 0666) == 0 && listen(fd, 1) == 0)
        return fd;
    error_sys(err, errno, "listen at %s", address.sun_path);
    close_if_open(&fd);
    return -1;
}

static int send_descriptors(const struct container_context *context, int link)
{
    int descriptors[INIT_MAX_DESCRIPTORS] = { STDOUT_FILENO, STDERR_FILENO };
    size_t count = 2;
    if (packet_flag(&context->start, KEY_HAS_INPUT))
        descriptors[count++] = CONTAINER_INPUT_FD;
    if (context->identity == AS_NAMESPACE_ROOT)
        descriptors[count++] = context->user_namespace;
    size_t size = count * sizeof(int);
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(descriptors))];
    } control = {
        .header = { .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS }
    };
    char byte = 0;
    memcpy(CMSG_DATA(&control.header), descriptors, size);
    return (int)sendmsg(
        link,
        &(struct msghdr){ .msg_iov = &(struct iovec){ .iov_base = &byte, .iov_len = 1 },
                          .msg_iovlen = 1,
                          .msg_control = &control,
                          .msg_controllen = CMSG_SPACE(size) },
        MSG_NOSIGNAL);
}

int init_link_open(const struct container_context *context, int listener, int init,
                   const struct buf *packet, struct error *err)
{
    struct pollfd sources[] = { { listener, POLLIN }, { init, POLLIN } };
    if (poll(sources, COUNT_OF(sources), -1) < 0 || !sources[0].revents)
        return error_set(err, "its container's first process ended at once");
    int link = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (link >= 0 && send_descriptors(context, link) >= 0 &&
        write_all(link, packet->data, packet->length) == 0)
        return link;
    error_sys(err, errno, "pass the command into its container");
    close_if_open(&link);
    return -1;
}

bool init_link_receive(int link, struct init_event *event)
{
    bool is_whole = recv(link, event, sizeof(*event), MSG_WAITALL) == (ssize_t)sizeof(*event);
    event->failure.text[sizeof(event->failure.text) - 1] = '\0';
    return is_whole;
}
