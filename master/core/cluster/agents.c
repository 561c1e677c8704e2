#include "master/core/cluster/agents.h"

#include <inttypes.h>

#include "master/core/alloc/delays.h"
#include "master/core/alloc/earmarks.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/offer_round.h"
#include "master/core/base/announcements.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/backlogs.h"
#include "master/core/base/machines.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/policy.h"
#include "master/core/cluster/clones.h"
#include "master/core/cluster/frameworks.h"
#include "master/core/cluster/gone_agents.h"
#include "master/core/cluster/liveness.h"
#include "master/core/cluster/reconcile.h"
#include "master/core/cluster/relay.h"
#include "master/core/cluster/stamps.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/takeover.h"
#include "master/core/cluster/tasks.h"
#include "master/core/credentials/expiry.h"
#include "master/core/reservations/agent_total.h"
#include "master/core/reservations/reservation_sets.h"

char *agent_address(const char *hostname, int64_t port)
{
    AUTO_FREE char *address = xasprintf("%s:%" PRId64, hostname, port);
    return text_lower(address);
}

static void set_state(struct master *master, struct agent *agent, enum agent_state state)
{
    static const char *const holds[] = {
        [AGENT_DISCONNECTED] = "disconnected", [AGENT_UNREACHABLE] = "unreachable"
    };
    if ((agent->state == AGENT_UNREACHABLE) != (state == AGENT_UNREACHABLE)) {
        enum direction direction = state == AGENT_UNREACHABLE ? RELEASE : ACQUIRE;
        reservations_count_agent(master, agent, direction);
        machine_count_presence(master, agent->machine, direction);
    }
    agent->state = state;
    agent->was_stored_unreachable = false;
    if (state == AGENT_UNREACHABLE)
        replace_string(&agent->clone_address, NULL);
    clones_review(master, agent);
    agent->unreachable_ms = state == AGENT_UNREACHABLE ? master->timers.wall_ms : 0;
    allocator_set_hold(master, agent, HOLD_AWAY, holds[state]);
}

struct agent *agent_create(struct master *master, const char *id)
{
    struct agent *agent = NEW(struct agent, .id = xstrdup(id),
                              .registered_ms = master->timers.wall_ms, .may_leave = true);
    agent->serial = ordered_set_add(&master->agents, agent);
    map_put(&master->agents_by_id, agent->id, agent);
    set_state(master, agent, AGENT_DISCONNECTED);
    master->unreported_agents++;
    return agent;
}

void agent_set_info(struct master *master, struct agent *agent, const AgentInfo *info,
                    struct resources total)
{
    AgentInfo named = *info;
    named.id = MSG(AgentID, .value = agent->id);
    pb_free(agent->info);
    agent->info = pb_clone(&named, NULL);

    if (agent->address)
        map_remove(&master->agents_by_address, agent->address);
    free(agent->address);
    agent->address = agent_address(info->hostname, info->port);
    map_put(&master->agents_by_address, agent->address, agent);
    if (!agent->machine)
        machine_add_agent(master, agent);

    reservation_set_follow(master, agent);
    reservations_set_base(master, agent, total);
    /* What frameworks refused, they refused of the agent as it was. */
    filters_clear_agent(master, agent);
}

static double amount(const struct agent *agent, const char *name)
{
    return (double)resources_amount(&agent->total, name) / 1000;
}

void agent_save(struct master *master, const struct agent *agent)
{
    AUTO(ranges_free) struct ranges ports = resources_ranges(&agent->total, "ports");
    AUTO_BUF struct buf ports_text = { 0 };
    ranges_format(&ports, &ports_text);
    AUTO_RESOURCES struct resources base = resources_of_list(RESOURCES_OF(agent->info, resources));
    AUTO_FREE char *resources = resources_format(&base);
    AUTO_FREE char *attributes = attributes_format(ATTRIBUTES_OF(agent->info));
    AgentRow *row = MSG(
        AgentRow, .id = agent->id, .hostname = agent->info->hostname,
        SET(port, (uint32_t)agent->info->port), .ip = agent->ip, SET(cpus, amount(agent, "cpus")),
        SET(mem, amount(agent, "mem")), SET(disk, amount(agent, "disk")),
        SET(gpus, amount(agent, "gpus")), .ports = ports_text.data, .resources = resources,
        .attributes = attributes, .software = agent->software, .key_digest = agent->key_digest,
        SET(registered_ms, agent->registered_ms),
        MAYBE(unreachable_ms, agent->state == AGENT_UNREACHABLE, agent->unreachable_ms),
        .info = agent->info, .lost_runs = agent->lost_runs, .returned_runs = agent->returned_runs);
    JOURNAL_ROW(master, AGENTS, false, .agents = row);
}

void agent_mark_reported(struct master *master, struct agent *agent)
{
    master->unreported_agents -= !agent->reported;
    agent->reported = true;
    stamp_release_verdicts(master, agent);
    questions_answer_for(master, agent);
    succession_note_report(master);
}

