#include "tests/sim/dialer.h"

#include "tests/sim/world.h"

enum { MAX_BACKOFF_MS = SECOND_MS };

static void dial(void *core, struct timer *timer);

static void back_off(struct dialer *dialer)
{
    struct world *world = dialer->world;
    int64_t outage_ms = MAX(dialer->cut_off_until_ms - world_ms(world), 0);
    timer_start(&world->clock, &dialer->timer, outage_ms + world_between(world, 1, MAX_BACKOFF_MS),
                dial);
}

static void start_over(struct dialer *dialer)
{
    dialer_stop(dialer);
    back_off(dialer);
    dialer->handlers->on_down(dialer->owner);
}

static void on_silence(void *world, struct timer *timer)
{
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, timer);
    if (!world_postpone(world, timer, dialer->paused_until_ms))
        start_over(dialer);
}

static void expect_traffic(struct dialer *dialer)
{
    timer_start(&dialer->world->clock, &dialer->timer, dialer->silence_ms, on_silence);
}

static void on_frame(struct socket *socket, const Frame *frame)
{
    struct dialer *dialer = socket->owner;
    expect_traffic(dialer);
    if (frame->body_case != FRAME_BODY_REFUSAL) {
        dialer->handlers->on_frame(dialer->owner, frame);
        return;
    }
    /* Every simulated peer keeps to the protocol, though a kill may name a launch that was lost. */
    RefusalCode code = frame->refusal->code;
    REQUIRE(dialer->world, code == REFUSAL_CODE_UNAVAILABLE || code == REFUSAL_CODE_NOT_FOUND,
            "%s was refused: %s", socket->name, frame->refusal->message);
}

static void on_end(struct socket *socket)
{
    start_over(socket->owner);
}

static void dial(void *core, struct timer *timer)
{
    static const struct socket_handlers handlers = { .on_frame = on_frame, .on_end = on_end };
    struct world *world = core;
    struct dialer *dialer = CONTAINER_OF(timer, struct dialer, timer);
    if (world_postpone(world, timer, dialer->paused_until_ms))
        return;
    if (world_ms(world) < dialer->cut_off_until_ms || !leader_is_awake(&world->leader)) {
        back_off(dialer);
        return;
    }
    dialer->socket = socket_create(world, dialer->identity.name, &handlers, dialer);
    dialer->socket->asleep_until_ms = &dialer->paused_until_ms;
    leader_accept(&world->leader, dialer->socket, &dialer->identity);
    expect_traffic(dialer);
    dialer->handlers->on_up(dialer->owner);
}

void dialer_start(struct dialer *dialer)
{
    timer_start(&dialer->world->clock, &dialer->timer, 0, dial);
}

void dialer_stop(struct dialer *dialer)
{
    if (dialer->socket)
        socket_close(dialer->socket);
    dialer->socket = NULL;
    timer_stop(&dialer->world->clock, &dialer->timer);
}

void dialer_send(struct dialer *dialer, const Frame *frame)
{
    if (dialer->socket)
        socket_send(dialer->socket, frame);
}

void dialer_cut_off(struct dialer *dialer, int64_t outage_ms, int64_t notice_ms,
                    int64_t master_notice_ms)
{
    trace(dialer->world, "FAULT %s is cut off for %d ms", dialer->identity.name, (int)outage_ms);
    dialer->cut_off_until_ms = world_ms(dialer->world) + outage_ms;
    if (dialer->socket)
        socket_break(dialer->socket, notice_ms, master_notice_ms);
}

void dialer_block(struct dialer *dialer, bool to_master, int64_t outage_ms)
{
    trace(dialer->world, "FAULT nothing gets through %s %s for %d ms", to_master ? "from" : "to",
          dialer->identity.name, (int)outage_ms);
    dialer->cut_off_until_ms = world_ms(dialer->world) + outage_ms;
    if (!dialer->socket)
        return;
    struct socket *receiver = to_master ? dialer->socket->other : dialer->socket;
    receiver->blocked_until_ms = dialer->cut_off_until_ms;
}
