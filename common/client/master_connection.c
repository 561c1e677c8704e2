#include "common/client/master_connection.h"

#include "common/base/ordered_set.h"
#include "common/base/rng.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/client/leader_finder.h"
#include "common/client/login.h"

enum { FIRST_BACKOFF_MS = 20, STABLE_MS = 2 * SECOND_MS, MISSED_HEARTBEATS = 3 };

enum phase { WAITING, FINDING_LEADER, CONNECTING, GREETING, UP };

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
    struct leader_finder *finder;
    struct connector *connector;
    struct stream *stream;
    struct ordered_set requests;

    struct rng rng;
    int64_t backoff_ms;
    int64_t max_backoff_ms;
    int64_t up_since_ms;
    int64_t silence_ms;
    int64_t round_began_ms;  /* 0 between rounds */
    bool all_were_untrusted; /* every master of this round so far was untrusted */
    char *master_id;         /* of the master that was reached last */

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

static void hang_up(struct master_connection *connection, bool fails_requests)
{
    stream_destroy(connection->stream);
    connection->stream = NULL;
    connection->phase = WAITING;
    connection->silence_ms = 0;
    connector_stop(connection->connector);
    event_del(connection->probe);
    ORDERED_SET_EACH (request, &connection->requests, struct request) {
        ordered_set_remove(&connection->requests, request_cursor);
        if (fails_requests)
            request->on_answer(request->context, NULL);
        free(request);
    }
}

static void dial_soon(struct master_connection *connection)
{
    event_del(connection->timer);
    event_soon(connection->timer);
}

/* The time that a standby has made us wait for a leader counts towards the back-off. Jitter keeps a
 * whole cluster from coming back in the same instant. */
static void back_off(struct master_connection *connection)
{
    const struct destination *destination = connection->destination;
    bool is_failover = destination->masters.count > 1 || connection->probe_ms;
    int64_t waited_ms = is_failover && connection->round_began_ms
                            ? clock_monotonic_ms() - connection->round_began_ms
                            : 0;
    connection->round_began_ms = 0;
    connection->backoff_ms =
        MIN(MAX(2 * connection->backoff_ms, FIRST_BACKOFF_MS), connection->max_backoff_ms);
    int64_t jitter_ms = (int64_t)rng_below(&connection->rng, (uint64_t)connection->backoff_ms / 2);
    event_after(connection->timer, MAX(connection->backoff_ms - jitter_ms - waited_ms, 0));
}

static void go_down(struct master_connection *connection, struct master_connection_failure failure,
                    const char *cause)
{
    const char *what = "cannot reach";
    if (failure.code)
        what = "refused by";
    else if (connection->phase == UP)
        what = "lost the connection to";
    AUTO_FREE char *message =
        xasprintf("%s the master at %s: %s", what, connection->destination->name, cause);
    if (connection->phase == UP && clock_monotonic_ms() - connection->up_since_ms >= STABLE_MS)
        connection->backoff_ms = 0;
    hang_up(connection, true);
    back_off(connection);
    failure.message = message;
    connection->handlers->on_down(connection->context, &failure);
}

/* Handlers hear only of the end of a round. `leader` is where a standby has pointed, or NULL. */
static void fail_attempt(struct master_connection *connection,
                         struct master_connection_failure failure, const char *cause,
                         const MasterInfo *leader)
{
    /* Whoever can write to ZooKeeper must not be able to end a program that is running. */
    bool may_be_misled = connection->destination->zk.path && connection->master_id;
    bool is_unproven = connection->phase != UP && connection->destination->lacks_certificate;
    if (connection->phase == UP ||
        (refusal_is_final(failure.code) && !(may_be_misled && is_unproven))) {
        go_down(connection, failure, cause);
        return;
    }
    connection->all_were_untrusted &= failure.untrusted || leader;
    if (leader_finder_fail(connection->finder, cause, leader)) {
        hang_up(connection, true);
        dial_soon(connection);
        return;
    }
    failure.untrusted &= connection->all_were_untrusted && !may_be_misled;
    if (leader_finder_target(connection->finder)->is_one_of_several)
        failure.code = 0;
    go_down(connection, failure, leader_finder_failures(connection->finder));
}

