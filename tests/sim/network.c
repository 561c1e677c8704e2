#include "tests/sim/network.h"

#include "tests/sim/world.h"

struct packet {
    struct buf bytes;
    bool is_end;
    int64_t due_ms;
    struct link link;
};

static void deliver(void *core, struct timer *timer);

struct socket *socket_create(struct world *world, const char *name,
                             const struct socket_handlers *handlers, void *owner)
{
    struct socket socket = {
        .world = world, .name = name, .handlers = handlers, .owner = owner, .open = true
    };
    return arena_copy(&world->arena, &socket, sizeof(socket));
}

void socket_pair(struct socket *a, struct socket *b)
{
    a->other = b;
    b->other = a;
}

static void await_next(struct socket *socket)
{
    const struct packet *next = LIST_HEAD_OF(&socket->inbox, struct packet, link);
    if (next)
        timer_start(&socket->world->clock, &socket->delivery,
                    next->due_ms - world_ms(socket->world), deliver);
}

/* A NULL frame is the end of the stream. */
static void post(struct socket *to, const Frame *frame, int64_t delay_ms)
{
    if (!to->open)
        return;
    struct packet *packet =
        NEW(struct packet, .is_end = !frame, .due_ms = world_ms(to->world) + delay_ms);
    if (frame)
        pb_pack(frame, &packet->bytes);
    list_append(&to->inbox, &packet->link);
    await_next(to);
}

static void discard(struct packet *packet)
{
    list_remove(&packet->link);
    buf_free(&packet->bytes);
    free(packet);
}

static void empty_inbox(struct socket *socket)
{
    LIST_DRAIN (packet, &socket->inbox, struct packet, link)
        discard(packet);
    timer_stop(&socket->world->clock, &socket->delivery);
}

static const Frame *decode(struct world *world, const struct buf *bytes, struct arena *arena)
{
    world->digest += (uint64_t)world_ms(world);
    for (size_t i = 0; i < bytes->length; i++)
        world->digest = world->digest * 31 + (unsigned char)bytes->data[i];
    struct error err;
    const Frame *frame =
        pb_decode(Frame_DESCRIPTOR, bytes->data, bytes->length, SIZE_MAX, arena, &err);
    REQUIRE(world, frame, "a frame cannot be decoded: %s", err.text);
    return frame;
}

static void deliver(void *core, struct timer *timer)
{
    struct world *world = core;
    struct socket *socket = CONTAINER_OF(timer, struct socket, delivery);
    if (world_postpone(world, timer, socket->blocked_until_ms) ||
        (socket->asleep_until_ms && world_postpone(world, timer, *socket->asleep_until_ms)))
        return;
    struct packet *packet = LIST_HEAD_OF(&socket->inbox, struct packet, link);
    if (packet->is_end) {
        trace(world, "%s sees its connection to %s end", socket->name, socket->other->name);
        socket_close(socket);
        socket->handlers->on_end(socket);
        return;
    }
    AUTO_ARENA struct arena arena = { 0 };
    const Frame *frame = decode(world, &packet->bytes, &arena);
    discard(packet);
    await_next(socket);
    trace_frame(world, socket->other->name, socket->name, frame);
    socket->handlers->on_frame(socket, frame);
}

static void transmit(struct socket *socket, const Frame *frame)
{
    if (socket->open && !socket->broken)
        post(socket->other, frame,
             world_between(socket->world, 0, socket->world->network_delay_ms));
}

void socket_send(struct socket *socket, const Frame *frame)
{
    transmit(socket, frame);
}

void socket_close(struct socket *socket)
{
    transmit(socket, NULL);
    socket->open = false;
    empty_inbox(socket);
    list_remove(&socket->link);
}

static void break_end(struct socket *socket, int64_t notice_ms)
{
    socket->broken = true;
    empty_inbox(socket);
    post(socket, NULL, notice_ms);
}

void socket_break(struct socket *socket, int64_t notice_ms, int64_t other_notice_ms)
{
    break_end(socket, notice_ms);
    break_end(socket->other, other_notice_ms);
}
