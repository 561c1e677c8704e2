#include "agent/api/executor_endpoint.h"

#include <errno.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/net/address.h"

/* IANA has not assigned this port, and it is below the range that NFS and bindresvport(3) choose
 * from. */
enum { EXECUTOR_PORT = 305 };

static void warn_if_unprivileged(void)
{
    struct error absent;
    AUTO_FREE char *first =
        file_read_text("/proc/sys/net/ipv4/ip_unprivileged_port_start", &absent);
    if (first && strtol(first, NULL, 10) <= EXECUTOR_PORT)
        log_warn("executors' port is not privileged port=%d effect=any user can pose as this agent "
                 "while it is down remedy=raise net.ipv4.ip_unprivileged_port_start",
                 EXECUTOR_PORT);
}

const char *executor_endpoint_open(struct listener *listener, uint16_t agent_port,
                                   struct arena *arena, struct error *err)
{
    /* Every agent of a host has its own port, and so gets a loopback address of its own. */
    const char *ip = arena_printf(arena, "127.77.%d.%d", agent_port / 256, agent_port % 256);
    struct address address;
    address_from_ip(&address, ip, EXECUTOR_PORT);
    if (geteuid() == 0 && listener_listen_at(listener, &address, err) == 0) {
        warn_if_unprivileged();
        return arena_printf(arena, "%s:%d", ip, EXECUTOR_PORT);
    }
    if (geteuid() != 0 || err->sys == EACCES)
        return arena_printf(arena, "127.0.0.1:%u", agent_port);
    error_wrap(err, "open the endpoint for executors");
    return NULL;
}
