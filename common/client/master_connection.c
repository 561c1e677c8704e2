#include "common/client/master_connection.h"

#include "common/base/ordered_set.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/client/leader_finder.h"
#include "common/client/login.h"

enum { FIRST_BACKOFF_MS = 20, STABLE_MS = 2 * SECOND_MS, MISSED_HEARTBEATS = 3 };

enum phase { WAITING, SEEKING, CONNECTING, GREETING, UP };

struct request {
    master_connection_answer_fn *on_answer;
    void *context;
};

struct master_connection {
    struct event_base *base;
    struct destination *destination;
    const struct master_connection_handlers *handlers;
    void *context;
    enum phase phase;
    struct event *timer; /* the back-off, the time allowed for greeting, or the silence */
    struct leader_finder *seeker;
    struct connector *connector;
    struct stream *stream;
    struct ordered_set requests;

    struct rng rng;
    int64_t backoff_ms;
    int64_t max_backoff_ms;
    int64_t up_since_ms;
    int64_t silence_ms;
    int64_t round_began_ms; /* 0 between rounds */
    bool was_distrusted;    /* every master of this round so far was untrusted */
    char *master_id;        /* of the master that was reached last */

    /* Without ZooKeeper to say so, only a leader's silence shows that it has been replaced. */
    struct event *probe;
    int64_t probe_ms;
    int missed_probes;
};

bool refusal_is_final(RefusalCode code)
{
    return code && code != REFUSAL_CODE_UNAVAILABLE && code != REFUSAL_CODE_LIMIT;
}

bool master_connection_failure_is_final(const struct master_connection_failure *failure)
{
    return failure->untrusted || refusal_is_final(failure->code);
}

static void hang_up(struct master_connection *uplink, bool tell_askers)
{
    stream_destroy(uplink->stream);
    uplink->stream = NULL;
    uplink->phase = WAITING;
    uplink->silence_ms = 0;
    connector_stop(uplink->connector);
    event_del(uplink->probe);
    ORDERED_SET_EACH (request, &uplink->requests, struct request) {
        ordered_set_remove(&uplink->requests, request_cursor);
        if (tell_askers)
            request->on_answer(request->context, NULL);
        free(request);
    }
}

static void dial_soon(struct master_connection *uplink)
{
    event_del(uplink->timer);
    event_soon(uplink->timer);
}

/* The time that a standby has made us wait for a leader counts towards the back-off. Jitter keeps a
 * whole cluster from coming back in the same instant. */
static void back_off(struct master_connection *uplink)
{
    const struct destination *destination = uplink->destination;
    bool is_failover = destination->masters.count > 1 || uplink->probe_ms;
    int64_t waited_ms =
        is_failover && uplink->round_began_ms ? clock_monotonic_ms() - uplink->round_began_ms : 0;
    uplink->round_began_ms = 0;
    uplink->backoff_ms = MIN(MAX(2 * uplink->backoff_ms, FIRST_BACKOFF_MS), uplink->max_backoff_ms);
    int64_t jitter_ms = (int64_t)rng_below(&uplink->rng, (uint64_t)uplink->backoff_ms / 2);
    event_after(uplink->timer, MAX(uplink->backoff_ms - jitter_ms - waited_ms, 0));
}

static void go_down(struct master_connection *uplink, struct master_connection_failure failure,
                    const char *cause)
{
    const char *what = failure.code          ? "refused by"
                       : uplink->phase == UP ? "lost the connection to"
                                             : "cannot reach";
    AUTO_FREE char *message =
        xasprintf("%s the master at %s: %s", what, uplink->destination->name, cause);
    if (uplink->phase == UP && clock_monotonic_ms() - uplink->up_since_ms >= STABLE_MS)
        uplink->backoff_ms = 0;
    hang_up(uplink, true);
    back_off(uplink);
    failure.message = message;
    uplink->handlers->on_down(uplink->context, &failure);
}

