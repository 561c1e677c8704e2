#include "common/daemon/sd_notify.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/loop/loop.h"
#include "common/net/socket_activation.h"

enum { FEEDS_PER_TIMEOUT = 4 };

/* The protocol is one datagram of text, which is not worth a dependency on libsystemd. */
static struct sockaddr_un manager = { .sun_family = AF_UNIX };
static socklen_t manager_length;
static int64_t watchdog_ms;

void sd_notify_prepare(void)
{
    const char *path = text_or(getenv("NOTIFY_SOCKET"), "");
    const char *pid = getenv("WATCHDOG_PID");
    size_t length = strlen(path);
    if ((*path == '/' || *path == '@') && length < sizeof(manager.sun_path)) {
        memcpy(manager.sun_path, path, length);
        manager.sun_path[0] = (char)(*path == '@' ? '\0' : *path);
        manager_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    }
    if (!pid || strtol(pid, NULL, 10) == getpid())
        watchdog_ms = strtoll(text_or(getenv("WATCHDOG_USEC"), "0"), NULL, 10) / 1000;
    socket_activation_prepare();
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_PID");
    unsetenv("WATCHDOG_USEC");
}

static void notify(int fd, const char *message)
{
    if (fd >= 0)
        sendto(fd, message, strlen(message), MSG_NOSIGNAL, (const struct sockaddr *)&manager,
               manager_length);
}

static void feed_watchdog(CALLBACK_OF(socket))
{
    notify(*(const int *)socket, "WATCHDOG=1");
}

void sd_notify_run_loop(struct event_base *base)
{
    AUTO_CLOSE int fd =
        manager_length ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0) : -1;
    struct event *watchdog = event_new(base, -1, EV_PERSIST, feed_watchdog, &fd);
    if (fd >= 0 && watchdog_ms >= FEEDS_PER_TIMEOUT)
        event_after(watchdog, watchdog_ms / FEEDS_PER_TIMEOUT);
    socket_activation_finish();
    notify(fd, "READY=1");
    event_base_dispatch(base);
    notify(fd, "STOPPING=1");
    event_free(watchdog);
}
