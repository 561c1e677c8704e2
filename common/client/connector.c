#include "common/client/connector.h"

#include <unistd.h>

#include "common/base/units.h"
#include "common/net/address.h"
#include "common/net/worker.h"

enum { MAX_ADDRESSES = 8 };

struct connector {
    struct event_base *base;
    const struct destination *destination;
    connector_fn *on_done; /* NULL once it is being destroyed */
    void *context;
    struct event *connecting;

    /* The resolver's during a look-up. */
    struct worker *resolver;
    struct job lookup;
    struct address addresses[MAX_ADDRESSES];
    int address_count;
    int next_address;
    struct error lookup_problem;
};

static int stop_waiting(struct connector *connector)
{
    int fd = connector->connecting ? event_get_fd(connector->connecting) : -1;
    event_destroy(connector->connecting);
    connector->connecting = NULL;
    return fd;
}

static void try_next_address(struct connector *connector, const char *last_trouble);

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
    AUTO_FREE char *silence = xasprintf("no answer for %s", format_duration(DIAL_TIMEOUT_MS).text);
    try_next_address(connector, problem ? strerror(problem) : silence);
}

static void try_next_address(struct connector *connector, const char *last_trouble)
{
    struct error err;
    while (connector->next_address < connector->address_count) {
        int fd = connect_tcp(&connector->addresses[connector->next_address++], &err);
        if (fd >= 0) {
            connector->connecting =
                event_new(connector->base, fd, EV_WRITE, on_connected, connector);
            event_after(connector->connecting, DIAL_TIMEOUT_MS);
            return;
        }
        last_trouble = strerror(err.sys);
    }
    connector->on_done(connector->context, -1, last_trouble);
}

static void look_up(struct job *job)
{
    struct connector *connector = CONTAINER_OF(job, struct connector, lookup);
    connector->address_count =
        address_resolve(connector->destination->host, connector->destination->port,
                        connector->addresses, MAX_ADDRESSES, &connector->lookup_problem);
}

static void on_looked_up(struct job *job)
{
    struct connector *connector = CONTAINER_OF(job, struct connector, lookup);
    if (connector->on_done)
        try_next_address(connector, connector->lookup_problem.text);
}

void connector_start(struct connector *connector)
{
    const struct destination *destination = connector->destination;
    struct error err;
    connector->next_address = 0;
    if (destination->socket_path) {
        int fd = connect_unix(destination->socket_path, &err);
        connector->on_done(connector->context, fd, fd < 0 ? strerror(err.sys) : NULL);
    } else if (address_from_ip(&connector->addresses[0], destination->host, destination->port)) {
        connector->address_count = 1;
        try_next_address(connector, "");
    } else {
        worker_submit(connector->resolver, &connector->lookup);
    }
}

struct connector *connector_create(struct event_base *base, const struct destination *destination,
                                   connector_fn *on_done, void *context)
{
    return NEW(struct connector, base, destination, on_done, context,
               .resolver = worker_create(base), .lookup = { .run = look_up, .done = on_looked_up });
}

void connector_destroy(struct connector *connector)
{
    if (!connector)
        return;
    int fd = stop_waiting(connector);
    close_if_open(&fd);
    connector->on_done = NULL;
    worker_destroy(connector->resolver);
    free(connector);
}