static void fail(struct master_connection *connection, const char *cause)
{
    fail_attempt(connection, (struct master_connection_failure){ 0 }, cause, NULL);
}

static void fail_untrusted(struct master_connection *connection, const char *cause)
{
    fail_attempt(connection, (struct master_connection_failure){ .untrusted = true }, cause, NULL);
}

static void fail_for_silence(struct master_connection *connection, int64_t silence_ms)
{
    AUTO_FREE char *why = xasprintf("no answer for %s", format_duration(silence_ms).text);
    if (connection->phase == UP)
        leader_finder_note_lost(connection->finder);
    fail(connection, why);
}

void master_connection_fail(struct master_connection *connection, const Refusal *refusal)
{
    RefusalCode code = refusal->has_code ? refusal->code : REFUSAL_CODE_UNAVAILABLE;
    fail_attempt(connection, (struct master_connection_failure){ .code = code }, refusal->message,
                 refusal->leader);
}

void master_connection_try_others(struct master_connection *connection, const char *why)
{
    leader_finder_note_lost(connection->finder);
    fail(connection, why);
}

static void greet(struct master_connection *connection)
{
    AUTO_ARENA struct arena arena = { 0 };
    Login *login = login_describe(connection->destination, stream_tls(connection->stream), &arena);
    frame_send(connection->stream,
               FRAME(HELLO, .hello = MSG(Hello, .login = login, .min_version = PROTOCOL_MIN,
                                         .max_version = PROTOCOL_MAX, .software = MEZZO_SOFTWARE,
                                         .unreachable_leader = leader_finder_unreachable_leader(
                                             connection->finder))));
}

static void on_secure(void *argument)
{
    struct master_connection *connection = argument;
    struct error err;
    SSL *tls = stream_tls(connection->stream);
    error_set(&err, "the server there is not a Mezzo master");
    if (!tls_chose_frames(tls) ||
        (!connection->destination->lacks_certificate &&
         tls_check_master(tls, leader_finder_target(connection->finder)->name,
                          connection->destination->pin, &err) < 0))
        fail_untrusted(connection, err.text);
    else
        greet(connection);
}

static void on_change(void *argument, const char *leader_id)
{
    struct master_connection *connection = argument;
    if (connection->phase == UP && leader_id && !text_equal(leader_id, connection->master_id))
        fail(connection, "ZooKeeper names another leader");
    if (connection->phase == FINDING_LEADER || (leader_id && connection->phase != UP)) {
        if (leader_id)
            connection->backoff_ms = 0;
        hang_up(connection, true);
        dial_soon(connection);
    }
}

static void follow_to_socket(struct master_connection *connection)
{
    leader_finder_destroy(connection->finder);
    connection->finder = NULL;
    login_move(connection->destination);
    connection->finder =
        leader_finder_create(connection->base, connection->destination, on_change, connection);
    master_connection_redial(connection);
}

static void on_pong(void *context UNUSED, const Frame *answer UNUSED)
{
}

/* Probes are counted rather than time, in case it is this process that has been paused. */
static void on_probe_due(CALLBACK_OF(argument))
{
    struct master_connection *connection = argument;
    if (connection->missed_probes == MISSED_HEARTBEATS) {
        fail_for_silence(connection, MISSED_HEARTBEATS * connection->probe_ms);
        return;
    }
    connection->missed_probes++;
    if (connection->missed_probes == 2) /* a whole interval has passed in silence */
        master_connection_request(connection, FRAME(PING, .ping = MSG(Empty)), on_pong, NULL);
    event_after(connection->probe, connection->probe_ms);
}