/* Handlers hear only of the end of a round. `leader` is where a standby has pointed, or NULL. */
static void fail_attempt(struct master_connection *uplink, struct master_connection_failure failure,
                         const char *cause, const MasterInfo *leader)
{
    /* Whoever can write to ZooKeeper must not be able to end a program that is running. */
    bool may_be_misled = uplink->destination->zk.path && uplink->master_id;
    bool is_unproven = uplink->phase != UP && uplink->destination->lacks_certificate;
    if (uplink->phase == UP ||
        (refusal_is_final(failure.code) && !(may_be_misled && is_unproven))) {
        go_down(uplink, failure, cause);
        return;
    }
    uplink->was_distrusted &= failure.untrusted || leader;
    if (leader_finder_fail(uplink->seeker, cause, leader)) {
        hang_up(uplink, true);
        dial_soon(uplink);
        return;
    }
    failure.untrusted &= uplink->was_distrusted && !may_be_misled;
    if (leader_finder_target(uplink->seeker)->is_one_of_several)
        failure.code = 0;
    go_down(uplink, failure, leader_finder_failures(uplink->seeker));
}

static void fail(struct master_connection *uplink, const char *cause)
{
    fail_attempt(uplink, (struct master_connection_failure){ 0 }, cause, NULL);
}

static void distrust(struct master_connection *uplink, const char *cause)
{
    fail_attempt(uplink, (struct master_connection_failure){ .untrusted = true }, cause, NULL);
}

static void fail_for_silence(struct master_connection *uplink, int64_t silence_ms)
{
    AUTO_FREE char *why = xasprintf("no answer for %s", format_duration(silence_ms).text);
    if (uplink->phase == UP)
        leader_finder_depart(uplink->seeker);
    fail(uplink, why);
}

void master_connection_fail(struct master_connection *uplink, const Refusal *refusal)
{
    RefusalCode code = refusal->has_code ? refusal->code : REFUSAL_CODE_UNAVAILABLE;
    fail_attempt(uplink, (struct master_connection_failure){ .code = code }, refusal->message,
                 refusal->leader);
}

void master_connection_shun(struct master_connection *uplink, const char *why)
{
    leader_finder_depart(uplink->seeker);
    fail(uplink, why);
}

static void greet(struct master_connection *uplink)
{
    AUTO_ARENA struct arena arena = { 0 };
    Login *login = login_describe(uplink->destination, stream_tls(uplink->stream), &arena);
    frame_send(uplink->stream,
               FRAME(HELLO, .hello = MSG(Hello, .login = login, .min_version = PROTOCOL_MIN,
                                         .max_version = PROTOCOL_MAX, .software = MEZZO_SOFTWARE,
                                         .unreachable_leader =
                                             leader_finder_unreachable_leader(uplink->seeker))));
}

static void on_secure(void *argument)
{
    struct master_connection *uplink = argument;
    struct error err;
    SSL *tls = stream_tls(uplink->stream);
    error_set(&err, "the server there is not a Mezzo master");
    if (!tls_chose_frames(tls) || (!uplink->destination->lacks_certificate &&
                                   tls_check_master(tls, leader_finder_target(uplink->seeker)->name,
                                                    uplink->destination->pin, &err) < 0))
        distrust(uplink, err.text);
    else
        greet(uplink);
}

static void on_news(void *argument, const char *leader_id)
{
    struct master_connection *uplink = argument;
    if (uplink->phase == UP && leader_id && !text_equal(leader_id, uplink->master_id))
        fail(uplink, "ZooKeeper names another leader");
    if (uplink->phase == SEEKING || (leader_id && uplink->phase != UP)) {
        uplink->backoff_ms = leader_id ? 0 : uplink->backoff_ms;
        hang_up(uplink, true);
        dial_soon(uplink);
    }
}

static void follow_to_socket(struct master_connection *uplink)
{
    leader_finder_destroy(uplink->seeker);
    uplink->seeker = NULL;
    login_move(uplink->destination);
    uplink->seeker = leader_finder_create(uplink->base, uplink->destination, on_news, uplink);
    master_connection_redial(uplink);
}

static void on_pong(void *context UNUSED, const Frame *answer UNUSED)
{
}

/* Probes are counted rather than time, in case it is this process that has been paused. */
static void on_probe_due(CALLBACK_OF(argument))
{
    struct master_connection *uplink = argument;
    if (uplink->missed_probes == MISSED_HEARTBEATS) {
        fail_for_silence(uplink, MISSED_HEARTBEATS * uplink->probe_ms);
        return;
    }
    if (uplink->missed_probes++ == 1)
        master_connection_request(uplink, FRAME(PING, .ping = MSG(Empty)), on_pong, NULL);
    event_after(uplink->probe, uplink->probe_ms);
}

