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

void listener_log_refusal(struct listener *gate, const char *source, const char *reason)
{
    int64_t count = count_event(&gate->logged);
    if (count <= MAX_LOGGED_PER_SECOND)
        log_warn("caller refused from=%s reason=%s%s", source, reason,
                 count == MAX_LOGGED_PER_SECOND
                     ? " (further refusals in this second are not logged)"
                     : "");
}

static void forget_idle_sources(struct listener *gate, int64_t before_second)
{
    LIST_DRAIN (source, &gate->idle_sources, struct source, idle_link) {
        if (source->arrivals.second >= before_second)
            break;
        list_remove(&source->idle_link);
        map_remove(&gate->sources, source->name);
        free(source->name);
        free(source);
    }
}

static struct source *acquire_source(struct listener *gate, const char *name)
{
    forget_idle_sources(gate, clock_monotonic_ms() / SECOND_MS);
    struct source *source = map_get(&gate->sources, name);
    if (!source) {
        source = NEW(struct source, .name = xstrdup(name));
        map_put(&gate->sources, source->name, source);
    }
    list_remove(&source->idle_link);
    source->connections++;
    return source;
}

void listener_release_source(struct listener *gate, struct source *source)
{
    if (--source->connections == 0)
        list_append(&gate->idle_sources, &source->idle_link);
}

/* Many users and an agent can share an address, so a caller that has had its time makes way. */
static int make_room_for_handshake(const struct listener *gate, const struct source *source,
                                   struct error *err)
{
    if ((int64_t)source->pending.count < gate->limits.max_pending_connections)
        return 0;
    error_set(err,
              "%s has %zu connections that are not authenticated yet (--max_pending_connections)",
              source->name, source->pending.count);
    struct caller *slow = caller_pending_for(source, SLOW_HANDSHAKE_MS);
    if (!slow)
        return -1;
    caller_evict(slow, err->text);
    return 0;
}

static int apply_limits(struct listener *gate, struct source *source, struct error *err)
{
    const struct listener_limits *limits = &gate->limits;
    if (count_event(&source->arrivals) > limits->max_connection_rate)
        return error_set(
            err, "more than %" PRId64 " connections a second from %s (--max_connection_rate)",
            limits->max_connection_rate, source->name);
    return make_room_for_handshake(gate, source, err) < 0 ? -1 : listener_make_room(gate, err);
}

/* Without a handshake or any memory kept: this is what a flood meets. */
void listener_send_refusal(int fd, bool on_unix_socket, const char *reason)
{
    AUTO_BUF struct buf answer = { 0 };
    char unread[4096];
    refusal_encode(&answer, on_unix_socket ? CALLER_FRAMES : CALLER_UNKNOWN, REFUSAL_CODE_LIMIT,
                   reason);
    send(fd, answer.data, answer.length, MSG_NOSIGNAL);
    recv(fd, unread, sizeof(unread), 0);
}

static bool is_served(const struct listener *gate, int fd)
{
    struct address called = address_of_socket(fd);
    struct ip_text ip = address_ip(&called);
    return text_equal(ip.text, address_ip(&gate->served).text) || text_equal(ip.text, "127.0.0.1");
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
                      int length, void *argument)
{
    struct listener *gate = argument;
    if (listener == gate->wide_listener && !is_served(gate, fd)) {
        close(fd);
        return;
    }
    struct caller_facts facts = { .on_unix_socket = from->sa_family == AF_UNIX };
    AUTO_FREE char *name = NULL;
    uid_t owner;
    /* A listener from systemd does not have these options to hand down. */
    if (!facts.on_unix_socket)
        tune_tcp(fd);
    if (facts.on_unix_socket) {
        struct ucred peer = { .uid = (uid_t)-1 };
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
        facts.uid = peer.uid;
        name = xasprintf("uid %u", peer.uid);
    } else if (socket_owner(fd, &owner)) {
        name = xasprintf("uid %u", owner);
    } else {
        struct address address = { 0 };
        memcpy(&address.v6, from, MIN((size_t)length, sizeof(address.v6)));
        name = xstrdup(address_ip(&address).text);
    }

    struct error err;
    struct source *source = acquire_source(gate, name);
    facts.source = source->name;
    if (apply_limits(gate, source, &err) == 0) {
        caller_start(gate, fd, source, facts);
        return;
    }
    listener_send_refusal(fd, facts.on_unix_socket, err.text);
    close(fd);
    listener_log_refusal(gate, facts.source, err.text);
    listener_release_source(gate, source);
}

