#include "tests/sim/faults.h"

#include "tests/sim/host_admin.h"
#include "tests/sim/sharing.h"
#include "tests/sim/supervisor.h"
#include "tests/sim/takeover.h"

const char *random_host_resources(struct world *world)
{
    static const char *const sizes[] = {
        "cpus:2;mem:1024;disk:100;ports:[31000-31003]",
        "cpus:3;cpus(tin):1;mem:2048;disk:100;ports:[31002-31009]",
        "cpus:6.5;mem:1500;gpus:2;disk:100;ports:[31000-31001,31005-31007]",
    };
    return WORLD_PICK(world, sizes);
}

/* Returns a random duration, from 0 to longer than every timeout of the master. */
static int64_t some_time(struct world *world)
{
    static const int64_t limits[] = {
        10, 100, SECOND_MS, SECOND_MS, 5 * SECOND_MS, 5 * SECOND_MS, 20 * SECOND_MS, 3 * MINUTE_MS
    };
    int64_t limit_ms = WORLD_PICK(world, limits);
    return world_between(world, 0, world_one_in(world, 40) ? 10 * MINUTE_MS : limit_ms);
}

static struct scheduler *some_scheduler(struct world *world)
{
    return &world->schedulers[world_between(world, 0, (int64_t)world->scheduler_count - 1)];
}

static void cut_off(struct world *world, struct dialer *dialer, int64_t outage_ms)
{
    int64_t notice_ms = some_time(world);
    dialer_cut_off(dialer, outage_ms, notice_ms, some_time(world));
}

static void drop_agent(struct world *world)
{
    cut_off(world, &world_some_host(world)->dialer, 0);
}

static void isolate_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    cut_off(world, &host->dialer, world_between(world, MINUTE_MS, 3 * MINUTE_MS));
}

static void drop_framework(struct world *world)
{
    struct scheduler *scheduler = some_scheduler(world);
    cut_off(world, &scheduler->dialer, some_time(world));
}

static void crash_master(struct world *world)
{
    if (world->leader.epoch && world_one_in(world, 3))
        takeover_cut_off(&world->leader);
    else
        leader_crash(&world->leader, some_time(world));
}

static void pause_master(struct world *world)
{
    leader_pause(&world->leader, some_time(world));
    if (world->leader.epoch && world_one_in(world, 2))
        takeover_cut_off(&world->leader);
}

static void back_up_master(struct world *world)
{
    leader_back_up(&world->leader);
}

static void lose_master_database(struct world *world)
{
    enum database_loss loss = (enum database_loss)world_between(world, 0, DATABASE_LOSSES - 1);
    if (world->loses_database)
        leader_lose_database(&world->leader, loss, some_time(world));
}

static void isolate_master(struct world *world)
{
    int64_t outage_ms = world_between(world, MINUTE_MS, 4 * MINUTE_MS);
    for (size_t i = 0; i < world->host_count; i++)
        cut_off(world, &world->hosts[i].dialer, outage_ms);
    for (size_t i = 0; i < world->scheduler_count; i++)
        cut_off(world, &world->schedulers[i].dialer, outage_ms);
}

/* A copy cannot be told from a restart unless the first agent answers within a second. */
static void clone_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    if (!world->clone.core && host_is_responsive(host))
        clone_start(host);
}

static void crash_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    host_crash(host, some_time(world));
}

static void crash_both(struct world *world)
{
    crash_master(world);
    crash_agent(world);
}

static void block_one_way(struct world *world)
{
    struct dialer *dialer =
        world_one_in(world, 3) ? &some_scheduler(world)->dialer : &world_some_host(world)->dialer;
    bool to_master = world_one_in(world, 2);
    dialer_block(dialer, to_master, some_time(world));
}

static void pause_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    host_pause(host, some_time(world));
}

static void jump_clock(struct world *world)
{
    static const int64_t jumps_ms[] = { -30LL * DAY_MS, -HOUR_MS, -SECOND_MS, MINUTE_MS,
                                        30LL * DAY_MS };
    int64_t *skew_ms =
        world_one_in(world, 3) ? &world_some_host(world)->skew_ms : &world->leader.skew_ms;
    *skew_ms += WORLD_PICK(world, jumps_ms);
    trace(world, "FAULT %s clock is now %d s ahead",
          skew_ms == &world->leader.skew_ms ? "the master's" : "an agent's",
          (int)(*skew_ms / SECOND_MS));
}

static struct disk *some_disk(struct world *world)
{
    return world_one_in(world, 2) ? &world->leader.disk : &world_some_host(world)->disk;
}

