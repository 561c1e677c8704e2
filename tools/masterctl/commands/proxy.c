/* masterctl proxy: carries this user's plain HTTP to the master, over mutual TLS. Each caller gets
 * a connection of its own, and its bytes pass unchanged but for a Via header. */
#include "tools/masterctl/commands/proxy.h"

#include <signal.h>
#include <unistd.h>

#include "common/base/list.h"
#include "common/client/connector.h"
#include "common/http/origin_check.h"
#include "common/net/listener.h"
#include "common/net/socket_owner.h"

/* Some clients try again the moment that they are told of an outage. */
enum { OUTAGE_PAUSE_MS = 500, MAX_UNSENT = MIB };

struct proxy {
    struct ctl *ctl;
    struct list tunnels;
    bool follows_leader; /* ctl's uplink is kept up, to know which master that is */
};

struct tunnel {
    struct proxy *proxy;
    struct caller *caller; /* NULL once closed */
    struct http_reader *reader;
    struct buf head; /* held back until it has been checked */
    bool in_body;
    struct connector *connector;
    char *master_name;
    struct stream *master;
    bool is_open;  /* the master has been recognised */
    bool answered; /* and has sent something */
    char *trouble;
    struct event *timer; /* for the handshake, then the pause before `trouble`, then the end */
    struct link link;
};

static void destroy(struct tunnel *tunnel)
{
    list_remove(&tunnel->link);
    connector_destroy(tunnel->connector);
    stream_destroy(tunnel->master);
    http_reader_destroy(tunnel->reader);
    event_free(tunnel->timer);
    buf_free(&tunnel->head);
    free(tunnel->trouble);
    free(tunnel->master_name);
    free(tunnel);
}

static void retire(struct tunnel *tunnel)
{
    if (tunnel->master)
        stream_flush(tunnel->master);
    stream_destroy(tunnel->master);
    tunnel->master = NULL;
    tunnel->caller = NULL;
    event_soon(tunnel->timer);
}

static void refuse(struct tunnel *tunnel, RefusalCode code, const char *message)
{
    caller_refuse(tunnel->caller, code, message);
    retire(tunnel);
}

static void refuse_soon(struct tunnel *tunnel, char *trouble)
{
    connector_stop(tunnel->connector);
    stream_destroy(tunnel->master);
    tunnel->master = NULL;
    free(tunnel->trouble);
    tunnel->trouble = trouble;
    caller_set_paused(tunnel->caller, true);
    event_after(tunnel->timer, OUTAGE_PAUSE_MS);
}

static void fail(struct tunnel *tunnel, const char *cause)
{
    refuse_soon(tunnel, xasprintf("masterctl proxy cannot reach the master at %s: %s",
                                  tunnel->proxy->ctl->destination.name, cause));
}

static void on_timer(CALLBACK_OF(argument))
{
    struct tunnel *tunnel = argument;
    if (!tunnel->caller)
        destroy(tunnel);
    else if (tunnel->trouble)
        refuse(tunnel, REFUSAL_CODE_UNAVAILABLE, tunnel->trouble);
    else
        fail(tunnel, "it did not finish the TLS handshake");
}

static void send_head(struct tunnel *tunnel)
{
    struct evbuffer *output = stream_output(tunnel->master);
    const char *head = buf_text(&tunnel->head);
    size_t first_line = strspn(head, "\r\n");
    first_line = MIN(first_line + strcspn(head + first_line, "\n") + 1, tunnel->head.length);
    evbuffer_add(output, head, first_line);
    evbuffer_add_printf(output, "Via: 1.1 masterctl\r\n");
    evbuffer_add(output, head + first_line, tunnel->head.length - first_line);
    buf_free(&tunnel->head);
}

static void open_tunnel(struct tunnel *tunnel)
{
    event_del(tunnel->timer);
    tunnel->is_open = true;
    send_head(tunnel);
    caller_set_paused(tunnel->caller, false);
}

