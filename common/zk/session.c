/* Keeps a ZooKeeper session connected: it resolves the servers on a worker, drives the client
 * library from the loop, and starts again when the session expires or no server answers. */
#include <fcntl.h>
#include <pthread.h>

#include "common/base/text.h"
#include "common/zk/session_internal.h"

enum { CONNECT_TIMEOUT_MS = 2 * SECOND_MS, MAX_ADDRESSES = 8, REPLIES_PER_TURN = 500 };

/* The library would look names up itself, on the loop and at every turn, so it is given numbers. */
static void look_up(struct work_item *work)
{
    struct zk *zk = CONTAINER_OF(work, struct zk, lookup);
    const struct endpoints *servers = &zk->url->servers;
    size_t total = 0;
    size_t last = 0;
    buf_truncate(&zk->addresses, 0);
    for (size_t i = 0; i < servers->count; i++) {
        const struct endpoint *server = &servers->items[(zk->first_server + i) % servers->count];
        struct address found[MAX_ADDRESSES];
        int count =
            address_resolve(server->host, server->port, found, MAX_ADDRESSES, &zk->lookup_error);
        for (int j = 0; j < count; j++, total++) {
            buf_separate(&zk->addresses, ",");
            last = zk->addresses.length;
            buf_printf(&zk->addresses, "%s:%u", address_ip(&found[j]).text, server->port);
        }
    }
    /* The library moves on by two addresses at each failure, and pauses only after the last. Given
     * an even number it would try one half of them without rest, so the last is repeated. */
    if (total && total % 2 == 0) {
        AUTO_FREE char *again = xstrdup(zk->addresses.data + last);
        buf_printf(&zk->addresses, ",%s", again);
    }
}

static void report_lost(struct zk *zk, const char *cause)
{
    AUTO_FREE char *why = xasprintf("cannot reach ZooKeeper at %s%s%s", zk->url->shown,
                                    cause ? ": " : "", text_or(cause, ""));
    zk->handlers->on_lost(zk->context, why);
}

static void send_credentials(const struct zk *zk)
{
    const char *const all[] = { zk->url->credentials, zk->owner, zk->other };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i])
            zoo_add_auth(zk->handle, "digest", all[i], (int)strlen(all[i]), NULL, NULL);
    }
    event_soon(zk->io_event);
}

void zk_set_credentials(struct zk *zk, const char *owner, const char *other)
{
    replace_string(&zk->owner, owner);
    replace_string(&zk->other, other);
    zk->has_had_other |= other != NULL;
    if (zk->handle)
        send_credentials(zk);
}

static void on_looked_up(struct work_item *work)
{
    struct zk *zk = CONTAINER_OF(work, struct zk, lookup);
    zk->is_looking_up = false;
    if (!zk->handlers) /* it is being destroyed */
        return;
    if (!zk->addresses.length) {
        report_lost(zk, zk->lookup_error.text);
        return;
    }
    zk->handle = zookeeper_init(zk->addresses.data, NULL, (int)zk->timeout_ms, NULL, zk, 0);
    if (!zk->handle)
        return;
    zoo_set_servers_resolution_delay(zk->handle, -1);
    send_credentials(zk);
}

static void close_handle(struct zk *zk)
{
    zk->is_connected = false;
    event_del(zk->io_event);
    if (zk->handle)
        zookeeper_close(zk->handle);
    zk->handle = NULL;
}

static void restart_session(struct zk *zk)
{
    close_handle(zk);
    zk->started_ms = clock_monotonic_ms();
    event_after(zk->connect_timer, CONNECT_TIMEOUT_MS);
    if (!zk->is_looking_up)
        worker_submit(zk->resolver, &zk->lookup);
    zk->is_looking_up = true;
}

/* The library never gives a session up by itself. But the servers may have moved, or have lost
 * their data, and then they refuse for ever a client that has seen more than they have. */