static void fill_disk(struct world *world)
{
    struct disk *disk = some_disk(world);
    disk->full_until_ms = world_ms(world) + some_time(world);
    trace(world, "FAULT the disk of %s is full until %d ms",
          disk == &world->leader.disk ? "the master" : ((struct host *)disk->owner)->name,
          (int)disk->full_until_ms);
}

static void fail_disk(struct world *world)
{
    struct host *host = world_some_host(world);
    host_fail_checks(host, some_time(world));
}

static void stall_disk(struct world *world)
{
    struct disk *disk = some_disk(world);
    int64_t until_ms = world_ms(world) + world_between(world, 0, 30 * SECOND_MS);
    trace(world, "FAULT a disk stalls until %d ms", (int)until_ms);
    disk->stalled_until_ms = MAX(disk->stalled_until_ms, until_ms);
}

static void resize_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    const char *resources = random_host_resources(world);
    host_resize(host, resources, some_time(world));
}

static void wipe_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    bool run_files_too = world_one_in(world, 2);
    host_wipe(host, run_files_too, some_time(world));
}

static void reboot_host(struct world *world)
{
    struct host *host = world_some_host(world);
    host_reboot(host, some_time(world));
}

static void shut_down_agent(struct world *world)
{
    struct host *host = world_some_host(world);
    trace(world, "FAULT %s is told to shut down", host->name);
    if (!host_is_awake(host))
        return;
    host->is_leaving = true;
    node_shut_down(host_feed(host), host_now(host));
}

static void restart_supervisor(struct world *world)
{
    struct host *host = world_some_host(world);
    trace(world, "FAULT the supervisor on %s restarts", host->name);
    supervisor_report_all(host);
    if (host_is_awake(host))
        node_supervisor_restarted(host_feed(host));
}

static void tear_down_framework(struct world *world)
{
    struct scheduler *scheduler = some_scheduler(world);
    SchedulerCall *teardown =
        CALL(TEARDOWN, .framework_id = BORROW(driver_framework_id(scheduler->driver)));
    /* The first framework stays, so that there is work to the end. */
    if (scheduler != world->schedulers)
        scheduler_leave(scheduler, FRAME(CALL, .call = MSG(FrameworkCall, .call = teardown)));
}

static const struct fault {
    int weight;
    void (*inject)(struct world *world);
} faults[] = {
    { 6, drop_agent },
    { 2, isolate_agent },
    { 6, drop_framework },
    { 6, crash_master },
    { 1, pause_master },
    { 5, crash_agent },
    { 3, crash_both },
    { 3, stall_disk },
    { 2, resize_agent },
    { 1, wipe_agent },
    { 2, reboot_host },
    { 1, shut_down_agent },
    { 1, restart_supervisor },
    { 1, tear_down_framework },
    { 8, sharing_set_quota },
    { 8, sharing_reserve },
    { 2, sharing_unreserve },
    { 4, sharing_make_volume },
    { 2, sharing_set_weight },
    { 5, block_one_way },
    { 3, pause_agent },
    { 3, jump_clock },
    { 3, fill_disk },
    { 1, fail_disk },
    { 2, host_admin_blacklist },
    { 2, host_admin_drain },
    { 1, host_admin_maintain },
    { 1, host_admin_mark_gone },
    { 8, host_admin_wind_down },
    { 6, back_up_master },
    { 4, lose_master_database },
    { 1, isolate_master },
    { 4, clone_agent },
};

static const struct fault *choose(struct world *world)
{
    const struct fault *chosen = faults;
    int total = 0;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        total += faults[i].weight;
        if (world_between(world, 1, total) <= faults[i].weight)
            chosen = &faults[i];
    }
    return chosen;
}

static void inject(void *world, struct timer *timer UNUSED)
{
    /* A fault could silence the agent that a copy is being compared with. */
    if (!((struct world *)world)->clone.core)
        choose(world)->inject(world);
    faults_start(world);
}

void faults_start(struct world *world)
{
    /* Faults come in bursts, so that recovery is hit too. */
    int64_t limit_ms = world_one_in(world, 3) ? 2 * SECOND_MS : 30 * SECOND_MS;
    timer_start(&world->clock, &world->next_fault, world_between(world, 0, limit_ms), inject);
}

void faults_stop(struct world *world)
{
    trace(world, "the faults stop");
    timer_stop(&world->clock, &world->next_fault);
}

bool faults_are_on(const struct world *world)
{
    return timer_is_running(&world->next_fault);
}

void faults_bring_forward(struct world *world)
{
    if (faults_are_on(world) && world_one_in(world, 4))
        timer_start(&world->clock, &world->next_fault,
                    world_between(world, 0, 3 * world->network_delay_ms + world->disk_delay_ms),
                    inject);
}
