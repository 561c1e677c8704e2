#include "tests/sim/host_admin.h"

static void order(struct world *world, const Frame *frame)
{
    trace_frame(world, "operator", "master", frame);
    leader_request(&world->leader, frame);
}

void host_admin_blacklist(struct world *world)
{
    order(world,
          FRAME(BLACKLIST_ADD,
                .blacklist_add =
                    MSG(BlacklistAdd, .hostname = world_some_host(world)->name,
                        SET(duration_ms, (uint64_t)world_between(world, SECOND_MS, MINUTE_MS)))));
}

void host_admin_drain(struct world *world)
{
    Drain *drain =
        MSG(Drain, .action = DRAIN_ACTION_START, .hostname = world_some_host(world)->name);
    drain->keep_tasks = world_one_in(world, 4);
    drain->has_keep_tasks = drain->keep_tasks;
    drain->mark_gone = !drain->keep_tasks && world_one_in(world, 4);
    drain->has_mark_gone = drain->mark_gone;
    order(world, FRAME(DRAIN, .drain = drain));
}

static void take_step(struct world *world, const char *hostname, MaintenanceAction action)
{
    order(world, FRAME(MAINTENANCE,
                       .maintenance = MSG(Maintenance, .action = action, .hostnames = &hostname,
                                          .n_hostnames = 1,
                                          .window = MSG(Unavailability, .start = MSG(TimeInfo)))));
}

void host_admin_maintain(struct world *world)
{
    const char *hostname = world_some_host(world)->name;
    take_step(world, hostname, MAINTENANCE_ACTION_SCHEDULE);
    if (world_one_in(world, 2))
        take_step(world, hostname, MAINTENANCE_ACTION_DOWN);
}

void host_admin_mark_gone(struct world *world)
{
    order(world,
          FRAME(MARK_GONE, .mark_gone = MSG(AgentName, .agent = world_some_host(world)->name)));
}

void host_admin_wind_down(struct world *world)
{
    for (size_t i = 0; i < world->host_count; i++) {
        const char *hostname = world->hosts[i].name;
        leader_request(&world->leader, FRAME(DRAIN, .drain = MSG(Drain, .action = DRAIN_ACTION_STOP,
                                                                 .hostname = hostname)));
        take_step(world, hostname, MAINTENANCE_ACTION_UP);
    }
}
