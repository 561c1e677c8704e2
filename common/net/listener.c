#include <assert.h>
#include <errno.h>
#include <event2/listener.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/listener_internal.h"
#include "common/net/socket_activation.h"
#include "common/net/socket_owner.h"

enum { MAX_LOGGED_PER_SECOND = 20, ACCEPT_PAUSE_MS = 100, SPARE_DESCRIPTORS = 64 };
enum { SLOW_HANDSHAKE_MS = SECOND_MS };

#define LIMIT(member) offsetof(struct listener_limits, member)

const struct flag listener_flags[] = {
    { "max_connections", FLAG_INTEGER, LIMIT(max_connections), "100000",
      "Connections at one time, or fewer if the limit on open files is lower.", .minimum = 1 },
    { "max_pending_connections", FLAG_INTEGER, LIMIT(max_pending_connections), "512",
      "Connections from one address or local user that are not yet authenticated.", .minimum = 1 },
    { "max_connection_rate", FLAG_INTEGER, LIMIT(max_connection_rate), "2000",
      "New connections a second from one address or local user.", .minimum = 1 },
    { "handshake_timeout", FLAG_DURATION, LIMIT(handshake_timeout_ms), "10s",
      "How long a new connection has to authenticate.", .minimum = 1 },
    { "stall_timeout", FLAG_DURATION, LIMIT(stall_timeout_ms), "30s",
      "Disconnect a caller that has a backlog and reads nothing for this long.", .minimum = 1 },
    { "max_backlog", FLAG_SIZE, LIMIT(max_backlog), "256M",
      "Disconnect a caller at once when this much is waiting for it.", .minimum = MIB },
    { "max_request_size", FLAG_SIZE, LIMIT(max_request_size), "256M",
      "The largest HTTP request body taken from an authenticated caller.", .minimum = MIB },
    { 0 },
};

static int64_t count_event(struct rate *rate)
{
    int64_t second = clock_monotonic_ms() / SECOND_MS;
    if (rate->second != second)
        *rate = (struct rate){ .second = second };
    return ++rate->count;
}

void listener_log_refusal(struct listener *listener, const char *source, const char *reason)
{
    int64_t count = count_event(&listener->logged);
    if (count <= MAX_LOGGED_PER_SECOND)
        log_warn("caller refused from=%s reason=%s%s", source, reason,
                 count == MAX_LOGGED_PER_SECOND
                     ? " (further refusals in this second are not logged)"
                     : "");
}

static void forget_idle_sources(struct listener *listener, int64_t before_second)
{
    LIST_DRAIN (source, &listener->idle_sources, struct source, idle_link) {
        if (source->arrivals.second >= before_second)
            break;
        list_remove(&source->idle_link);
        map_remove(&listener->sources, source->name);
        free(source->name);
        free(source);
    }
}

static struct source *acquire_source(struct listener *listener, const char *name)
{
    forget_idle_sources(listener, clock_monotonic_ms() / SECOND_MS);
    struct source *source = map_get(&listener->sources, name);
    if (!source) {
        source = NEW(struct source, .name = xstrdup(name));
        map_put(&listener->sources, source->name, source);
    }
    list_remove(&source->idle_link);
    source->connections++;
    return source;
}

void listener_release_source(struct listener *listener, struct source *source)
{
    assert(source->connections > 0);
    source->connections--;
    if (source->connections == 0)
        list_append(&listener->idle_sources, &source->idle_link);
}

/* Many users and an agent can share an address, so a slow handshake is closed to admit a new
 * one. */
static int make_room_for_handshake(const struct listener *listener, const struct source *source,
                                   struct error *err)
{
    if ((int64_t)source->pending.count < listener->limits.max_pending_connections)
        return 0;
    error_set(err,
              "%s has %zu connections that are not authenticated yet (--max_pending_connections)",
              source->name, source->pending.count);
    struct connection *slow = connection_pending_for(source, SLOW_HANDSHAKE_MS);
    if (!slow)
        return -1;
    connection_evict(slow, err->text);
    return 0;
}

static int apply_limits(struct listener *listener, struct source *source, struct error *err)
{
    const struct listener_limits *limits = &listener->limits;
    if (count_event(&source->arrivals) > limits->max_connection_rate)
        return error_set(
            err, "more than %" PRId64 " connections a second from %s (--max_connection_rate)",
            limits->max_connection_rate, source->name);
    return make_room_for_handshake(listener, source, err) < 0 ? -1
                                                              : listener_make_room(listener, err);
}

/* A flood of connections ends up here, so this does no handshake and keeps no memory. */
void listener_send_refusal(int fd, bool on_unix_socket, const char *reason)
{
    AUTO_BUF struct buf answer = { 0 };
    char unread[4096];
    connection_encode_refusal(&answer, on_unix_socket ? CONNECTION_FRAMES : CONNECTION_UNKNOWN,
                              REFUSAL_CODE_LIMIT, reason);
    send(fd, answer.data, answer.length, MSG_NOSIGNAL);
    recv(fd, unread, sizeof(unread), 0);
}

static bool is_served(const struct listener *listener, int fd)
{
    struct address called = address_of_socket(fd);
    struct ip_text ip = address_ip(&called);
    return text_equal(ip.text, address_ip(&listener->served).text) ||
           text_equal(ip.text, "127.0.0.1");
}