static void come_up(struct master_connection *connection, const Frame *frame)
{
    if (frame->body_case != FRAME_BODY_WELCOME) {
        fail(connection, "it did not answer the greeting");
        return;
    }
    const Welcome *welcome = frame->welcome;
    struct error err;
    enum login_result login =
        login_conclude(connection->destination, connection->stream, welcome, &err);
    if (login == LOGIN_FAILED)
        fail_untrusted(connection, err.text);
    if (login == LOGIN_MOVED)
        follow_to_socket(connection);
    if (login != LOGIN_DONE)
        return;
    connection->phase = UP;
    connection->up_since_ms = clock_monotonic_ms();
    connection->round_began_ms = 0;
    replace_string(&connection->master_id, welcome->master ? welcome->master->id : NULL);
    leader_finder_note_reached(connection->finder, connection->master_id);
    event_del(connection->timer);
    /* An unauthenticated peer may not ping; it only joins. */
    if (welcome->term && welcome->caller && connection->destination->masters.count) {
        connection->probe_ms =
            (int64_t)MIN(welcome->term->timeout_ms, HOUR_MS) / (MISSED_HEARTBEATS + 1);
        event_after(connection->probe, connection->probe_ms);
    }
    connection->handlers->on_up(connection->context, welcome);
}

static void take_closing_refusal(struct master_connection *connection, const Refusal *refusal)
{
    if (connection->phase != UP &&
        login_may_move(connection->destination, connection->stream, refusal))
        follow_to_socket(connection);
    else
        master_connection_fail(connection, refusal);
}

/* The master numbers its own requests, so the number of one may be that of a request of ours. */
static bool is_request_from_master(const Frame *frame)
{
    return frame->body_case == FRAME_BODY_READ_RUN || frame->body_case == FRAME_BODY_READ_USAGE ||
           frame->body_case == FRAME_BODY_EXAMINE;
}

static void dispatch(struct master_connection *connection, const Frame *frame)
{
    struct request *request = ordered_set_get(&connection->requests, frame->request);
    if (frame->body_case == FRAME_BODY_REFUSAL && frame->refusal->closing) {
        take_closing_refusal(connection, frame->refusal);
    } else if (connection->phase != UP) {
        come_up(connection, frame);
    } else if (request && !is_request_from_master(frame)) {
        ordered_set_remove(&connection->requests, frame->request);
        request->on_answer(request->context, frame);
        free(request);
    } else {
        connection->handlers->on_frame(connection->context, frame);
    }
}

static void on_input(void *argument)
{
    static const struct frame_limits limits = { .max_bytes = GIB, .max_fields = SIZE_MAX };
    struct master_connection *connection = argument;
    connection->missed_probes = 0;
    if (connection->silence_ms)
        event_after(connection->timer, connection->silence_ms);
    while (connection->stream) {
        AUTO_ARENA struct arena arena = { 0 };
        struct error err;
        Frame *frame = NULL;
        enum frame_result result =
            frame_receive(stream_input(connection->stream), limits, &arena, &frame, &err);
        if (result == FRAME_INCOMPLETE)
            return;
        if (result == FRAME_READY)
            dispatch(connection, frame);
        else
            fail(connection, err.text);
    }
}

static void on_end(void *argument, const char *error)
{
    struct master_connection *connection = argument;
    SSL *tls = stream_tls(connection->stream);
    AUTO_FREE char *cause =
        xasprintf("%s%s", error ? error : "it closed the connection",
                  tls && !SSL_is_init_finished(tls)
                      ? " (it is not a Mezzo master, or is at a connection limit: see its log)"
                      : "");
    fail(connection, cause);
}

static void on_connected(void *argument, int fd, const char *error)
{
    static const struct stream_handlers handlers = { .on_secure = on_secure,
                                                     .on_input = on_input,
                                                     .on_end = on_end };
    struct master_connection *connection = argument;
    if (fd < 0) {
        fail(connection, error);
        return;
    }
    SSL *tls = connection->destination->socket_path
                   ? NULL
                   : tls_new_client(connection->destination->tls, FRAMES_ALPN);
    connection->stream = stream_create(connection->base, fd, tls, &handlers, connection);
    connection->phase = GREETING;
    event_after(connection->timer, DIAL_TIMEOUT_MS);
    if (!tls)
        greet(connection);
}

