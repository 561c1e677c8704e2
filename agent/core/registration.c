#include "agent/core/registration.h"

#include <inttypes.h>

#include "agent/core/executors.h"
#include "agent/core/records.h"
#include "agent/core/runs.h"
#include "agent/core/statuses.h"
#include "common/base/version.h"

static const char SHUTDOWN_CAUSE[] = "because its agent was shut down";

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
                    leaving ? "is shutting down" : text_or(node->store_trouble, node->host_trouble),
                SET(planned, leaving), .fault = node->host_fault);
}

static void send_registration(struct node *node, const char *ip)
{
    AUTO_ARENA struct arena arena = { 0 };
    AgentInfo info = *node->info;
    info.id = node->id ? ARENA_MSG(&arena, AgentID, .value = node->id) : NULL;
    replace_string(&node->ip, ip);
    AgentHealth health = health_of(node);
    Registration *registration =
        MSG(Registration, .agent = &info, .ip = ip, .software = MEZZO_SOFTWARE, .health = &health,
            MAYBE(stamp, node->id && node->stamp, node->stamp));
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

int node_connected(struct node *node, const char *ip, uint64_t epoch, struct error *err)
{
    if (epoch && epoch < node->epoch)
        return error_set(err, "it leads in the epoch %" PRIu64 ", and another has led in %" PRIu64,
                         epoch, node->epoch);
    if (epoch > node->epoch)
        node_store_epoch(node, epoch);
    send_registration(node, ip);
    return 0;
}

static void end_registration(struct node *node)
{
    node->registered = false;
    LIST_EACH (run, &node->runs, struct run, link)
        statuses_forget_connection(node, run);
}

void node_disconnected(struct node *node)
{
    end_registration(node);
    if (node->phase == NODE_LEAVING)
        node->phase = NODE_GONE;
}

static void send_health(struct node *node)
{
    AgentHealth health = health_of(node);
    if (node->registered)
        send_frame(node, FRAME(HEALTH, .health = &health));
}

static void on_registered(struct node *node, const Registered *registered)
{
    log_info("registered with the master agent=%s tasks=%zu", registered->agent_id,
             node->runs.count);
    if (!text_equal(node->id, registered->agent_id))
        node_store_id(node, registered->agent_id);
    node_store_stamp(node, registered->stamp);
    node->registered = true;
    /* It may have changed since the registration was sent. */
    send_health(node);
    LIST_EACH (run, &node->runs, struct run, link) {
        node_claim_run(node, run);
        statuses_send(node, run);
        statuses_repeat_activity(node, run);
    }
}

static void on_launch(struct node *node, const RunLaunch *launch)
{
    struct error err;
    /* The run id becomes a file name. */
    if (check_id("run id", launch->run_id, &err) < 0 || !launch->framework->info->id) {
        log_error("launch ignored reason=its run id or framework id is malformed");
        return;
    }
    if (map_get(&node->runs_by_id, launch->run_id) || node->phase > NODE_DRAINING)
        return;
    RunLaunch alone = *launch;
    alone.new_executor = NULL;
    alone.n_rest_of_group = 0;
    if (launch->new_executor)
        on_launch(node, launch->new_executor);
    run_launch(node, &alone);
    if (node->phase == NODE_DRAINING)
        run_kill(node, map_get(&node->runs_by_id, launch->run_id), SHUTDOWN_CAUSE, -1);
    for (size_t i = 0; i < launch->n_rest_of_group; i++)
        on_launch(node, launch->rest_of_group[i]);
}

static void on_kill(struct node *node, const RunKill *kill)
{
    struct run *run = map_get(&node->runs_by_id, kill->run_id);
    int64_t grace_ms = kill->has_grace_ms ? (int64_t)MIN(kill->grace_ms, (uint64_t)INT64_MAX) : -1;
    if (run && kill->has_reason)
        run_kill_for(node, run, kill->reason, kill->cause, grace_ms);
    else if (run)
        run_kill(node, run, kill->cause, grace_ms);
}

static void on_ack(struct node *node, const RunAck *ack)
{
    struct run *run = map_get(&node->runs_by_id, ack->run_id);
    node_store_stamp(node, MAX(node->stamp, ack->stamp));
    if (run)
        statuses_acknowledge(node, run, ack->sequence);
}

/* The master has removed this agent, and has told the frameworks how its tasks ended. */
static void on_unregistered(struct node *node)
{
    LIST_DRAIN (run, &node->runs, struct run, link)
        run_erase(node, run);
    node_store_id(node, NULL);
    node->phase = NODE_GONE;
}

static void drain(struct node *node, const char *cause)
{
    node->phase = NODE_DRAINING;
    send_health(node);
    LIST_EACH (run, &node->runs, struct run, link) {
        run_kill(node, run, cause, -1);
        node_claim_run(node, run); /* no master will admit this agent now */
    }
}

static void on_dismissal(struct node *node, const Dismissal *dismissal)
{
    AUTO_FREE char *cause = xasprintf("because its agent %s", dismissal->message);
    log_warn("agent dismissed reason=it %s effect=its tasks are killed and it exits; if it is "
             "started again, it joins as a new agent",
             dismissal->message);
    node->dismissed = true;
    end_registration(node);
    drain(node, cause);
}

void node_receive(struct node *node, const Frame *frame, struct instant now)
{
    timers_advance(&node->timers, now);
    if (frame->body_case == FRAME_BODY_PING)
        send_frame(node, FRAME(PONG, .pong = MSG(Empty)));
    else if (frame->body_case == FRAME_BODY_REGISTERED)
        on_registered(node, frame->registered);
    else if (frame->body_case == FRAME_BODY_LAUNCH)
        on_launch(node, frame->launch);
    else if (frame->body_case == FRAME_BODY_KILL_RUN)
        on_kill(node, frame->kill_run);
    else if (frame->body_case == FRAME_BODY_RUN_MESSAGE)
        executor_pass_on_message(node, frame->run_message);
    else if (frame->body_case == FRAME_BODY_ACK)
        on_ack(node, frame->ack);
    else if (frame->body_case == FRAME_BODY_DONE && node->phase == NODE_LEAVING)
        on_unregistered(node);
    else if (frame->body_case == FRAME_BODY_DISMISSAL)
        on_dismissal(node, frame->dismissal);
    else if (frame->body_case == FRAME_BODY_NOTICE)
        log_warn("notice from the master message=%s", frame->notice->message);
    else if (frame->body_case == FRAME_BODY_REFUSAL && node->phase == NODE_WORKING)
        log_warn("the master refused a frame reason=%s", frame->refusal->message);
}

void node_set_store_trouble(struct node *node, const char *trouble)
{
    replace_string(&node->store_trouble, trouble);
    send_health(node);
}

void node_set_host_health(struct node *node, const char *trouble, const char *fault)
{
    if (text_equal(node->host_trouble, trouble) && text_equal(node->host_fault, fault))
        return;
    if (trouble || fault)
        log_warn("host is unwell reason=this agent %s", text_or(fault, trouble));
    else
        log_info("host is well");
    replace_string(&node->host_trouble, trouble);
    replace_string(&node->host_fault, fault);
    send_health(node);
}

void node_announce_stop(struct node *node)
{
    if (node->registered)
        send_frame(node, FRAME(HEALTH, .health = MSG(AgentHealth, .trouble = "was stopped",
                                                     SET(planned, true))));
}

void node_shut_down(struct node *node, struct instant now)
{
    timers_advance(&node->timers, now);
    if (node->phase == NODE_WORKING)
        drain(node, SHUTDOWN_CAUSE);
}

void master_link_leave_if_drained(struct node *node)
{
    if (node->phase != NODE_DRAINING)
        return;
    LIST_EACH (run, &node->runs, struct run, link) {
        if (!task_state_is_terminal(run->stored_state))
            return;
    }
    if (node->dismissed)
        on_unregistered(node);
    if (!node->registered) {
        node->phase = NODE_GONE;
        return;
    }
    send_frame(node, FRAME(UNREGISTER, .unregister = MSG(Empty)));
    /* The master takes nothing more from an agent that has unregistered. */
    end_registration(node);
    node->phase = NODE_LEAVING;
}
