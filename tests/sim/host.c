#include "tests/sim/host.h"

#include <stdio.h>

#include "tests/sim/fake_executor.h"
#include "tests/sim/supervisor.h"
#include "tests/sim/world.h"

enum { SILENCE_MS = 75 * SECOND_MS, RETURN_AFTER_SHUTDOWN_MS = 5 * SECOND_MS };

static void start(void *core, struct timer *timer);

struct instant host_now(const struct host *host)
{
    return world_now(host->world, host->skew_ms);
}

bool host_is_awake(const struct host *host)
{
    return host->core && host->dialer.paused_until_ms <= world_ms(host->world);
}

bool host_is_responsive(const struct host *host)
{
    const struct world *world = host->world;
    const struct socket *socket = host->dialer.socket;
    return host_is_awake(host) && leader_is_awake(&world->leader) && host->is_registered &&
           !host->is_leaving && socket && !socket->broken && socket->other->open &&
           world->network_delay_ms <= SECOND_MS / 5 &&
           MAX(socket->blocked_until_ms, socket->other->blocked_until_ms) <= world_ms(world) &&
           !timer_is_running(&world->leader.lease_expiry) && !world->leader.predecessor.core;
}

bool host_is_paused(const struct host *host, struct timer *timer)
{
    return world_postpone(host->world, timer, host->dialer.paused_until_ms);
}

static void stop(struct host *host, int64_t down_ms)
{
    host->incarnation++;
    host->is_leaving = false;
    host->dialer.paused_until_ms = 0;
    fake_executors_lose_agent(host);
    node_destroy(host->core);
    host->core = NULL;
    dialer_stop(&host->dialer);
    timer_start(&host->world->clock, &host->timer, down_ms, start);
}

static void settle(void *core, struct timer *timer)
{
    struct world *world = core;
    struct host *host = CONTAINER_OF(timer, struct host, timer);
    if (host_is_paused(host, timer))
        return;
    int64_t deadline_ms = node_settle(host->core, host_now(host));
    if (node_has_shut_down(host->core)) {
        trace(world, "%s has shut down", host->name);
        stop(host, RETURN_AFTER_SHUTDOWN_MS);
        disk_close(&host->disk);
    } else if (deadline_ms != NEVER) {
        timer_start(&world->clock, timer, deadline_ms - world_ms(world), settle);
    }
}

struct node *host_feed(struct host *host)
{
    timer_start(&host->world->clock, &host->timer, 0, settle);
    return host->core;
}

static void send_frame(void *context, const Frame *frame)
{
    struct host *host = context;
    if (frame->body_case == FRAME_BODY_UPDATE && frame->update->status)
        host->statuses_sent++;
    if (host->hides_stamp && frame->body_case == FRAME_BODY_REGISTRATION)
        frame->registration->has_stamp = false;
    dialer_send(&host->dialer, frame);
}

static void on_up(void *owner)
{
    struct host *host = owner;
    uint64_t epoch = host->world->leader.epoch;
    host->is_registered = false;
    struct error err;
    REQUIRE(host->world, node_connected(host_feed(host), host->ip, epoch, &err) == 0, "%s",
            err.text);
    REQUIRE(host->world, epoch < 2 || node_connected(host->core, host->ip, epoch - 1, &err) < 0,
            "%s would follow an earlier leader", host->name);
}

static void on_frame(void *owner, const Frame *frame)
{
    struct host *host = owner;
    if (frame->body_case == FRAME_BODY_REGISTERED)
        host->is_registered = true;
    if (frame->body_case == FRAME_BODY_DISMISSAL)
        host->is_leaving = true;
    if (frame->body_case == FRAME_BODY_ACK)
        host->acks_received++;
    if (frame->body_case == FRAME_BODY_WIPE_VOLUME)
        send_frame(host,
                   FRAME(VOLUME_WIPED,
                         .volume_wiped = MSG(VolumeWiped, .attempt = frame->wipe_volume->attempt)));
    node_receive(host_feed(host), frame, host_now(host));
}

static void on_down(void *host)
{
    node_disconnected(host_feed(host));
}

static void on_committed(void *owner, uint64_t batch)
{
    struct host *host = owner;
    node_committed(host_feed(host), batch, host_now(host));
}

static void on_error(void *host, const char *error)
{
    node_set_store_error(host_feed(host), error);
}

static int restore(void *node, const void *record, struct error *err)
{
    return node_restore(node, record, err);
}

