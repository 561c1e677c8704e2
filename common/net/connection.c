/* One connection that the gate let in, from its first byte to its close. */
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/net/listener_internal.h"
#include "common/net/socket_owner.h"
#include "common/net/tls.h"

enum { TLS_HANDSHAKE_BYTE = 0x16, LINGER_MS = 10 * SECOND_MS };
/* A caller with this much unread is not listened to until it has caught up. */
enum { BACKLOG_HIGH = MIB, BACKLOG_LOW = MIB / 4 };

struct caller {
    struct caller_facts facts;
    struct listener *gate;
    struct source *source;
    struct link link;
    struct link pending_link;
    int64_t pending_since_ms;
    struct holding holding;
    struct event *first_byte;
    struct event *deadline; /* of the handshake, a stall or the close, whichever is under way */
    struct event *resume;
    const struct caller_handlers *handlers;
    void *context;
    bool pending;
    bool paused;
    bool yielding;
    bool backed_up;
    bool may_stall;
    bool may_pause;
    bool closing;
};

static const char *http_status(RefusalCode code)
{
    switch (code) {
    case REFUSAL_CODE_UNAUTHENTICATED:
    case REFUSAL_CODE_FORBIDDEN:
        return "403 Forbidden";
    case REFUSAL_CODE_UNSUPPORTED:
        return "501 Not Implemented";
    case REFUSAL_CODE_UNAVAILABLE:
    case REFUSAL_CODE_LIMIT:
        return "503 Service Unavailable";
    default:
        return "400 Bad Request";
    }
}

void refusal_encode(struct buf *out, enum caller_protocol protocol, RefusalCode code,
                    const char *message)
{
    if (protocol != CALLER_FRAMES) {
        buf_printf(out,
                   "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: "
                   "%zu\r\nConnection: close\r\n\r\n%s\n",
                   http_status(code), strlen(message) + 1, message);
        return;
    }
    const Frame *frame = FRAME(
        REFUSAL, .refusal = MSG(Refusal, SET(code, code), .message = message, SET(closing, true)));
    uint32_t header = htonl((uint32_t)protobuf_c_message_get_packed_size(&frame->base));
    buf_add(out, &header, sizeof(header));
    pb_pack(frame, out);
}

static void stop_counting_as_pending(struct caller *caller)
{
    list_remove(&caller->pending_link);
    caller->pending = false;
}

static void start_handshake(struct caller *caller)
{
    caller->pending = true;
    caller->pending_since_ms = clock_monotonic_ms();
    list_append(&caller->source->pending, &caller->pending_link);
    event_after(caller->deadline, caller->gate->limits.handshake_timeout_ms);
}

/* Mesos's libraries open a connection for calls long before they have one to make. */
static bool may_stay_silent(const struct caller *caller)
{
    uid_t owner;
    return caller->first_byte && socket_owner(event_get_fd(caller->first_byte), &owner);
}

static void detach(struct caller *caller, enum departure how)
{
    const struct caller_handlers *handlers = caller->handlers;
    caller->handlers = NULL;
    if (handlers)
        handlers->on_gone(caller->context, how);
}

static void destroy(struct caller *caller, enum departure how)
{
    detach(caller, how);
    stop_counting_as_pending(caller);
    holding_release(&caller->holding);
    listener_release_source(caller->gate, caller->source);
    list_remove(&caller->link);
    int unused_fd = caller->facts.stream ? -1 : event_get_fd(caller->first_byte);
    event_destroy(caller->first_byte);
    event_free(caller->deadline);
    event_free(caller->resume);
    close_if_open(&unused_fd);
    stream_destroy(caller->facts.stream);
    free(caller);
}

void caller_destroy_all(struct listener *gate)
{
    LIST_DRAIN (caller, &gate->callers, struct caller, link)
        destroy(caller, CALLER_SHUT_OUT);
}

struct caller *caller_of_holding(struct holding *holding)
{
    return CONTAINER_OF(holding, struct caller, holding);
}

struct caller *caller_pending_for(const struct source *source, int64_t ms)
{
    struct caller *oldest = LIST_HEAD_OF(&source->pending, struct caller, pending_link);
    return oldest && clock_monotonic_ms() - oldest->pending_since_ms >= ms ? oldest : NULL;
}

/* A refusal must not land in a TLS handshake, or in the middle of an HTTP answer. */
static bool can_take_refusal(const struct caller *caller)
{
    enum caller_protocol protocol = caller->facts.protocol;
    return !caller->closing && (protocol == CALLER_FRAMES ||
                                (protocol == CALLER_HTTP && holding_is_idle(&caller->holding)));
}

