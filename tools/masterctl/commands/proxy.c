/* masterctl proxy: carries this user's plain HTTP to the master, over mutual TLS. Each client's
 * connection gets a tunnel of its own, and its bytes pass unchanged but for a Via header. From
 * that the master learns to give the proxy's address as its own. */
#include "tools/masterctl/commands/proxy.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/list.h"
#include "common/client/connector.h"
#include "common/http/origin_check.h"
#include "common/net/listener.h"
#include "common/net/socket_owner.h"
#include "common/net/tunnel.h"
#include "tools/masterctl/commands/commands.h"

/* Some clients try again the moment that they are told of an outage. */
enum { OUTAGE_PAUSE_MS = 500 };

struct proxy {
    struct ctl *ctl;
    struct list sessions;
    int port;
    bool follows_leader; /* ctl stays connected, to know which master leads */
};

struct proxy_session {
    struct proxy *proxy;
    struct connection *connection; /* NULL once closed */
    struct http_reader *reader;
    struct buf head; /* of the request, kept back until it has been checked */
    bool in_body;
    struct connector *connector;
    char *master_name;
    struct tunnel *tunnel;
    char *error;         /* why the client is about to be refused */
    struct event *timer; /* ends the pause before that refusal; once closed, frees the session */
    struct link link;
};

static void destroy(struct proxy_session *session)
{
    list_remove(&session->link);
    connector_destroy(session->connector);
    tunnel_destroy(session->tunnel);
    http_reader_destroy(session->reader);
    event_free(session->timer);
    buf_free(&session->head);
    free(session->error);
    free(session->master_name);
    free(session);
}

static void retire(struct proxy_session *session)
{
    tunnel_flush(session->tunnel);
    tunnel_stop(session->tunnel);
    session->connection = NULL;
    event_soon(session->timer);
}

static void refuse(struct proxy_session *session, RefusalCode code, const char *message)
{
    connection_refuse(session->connection, code, message);
    retire(session);
}

static void refuse_soon(struct proxy_session *session, char *error)
{
    connector_stop(session->connector);
    tunnel_stop(session->tunnel);
    free(session->error);
    session->error = error;
    connection_set_paused(session->connection, true);
    event_after(session->timer, OUTAGE_PAUSE_MS);
}

static void fail(struct proxy_session *session, const char *cause)
{
    refuse_soon(session, xasprintf("masterctl proxy cannot reach the master at %s: %s",
                                   session->proxy->ctl->destination.name, cause));
}

static void on_timer(CALLBACK_OF(argument))
{
    struct proxy_session *session = argument;
    if (session->connection)
        refuse(session, REFUSAL_CODE_UNAVAILABLE, session->error);
    else
        destroy(session);
}

static void send_head(struct proxy_session *session)
{
    struct evbuffer *output = stream_output(tunnel_upstream(session->tunnel));
    const char *head = buf_text(&session->head);
    size_t first_line = strspn(head, "\r\n");
    first_line = MIN(first_line + strcspn(head + first_line, "\n") + 1, session->head.length);
    evbuffer_add(output, head, first_line);
    evbuffer_add_printf(output, "Via: " PROXY_VIA_START "%d" PROXY_VIA_END "\r\n",
                        session->proxy->port);
    evbuffer_add(output, head + first_line, session->head.length - first_line);
    buf_free(&session->head);
}

static int verify_master(void *argument, SSL *tls, struct error *err)
{
    const struct proxy_session *session = argument;
    return tls_check_master(tls, session->master_name, session->proxy->ctl->destination.pin, err);
}

static void on_tunnel_open(void *session)
{
    send_head(session);
}

static void on_tunnel_end(void *argument, const char *cause)
{
    struct proxy_session *session = argument;
    if (!tunnel_has_answered(session->tunnel)) {
        fail(session, cause);
        return;
    }
    connection_close(session->connection);
    retire(session);
}

static void on_connected(void *argument, int fd, const char *error)
{
    struct proxy_session *session = argument;
    const struct destination *destination = &session->proxy->ctl->destination;
    if (!session->connection) {
        close_if_open(&fd);
    } else if (fd < 0) {
        fail(session, error);
    } else {
        SSL *tls = destination->socket_path ? NULL : tls_new_client(destination->tls, HTTP_ALPN);
        tunnel_start(session->tunnel, fd, tls, DIAL_TIMEOUT_MS);
    }
}

static void dial(struct proxy_session *session)
{
    const struct ctl *ctl = session->proxy->ctl;
    const struct target *target = master_connection_target(ctl->connection);
    if (session->proxy->follows_leader && !master_connection_is_up(ctl->connection)) {
        refuse_soon(session, xasprintf("masterctl proxy: %s", ctl->outage));
        return;
    }
    replace_string(&session->master_name, target->name);
    connector_start(session->connector, target);
}

/* A leader that has been replaced may never close its end. */
static void on_outage(void *argument)
{
    const struct proxy *proxy = argument;
    LIST_EACH (session, &proxy->sessions, struct proxy_session, link) {
        if (session->connection && tunnel_is_started(session->tunnel))
            on_tunnel_end(session, proxy->ctl->outage);
    }
}

static void handle_head(struct proxy_session *session)
{
    const struct http_head *head = http_reader_head(session->reader);
    struct error err;
    session->in_body = true;
    if (origin_check_same_origin(head, &err) < 0 || origin_check_loopback(head, NULL, &err) < 0) {
        refuse(session, REFUSAL_CODE_FORBIDDEN, err.text);
    } else if (tunnel_is_open(session->tunnel)) {
        send_head(session);
    } else {
        connection_admit(session->connection);
        connection_set_paused(session->connection, true);
        dial(session);
    }
}