struct node *host_create_core(const struct host *host, const struct node_io *io)
{
    static const char *const gpus[] = { "0", "1" };
    AUTO_ARENA struct arena arena = { 0 };
    struct resource_list resources = { 0 };
    struct error err;
    REQUIRE(host->world, resource_list_parse(&resources, host->resources, NULL, &arena, &err) == 0,
            "%s", err.text);
    struct node *node = node_create(
        MSG(AgentInfo, .hostname = host->name, SET(port, 5051), LIST(resources, resources)),
        arena_printf(&arena, "boot-%u", host->boots),
        (struct executor_timeouts){ .registration_ms = MINUTE_MS,
                                    .reregistration_ms = 30 * SECOND_MS,
                                    .shutdown_grace_ms = 5 * SECOND_MS },
        io, host_now(host));
    node_set_gpus(node, gpus, COUNT_OF(gpus), true);
    return node;
}

static void start(void *core, struct timer *timer)
{
    struct world *world = core;
    struct host *host = CONTAINER_OF(timer, struct host, timer);
    struct error err;
    trace(world, "%s starts with %s", host->name, host->resources);
    struct node_io io = { .context = host,
                          .send = send_frame,
                          .supervise = supervisor_watch,
                          .kill = supervisor_kill,
                          .release = supervisor_release,
                          .store = disk_sink(&host->disk),
                          .send_event = fake_executor_send_event,
                          .end_stream = fake_executor_end_stream,
                          .probe = supervisor_probe };
    host->core = host_create_core(host, &io);
    disk_load(&host->disk, AgentRecord_DESCRIPTOR, restore, host->core);
    supervisor_report_all(host);
    REQUIRE(world, node_start(host_feed(host), &err) == 0, "%s cannot start: %s", host->name,
            err.text);
    dialer_start(&host->dialer);
}

struct host *host_create(struct world *world, const char *resources)
{
    static const struct dialer_handlers handlers = { .on_up = on_up,
                                                     .on_frame = on_frame,
                                                     .on_down = on_down };
    const char *name = arena_printf(&world->arena, "host%zu", world->host_count);
    struct host *host = &world->hosts[world->host_count++];
    *host = (struct host){
        .world = world,
        .name = name,
        .ip = "10.0.0.2",
        .resources = resources,
        .resized_ms = -1,
        .disk = { .world = world,
                  .on_committed = on_committed,
                  .on_error = on_error,
                  .owner = host },
        .dialer = { .world = world,
                    .identity = identity_of(IDENTITY_AGENT, name),
                    .handlers = &handlers,
                    .owner = host,
                    .silence_ms = SILENCE_MS },
    };
    snprintf(host->dialer.identity.key_digest, DIGEST_TEXT_SIZE, "key of %s", name);
    timer_start(&world->clock, &host->timer, 0, start);
    return host;
}

void host_destroy(struct host *host)
{
    stop(host, 0);
    disk_wipe(&host->disk);
    supervisor_destroy(host);
    timer_stop(&host->world->clock, &host->fault_ends);
}

void host_pause(struct host *host, int64_t pause_ms)
{
    if (!host->core)
        return;
    trace(host->world, "FAULT the agent on %s is paused for %d ms", host->name, (int)pause_ms);
    int64_t until_ms = MAX(host->dialer.paused_until_ms, world_ms(host->world) + pause_ms);
    host->dialer.paused_until_ms = until_ms;
    host->disk.stalled_until_ms = MAX(host->disk.stalled_until_ms, until_ms);
}

static void pass_checks(void *world UNUSED, struct timer *timer)
{
    struct host *host = CONTAINER_OF(timer, struct host, fault_ends);
    if (host->core && !host_is_paused(host, timer))
        node_set_host_health(host_feed(host), NULL, NULL);
}

void host_fail_checks(struct host *host, int64_t duration_ms)
{
    if (!host_is_awake(host))
        return;
    trace(host->world, "FAULT the disk of %s fails for %d ms", host->name, (int)duration_ms);
    node_set_host_health(host_feed(host), NULL, "has a disk that is read-only");
    host->disk.full_until_ms = world_ms(host->world) + duration_ms;
    timer_start(&host->world->clock, &host->fault_ends, duration_ms, pass_checks);
}

void host_crash(struct host *host, int64_t down_ms)
{
    trace(host->world, "FAULT the agent on %s crashes for %d ms", host->name, (int)down_ms);
    stop(host, down_ms);
    disk_crash(&host->disk);
}

void host_resize(struct host *host, const char *resources, int64_t down_ms)
{
    host_crash(host, down_ms);
    host->resources = resources;
    host->resized_ms = world_ms(host->world);
}

void host_wipe(struct host *host, bool run_files_too, int64_t down_ms)
{
    host_crash(host, down_ms);
    trace(host->world, "FAULT %s is wiped", host->name);
    disk_wipe(&host->disk);
    supervisor_orphan_all(host, run_files_too);
}

void host_reboot(struct host *host, int64_t down_ms)
{
    dialer_cut_off(&host->dialer, 0, 0, down_ms);
    host_crash(host, down_ms);
    trace(host->world, "FAULT %s reboots", host->name);
    host->boots++;
    supervisor_reboot(host);
}