static void on_master_secure(void *argument)
{
    struct tunnel *tunnel = argument;
    const struct destination *destination = &tunnel->proxy->ctl->destination;
    struct error err;
    if (tls_check_master(stream_tls(tunnel->master), tunnel->master_name, destination->pin, &err) <
        0)
        fail(tunnel, err.text);
    else
        open_tunnel(tunnel);
}

static void on_master_input(void *argument)
{
    struct tunnel *tunnel = argument;
    struct stream *client = caller_facts(tunnel->caller)->stream;
    tunnel->answered = true;
    evbuffer_add_buffer(stream_output(client), stream_input(tunnel->master));
    caller_wrote(tunnel->caller);
    /* on_client_input is called when the client has caught up. */
    if (caller_is_backed_up(tunnel->caller))
        stream_set_reading(tunnel->master, false);
}

static void on_master_sent(void *argument)
{
    struct tunnel *tunnel = argument;
    if (stream_backlog(tunnel->master) < MAX_UNSENT)
        caller_set_paused(tunnel->caller, false);
}

static void on_master_end(void *argument, const char *trouble)
{
    struct tunnel *tunnel = argument;
    if (!tunnel->answered) {
        fail(tunnel, text_or(trouble, "it closed the connection"));
        return;
    }
    caller_close(tunnel->caller);
    retire(tunnel);
}

static void on_connected(void *argument, int fd, const char *trouble)
{
    static const struct stream_handlers handlers = { on_master_secure, on_master_input,
                                                     on_master_sent, on_master_end };
    struct tunnel *tunnel = argument;
    const struct ctl *ctl = tunnel->proxy->ctl;
    if (!tunnel->caller) {
        close_if_open(&fd);
    } else if (fd < 0) {
        fail(tunnel, trouble);
    } else if (ctl->destination.socket_path) {
        tunnel->master = stream_create(ctl->base, fd, NULL, &handlers, tunnel);
        open_tunnel(tunnel);
    } else {
        SSL *tls = tls_call(ctl->destination.tls, HTTP_ALPN);
        tunnel->master = stream_create(ctl->base, fd, tls, &handlers, tunnel);
        event_after(tunnel->timer, DIAL_TIMEOUT_MS);
    }
}

static void dial(struct tunnel *tunnel)
{
    const struct ctl *ctl = tunnel->proxy->ctl;
    const struct target *target = master_connection_target(ctl->uplink);
    if (tunnel->proxy->follows_leader && !master_connection_is_up(ctl->uplink)) {
        refuse_soon(tunnel, xasprintf("masterctl proxy: %s", ctl->outage));
        return;
    }
    replace_string(&tunnel->master_name, target->name);
    connector_start(tunnel->connector, target);
}

/* A leader that has been replaced may never close its end. */
static void on_outage(void *argument)
{
    const struct proxy *proxy = argument;
    LIST_EACH (tunnel, &proxy->tunnels, struct tunnel, link) {
        if (tunnel->caller && tunnel->master)
            on_master_end(tunnel, proxy->ctl->outage);
    }
}

static void take_head(struct tunnel *tunnel)
{
    const struct http_head *head = http_reader_head(tunnel->reader);
    struct error err;
    tunnel->in_body = true;
    if (browser_check_origin(head, &err) < 0 || check_loopback_request(head, NULL, &err) < 0) {
        refuse(tunnel, REFUSAL_CODE_FORBIDDEN, err.text);
    } else if (tunnel->is_open) {
        send_head(tunnel);
    } else {
        caller_admit(tunnel->caller);
        caller_set_paused(tunnel->caller, true);
        dial(tunnel);
    }
}