static void announce_failure(struct master *master, const struct agent *agent)
{
    SchedulerEventFailure *failure = MSG(SchedulerEventFailure, .agent_id = agent->info->id);
    ORDERED_SET_EACH (framework, &master->frameworks, struct framework)
        framework_confirm(master, framework, EVENT(FAILURE, .failure = failure));
}

static void on_too_old(void *master, struct timer *timer)
{
    agent_remove(master, CONTAINER_OF(timer, struct agent, liveness), TASK_LOST,
                 "was unreachable for longer than --registry_max_agent_age");
}

static void await_old_age(struct master *master, struct agent *agent)
{
    int64_t age_ms = master->config.registry_max_agent_age_ms;
    timer_start(&master->timers, &agent->liveness,
                expiry_wait_ms(master, agent->unreachable_ms + age_ms, age_ms), on_too_old);
}

static void lose_sight_of(struct master *master, struct task *task, const char *message)
{
    if (task->row.vacated || task->row.written_off || !task->framework ||
        !HAS_CAPABILITY(task->framework->info, PARTITION_AWARE)) {
        task_write_off(master, task,
                       (struct verdict){ TASK_LOST, REASON_AGENT_REMOVED, message, false });
        return;
    }
    updates_forget_pending(task);
    task->told = task->row.state = TASK_UNREACHABLE;
    task_changed(master, task);
    updates_send_about(master, task, TASK_UNREACHABLE, REASON_AGENT_REMOVED, message);
}

void agent_mark_unreachable(struct master *master, struct agent *agent, const char *why)
{
    AUTO_FREE char *message =
        xasprintf("The agent on %s is unreachable: %s", agent->info->hostname, why);
    log_warn("agent unreachable agent=%s host=%s tasks=%zu reason=%s", agent->id, agent->address,
             agent->tasks.count, why);
    events_note(master, "agent_unreachable", agent->info->hostname, why);
    master->figures.agents_lost++;
    changes_note_agent(master, agent, false);
    peer_close(master, agent->peer, REFUSAL(UNAVAILABLE, message));
    set_state(master, agent, AGENT_UNREACHABLE);
    agent_save(master, agent);
    LIST_EACH (task, &agent->tasks, struct task, agent_link)
        lose_sight_of(master, task, message);
    announce_failure(master, agent);
    agent_mark_reported(master, agent);
    await_old_age(master, agent);
}

int agent_restore(struct master *master, const AgentRow *row, struct error *err)
{
    struct resources total = { 0 };
    if (!row->info)
        return error_set(err, "its info is missing");
    if (resources_of_agent(&total, RESOURCES_OF(row->info, resources), err) < 0) {
        resources_free(&total);
        return -1;
    }
    struct agent *agent = agent_create(master, row->id);
    agent_set_info(master, agent, row->info, total);
    agent->ip = xstrdup(row->ip);
    agent->software = xstrdup(row->software);
    agent->key_digest = xstrdup(row->key_digest);
    agent->lost_runs = xstrdup(row->lost_runs);
    agent->returned_runs = xstrdup(row->returned_runs);
    agent->registered_ms = row->registered_ms;
    if (!row->has_unreachable_ms) {
        agent->is_announced = true;
        liveness_await_return(master, agent);
        return 0;
    }
    set_state(master, agent, AGENT_UNREACHABLE);
    agent->unreachable_ms = row->unreachable_ms;
    agent->was_stored_unreachable = true;
    agent_mark_reported(master, agent);
    await_old_age(master, agent);
    return 0;
}

void agent_connect(struct master *master, struct agent *agent, struct peer *peer)
{
    agent->peer = peer;
    peer->agent = agent;
    set_state(master, agent, AGENT_CONNECTED);
    verdicts_note_connection(master, agent);
    liveness_start_pings(master, agent);
}

void agent_disconnect(struct master *master, struct agent *agent)
{
    log_info("agent disconnected agent=%s host=%s tasks=%zu", agent->id, agent->address,
             agent->tasks.count);
    agent->peer->agent = NULL;
    agent->peer = NULL;
    set_state(master, agent, AGENT_DISCONNECTED);
    relays_fail(master, agent);
}

static void destroy(struct master *master, struct agent *agent)
{
    liveness_stop(master, agent);
    timer_stop(&master->timers, &agent->gathering);
    filters_clear_agent(master, agent);
    savings_drop_agent(master, agent);
    delays_clear(master, agent);
    backlog_clear(master, agent);
    if (agent->state != AGENT_UNREACHABLE)
        reservations_count_agent(master, agent, RELEASE);
    inverse_offers_drop_agent(master, agent);
    reservation_set_destroy(master, agent->reservations);
    machine_remove_agent(master, agent);
    list_remove(&agent->allocation_link);
    map_remove(&master->agents_by_id, agent->id);
    map_remove(&master->agents_by_address, agent->address);
    ordered_set_remove(&master->agents, agent->serial);
    for (size_t i = 0; i < HOLD_KINDS; i++)
        free(agent->holds[i]);
    resources_free(&agent->total);
    resources_free(&agent->spare);
    resources_free(&agent->used);
    resources_free(&agent->offered);
    pb_free(agent->info);
    free(agent->id);
    free(agent->address);
    free(agent->ip);
    free(agent->fault);
    free(agent->software);
    free(agent->key_digest);
    free(agent->lost_runs);
    free(agent->returned_runs);
    free(agent->clone_address);
    free(agent);
}

