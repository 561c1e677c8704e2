#include "common/client/connector.h"

#include <unistd.h>

#include "common/base/units.h"
#include "common/loop/worker.h"
#include "common/net/address.h"

enum { MAX_ADDRESSES = 8, SHORT_TIMEOUT_MS = 2 * SECOND_MS };

struct lookup {
    struct work_item work;
    struct connector *connector; /* NULL once the result is no longer wanted */
    char *host;
    uint16_t port;
    struct address addresses[MAX_ADDRESSES];
    int count;
    struct error problem;
};

struct connector {
    struct event_base *base;
    connector_fn *on_done;
    void *context;
    struct worker *resolver;
    struct lookup *lookup;
    struct event *connecting;
    int64_t timeout_ms;
    struct address addresses[MAX_ADDRESSES];
    int address_count;
    int next_address;
};

static int stop_waiting(struct connector *connector)
{
    int fd = connector->connecting ? event_get_fd(connector->connecting) : -1;
    event_destroy(connector->connecting);
    connector->connecting = NULL;
    return fd;
}

static void try_next_address(struct connector *connector, const char *last_error);

static void on_connected(evutil_socket_t fd, short what, void *argument)
{
    struct connector *connector = argument;
    int problem = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){ sizeof(problem) });
    stop_waiting(connector);
    if (!problem && (what & EV_WRITE)) {
        connector->on_done(connector->context, fd, NULL);
        return;
    }
    close(fd);
    AUTO_FREE char *silence =
        xasprintf("no answer for %s", format_duration(connector->timeout_ms).text);
    try_next_address(connector, problem ? strerror(problem) : silence);
}

static void try_next_address(struct connector *connector, const char *last_error)
{
    struct error err;
    while (connector->next_address < connector->address_count) {
        int fd = connect_tcp(&connector->addresses[connector->next_address++], &err);
        if (fd >= 0) {
            connector->connecting =
                event_new(connector->base, fd, EV_WRITE, on_connected, connector);
            event_after(connector->connecting, connector->timeout_ms);
            return;
        }
        last_error = strerror(err.sys);
    }
    connector->on_done(connector->context, -1, last_error);
}

static void look_up(struct work_item *work)
{
    struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    lookup->count = address_resolve(lookup->host, lookup->port, lookup->addresses, MAX_ADDRESSES,
                                    &lookup->problem);
}

static void on_looked_up(struct work_item *work)
{
    AUTO_FREE struct lookup *lookup = CONTAINER_OF(work, struct lookup, work);
    struct connector *connector = lookup->connector;
    free(lookup->host);
    if (!connector)
        return;
    connector->lookup = NULL;
    connector->address_count = lookup->count;
    memcpy(connector->addresses, lookup->addresses, sizeof(lookup->addresses));
    try_next_address(connector, lookup->problem.text);
}

void connector_stop(struct connector *connector)
{
    int fd = stop_waiting(connector);
    close_if_open(&fd);
    if (connector->lookup)
        connector->lookup->connector = NULL;
    connector->lookup = NULL;
}

void connector_start(struct connector *connector, const struct target *target)
{
    struct error err;
    connector_stop(connector);
    connector->next_address = 0;
    connector->timeout_ms = target->is_one_of_several ? SHORT_TIMEOUT_MS : DIAL_TIMEOUT_MS;
    if (target->socket_path) {
        int fd = connect_unix(target->socket_path, &err);
        connector->on_done(connector->context, fd, fd < 0 ? strerror(err.sys) : NULL);
    } else if (address_from_ip(&connector->addresses[0], target->host, target->port)) {
        connector->address_count = 1;
        try_next_address(connector, "");
    } else {
        connector->lookup =
            NEW(struct lookup, .work = { .run = look_up, .done = on_looked_up },
                .connector = connector, .host = xstrdup(target->host), .port = target->port);
        worker_submit(connector->resolver, &connector->lookup->work);
    }
}

struct connector *connector_create(struct event_base *base, connector_fn *on_done, void *context)
{
    return NEW(struct connector, .base = base, .on_done = on_done, .context = context,
               .resolver = worker_create(base));
}

void connector_destroy(struct connector *connector)
{
    if (!connector)
        return;
    connector_stop(connector);
    worker_destroy(connector->resolver);
    free(connector);
}