static void come_up(struct master_connection *uplink, const Frame *frame)
{
    if (frame->body_case != FRAME_BODY_WELCOME) {
        fail(uplink, "it did not answer the greeting");
        return;
    }
    const Welcome *welcome = frame->welcome;
    struct error err;
    enum login_result login = login_conclude(uplink->destination, uplink->stream, welcome, &err);
    if (login == LOGIN_FAILED)
        distrust(uplink, err.text);
    if (login == LOGIN_MOVED)
        follow_to_socket(uplink);
    if (login != LOGIN_DONE)
        return;
    uplink->phase = UP;
    uplink->up_since_ms = clock_monotonic_ms();
    uplink->round_began_ms = 0;
    replace_string(&uplink->master_id, welcome->master ? welcome->master->id : NULL);
    leader_finder_arrive(uplink->seeker, uplink->master_id);
    event_del(uplink->timer);
    /* An unauthenticated peer may not ping; it only joins. */
    if (welcome->term && welcome->caller && uplink->destination->masters.count) {
        uplink->probe_ms =
            (int64_t)MIN(welcome->term->timeout_ms, HOUR_MS) / (MISSED_HEARTBEATS + 1);
        event_after(uplink->probe, uplink->probe_ms);
    }
    uplink->handlers->on_up(uplink->context, welcome);
}

static void take_last_word(struct master_connection *uplink, const Refusal *refusal)
{
    if (uplink->phase != UP && login_may_move(uplink->destination, uplink->stream, refusal))
        follow_to_socket(uplink);
    else
        master_connection_fail(uplink, refusal);
}

/* The master numbers its own requests, so the number of one may be that of a request of ours. */
static bool is_question(const Frame *frame)
{
    return frame->body_case == FRAME_BODY_READ_RUN || frame->body_case == FRAME_BODY_READ_USAGE ||
           frame->body_case == FRAME_BODY_EXAMINE;
}

static void dispatch(struct master_connection *uplink, const Frame *frame)
{
    struct request *request = ordered_set_get(&uplink->requests, frame->request);
    if (frame->body_case == FRAME_BODY_REFUSAL && frame->refusal->closing) {
        take_last_word(uplink, frame->refusal);
    } else if (uplink->phase != UP) {
        come_up(uplink, frame);
    } else if (request && !is_question(frame)) {
        ordered_set_remove(&uplink->requests, frame->request);
        request->on_answer(request->context, frame);
        free(request);
    } else {
        uplink->handlers->on_frame(uplink->context, frame);
    }
}

static void on_input(void *argument)
{
    static const struct frame_limits limits = { .max_bytes = GIB, .max_fields = SIZE_MAX };
    struct master_connection *uplink = argument;
    uplink->missed_probes = 0;
    if (uplink->silence_ms)
        event_after(uplink->timer, uplink->silence_ms);
    while (uplink->stream) {
        AUTO_ARENA struct arena arena = { 0 };
        struct error err;
        Frame *frame = NULL;
        enum frame_result result =
            frame_receive(stream_input(uplink->stream), limits, &arena, &frame, &err);
        if (result == FRAME_INCOMPLETE)
            return;
        if (result == FRAME_READY)
            dispatch(uplink, frame);
        else
            fail(uplink, err.text);
    }
}

static void on_end(void *argument, const char *trouble)
{
    struct master_connection *uplink = argument;
    SSL *tls = stream_tls(uplink->stream);
    AUTO_FREE char *cause =
        xasprintf("%s%s", trouble ? trouble : "it closed the connection",
                  tls && !SSL_is_init_finished(tls)
                      ? " (it is not a Mezzo master, or is at a connection limit: see its log)"
                      : "");
    fail(uplink, cause);
}