void agent_remove(struct master *master, struct agent *agent, TaskState state, const char *why)
{
    if (agent->peer)
        agent->peer->was_removed = true;
    AUTO_FREE char *message = xasprintf("The agent on %s %s", agent->info->hostname, why);
    log_info("agent removed agent=%s host=%s tasks=%zu reason=it %s", agent->id, agent->address,
             agent->tasks.count, why);
    events_note(master, "agent_removed", agent->info->hostname, message);
    master->figures.agents_removed++;
    changes_note_agent(master, agent, false);
    bool announced = agent->state == AGENT_UNREACHABLE;
    if (agent->peer)
        agent_disconnect(master, agent);
    set_state(master, agent, AGENT_UNREACHABLE);
    reservation_set_leave(master, agent);
    JOURNAL_ROW(master, AGENTS, true, .agents = MSG(AgentRow, .id = agent->id));
    gone_note_removal(master, agent, why);
    stamp_erase(master, agent);
    LIST_DRAIN (task, &agent->tasks, struct task, agent_link) {
        bool names_operator = state == TASK_GONE_BY_OPERATOR && task->framework &&
                              HAS_CAPABILITY(task->framework->info, PARTITION_AWARE);
        TaskStatusReason reason =
            names_operator ? REASON_AGENT_REMOVED_BY_OPERATOR : REASON_AGENT_REMOVED;
        task_leave_agent(master, task);
        task_write_off(master, task, (struct verdict){ state, reason, message, false });
    }
    if (!announced)
        announce_failure(master, agent);
    /* Unlisted first, so that questions about it are answered as about an unknown agent. */
    map_remove(&master->agents_by_id, agent->id);
    agent_mark_reported(master, agent);
    destroy(master, agent);
}

void agents_destroy(struct master *master)
{
    ORDERED_SET_EACH (agent, &master->agents, struct agent)
        destroy(master, agent);
    reservation_sets_destroy(master);
    ordered_set_free(&master->agents);
    map_free(&master->agents_by_id);
    map_free(&master->agents_by_address);
}

void agent_set_health(struct master *master, struct agent *agent, const AgentHealth *health)
{
    AUTO_FREE char *trouble = text_shorten(health->trouble, MAX_NAME_LENGTH);
    verdicts_note_health(master, agent, health);
    if (text_equal(trouble, agent->holds[HOLD_TROUBLE]))
        return;
    if (trouble)
        log_write(health->planned ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
                  "agent held back agent=%s host=%s reason=it %s", agent->id, agent->address,
                  trouble);
    else
        log_info("agent recovered agent=%s host=%s", agent->id, agent->address);
    allocator_set_hold(master, agent, HOLD_TROUBLE, trouble);
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (trouble && !health->planned && task->framework && !task->row.written_off)
            peer_notify(master, task->framework->peer,
                        "tasks on %s are held up, because its agent %s", agent->info->hostname,
                        trouble);
    }
}

struct agent *agent_find_or_refuse(const struct request *request, const char *name)
{
    const struct master *master = request->master;
    AUTO_FREE char *address = text_lower(name);
    struct agent *agent = map_get(&master->agents_by_id, name);
    const struct machine *machine = machine_find(master, name);
    agent = agent ? agent : map_get(&master->agents_by_address, address);
    if (agent || (machine && machine->agents.count == 1))
        return agent ? agent : LIST_HEAD_OF(&machine->agents, struct agent, machine_link);
    if (machine && machine->agents.count)
        request_refuse(request, REFUSAL_CODE_INVALID, "%s has %zu agents; name one as HOST:PORT",
                       machine->name, machine->agents.count);
    else if (machine && machine->away_sets.count)
        request_refuse(
            request, REFUSAL_CODE_NOT_FOUND,
            "there is no agent '%s' now; its reservations and volumes wait for the next, "
            "unless `masterctl agent forget` drops them",
            machine->name);
    else
        request_refuse(request, REFUSAL_CODE_NOT_FOUND,
                       "there is no agent '%.255s'; `masterctl agents` lists them", name);
    return NULL;
}

void on_agent_health(const struct request *request)
{
    agent_set_health(request->master, request->peer->agent, request->frame->health);
}

void on_unregister(const struct request *request)
{
    agent_remove(request->master, request->peer->agent, TASK_LOST, "was shut down");
    request_confirm(request, FRAME(DONE, .done = MSG(Empty)));
}