static void pass_some(struct proxy_session *session, struct evbuffer *input)
{
    size_t length = evbuffer_get_contiguous_space(input);
    const char *data = (const char *)evbuffer_pullup(input, (ssize_t)length);
    struct error err;
    enum http_step step = http_reader_read(session->reader, data, &length, NULL, &err);
    if (step == HTTP_MALFORMED || step == HTTP_HEAD_TOO_LARGE) {
        refuse(session, REFUSAL_CODE_MALFORMED, err.text);
        return;
    }
    if (session->in_body)
        evbuffer_add(stream_output(tunnel_upstream(session->tunnel)), data, length);
    else
        buf_add(&session->head, data, length);
    evbuffer_drain(input, length);
    if (step == HTTP_GOT_END)
        session->in_body = false;
    if (step == HTTP_GOT_HEAD)
        handle_head(session);
    else
        tunnel_throttle_client(session->tunnel);
}

static void on_client_input(void *argument)
{
    struct proxy_session *session = argument;
    struct evbuffer *input = stream_input(connection_info(session->connection)->stream);
    tunnel_resume_upstream(session->tunnel);
    while (session->connection && connection_may_read(session->connection) &&
           evbuffer_get_length(input))
        pass_some(session, input);
}

static void on_client_gone(void *session, enum close_reason reason UNUSED)
{
    retire(session);
}

static void on_arrival(void *context, struct connection *connection)
{
    static const struct connection_handlers handlers = { .on_input = on_client_input,
                                                         .on_gone = on_client_gone };
    static const struct tunnel_handlers tunnel_handlers = { .verify = verify_master,
                                                            .on_open = on_tunnel_open,
                                                            .on_end = on_tunnel_end };
    struct proxy *proxy = context;
    uid_t uid;
    if (!socket_owner(stream_fd(connection_info(connection)->stream), &uid) || uid != geteuid()) {
        AUTO_FREE char *message = xasprintf(
            "this masterctl proxy serves only uid %u; start your own on another --port", geteuid());
        connection_refuse(connection, REFUSAL_CODE_FORBIDDEN, message);
        return;
    }
    struct proxy_session *session = NEW(struct proxy_session, .proxy = proxy,
                                        .connection = connection, .reader = http_reader_create());
    session->connector = connector_create(proxy->ctl->base, on_connected, session);
    session->tunnel = tunnel_create(proxy->ctl->base, connection, &tunnel_handlers, session);
    session->timer = evtimer_new(proxy->ctl->base, on_timer, session);
    list_append(&proxy->sessions, &session->link);
    connection_attach(connection, &handlers, session);
    /* The master decides when to drop a client that does not read. */
    connection_allow_stalls(connection);
}

static void on_stop(CALLBACK_OF(base))
{
    event_base_loopbreak(base);
}

static int serve(struct ctl *ctl, uint16_t wanted_port, proxy_ready_fn *on_ready, void *context)
{
    struct listener_limits limits = { 0 };
    flags_set_defaults(listener_flags, &limits, &ctl->flags.arena);
    struct proxy proxy = { .ctl = ctl,
                           .follows_leader = ctl->term && !ctl->destination.socket_path };
    ctl->rides_out_outages = true;
    ctl->on_outage = proxy.follows_leader ? on_outage : NULL;
    ctl->outage_context = &proxy;
    struct signal_handlers signals = { 0 };
    struct listener *listener = listener_create(ctl->base, &limits, on_arrival, &proxy);
    struct error err;
    signal_handle(&signals, ctl->base, SIGINT, on_stop, ctl->base);
    signal_handle(&signals, ctl->base, SIGTERM, on_stop, ctl->base);
    proxy.port = listener_listen_tcp(listener, "127.0.0.1", wanted_port, &err);
    if (proxy.port < 0) {
        say("%s; choose another with --port", err.text);
    } else {
        on_ready(ctl, proxy.port, context);
        event_base_dispatch(ctl->base);
    }
    listener_destroy(listener);
    LIST_DRAIN (session, &proxy.sessions, struct proxy_session, link)
        destroy(session);
    signal_handlers_free(&signals);
    ctl->on_outage = NULL;
    return proxy.port < 0 || ctl->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int proxy_run(struct ctl *ctl, uint16_t wanted_port, proxy_ready_fn *on_ready, void *context)
{
    /* The user should learn of a wrong address or certificate now, rather than from a client. */
    if (!ctl_connect(ctl))
        return EXIT_FAILURE;
    if (ctl->destination.lacks_certificate) {
        say("the proxy needs a client file, which `masterctl cert issue` makes");
        return EXIT_FAILURE;
    }
    return serve(ctl, wanted_port, on_ready, context);
}

static void announce(struct ctl *ctl, int port, void *context UNUSED)
{
    say("your frameworks can use 127.0.0.1:%d as their master; it leads to %s", port,
        ctl->destination.name);
}

int command_proxy(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "port", FLAG_PORT, 0, "5050",
          "The port to listen on, at 127.0.0.1. 0 picks a free one." },
        { 0 },
    };
    int64_t port = 0;
    ctl_parse(ctl, flags, &port, 0);
    return proxy_run(ctl, (uint16_t)port, announce, NULL);
}