static void on_connect_timeout(CALLBACK_OF(argument))
{
    struct zk *zk = argument;
    bool has_servers = zk->handle || zk->is_looking_up;
    /* The library waits long for a silent server. With no session to lose, another goes first. */
    if (zk->handle && !zoo_client_id(zk->handle)->client_id) {
        zk->silent_servers++;
        if (zk->silent_servers < zk->url->servers.count) {
            zk->first_server++;
            restart_session(zk);
            return;
        }
    }
    event_after(zk->connect_timer, CONNECT_TIMEOUT_MS);
    if (!has_servers || clock_monotonic_ms() - zk->started_ms > 2 * zk->timeout_ms)
        restart_session(zk);
    if (has_servers)
        report_lost(zk, NULL);
}

static void note_state(struct zk *zk)
{
    bool was_connected = zk->is_connected;
    zk->is_connected = zoo_state(zk->handle) == ZOO_CONNECTED_STATE;
    if (zk->is_connected == was_connected)
        return;
    zk->started_ms = clock_monotonic_ms();
    if (zk->is_connected) {
        zk->connections++;
        zk->silent_servers = 0;
        event_del(zk->connect_timer);
        zk->handlers->on_connected(zk->context);
    } else {
        event_after(zk->connect_timer, CONNECT_TIMEOUT_MS);
        report_lost(zk, NULL);
    }
}

/* The library reads one reply in each call. */
static void process(struct zk *zk, short what)
{
    int events = (what & EV_READ ? ZOOKEEPER_READ : 0) | (what & EV_WRITE ? ZOOKEEPER_WRITE : 0);
    for (int replies = 0; events && replies < REPLIES_PER_TURN; replies++) {
        bool may_have_more = zookeeper_process(zk->handle, events) == ZOK;
        note_state(zk);
        events = may_have_more && zk->is_connected ? events & ZOOKEEPER_READ : 0;
    }
}

static void on_io(evutil_socket_t unused UNUSED, short what, void *argument)
{
    struct zk *zk = argument;
    int fd = -1;
    int interest = 0;
    struct timeval wait = { 0 };
    process(zk, what);
    event_del(zk->io_event);
    int code = zookeeper_interest(zk->handle, &fd, &interest, &wait);
    note_state(zk);
    if (is_unrecoverable(zk->handle)) {
        restart_session(zk);
        return;
    }
    if (code != ZOK)
        fd = -1;
    if (fd >= 0 && !zk->is_connected)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    int events =
        (interest & ZOOKEEPER_READ ? EV_READ : 0) | (interest & ZOOKEEPER_WRITE ? EV_WRITE : 0);
    /* A handler may have made a request since the library was asked. */
    bool is_due = event_pending(zk->io_event, EV_TIMEOUT, NULL);
    event_del(zk->io_event);
    event_assign(zk->io_event, zk->base, fd, (short)(fd < 0 ? 0 : events), on_io, zk);
    event_add(zk->io_event, is_due ? &(struct timeval){ 0 } : &wait);
}

static void set_library_up(void)
{
    zoo_deterministic_conn_order(true);
    zoo_set_debug_level(0);
}

struct zk *zk_create(struct event_base *base, const struct zk_url *url, int64_t timeout_ms,
                     const struct zk_handlers *handlers, void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_library_up);
    struct zk *zk =
        NEW(struct zk, .base = base, .url = url, .timeout_ms = timeout_ms, .handlers = handlers,
            .context = context, .first_server = random_seed() % url->servers.count,
            .resolver = worker_create(base), .lookup = { .run = look_up, .done = on_looked_up });
    zk->io_event = evtimer_new(base, on_io, zk);
    zk->connect_timer = evtimer_new(base, on_connect_timeout, zk);
    restart_session(zk);
    return zk;
}

void zk_destroy(struct zk *zk)
{
    if (!zk)
        return;
    zk->handlers = NULL;
    worker_destroy(zk->resolver);
    close_handle(zk);
    event_free(zk->io_event);
    event_free(zk->connect_timer);
    buf_free(&zk->addresses);
    free(zk->owner);
    free(zk->other);
    free(zk);
}

bool zk_is_connected(const struct zk *zk)
{
    return zk->is_connected;
}

int64_t zk_timeout_ms(const struct zk *zk)
{
    return zk->handle ? zoo_recv_timeout(zk->handle) : zk->timeout_ms;
}
