#include "tests/sim/leader.h"

#include "master/config/blacklist_flags.h"
#include "tests/sim/takeover.h"
#include "tests/sim/world.h"

struct instant leader_now(const struct world *world)
{
    return world_now(world, world->leader.skew_ms);
}

static void settle(void *core, struct timer *timer)
{
    struct world *world = core;
    struct leader *leader = &world->leader;
    int64_t deadline_ms = leader->paused_until_ms;
    if (leader_is_awake(leader))
        deadline_ms = master_settle(leader->core, leader_now(world));
    if (deadline_ms != NEVER)
        timer_start(&world->clock, timer, deadline_ms - world_ms(world), settle);
}

/* Returns the core, for the caller to give it an input, and schedules its settling. Other inputs of
 * the same instant may come first. */
static struct master *feed(struct leader *leader)
{
    timer_start(&leader->world->clock, &leader->timer, 0, settle);
    return leader->core;
}

static void send_frame(void *connection, const Frame *frame)
{
    struct socket *socket = connection;
    struct leader *leader = &socket->world->leader;
    const SchedulerEvent *event = frame->body_case == FRAME_BODY_EVENT ? frame->event->event : NULL;
    takeover_check_frame(leader, frame);
    bool is_keepalive = frame->body_case == FRAME_BODY_PING ||
                        (event && event->type == SCHEDULER_EVENT_TYPE_HEARTBEAT);
    if (socket->other && !is_keepalive)
        leader->unchecked = true;
    if (socket->other)
        socket_send(socket, frame);
    else if (frame->body_case == FRAME_BODY_LISTING && leader->answer_arena)
        leader->answer = pb_clone(frame->listing, leader->answer_arena);
    else if (frame->body_case == FRAME_BODY_STATUS)
        leader->status = pb_clone(frame->status, &leader->world->arena);
}

static void close_connection(void *connection, const Refusal *refusal)
{
    if (refusal)
        socket_send(connection, FRAME(REFUSAL, .refusal = BORROW(refusal)));
    socket_close(connection);
}

static size_t backlog(void *connection UNUSED)
{
    return 0; /* the simulated network has no buffers */
}

static void on_frame(struct socket *socket, const Frame *frame)
{
    master_receive(feed(&socket->world->leader), socket->owner, frame, leader_now(socket->world));
}

static void on_end(struct socket *socket)
{
    master_disconnect(feed(&socket->world->leader), socket->owner, false,
                      leader_now(socket->world));
}

static void on_committed(void *owner, uint64_t batch)
{
    struct leader *leader = owner;
    leader->is_restored = false;
    master_committed(feed(leader), batch, leader_now(leader->world));
}

static void on_error(void *leader, const char *error)
{
    master_set_store_error(feed(leader), error);
}

static struct socket *admit(struct leader *leader, const struct identity *identity)
{
    static const struct socket_handlers handlers = { .on_frame = on_frame, .on_end = on_end };
    struct socket *socket = socket_create(leader->world, "master", &handlers, NULL);
    struct error err;
    socket->asleep_until_ms = &leader->paused_until_ms;
    socket->owner = master_connect(feed(leader), identity, socket, leader_now(leader->world), &err);
    REQUIRE(leader->world, socket->owner, "%s cannot connect: %s", identity->name, err.text);
    return socket;
}

void leader_accept(struct leader *leader, struct socket *client, const struct identity *identity)
{
    struct socket *socket = admit(leader, identity);
    socket_pair(socket, client);
    list_append(&leader->sockets, &socket->link);
}

static int restore(void *master, const void *record, struct error *err)
{
    return master_restore(master, record, err);
}

static void start(void *core, struct timer *timer UNUSED)
{
    struct world *world = core;
    struct leader *leader = &world->leader;
    if (leader->epoch)
        takeover_elect(leader);
    struct master_config config = {
        .epoch = leader->epoch,
        .recovers_tasks = leader->epoch != 0,
        .is_restored = leader->is_restored,
        .agent_removal_interval_ms = leader->removal_interval_ms,
        .seed = rng_next(&world->rng),
        .hostname = "master",
        .ip = "10.0.0.1",
        .port = 5050,
        .min_allocatable_resources = "cpus:0.01|mem:32",
        .offer_timeout_ms = 10 * SECOND_MS,
        .agent_ping_timeout_ms = leader->ping_ms,
        .max_agent_ping_timeouts = 5,
        .agent_reregister_timeout_ms = 2 * MINUTE_MS,
        .registry_max_agent_age_ms = 5 * MINUTE_MS,
        .max_completed_frameworks = 50,
        .max_completed_tasks = leader->history_size,
        .max_events = 5,
        .blacklist = leader->policy,
    };
    struct master_io io = { .send = send_frame,
                            .close = close_connection,
                            .backlog = backlog,
                            .store = takeover_sink(leader) };
    struct identity inspector = identity_of(IDENTITY_OPERATOR, "inspector");
    struct error err;
    trace(world, "master starts");
    leader->core = master_create(&config, &io, leader_now(world), &err);
    REQUIRE(world, leader->core, "the master cannot start: %s", err.text);
    disk_load(&leader->disk, MasterRecord_DESCRIPTOR, restore, leader->core);
    REQUIRE(world, master_finish_restore(leader->core, &err) == 0, "%s", err.text);
    leader->inspector_peer = admit(leader, &inspector)->owner;
    leader->operator_peer = admit(leader, &inspector)->owner;
}