void caller_evict(struct caller *caller, const char *why)
{
    struct stream *stream = caller->facts.stream;
    detach(caller, CALLER_DROPPED);
    if (!stream) {
        listener_send_refusal(event_get_fd(caller->first_byte), caller->facts.on_unix_socket, why);
    } else if (can_take_refusal(caller)) {
        AUTO_BUF struct buf answer = { 0 };
        refusal_encode(&answer, caller->facts.protocol, REFUSAL_CODE_LIMIT, why);
        evbuffer_add(stream_output(stream), answer.data, answer.length);
        stream_flush(stream);
    }
    caller_log_refusal(caller, why);
    destroy(caller, CALLER_DROPPED);
}

/* One that is known may take the rest at its own pace. */
static void linger(struct caller *caller)
{
    bool is_patient = !caller->pending && stream_backlog(caller->facts.stream);
    event_del(caller->deadline);
    event_after(caller->deadline,
                is_patient ? MAX(caller->gate->limits.stall_timeout_ms, LINGER_MS) : LINGER_MS);
}

void caller_close(struct caller *caller)
{
    caller->handlers = NULL;
    caller->closing = true;
    caller_set_idle(caller, true);
    stream_close_gently(caller->facts.stream);
    linger(caller);
}

void listener_shut_out(struct listener *gate, const char *why)
{
    AUTO_BUF struct buf refusal = { 0 };
    refusal_encode(&refusal, CALLER_FRAMES, REFUSAL_CODE_UNAVAILABLE, why);
    LIST_EACH (caller, &gate->callers, struct caller, link) {
        struct stream *stream = caller->facts.stream;
        if (!caller->handlers)
            continue;
        /* What has not left yet might be an offer or a launch. */
        if (stream_backlog(stream)) {
            destroy(caller, CALLER_SHUT_OUT);
            continue;
        }
        detach(caller, CALLER_SHUT_OUT);
        if (caller->facts.protocol == CALLER_FRAMES)
            evbuffer_add(stream_output(stream), refusal.data, refusal.length);
        caller_close(caller);
    }
}

void caller_log_refusal(struct caller *caller, const char *reason)
{
    listener_log_refusal(caller->gate, caller->facts.source, reason);
}

void caller_refuse(struct caller *caller, RefusalCode code, const char *message)
{
    AUTO_BUF struct buf answer = { 0 };
    refusal_encode(&answer, caller->facts.protocol, code, message);
    evbuffer_add(stream_output(caller->facts.stream), answer.data, answer.length);
    caller_log_refusal(caller, message);
    caller_close(caller);
}

static void on_deadline(CALLBACK_OF(argument))
{
    struct caller *caller = argument;
    const struct listener_limits *limits = &caller->gate->limits;
    struct error why;
    if (caller->closing) {
        if (stream_backlog(caller->facts.stream))
            caller_log_refusal(caller,
                               "the caller did not read the end of its answer (--stall_timeout)");
        destroy(caller, CALLER_LEFT);
        return;
    }
    if (may_stay_silent(caller)) {
        stop_counting_as_pending(caller);
        return;
    }
    if (caller->backed_up)
        error_set(
            &why,
            "the caller is not reading: %s is waiting for it (--stall_timeout, --max_backlog)",
            format_size((int64_t)stream_backlog(caller->facts.stream)).text);
    else
        error_set(&why, "the caller did not authenticate within %s (--handshake_timeout)",
                  format_duration(limits->handshake_timeout_ms).text);
    if (caller->facts.protocol == CALLER_UNKNOWN) {
        caller_log_refusal(caller, why.text);
        destroy(caller, CALLER_DROPPED);
    } else if (caller->handlers && caller->handlers->on_dropping) {
        caller->handlers->on_dropping(caller->context, why.text);
    } else {
        detach(caller, CALLER_DROPPED);
        caller_refuse(caller, REFUSAL_CODE_LIMIT, why.text);
    }
}

bool caller_may_read(const struct caller *caller)
{
    return !caller->paused && !caller->yielding && !caller->backed_up && !caller->closing;
}

bool caller_is_backed_up(const struct caller *caller)
{
    return caller->backed_up;
}

static void update_reading(struct caller *caller)
{
    stream_set_reading(caller->facts.stream, caller_may_read(caller));
    if (caller_may_read(caller))
        event_soon(caller->resume);
}

void caller_set_paused(struct caller *caller, bool paused)
{
    if (caller->paused == paused)
        return;
    caller->paused = paused;
    update_reading(caller);
}

void caller_yield(struct caller *caller)
{
    caller->yielding = true;
    update_reading(caller);
    event_after(caller->resume, 0);
}

void caller_allow_stalls(struct caller *caller)
{
    caller->may_stall = true;
}

void caller_allow_pauses(struct caller *caller)
{
    caller->may_pause = true;
}

static bool is_past_limit(const struct caller *caller)
{
    return !caller->may_stall &&
           stream_backlog(caller->facts.stream) > (size_t)caller->gate->limits.max_backlog;
}

static void await_progress(struct caller *caller)
{
    if (!caller->pending && !caller->may_stall && !caller->may_pause)
        event_after(caller->deadline, caller->gate->limits.stall_timeout_ms);
}

