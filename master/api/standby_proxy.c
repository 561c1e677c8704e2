#include "master/api/standby_proxy.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/client/connector.h"
#include "common/loop/worker.h"
#include "master/api/standby.h"
#include "master/auth/local_users.h"
#include "master/auth/signing.h"

enum { MAX_UNSENT = MIB };

struct tunnel {
    struct server *server;
    struct caller *caller; /* NULL once closed */
    struct waiter waiter;
    MasterInfo *leader; /* the last that was dialled */
    char *trouble;      /* with that one */
    struct connector *connector;
    struct stream *upstream;
    bool is_open;
    struct event *timer; /* for the handshake, and then for the end */
    struct link link;

    /* The worker's while `is_identifying`. */
    bool is_identifying;
    struct work_item lookup;
    uid_t uid;
    struct identity identity;
    int verdict;
    struct error objection;
};

static void destroy(struct tunnel *tunnel)
{
    list_remove(&tunnel->link);
    connector_destroy(tunnel->connector);
    stream_destroy(tunnel->upstream);
    event_free(tunnel->timer);
    pb_free(tunnel->leader);
    free(tunnel->trouble);
    free(tunnel);
}

static void hang_up(struct tunnel *tunnel)
{
    event_del(tunnel->timer);
    connector_stop(tunnel->connector);
    stream_destroy(tunnel->upstream);
    tunnel->upstream = NULL;
}

/* The caller has been closed, or handed on. */
static void retire(struct tunnel *tunnel)
{
    hang_up(tunnel);
    standby_end_wait(&tunnel->waiter);
    tunnel->caller = NULL;
    if (!tunnel->is_identifying)
        event_soon(tunnel->timer);
}

static void refuse(struct tunnel *tunnel, RefusalCode code, const char *message)
{
    caller_refuse(tunnel->caller, code, message);
    retire(tunnel);
}

static void proceed(struct waiter *waiter, bool is_last)
{
    struct tunnel *tunnel = CONTAINER_OF(waiter, struct tunnel, waiter);
    struct server *server = tunnel->server;
    const MasterInfo *leader = server->leader;
    const char *failed = tunnel->trouble ? tunnel->leader->id : NULL;
    AUTO_ARENA struct arena arena = { 0 };
    if (server_leads(server)) {
        struct caller *caller = tunnel->caller;
        retire(tunnel);
        caller_set_paused(caller, false);
        server_on_arrival(server, caller);
    } else if (leader && !text_equal(leader->id, failed)) {
        standby_end_wait(waiter);
        pb_free(tunnel->leader);
        tunnel->leader = pb_clone(leader, NULL);
        replace_string(&tunnel->trouble, NULL);
        connector_start(tunnel->connector,
                        &(struct target){ NULL, leader->address->ip, (uint16_t)leader->port,
                                          .is_one_of_several = true });
    } else if (!is_last && standby_is_worth_a_wait(server, failed)) {
        standby_wait(server, waiter);
    } else {
        refuse(tunnel, REFUSAL_CODE_UNAVAILABLE,
               leader ? tunnel->trouble : standby_refusal(server, &arena)->message);
    }
}

static void fail(struct tunnel *tunnel, const char *cause)
{
    hang_up(tunnel);
    tunnel->trouble = xasprintf("this master stands by, and cannot reach the leader at %s:%u: %s",
                                tunnel->leader->hostname, tunnel->leader->port, cause);
    proceed(&tunnel->waiter, false);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct tunnel *tunnel = argument;
    if (tunnel->caller)
        fail(tunnel, "it did not finish the TLS handshake");
    else
        destroy(tunnel);
}

static void on_secure(void *argument)
{
    struct tunnel *tunnel = argument;
    struct error err;
    if (tls_check_master(stream_tls(tunnel->upstream), tunnel->leader->hostname, "", &err) < 0) {
        fail(tunnel, err.text);
        return;
    }
    event_del(tunnel->timer);
    tunnel->is_open = true;
    caller_set_paused(tunnel->caller, false);
}

static void on_upstream_input(void *argument)
{
    struct tunnel *tunnel = argument;
    evbuffer_add_buffer(stream_output(caller_facts(tunnel->caller)->stream),
                        stream_input(tunnel->upstream));
    caller_wrote(tunnel->caller);
    /* on_input is called when the caller has caught up. */
    stream_set_reading(tunnel->upstream, !caller_is_backed_up(tunnel->caller));
}

static void on_upstream_sent(void *argument)
{
    struct tunnel *tunnel = argument;
    if (tunnel->is_open && stream_backlog(tunnel->upstream) < MAX_UNSENT)
        caller_set_paused(tunnel->caller, false);
}

static void on_upstream_end(void *argument, const char *trouble)
{
    struct tunnel *tunnel = argument;
    if (!tunnel->is_open) {
        fail(tunnel, text_or(trouble, "it closed the connection"));
        return;
    }
    caller_close(tunnel->caller);
    retire(tunnel);
}