static void pass_some(struct tunnel *tunnel, struct evbuffer *input)
{
    size_t length = evbuffer_get_contiguous_space(input);
    const char *data = (const char *)evbuffer_pullup(input, (ssize_t)length);
    struct error err;
    enum http_step step = http_reader_read(tunnel->reader, data, &length, NULL, &err);
    if (step == HTTP_MALFORMED || step == HTTP_HEAD_TOO_LARGE) {
        refuse(tunnel, REFUSAL_CODE_MALFORMED, err.text);
        return;
    }
    if (tunnel->in_body)
        evbuffer_add(stream_output(tunnel->master), data, length);
    else
        buf_add(&tunnel->head, data, length);
    evbuffer_drain(input, length);
    tunnel->in_body &= step != HTTP_GOT_END;
    if (step == HTTP_GOT_HEAD)
        take_head(tunnel);
    else if (tunnel->master && stream_backlog(tunnel->master) >= MAX_UNSENT)
        caller_set_paused(tunnel->caller, true);
}

static void on_client_input(void *argument)
{
    struct tunnel *tunnel = argument;
    struct evbuffer *input = stream_input(caller_facts(tunnel->caller)->stream);
    if (tunnel->master)
        stream_set_reading(tunnel->master, true);
    while (tunnel->caller && caller_may_read(tunnel->caller) && evbuffer_get_length(input))
        pass_some(tunnel, input);
}

static void on_client_gone(void *tunnel, enum departure how UNUSED)
{
    retire(tunnel);
}

static void on_arrival(void *context, struct caller *caller)
{
    static const struct caller_handlers handlers = { on_client_input, on_client_gone };
    struct proxy *proxy = context;
    uid_t uid;
    if (!socket_owner(stream_fd(caller_facts(caller)->stream), &uid) || uid != geteuid()) {
        AUTO_FREE char *message = xasprintf(
            "this masterctl proxy serves only uid %u; start your own on another --port", geteuid());
        caller_refuse(caller, REFUSAL_CODE_FORBIDDEN, message);
        return;
    }
    struct tunnel *tunnel =
        NEW(struct tunnel, .proxy = proxy, .caller = caller, .reader = http_reader_create());
    tunnel->connector = connector_create(proxy->ctl->base, on_connected, tunnel);
    tunnel->timer = evtimer_new(proxy->ctl->base, on_timer, tunnel);
    list_append(&proxy->tunnels, &tunnel->link);
    caller_attach(caller, &handlers, tunnel);
    /* It is the master's place to judge a client that does not read. */
    caller_allow_stalls(caller);
}

static void on_stop(CALLBACK_OF(base))
{
    event_base_loopbreak(base);
}

static int serve(struct ctl *ctl, uint16_t wanted_port, proxy_ready_fn *on_ready, void *context)
{
    struct listener_limits limits = { 0 };
    flags_set_defaults(listener_flags, &limits, &ctl->flags.arena);
    struct proxy proxy = { ctl, .follows_leader = ctl->term && !ctl->destination.socket_path };
    ctl->rides_out_outages = true;
    ctl->on_outage = proxy.follows_leader ? on_outage : NULL;
    ctl->outage_context = &proxy;
    struct signal_handlers signals = { 0 };
    struct listener *gate = listener_create(ctl->base, &limits, on_arrival, &proxy);
    struct error err;
    signal_handle(&signals, ctl->base, SIGINT, on_stop, ctl->base);
    signal_handle(&signals, ctl->base, SIGTERM, on_stop, ctl->base);
    int port = listener_listen_tcp(gate, "127.0.0.1", wanted_port, &err);
    if (port < 0) {
        say("%s; choose another with --port", err.text);
    } else {
        on_ready(ctl, port, context);
        event_base_dispatch(ctl->base);
    }
    listener_destroy(gate);
    LIST_DRAIN (tunnel, &proxy.tunnels, struct tunnel, link)
        destroy(tunnel);
    signal_handlers_free(&signals);
    ctl->on_outage = NULL;
    return port < 0 || ctl->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int proxy_run(struct ctl *ctl, uint16_t wanted_port, proxy_ready_fn *on_ready, void *context)
{
    /* A wrong address or certificate is best heard of now, rather than from a client. */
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
