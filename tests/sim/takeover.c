#include "tests/sim/takeover.h"

#include "tests/sim/world.h"

enum { LEASE_MS = 8 * SECOND_MS, ELECTION_MS = 2 * SECOND_MS, MAX_LINGER_MS = MINUTE_MS };

void takeover_enable(struct leader *leader)
{
    leader->epoch = 1;
    leader_crash(leader, 0);
}

void takeover_elect(struct leader *leader)
{
    leader->epoch++;
    if (world_one_in(leader->world, 2))
        disk_drop_table(&leader->disk, "tasks");
}

static void write_record(void *context, const void *record)
{
    struct leader *leader = context;
    struct journal_sink sink = disk_sink(&leader->disk);
    if (!leader->predecessor.is_executing)
        sink.write(sink.context, record);
}

static void end_batch(void *context, uint64_t batch)
{
    struct leader *leader = context;
    struct journal_sink sink = disk_sink(&leader->disk);
    if (!leader->predecessor.is_executing)
        sink.end_batch(sink.context, batch);
}

struct journal_sink takeover_sink(struct leader *leader)
{
    return (
        struct journal_sink){ .context = leader, .write = write_record, .end_batch = end_batch };
}

void takeover_check_frame(const struct leader *leader, const Frame *frame)
{
    const struct predecessor *old = &leader->predecessor;
    bool acts = frame->body_case == FRAME_BODY_LAUNCH ||
                (frame->body_case == FRAME_BODY_EVENT && frame->event->event->offers);
    REQUIRE(leader->world,
            !acts || !old->is_executing || world_ms(leader->world) < old->lease_ends_ms,
            "a leader offers or launches after its lease");
}

/* A NULL frame is the end of the connection. */
static void on_frame(struct socket *socket, const Frame *frame)
{
    struct predecessor *old = &socket->world->leader.predecessor;
    struct instant now = leader_now(socket->world);
    old->is_executing = true;
    if (frame)
        master_receive(old->core, socket->owner, frame, now);
    else
        master_disconnect(old->core, socket->owner, false, now);
    master_settle(old->core, now);
    old->is_executing = false;
}

static void on_end(struct socket *socket)
{
    on_frame(socket, NULL);
}

void takeover_destroy_predecessor(struct leader *leader)
{
    struct predecessor *old = &leader->predecessor;
    master_destroy(old->core);
    old->core = NULL;
    timer_stop(&leader->world->clock, &old->end);
    LIST_DRAIN (socket, &old->sockets, struct socket, link)
        socket_close(socket);
}

static void stop_lingering(void *world, struct timer *timer UNUSED)
{
    takeover_destroy_predecessor(&((struct world *)world)->leader);
}

static void replace_leader(void *core, struct timer *timer UNUSED)
{
    static const struct socket_handlers handlers = { .on_frame = on_frame, .on_end = on_end };
    struct world *world = core;
    struct leader *leader = &world->leader;
    struct predecessor *old = &leader->predecessor;
    takeover_destroy_predecessor(leader);
    old->core = leader->core;
    old->lease_ends_ms = world_ms(world) + 1;
    list_append_all(&old->sockets, &leader->sockets);
    LIST_EACH (socket, &old->sockets, struct socket, link)
        socket->handlers = &handlers;
    timer_start(&world->clock, &old->end, world_between(world, 0, MAX_LINGER_MS), stop_lingering);
    leader->core = NULL;
    leader_crash(leader, world_between(world, 1, ELECTION_MS));
}

void takeover_cut_off(struct leader *leader)
{
    struct world *world = leader->world;
    if (!leader->core || timer_is_running(&leader->lease_expiry))
        return;
    trace(world, "FAULT the leader is cut off from ZooKeeper");
    leader->disk.stalled_until_ms = MAX(leader->disk.stalled_until_ms, world_ms(world) + LEASE_MS);
    master_set_lease(leader->core, world_ms(world) + LEASE_MS);
    timer_start(&world->clock, &leader->lease_expiry, LEASE_MS - 1, replace_leader);
}