static void dial(struct master_connection *connection)
{
    const char *why_not = NULL;
    const struct target *target = leader_finder_choose(connection->finder, &why_not);
    if (!connection->round_began_ms) {
        connection->round_began_ms = clock_monotonic_ms();
        connection->all_were_untrusted = true;
    }
    connection->phase = target ? CONNECTING : FINDING_LEADER;
    if (target)
        connector_start(connection->connector, target);
    else if (why_not)
        go_down(connection, (struct master_connection_failure){ 0 }, why_not);
}

static void on_timer(CALLBACK_OF(argument))
{
    struct master_connection *connection = argument;
    if (connection->phase == WAITING)
        dial(connection);
    else
        fail_for_silence(connection,
                         connection->phase == UP ? connection->silence_ms : DIAL_TIMEOUT_MS);
}

struct master_connection *
master_connection_create(struct event_base *base, struct destination *destination,
                         int64_t max_backoff_ms, const struct master_connection_handlers *handlers,
                         void *context)
{
    struct master_connection *connection = NEW(
        struct master_connection, .base = base, .destination = destination, .handlers = handlers,
        .context = context, .rng = { random_seed() }, .max_backoff_ms = max_backoff_ms);
    connection->connector = connector_create(base, on_connected, connection);
    connection->finder = leader_finder_create(base, destination, on_change, connection);
    connection->probe = evtimer_new(base, on_probe_due, connection);
    connection->timer = evtimer_new(base, on_timer, connection);
    event_soon(connection->timer);
    return connection;
}

void master_connection_destroy(struct master_connection *connection)
{
    if (!connection)
        return;
    hang_up(connection, false);
    connector_destroy(connection->connector);
    leader_finder_destroy(connection->finder);
    event_free(connection->timer);
    event_free(connection->probe);
    free(connection->master_id);
    ordered_set_free(&connection->requests);
    free(connection);
}

bool master_connection_is_up(const struct master_connection *connection)
{
    return connection->phase == UP;
}

void master_connection_send(struct master_connection *connection, const Frame *frame)
{
    if (master_connection_is_up(connection))
        frame_send(connection->stream, frame);
}

void master_connection_request(struct master_connection *connection, const Frame *frame,
                               master_connection_answer_fn *on_answer, void *context)
{
    Frame numbered = *frame;
    numbered.has_request = true;
    numbered.request = ordered_set_add(
        &connection->requests, NEW(struct request, .on_answer = on_answer, .context = context));
    master_connection_send(connection, &numbered);
}

size_t master_connection_backlog(const struct master_connection *connection)
{
    return connection->stream ? stream_backlog(connection->stream) : 0;
}

void master_connection_flush(struct master_connection *connection)
{
    if (master_connection_is_up(connection))
        stream_flush(connection->stream);
}

void master_connection_expect_traffic(struct master_connection *connection, int64_t silence_ms)
{
    if (!master_connection_is_up(connection))
        return;
    connection->silence_ms = silence_ms;
    event_del(connection->timer);
    if (silence_ms)
        event_after(connection->timer, silence_ms);
}

/* A Unix socket cannot break in silence, and closing it would tell the master that we left. */
void master_connection_expect_heartbeats(struct master_connection *connection,
                                         const SchedulerEventSubscribed *subscribed)
{
    if (!connection->destination->socket_path)
        master_connection_expect_traffic(
            connection, seconds_to_ms(subscribed->heartbeat_interval_seconds * MISSED_HEARTBEATS));
}

void master_connection_redial(struct master_connection *connection)
{
    hang_up(connection, true);
    dial_soon(connection);
}

struct address master_connection_local_address(const struct master_connection *connection)
{
    return address_of_socket(stream_fd(connection->stream));
}

const struct target *master_connection_target(const struct master_connection *connection)
{
    return leader_finder_target(connection->finder);
}