static SSL *call_as_user(const struct tunnel *tunnel, struct error *err)
{
    const struct credential *ca = keyring_signer(tunnel->server->keyring);
    struct identity subject = tunnel->identity;
    subject.is_vouched_for = true;
    subject.expires_ms = clock_now().wall_ms + HOUR_MS; /* for a leader whose clock is ahead */
    AUTO_CREDENTIAL struct credential made = { key_generate() };
    made.certificate = certificate_issue(ca, made.key, &subject, err);
    SSL_CTX *context =
        made.certificate
            ? tls_client_context(
                  &(struct credential){ made.key, made.certificate, ca->certificate }, err)
            : NULL;
    bool is_http = caller_facts(tunnel->caller)->protocol == CALLER_HTTP;
    SSL *tls = context ? tls_call(context, is_http ? HTTP_ALPN : FRAMES_ALPN) : NULL;
    SSL_CTX_free(context);
    return tls;
}

static void on_connected(void *argument, int fd, const char *trouble)
{
    static const struct stream_handlers handlers = { on_secure, on_upstream_input, on_upstream_sent,
                                                     on_upstream_end };
    struct tunnel *tunnel = argument;
    struct error err;
    SSL *tls = fd < 0 ? NULL : call_as_user(tunnel, &err);
    if (!tls) {
        close_if_open(&fd);
        fail(tunnel, trouble ? trouble : err.text);
        return;
    }
    tunnel->upstream = stream_create(tunnel->server->base, fd, tls, &handlers, tunnel);
    event_after(tunnel->timer, DIAL_TIMEOUT_MS);
}

static void on_input(void *argument)
{
    struct tunnel *tunnel = argument;
    stream_set_reading(tunnel->upstream, true);
    evbuffer_add_buffer(stream_output(tunnel->upstream),
                        stream_input(caller_facts(tunnel->caller)->stream));
    caller_set_paused(tunnel->caller, stream_backlog(tunnel->upstream) >= MAX_UNSENT);
}

static void on_gone(void *argument, enum departure how)
{
    struct tunnel *tunnel = argument;
    /* Only this end can tell that the process has left, rather than its connection broken. */
    if (tunnel->is_open && how == CALLER_LEFT &&
        caller_facts(tunnel->caller)->protocol == CALLER_FRAMES)
        frame_send(tunnel->upstream, FRAME(GOODBYE, .goodbye = MSG(Empty)));
    if (tunnel->is_open)
        stream_flush(tunnel->upstream);
    retire(tunnel);
}

static void look_up_user(struct work_item *job)
{
    struct tunnel *tunnel = CONTAINER_OF(job, struct tunnel, lookup);
    tunnel->verdict = identify_local_user(&tunnel->server->options, tunnel->uid, &tunnel->identity,
                                          &tunnel->objection);
}

static void on_user_known(struct work_item *job)
{
    struct tunnel *tunnel = CONTAINER_OF(job, struct tunnel, lookup);
    tunnel->is_identifying = false;
    if (!tunnel->caller) {
        retire(tunnel);
    } else if (tunnel->verdict < 0) {
        refuse(tunnel, REFUSAL_CODE_UNAUTHENTICATED, tunnel->objection.text);
    } else if (caller_charge(tunnel->caller, &tunnel->identity, &tunnel->objection) < 0) {
        refuse(tunnel, REFUSAL_CODE_LIMIT, tunnel->objection.text);
    } else {
        caller_admit(tunnel->caller);
        proceed(&tunnel->waiter, false);
    }
}

void vouching_serve(struct server *server, struct caller *caller)
{
    static const struct caller_handlers handlers = { on_input, on_gone };
    struct tunnel *tunnel =
        NEW(struct tunnel, server, caller, { proceed }, .is_identifying = true,
            .lookup = { look_up_user, on_user_known }, .uid = caller_facts(caller)->uid);
    tunnel->connector = connector_create(server->base, on_connected, tunnel);
    tunnel->timer = evtimer_new(server->base, on_timer, tunnel);
    list_append(&server->tunnels, &tunnel->link);
    caller_attach(caller, &handlers, tunnel);
    caller_set_paused(caller, true);
    worker_submit(server->lookups, &tunnel->lookup);
}

void vouching_note_leader(struct server *server)
{
    const MasterInfo *leader = server->leader;
    if (!leader && !server_leads(server))
        return;
    LIST_EACH (tunnel, &server->tunnels, struct tunnel, link) {
        if (tunnel->caller && tunnel->leader && !tunnel->trouble &&
            !(leader && text_equal(leader->id, tunnel->leader->id)))
            on_upstream_end(tunnel, "another master leads now");
    }
}

void vouching_free(struct server *server)
{
    LIST_DRAIN (tunnel, &server->tunnels, struct tunnel, link)
        destroy(tunnel);
}