void leader_create(struct world *world)
{
    static const int64_t history_sizes[] = { 1, 5, 400 };
    world->leader = (struct leader){ .world = world,
                                     .disk = { .world = world,
                                               .on_committed = on_committed,
                                               .on_error = on_error,
                                               .owner = &world->leader },
                                     .backup = { .world = world },
                                     .ping_ms = 15 * SECOND_MS,
                                     .history_size = WORLD_PICK(world, history_sizes) };
    flags_set_defaults(blacklist_flags, &world->leader.policy, &world->arena);
    start(world, NULL);
}

static void stop(struct leader *leader)
{
    master_destroy(leader->core);
    leader->core = NULL;
    leader->paused_until_ms = 0;
    timer_stop(&leader->world->clock, &leader->lease_expiry);
    LIST_DRAIN (socket, &leader->sockets, struct socket, link)
        socket_close(socket);
}

void leader_destroy(struct leader *leader)
{
    stop(leader);
    takeover_destroy_predecessor(leader);
    disk_wipe(&leader->disk);
    disk_wipe(&leader->backup);
}

bool leader_is_awake(const struct leader *leader)
{
    return leader->core && leader->paused_until_ms <= world_ms(leader->world);
}

const Listing *leader_list(struct leader *leader, ListRequestKind kind, bool current_only,
                           struct arena *arena)
{
    leader->answer = NULL;
    leader->answer_arena = arena;
    master_receive(
        leader->core, leader->inspector_peer,
        FRAME(LIST, .list = MSG(ListRequest, .kind = kind, SET(current_only, current_only))),
        leader_now(leader->world));
    leader->answer_arena = NULL;
    REQUIRE(leader->world, leader->answer && !leader->answer->has_next,
            "a list was refused, or is longer than a page");
    return leader->answer;
}

void leader_request(struct leader *leader, const Frame *frame)
{
    leader->unchecked = true;
    if (leader_is_awake(leader))
        master_receive(feed(leader), leader->operator_peer, frame, leader_now(leader->world));
}

void leader_crash(struct leader *leader, int64_t down_ms)
{
    trace(leader->world, "FAULT master crashes for %d ms", (int)down_ms);
    stop(leader);
    disk_crash(&leader->disk);
    timer_start(&leader->world->clock, &leader->timer, down_ms, start);
}

void leader_back_up(struct leader *leader)
{
    trace(leader->world, "the master is backed up");
    disk_copy(&leader->backup, &leader->disk);
}

void leader_lose_database(struct leader *leader, enum database_loss loss, int64_t down_ms)
{
    static const char *const names[] = { "deleted", "copied back", "restored" };
    leader_crash(leader, down_ms);
    trace(leader->world, "FAULT the master's database is %s", names[loss]);
    if (loss == DELETED)
        disk_wipe(&leader->disk);
    else
        disk_copy(&leader->disk, &leader->backup);
    leader->is_restored = loss == RESTORED;
    leader->has_lost_state = true;
}

const char *leader_warnings(struct leader *leader)
{
    AUTO_BUF struct buf text = { 0 };
    master_receive(leader->core, leader->inspector_peer,
                   FRAME(READ_STATUS, .read_status = MSG(ReadStatus)), leader_now(leader->world));
    for (size_t i = 0; i < leader->status->n_troubles; i++)
        buf_printf(&text, "%s\n", leader->status->troubles[i]);
    return arena_strdup(&leader->world->arena, buf_text(&text));
}

void leader_pause(struct leader *leader, int64_t pause_ms)
{
    if (!leader_is_awake(leader))
        return;
    trace(leader->world, "FAULT master is paused for %d ms", (int)pause_ms);
    leader->paused_until_ms = world_ms(leader->world) + pause_ms;
    leader->disk.stalled_until_ms = MAX(leader->disk.stalled_until_ms, leader->paused_until_ms);
}