static void on_connected(void *argument, int fd, const char *trouble)
{
    static const struct stream_handlers handlers = { .on_secure = on_secure,
                                                     .on_input = on_input,
                                                     .on_end = on_end };
    struct master_connection *uplink = argument;
    if (fd < 0) {
        fail(uplink, trouble);
        return;
    }
    SSL *tls =
        uplink->destination->socket_path ? NULL : tls_call(uplink->destination->tls, FRAMES_ALPN);
    uplink->stream = stream_create(uplink->base, fd, tls, &handlers, uplink);
    uplink->phase = GREETING;
    event_after(uplink->timer, DIAL_TIMEOUT_MS);
    if (!tls)
        greet(uplink);
}

static void dial(struct master_connection *uplink)
{
    const char *why_not = NULL;
    const struct target *target = leader_finder_choose(uplink->seeker, &why_not);
    if (!uplink->round_began_ms) {
        uplink->round_began_ms = clock_monotonic_ms();
        uplink->was_distrusted = true;
    }
    uplink->phase = target ? CONNECTING : SEEKING;
    if (target)
        connector_start(uplink->connector, target);
    else if (why_not)
        go_down(uplink, (struct master_connection_failure){ 0 }, why_not);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct master_connection *uplink = argument;
    if (uplink->phase == WAITING)
        dial(uplink);
    else
        fail_for_silence(uplink, uplink->phase == UP ? uplink->silence_ms : DIAL_TIMEOUT_MS);
}

struct master_connection *
master_connection_create(struct event_base *base, struct destination *destination,
                         int64_t max_backoff_ms, const struct master_connection_handlers *handlers,
                         void *context)
{
    struct master_connection *uplink = NEW(
        struct master_connection, .base = base, .destination = destination, .handlers = handlers,
        .context = context, .rng = { random_seed() }, .max_backoff_ms = max_backoff_ms);
    uplink->connector = connector_create(base, on_connected, uplink);
    uplink->seeker = leader_finder_create(base, destination, on_news, uplink);
    uplink->probe = evtimer_new(base, on_probe_due, uplink);
    uplink->timer = evtimer_new(base, on_timer, uplink);
    event_soon(uplink->timer);
    return uplink;
}

void master_connection_destroy(struct master_connection *uplink)
{
    if (!uplink)
        return;
    hang_up(uplink, false);
    connector_destroy(uplink->connector);
    leader_finder_destroy(uplink->seeker);
    event_free(uplink->timer);
    event_free(uplink->probe);
    free(uplink->master_id);
    ordered_set_free(&uplink->requests);
    free(uplink);
}

bool master_connection_is_up(const struct master_connection *uplink)
{
    return uplink->phase == UP;
}

void master_connection_send(struct master_connection *uplink, const Frame *frame)
{
    if (master_connection_is_up(uplink))
        frame_send(uplink->stream, frame);
}

void master_connection_request(struct master_connection *uplink, const Frame *frame,
                               master_connection_answer_fn *on_answer, void *context)
{
    Frame numbered = *frame;
    numbered.has_request = true;
    numbered.request = ordered_set_add(&uplink->requests, NEW(struct request, on_answer, context));
    master_connection_send(uplink, &numbered);
}

size_t master_connection_backlog(const struct master_connection *uplink)
{
    return uplink->stream ? stream_backlog(uplink->stream) : 0;
}

void master_connection_flush(struct master_connection *uplink)
{
    if (master_connection_is_up(uplink))
        stream_flush(uplink->stream);
}

void master_connection_expect_traffic(struct master_connection *uplink, int64_t silence_ms)
{
    if (!master_connection_is_up(uplink))
        return;
    uplink->silence_ms = silence_ms;
    event_del(uplink->timer);
    if (silence_ms)
        event_after(uplink->timer, silence_ms);
}

/* A Unix socket cannot break in silence, and closing it would tell the master that we left. */
void master_connection_expect_heartbeats(struct master_connection *uplink,
                                         const SchedulerEventSubscribed *subscribed)
{
    if (!uplink->destination->socket_path)
        master_connection_expect_traffic(
            uplink, seconds_to_ms(subscribed->heartbeat_interval_seconds * MISSED_HEARTBEATS));
}

void master_connection_redial(struct master_connection *uplink)
{
    hang_up(uplink, true);
    dial_soon(uplink);
}

struct address master_connection_local_address(const struct master_connection *uplink)
{
    return address_of_socket(stream_fd(uplink->stream));
}

const struct target *master_connection_target(const struct master_connection *uplink)
{
    return leader_finder_target(uplink->seeker);
}
