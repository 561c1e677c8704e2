#include "tests/sim/clone.h"

#include "tests/sim/world.h"

static void send_frame(void *context, const Frame *frame)
{
    const struct clone *clone = context;
    REQUIRE(clone->host->world, frame->body_case == FRAME_BODY_REGISTRATION,
            "the copy of %s sends more than a registration", clone->host->name);
    socket_send(clone->socket, frame);
}

static void supervise(void *context, const RunLaunch *launch, const struct limits *limits UNUSED,
                      bool may_start UNUSED)
{
    const struct clone *clone = context;
    world_fail(clone->host->world, "the copy of %s takes over %s", clone->host->name,
               launch->task->task_id->value);
}

static void kill_run(void *context, const char *run_id, int64_t grace_ms UNUSED)
{
    const struct clone *clone = context;
    world_fail(clone->host->world, "the copy of %s kills %s", clone->host->name, run_id);
}

/* Releasing a run and writing a record are harmless: they touch only the copy's own files. */
static void release(void *context UNUSED, const char *run_id UNUSED)
{
}

static void discard(void *context UNUSED, const void *record UNUSED)
{
}

static void on_frame(struct socket *socket, const Frame *frame)
{
    struct clone *clone = socket->owner;
    if (frame->body_case == FRAME_BODY_NOTICE)
        return;
    /* The first agent has been removed too. */
    if (frame->body_case == FRAME_BODY_DISMISSAL) {
        clone_stop(clone);
        return;
    }
    REQUIRE(socket->world, frame->body_case == FRAME_BODY_REFUSAL, "the copy of %s is admitted",
            clone->host->name);
    clone->refusal = arena_strdup(&socket->world->arena, frame->refusal->message);
}

static void on_end(struct socket *socket)
{
    clone_stop(socket->owner);
}

static int restore(void *node, const void *record, struct error *err)
{
    return node_restore(node, record, err);
}

void clone_start(struct host *host)
{
    static const struct socket_handlers handlers = { .on_frame = on_frame, .on_end = on_end };
    struct world *world = host->world;
    struct clone *clone = &world->clone;
    struct error err;
    trace(world, "FAULT a copy of %s starts", host->name);
    *clone =
        (struct clone){ .host = host, .socket = socket_create(world, "copy", &handlers, clone) };
    struct node_io io = { .context = clone,
                          .send = send_frame,
                          .supervise = supervise,
                          .kill = kill_run,
                          .release = release,
                          .store.write = discard };
    clone->core = host_create_core(host, &io);
    disk_load(&host->disk, AgentRecord_DESCRIPTOR, restore, clone->core);
    leader_accept(&world->leader, clone->socket, &host->dialer.identity);
    REQUIRE(world,
            node_start(clone->core, &err) == 0 &&
                node_connected(clone->core, CLONE_IP, world->leader.epoch, &err) == 0,
            "%s", err.text);
}

void clone_stop(struct clone *clone)
{
    if (!clone->core)
        return;
    socket_close(clone->socket);
    node_destroy(clone->core);
    clone->core = NULL;
}
