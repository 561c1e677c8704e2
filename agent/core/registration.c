#include "agent/core/registration.h"

#include "agent/core/records.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"
#include "common/base/version.h"

static void send_frame(struct node *node, const Frame *frame)
{
    node->io.send(node->io.context, frame);
}

static RunReport *report_run(const struct run *run, struct arena *arena)
{
    const RunLaunch *launch = run->launch;
    AUTO_FREE char *command = command_summary(launch->task->command);
    AUTO_FREE char *name = text_shorten(launch->task->name, MAX_NAME_LENGTH);
    return ARENA_MSG(arena, RunReport, .run_id = launch->run_id,
                     .framework_id = launch->framework->info->id->value,
                     .task_id = launch->task->task_id->value, .name = arena_strdup(arena, name),
                     .user = launch->user, .command = arena_strdup(arena, command),
                     .resources = launch->task->resources, .n_resources = launch->task->n_resources,
                     .latest = statuses_stored_state(run, ARENA_MSG(arena, RunState)),
                     .executor_digest = launch->executor_digest, .runs_in = launch->runs_in,
                     COPY(no_system_account, launch), COPY(epoch, launch),
                     COPY(launched_ms, launch), .extras = task_extras(launch->task, arena));
}

static AgentHealth health_of(const struct node *node)
{
    bool leaving = node->phase != NODE_WORKING;
    return *MSG(AgentHealth,
                .trouble =
                    leaving ? "is shutting down" : text_or(node->store_error, node->host_error),
                SET(planned, leaving), .fault = node->host_fault);
}

void registration_send(struct node *node, const char *ip)
{
    AUTO_ARENA struct arena arena = { 0 };
    AgentInfo info = *node->info;
    info.id = node->id ? ARENA_MSG(&arena, AgentID, .value = node->id) : NULL;
    replace_string(&node->ip, ip);
    AgentHealth health = health_of(node);
    Registration *registration =
        MSG(Registration, .agent = &info, .ip = ip, .software = MEZZO_SOFTWARE, .health = &health,
            .typed_attributes = node->typed_attributes,
            MAYBE(stamp, node->id && node->stamp, node->stamp), SET(applies_host_settings, true));
    struct map frameworks = { 0 };
    LIST_EACH (run, &node->runs, struct run, link) {
        FrameworkReport *framework = run->launch->framework;
        PB_APPEND(&arena, registration, runs, report_run(run, &arena));
        if (!map_get(&frameworks, framework->info->id->value))
            PB_APPEND(&arena, registration, frameworks, framework);
        map_put(&frameworks, framework->info->id->value, framework);
    }
    map_free(&frameworks);
    send_frame(node, FRAME(REGISTRATION, .registration = registration));
}

static void end_registration(struct node *node)
{
    node->registered = false;
    LIST_EACH (run, &node->runs, struct run, link)
        statuses_forget_connection(node, run);
}

void registration_lose_connection(struct node *node)
{
    end_registration(node);
    if (node->phase == NODE_LEAVING)
        node->phase = NODE_GONE;
}

void registration_send_health(struct node *node)
{
    AgentHealth health = health_of(node);
    if (node->registered)
        send_frame(node, FRAME(HEALTH, .health = &health));
}

void registration_take_answer(struct node *node, const Registered *registered)
{
    log_info("registered with the master agent=%s tasks=%zu", registered->agent_id,
             node->runs.count);
    if (!text_equal(node->id, registered->agent_id))
        records_store_id(node, registered->agent_id);
    records_store_stamp(node, registered->stamp);
    node->registered = true;
    /* The agent's health may have changed since the registration was sent. */
    registration_send_health(node);
    LIST_EACH (run, &node->runs, struct run, link) {
        run_claim(node, run);
        statuses_send(node, run);
        statuses_repeat_activity(node, run);
    }
}

void registration_finish_leaving(struct node *node)
{
    LIST_DRAIN (run, &node->runs, struct run, link)
        records_erase_run(node, run);
    records_store_id(node, NULL);
    node->phase = NODE_GONE;
}

void registration_drain(struct node *node, const char *cause)
{
    node->phase = NODE_DRAINING;
    registration_send_health(node);
    LIST_EACH (run, &node->runs, struct run, link) {
        run_kill(node, run, cause, -1);
        run_claim(node, run); /* no master will admit this agent now */
    }
}

void registration_take_dismissal(struct node *node, const Dismissal *dismissal)
{
    AUTO_FREE char *cause = xasprintf("because its agent %s", dismissal->message);
    log_warn("agent dismissed reason=it %s effect=its tasks are killed and it exits; if it is "
             "started again, it joins as a new agent",
             dismissal->message);
    node->removed_by_master = true;
    end_registration(node);
    registration_drain(node, cause);
}

void registration_announce_stop(struct node *node)
{
    if (node->registered)
        send_frame(node, FRAME(HEALTH, .health = MSG(AgentHealth, .trouble = "was stopped",
                                                     SET(planned, true))));
}

void registration_leave_if_drained(struct node *node)
{
    if (node->phase != NODE_DRAINING)
        return;
    LIST_EACH (run, &node->runs, struct run, link) {
        if (!task_state_is_terminal(run->stored_state))
            return;
    }
    if (node->removed_by_master)
        registration_finish_leaving(node);
    if (!node->registered) {
        node->phase = NODE_GONE;
        return;
    }
    send_frame(node, FRAME(UNREGISTER, .unregister = MSG(Empty)));
    /* The master takes nothing more from an agent that has unregistered. */
    end_registration(node);
    node->phase = NODE_LEAVING;
}