/* Out of descriptors or memory: the listener would be ready again at once, for ever. */
static void on_accept_error(struct evconnlistener *listener, void *argument)
{
    struct listener *gate = argument;
    log_error("cannot accept connections reason=%s", strerror(errno));
    evconnlistener_disable(listener);
    event_after(gate->resume_accepting, ACCEPT_PAUSE_MS);
}

static void resume_accepting(CALLBACK_OF(argument))
{
    struct listener *gate = argument;
    for (size_t i = 0; i < gate->listener_count; i++)
        evconnlistener_enable(gate->listeners[i]);
}

static int add_listener(struct listener *gate, int fd)
{
    if (fd < 0)
        return -1;
    struct evconnlistener *listener = evconnlistener_new(
        gate->base, on_accept, gate, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(listener, on_accept_error);
    gate->listeners[gate->listener_count++] = listener;
    return fd;
}

static int listen_on(struct listener *gate, const char *ip, uint16_t port, struct address *bound,
                     struct error *err)
{
    if (!address_from_ip(bound, ip, port))
        return error_set(err, "--ip: '%s' is not an IP address", ip);
    int fd = add_listener(gate, listen_tcp(bound, err));
    if (fd < 0)
        return -1;
    *bound = address_of_socket(fd);
    return address_port(bound);
}

/* systemd holds the port on every address, so that a change of --ip needs no new socket. */
static bool listen_on_passed_port(struct listener *gate, const char *ip, uint16_t port)
{
    if (add_listener(gate, activation_take_tcp(port)) < 0)
        return false;
    if (ip && address_from_ip(&gate->served, ip, port) && !address_is_wildcard(&gate->served))
        gate->wide_listener = gate->listeners[gate->listener_count - 1];
    return true;
}

int listener_listen_tcp(struct listener *gate, const char *ip, uint16_t port, struct error *err)
{
    if (listen_on_passed_port(gate, ip, port))
        return port;
    struct address bound;
    int result = listen_on(gate, ip ? ip : "::", port, &bound, err);
    if (result < 0 && !ip && err->sys != EADDRINUSE)
        return listen_on(gate, "0.0.0.0", port, &bound, err);
    if (result < 0 || address_is_wildcard(&bound) ||
        text_equal(address_ip(&bound).text, "127.0.0.1"))
        return result;
    return listen_on(gate, "127.0.0.1", (uint16_t)result, &bound, err);
}

int listener_listen_at(struct listener *gate, const struct address *address, struct error *err)
{
    return add_listener(gate, listen_tcp(address, err)) < 0 ? -1 : 0;
}

int listener_listen_unix(struct listener *gate, const char *path, struct error *err)
{
    if (add_listener(gate, activation_take_unix(path)) >= 0)
        return 0;
    if (add_listener(gate, listen_unix(path, err)) < 0)
        return -1;
    gate->socket_path = xstrdup(path);
    return 0;
}

void listener_set_tls(struct listener *gate, SSL_CTX *tls)
{
    SSL_CTX_free(gate->tls);
    gate->tls = tls;
}

struct listener *listener_create(struct event_base *base, const struct listener_limits *limits,
                                 listener_arrival_fn *on_arrival, void *context)
{
    struct listener *gate = NEW(struct listener, .base = base, .limits = *limits,
                                .on_arrival = on_arrival, .context = context);
    int64_t descriptors = process_raise_file_limit();
    gate->limits.max_connections =
        MIN(limits->max_connections, MAX(descriptors - SPARE_DESCRIPTORS, 1));
    gate->resume_accepting = evtimer_new(base, resume_accepting, gate);
    return gate;
}

void listener_destroy(struct listener *gate)
{
    if (!gate)
        return;
    for (size_t i = 0; i < gate->listener_count; i++)
        evconnlistener_free(gate->listeners[i]);
    if (gate->socket_path)
        unlink(gate->socket_path);
    caller_destroy_all(gate);
    forget_idle_sources(gate, INT64_MAX);
    map_free(&gate->sources);
    holders_free(&gate->users);
    holders_free(&gate->unidentified);
    event_free(gate->resume_accepting);
    SSL_CTX_free(gate->tls);
    free(gate->socket_path);
    free(gate);
}