void caller_wrote(struct caller *caller)
{
    if (stream_backlog(caller->facts.stream) > BACKLOG_HIGH && !caller->backed_up) {
        caller->backed_up = true;
        update_reading(caller);
        await_progress(caller);
    }
    if (is_past_limit(caller))
        event_soon(caller->deadline);
}

static void on_sent(void *argument)
{
    struct caller *caller = argument;
    if (caller->closing && !caller->pending)
        linger(caller);
    if (!caller->backed_up || caller->closing || caller->pending || is_past_limit(caller))
        return;
    event_del(caller->deadline);
    caller->backed_up = stream_backlog(caller->facts.stream) > BACKLOG_LOW;
    if (caller->backed_up)
        await_progress(caller);
    else
        update_reading(caller);
}

static void on_input(void *argument)
{
    struct caller *caller = argument;
    if (caller->handlers && caller_may_read(caller))
        caller->handlers->on_input(caller->context);
}

static void on_resume(CALLBACK_OF(argument))
{
    struct caller *caller = argument;
    caller->yielding = false;
    if (caller_may_read(caller))
        stream_set_reading(caller->facts.stream, true);
    on_input(caller);
}

static void on_end(void *argument, const char *trouble)
{
    struct caller *caller = argument;
    if (trouble && caller->facts.protocol == CALLER_UNKNOWN && !caller->closing)
        caller_log_refusal(caller, trouble);
    destroy(caller, CALLER_LEFT);
}

static void arrive(struct caller *caller, enum caller_protocol protocol)
{
    caller->facts.protocol = protocol;
    caller->gate->on_arrival(caller->gate->context, caller);
}

static void on_secure(void *argument)
{
    struct caller *caller = argument;
    arrive(caller,
           tls_chose_frames(stream_tls(caller->facts.stream)) ? CALLER_FRAMES : CALLER_HTTP);
}

static void open_stream(struct caller *caller, int fd, bool secure)
{
    static const struct stream_handlers handlers = { on_secure, on_input, on_sent, on_end };
    SSL *tls = secure ? SSL_new(caller->gate->tls) : NULL;
    if (tls)
        SSL_set_accept_state(tls);
    event_free(caller->first_byte);
    caller->first_byte = NULL;
    caller->facts.stream = stream_create(caller->gate->base, fd, tls, &handlers, caller);
}

static void on_first_byte(evutil_socket_t fd, short what UNUSED, void *argument)
{
    struct caller *caller = argument;
    unsigned char first = 0;
    ssize_t got = recv(fd, &first, 1, MSG_PEEK);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        destroy(caller, CALLER_LEFT);
        return;
    }
    if (!caller->pending)
        start_handshake(caller);
    bool secure = first == TLS_HANDSHAKE_BYTE && caller->gate->tls && !caller->facts.on_unix_socket;
    open_stream(caller, fd, secure);
    if (secure)
        return;
    if (isupper(first)) {
        arrive(caller, CALLER_HTTP);
    } else if (caller->facts.on_unix_socket) {
        arrive(caller, CALLER_FRAMES);
    } else if (first == 0) {
        caller->facts.protocol = CALLER_FRAMES;
        caller_refuse(caller, REFUSAL_CODE_MALFORMED,
                      "over TCP, frames are spoken only to a master, and only inside TLS 1.3 with "
                      "ALPN " FRAMES_ALPN);
    } else {
        caller_refuse(caller, REFUSAL_CODE_MALFORMED,
                      first == TLS_HANDSHAKE_BYTE
                          ? "this is a Mezzo agent, which speaks TLS only once it has joined"
                          : "this is a Mezzo daemon, and that was neither TLS nor HTTP");
    }
}

void caller_start(struct listener *gate, int fd, struct source *source, struct caller_facts facts)
{
    struct caller *caller = NEW(struct caller, .facts = facts, .gate = gate, .source = source);
    list_append(&gate->callers, &caller->link);
    holders_add(&gate->unidentified, source->name, &caller->holding);
    caller_set_idle(caller, true);
    caller->first_byte = event_new(gate->base, fd, EV_READ | EV_PERSIST, on_first_byte, caller);
    caller->deadline = evtimer_new(gate->base, on_deadline, caller);
    caller->resume = evtimer_new(gate->base, on_resume, caller);
    event_add(caller->first_byte, NULL);
    start_handshake(caller);
}

const struct caller_facts *caller_facts(const struct caller *caller)
{
    return &caller->facts;
}

void caller_attach(struct caller *caller, const struct caller_handlers *handlers, void *context)
{
    caller->handlers = handlers;
    caller->context = context;
}

int caller_charge(struct caller *caller, const struct identity *identity, struct error *err)
{
    return listener_charge(caller->gate, &caller->holding, identity, err);
}

void caller_set_idle(struct caller *caller, bool is_idle)
{
    holding_set_idle(&caller->holding, is_idle);
}

void caller_admit(struct caller *caller)
{
    if (caller->pending)
        event_del(caller->deadline);
    stop_counting_as_pending(caller);
}