static void on_accept(struct evconnlistener *acceptor, evutil_socket_t fd, struct sockaddr *from,
                      int length, void *argument)
{
    struct listener *listener = argument;
    if (acceptor == listener->wildcard_acceptor && !is_served(listener, fd)) {
        close(fd);
        return;
    }
    struct connection_info info = { .on_unix_socket = from->sa_family == AF_UNIX };
    AUTO_FREE char *name = NULL;
    uid_t owner;
    /* A socket from systemd does not have these options to hand down. */
    if (!info.on_unix_socket)
        tune_tcp(fd);
    if (info.on_unix_socket) {
        struct ucred peer = { .uid = (uid_t)-1 };
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
        info.uid = peer.uid;
        name = xasprintf("uid %u", peer.uid);
    } else if (socket_owner(fd, &owner)) {
        name = xasprintf("uid %u", owner);
    } else {
        struct address address = { 0 };
        memcpy(&address.v6, from, MIN((size_t)length, sizeof(address.v6)));
        name = xstrdup(address_ip(&address).text);
    }

    struct error err;
    struct source *source = acquire_source(listener, name);
    info.source = source->name;
    if (apply_limits(listener, source, &err) == 0) {
        connection_start(listener, fd, source, info);
        return;
    }
    listener_send_refusal(fd, info.on_unix_socket, err.text);
    close(fd);
    listener_log_refusal(listener, info.source, err.text);
    listener_release_source(listener, source);
}

/* Pauses accepting. Without descriptors or memory, the socket would be ready again at once, for
 * ever. */
static void on_accept_error(struct evconnlistener *acceptor, void *argument)
{
    struct listener *listener = argument;
    log_error("cannot accept connections reason=%s", strerror(errno));
    evconnlistener_disable(acceptor);
    event_after(listener->resume_accepting, ACCEPT_PAUSE_MS);
}

static void resume_accepting(CALLBACK_OF(argument))
{
    struct listener *listener = argument;
    for (size_t i = 0; i < listener->acceptor_count; i++)
        evconnlistener_enable(listener->acceptors[i]);
}

static int add_acceptor(struct listener *listener, int fd)
{
    if (fd < 0)
        return -1;
    assert(listener->acceptor_count < COUNT_OF(listener->acceptors));
    struct evconnlistener *acceptor = evconnlistener_new(
        listener->base, on_accept, listener, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(acceptor, on_accept_error);
    listener->acceptors[listener->acceptor_count++] = acceptor;
    return fd;
}

static int listen_on(struct listener *listener, const char *ip, uint16_t port,
                     struct address *bound, struct error *err)
{
    if (!address_from_ip(bound, ip, port))
        return error_about_flag(err, "ip", ": '%s' is not an IP address", ip);
    int fd = add_acceptor(listener, listen_tcp(bound, err));
    if (fd < 0)
        return -1;
    *bound = address_of_socket(fd);
    return address_port(bound);
}

/* systemd holds the port on every address, so that a change of --ip needs no new socket. */
static bool listen_on_passed_port(struct listener *listener, const char *ip, uint16_t port)
{
    if (add_acceptor(listener, socket_activation_take_tcp(port)) < 0)
        return false;
    if (ip && address_from_ip(&listener->served, ip, port) &&
        !address_is_wildcard(&listener->served))
        listener->wildcard_acceptor = listener->acceptors[listener->acceptor_count - 1];
    return true;
}

int listener_listen_tcp(struct listener *listener, const char *ip, uint16_t port, struct error *err)
{
    if (listen_on_passed_port(listener, ip, port))
        return port;
    struct address bound;
    int result = listen_on(listener, ip ? ip : "::", port, &bound, err);
    if (result < 0 && !ip && err->sys != EADDRINUSE)
        return listen_on(listener, "0.0.0.0", port, &bound, err);
    if (result < 0 || address_is_wildcard(&bound) ||
        text_equal(address_ip(&bound).text, "127.0.0.1"))
        return result;
    return listen_on(listener, "127.0.0.1", (uint16_t)result, &bound, err);
}

int listener_listen_at(struct listener *listener, const struct address *address, struct error *err)
{
    return add_acceptor(listener, listen_tcp(address, err)) < 0 ? -1 : 0;
}

int listener_listen_unix(struct listener *listener, const char *path, struct error *err)
{
    if (add_acceptor(listener, socket_activation_take_unix(path)) >= 0)
        return 0;
    if (add_acceptor(listener, listen_unix(path, err)) < 0)
        return -1;
    listener->socket_path = xstrdup(path);
    return 0;
}

void listener_set_tls(struct listener *listener, SSL_CTX *tls)
{
    SSL_CTX_free(listener->tls);
    listener->tls = tls;
}

struct listener *listener_create(struct event_base *base, const struct listener_limits *limits,
                                 listener_arrival_fn *on_arrival, void *context)
{
    struct listener *listener = NEW(struct listener, .base = base, .limits = *limits,
                                    .on_arrival = on_arrival, .context = context);
    int64_t descriptors = process_raise_file_limit();
    listener->limits.max_connections =
        MIN(limits->max_connections, MAX(descriptors - SPARE_DESCRIPTORS, 1));
    listener->resume_accepting = evtimer_new(base, resume_accepting, listener);
    return listener;
}

void listener_destroy(struct listener *listener)
{
    if (!listener)
        return;
    for (size_t i = 0; i < listener->acceptor_count; i++)
        evconnlistener_free(listener->acceptors[i]);
    if (listener->socket_path)
        unlink(listener->socket_path);
    connection_destroy_all(listener);
    forget_idle_sources(listener, INT64_MAX);
    map_free(&listener->sources);
    connection_groups_free(&listener->users);
    connection_groups_free(&listener->unidentified);
    event_free(listener->resume_accepting);
    SSL_CTX_free(listener->tls);
    free(listener->socket_path);
    free(listener);
}
