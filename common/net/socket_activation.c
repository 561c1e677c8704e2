#include "common/net/socket_activation.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/net/address.h"

enum { FIRST_PASSED_FD = 3, MAX_PASSED = 16 };

static int passed[MAX_PASSED]; /* -1 once taken */
static size_t passed_count;

static bool is_listening(int fd)
{
    int listens = 0;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){ sizeof(listens) });
    return listens;
}

void socket_activation_prepare(void)
{
    bool is_for_us = strtol(text_or(getenv("LISTEN_PID"), "0"), NULL, 10) == getpid();
    long count = is_for_us ? strtol(text_or(getenv("LISTEN_FDS"), "0"), NULL, 10) : 0;
    for (int fd = FIRST_PASSED_FD; fd - FIRST_PASSED_FD < count; fd++) {
        if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
            break;
        if (is_listening(fd) && passed_count < MAX_PASSED)
            passed[passed_count++] = fd;
    }
    unsetenv("LISTEN_PID");
    unsetenv("LISTEN_FDS");
    unsetenv("LISTEN_FDNAMES");
}

static int take(size_t index)
{
    int fd = passed[index];
    passed[index] = -1;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

int socket_activation_take_tcp(uint16_t port)
{
    for (size_t i = 0; i < passed_count; i++) {
        struct address address = address_of_socket(passed[i]);
        bool is_tcp = address.any.sa_family == AF_INET || address.any.sa_family == AF_INET6;
        if (is_tcp && address_is_wildcard(&address) && address_port(&address) == port)
            return take(i);
    }
    return -1;
}

/* The two names may differ by a link, as /var/run and /run do. */
static bool is_bound_to(int fd, const struct stat *wanted)
{
    struct sockaddr_un address = { 0 };
    struct stat found;
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) - 1 });
    return address.sun_family == AF_UNIX && stat(address.sun_path, &found) == 0 &&
           found.st_dev == wanted->st_dev && found.st_ino == wanted->st_ino;
}

int socket_activation_take_unix(const char *path)
{
    struct stat wanted;
    if (stat(path, &wanted) < 0)
        return -1;
    for (size_t i = 0; i < passed_count; i++) {
        if (is_bound_to(passed[i], &wanted))
            return take(i);
    }
    return -1;
}

void socket_activation_finish(void)
{
    bool is_outdated = false;
    for (size_t i = 0; i < passed_count; i++) {
        if (passed[i] >= 0)
            is_outdated = true;
        close_if_open(&passed[i]);
    }
    passed_count = 0;
    if (is_outdated)
        log_warn("socket unit out of date reason=it listens elsewhere than the settings say "
                 "effect=nothing holds the new address while this daemon is stopped "
                 "remedy=systemctl daemon-reload; systemctl restart %s.socket",
                 program_invocation_short_name);
}
