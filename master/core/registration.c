#include "master/core/registration.h"

#include <inttypes.h>
#include <strings.h>

#include "master/core/agents.h"
#include "master/core/allocator.h"
#include "master/core/changes.h"
#include "master/core/credentials.h"
#include "master/core/events.h"
#include "master/core/frameworks.h"
#include "master/core/gone.h"
#include "master/core/peers.h"
#include "master/core/plans.h"
#include "master/core/reconcile.h"
#include "master/core/run_logins.h"
#include "master/core/succession.h"
#include "master/core/tasks.h"
#include "master/core/updates.h"
#include "master/core/volumes.h"

static const char *role_of(const RunReport *report)
{
    const ResourceAllocationInfo *allocation =
        report->n_resources ? report->resources[0]->allocation_info : NULL;
    return text_or(allocation ? allocation->role : NULL, "*");
}

static int check_reports(const Registration *registration, struct error *err)
{
    for (size_t i = 0; i < registration->n_frameworks; i++) {
        const FrameworkReport *report = registration->frameworks[i];
        if (check_id("framework id", report->info->id ? report->info->id->value : "", err) < 0 ||
            framework_info_check(report->info, err) < 0 || check_user_name(report->owner, err) < 0)
            return error_wrap(err, "frameworks[%zu]", i);
    }
    for (size_t i = 0; i < registration->n_runs; i++) {
        const RunReport *report = registration->runs[i];
        AUTO_RESOURCES struct resources resources = { 0 };
        if (check_id("run id", report->run_id, err) < 0 ||
            check_id("task id", report->task_id, err) < 0 ||
            check_id("framework id", report->framework_id, err) < 0 ||
            check_user_name(report->user, err) < 0 || check_role(role_of(report), err) < 0 ||
            (report->runs_in && (check_id("run id", report->runs_in->run_id, err) < 0 ||
                                 check_id("executor id", report->runs_in->executor_id, err) < 0)) ||
            (report->executor_digest &&
             check_id("executor digest", report->executor_digest, err) < 0) ||
            resources_from_list(&resources, RESOURCES_OF(report, resources), err) < 0)
            return error_wrap(err, "runs[%zu]", i);
    }
    return 0;
}

static int check_content(const Registration *registration, struct resources *total,
                         struct error *err)
{
    const AgentInfo *info = registration->agent;
    if (info->port < 1 || info->port > UINT16_MAX)
        return error_set(err, "%d is not a port", info->port);
    if (protobuf_c_message_get_packed_size(&info->base) > MAX_STORED_DESCRIPTION / 2)
        return error_set(err, "its resources and attributes take more than %s",
                         format_size(MAX_STORED_DESCRIPTION / 2).text);
    if (check_hostname(info->hostname, err) < 0 ||
        (registration->ip && check_hostname(registration->ip, err) < 0) ||
        (info->id && check_id("agent id", info->id->value, err) < 0))
        return -1;
    if (resources_of_agent(total, RESOURCES_OF(info, resources), err) < 0 ||
        attributes_check(ATTRIBUTES_OF(info), err) < 0)
        return -1;
    return check_reports(registration, err);
}

/* `known` has the id that is claimed, and `occupant` the address. Either may be NULL. */
static int check_right_to_register(const struct request *request, const struct agent *known,
                                   const struct agent *occupant, struct error *err)
{
    const struct identity *caller = &request->peer->identity;
    const AgentInfo *info = request->frame->registration->agent;
    if (strcasecmp(caller->name, info->hostname) != 0)
        return error_set(err, "the certificate is for the agent on %s, not on %s", caller->name,
                         info->hostname);
    if (known && (strcasecmp(known->info->hostname, info->hostname) != 0 ||
                  (known != occupant && !text_equal(known->key_digest, caller->key_digest))))
        return error_set(err, "the agent id %s belongs to the agent at %s", known->id,
                         known->address);
    if (!occupant || text_equal(occupant->key_digest, caller->key_digest))
        return 0;
    if (occupant->peer)
        return error_set(
            err,
            "an agent with another key is connected as %s; stop it first, or choose another --port",
            occupant->address);
    if (!credentials_issued_for_port(request->master, caller, info->port))
        return error_set(err,
                         "%s is another agent's address; join with a token to replace that agent",
                         occupant->address);
    return 0;
}

static struct agent *admit(struct master *master, const struct identity *caller,
                           const AgentInfo *info, struct agent *known, struct agent *occupant)
{
    if (occupant && !text_equal(occupant->key_digest, caller->key_digest)) {
        log_warn("agent key replaced agent=%s host=%s certificate=%s", occupant->id,
                 occupant->address, caller->serial);
        credentials_retire_key(master, caller->name, occupant->key_digest);
    }
    const Refusal *superseded = REFUSAL(UNAVAILABLE, "the same agent has connected again");
    if (occupant && occupant != known) {
        peer_close(master, occupant->peer, superseded);
        agent_remove(master, occupant, TASK_LOST, "was replaced by one that has none of its tasks");
    }
    if (known) {
        peer_close(master, known->peer, superseded);
        return known;
    }
    AUTO_FREE char *id = info->id ? xstrdup(info->id->value) : NULL;
    while (!id || map_get(&master->agents_by_id, id)) {
        free(id);
        id = xasprintf("%s-S%" PRIu64, master->id, master->agents_made++);
    }
    return agent_create(master, id);
}

/* Only a master that has lost its database, or has long forgotten the framework, meets one here. */
static void adopt_frameworks(struct master *master, const Registration *registration)
{
    struct map needed = { 0 };
    for (size_t i = 0; i < registration->n_runs; i++) {
        RunReport *report = registration->runs[i];
        if (!map_get(&master->tasks_by_run, report->run_id))
            map_put(&needed, report->framework_id, report);
    }
    for (size_t i = 0; i < registration->n_frameworks; i++) {
        const FrameworkReport *report = registration->frameworks[i];
        if (!map_get(&needed, report->info->id->value) ||
            map_get(&master->frameworks_by_id, report->info->id->value))
            continue;
        struct framework *framework = framework_create(master, report->info, report->owner);
        log_info("framework recovered from an agent framework=%s owner=%s", framework->id,
                 framework->owner);
        framework_save(master, framework);
        framework_await_return(master, framework);
    }
    map_free(&needed);
}

static struct task *adopt_task(struct master *master, struct agent *agent, const RunReport *report)
{
    struct framework *framework = map_get(&master->frameworks_by_id, report->framework_id);
    const char *cause = succession_judge_run(master, agent, report);
    AUTO_RESOURCES struct resources resources = resources_of_list(RESOURCES_OF(report, resources));
    const TaskRow *row =
        MSG(TaskRow, .run_id = report->run_id, .task_id = report->task_id,
            .framework_id = report->framework_id, .name = report->name, .user = report->user,
            .owner = framework ? framework->owner : report->user, .command = report->command,
            .executor_digest = report->executor_digest, .role = role_of(report),
            SET(no_system_account, report->no_system_account), COPY(launched_ms, report),
            .extras = report->extras,
            .executor_id = report->runs_in ? report->runs_in->executor_id : NULL,
            .executor_run_id = report->runs_in ? report->runs_in->run_id : NULL,
            SET(in_default_executor, report->runs_in && report->runs_in->is_default));
    struct task *task = task_create(master, row, &resources, agent, cause ? NULL : framework);
    task->epoch = report->epoch;
    task->row.has_login_revoked = task->row.login_revoked = run_login_was_revoked(master, task);
    if (cause)
        task_abandon(master, task, cause);
    return task;
}

/* Whatever the framework was told of such a task, or would have been had it asked, must stay true.
 */
static void welcome_back(struct master *master, struct task *task)
{
    AUTO_FREE char *lost = xasprintf("The agent on %s was unreachable", task->row.hostname);
    if (!task->framework || task->row.written_off)
        return;
    if (!HAS_CAPABILITY(task->framework->info, PARTITION_AWARE)) {
        task_write_off(master, task,
                       (struct verdict){ TASK_LOST, REASON_AGENT_REMOVED, lost, false });
    } else if (!task->row.vacated) {
        task->told = task->row.state;
        task->has_returned = true;
        updates_tell_return(master, task);
    }
}

static void take_report(struct master *master, struct agent *agent, const RunReport *report,
                        bool was_given_up)
{
    struct task *task = map_get(&master->tasks_by_run, report->run_id);
    if (task && !text_equal(task->row.agent_id, agent->id))
        return;
    /* What an earlier term made of it may rest on a decision that never reached ZooKeeper. */
    if (task && !task->agent && task->serial <= master->inherited_tasks) {
        task_erase(master, task);
        task = NULL;
    }
    if (task && !task->agent && task_state_is_terminal(report->latest->state))
        return;
    if (task && !task->agent) {
        task_readmit(master, task, agent);
        return;
    }
    bool is_known = task != NULL;
    if (is_known) {
        list_append(&agent->tasks, &task->agent_link);
        task_resend_kill(master, task);
    } else {
        task = adopt_task(master, agent, report);
    }
    if (is_known)
        task_set_latest(master, task, report->latest);
    else
        task_catch_up(master, task, report->latest);
    if (was_given_up && !task->row.completed) {
        task_changed(master, task);
        welcome_back(master, task);
    } else if (!is_known) {
        questions_answer_late(master, task);
    }
}

static void lose_unreported(struct master *master, struct task *task)
{
    /* The agent stores a task before it starts it, and reports on it only after that. */
    bool never_started = task->row.state == TASK_STAGING;
    AUTO_FREE char *message =
        xasprintf("The agent on %s %s", task->row.hostname,
                  never_started ? "never received the task" : "no longer knows the task");
    task_leave_agent(master, task);
    task_write_off(master, task,
                   (struct verdict){ never_started ? TASK_DROPPED : TASK_GONE,
                                     REASON_RECONCILIATION, message, never_started });
}

static void take_reports(struct master *master, struct agent *agent,
                         const Registration *registration, bool was_given_up)
{
    struct list unreported = { 0 };
    list_append_all(&unreported, &agent->tasks);
    adopt_frameworks(master, registration);
    for (size_t i = 0; i < registration->n_runs; i++)
        take_report(master, agent, registration->runs[i], was_given_up);
    LIST_DRAIN (task, &unreported, struct task, agent_link)
        lose_unreported(master, task);
    tasks_recount_used(agent);
    succession_note_lost_runs(master, agent, registration);
    agent_save(master, agent);
    allocator_agent_changed(master, agent);
    agent_mark_reported(master, agent);
}

static void register_agent(const struct request *request, struct agent *agent,
                           struct resources total, bool was_given_up)
{
    struct master *master = request->master;
    const Registration *registration = request->frame->registration;
    AUTO_FREE char *software = text_shorten(registration->software, MAX_NAME_LENGTH);
    bool is_new = !agent->info;
    agent_set_info(master, agent, registration->agent, total);
    replace_string(&agent->ip, registration->ip);
    replace_string(&agent->software, software);
    replace_string(&agent->key_digest, request->peer->identity.key_digest);
    agent_connect(master, agent, request->peer);
    journal_open_batch(&master->journal); /* it is saved with its reports */

    AUTO_FREE char *resources = resources_format(&agent->total);
    log_info("agent registered agent=%s host=%s tasks=%zu resources=%s", agent->id, agent->address,
             registration->n_runs, resources);
    if (is_new || was_given_up)
        events_note(master, is_new ? "agent_joined" : "agent_returned", agent->info->hostname,
                    resources);
    master->figures.agents_joined += is_new;
    changes_note_agent(master, agent, true);
    credentials_brief_agent(master, agent);
    int64_t silence_ms =
        master->config.agent_ping_timeout_ms * MAX(master->config.max_agent_ping_timeouts, 2);
    request_confirm(request,
                    FRAME(REGISTERED, .registered = MSG(Registered, .agent_id = agent->id,
                                                        .silence_ms = (uint64_t)silence_ms)));
    agent_set_health(master, agent, registration->health ? registration->health : MSG(AgentHealth));
    take_reports(master, agent, registration, was_given_up);
    plans_enforce(master, agent);
    volumes_wipe_destroyed(master, agent);
}

void on_registration(const struct request *request)
{
    struct master *master = request->master;
    const AgentInfo *info = request->frame->registration->agent;
    AUTO_FREE char *address = agent_address(info->hostname, info->port);
    struct agent *known = info->id ? map_get(&master->agents_by_id, info->id->value) : NULL;
    struct agent *occupant = map_get(&master->agents_by_address, address);
    struct resources total = { 0 };
    struct error err;
    if (request->peer->agent) {
        request_refuse(request, REFUSAL_CODE_INVALID, "this connection is registered already");
    } else if (check_content(request->frame->registration, &total, &err) < 0) {
        peer_close(master, request->peer, REFUSAL(INVALID, err.text));
    } else if (credentials_check(master, &request->peer->identity, &err) < 0) {
        peer_close(master, request->peer, REFUSAL(UNAUTHENTICATED, err.text));
    } else if (info->id && gone_turn_away(master, request->peer, info->id->value)) {
        log_info("agent told to shut down agent=%s host=%s", info->id->value, address);
    } else if (check_right_to_register(request, known, occupant, &err) < 0) {
        peer_close(master, request->peer, REFUSAL(FORBIDDEN, err.text));
    } else {
        bool was_given_up = !known || known->state == AGENT_UNREACHABLE;
        register_agent(request, admit(master, &request->peer->identity, info, known, occupant),
                       total, was_given_up);
        return;
    }
    resources_free(&total);
}
