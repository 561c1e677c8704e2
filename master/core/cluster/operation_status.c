#include "master/core/cluster/operation_status.h"

#include "master/core/base/peers.h"
#include "master/core/cluster/gone_agents.h"

#define STATE(name) OPERATION_STATE_OPERATION_##name

enum {
    FIRST_RESEND_MS = 10 * SECOND_MS,
    MAX_RESEND_MS = 10 * MINUTE_MS,
    MAX_UNACKNOWLEDGED = 10000
};

struct feedback {
    struct framework *framework;
    OperationStatus *status;
    int64_t resend_ms;
    struct timer resend;
    struct link link;
};

static void send_status(struct master *master, const struct framework *framework,
                        const OperationStatus *status)
{
    framework_confirm(master, framework,
                      EVENT(UPDATE_OPERATION_STATUS,
                            .update_operation_status = MSG(SchedulerEventUpdateOperationStatus,
                                                           .status = BORROW(status))));
}

static void send_again(void *core, struct timer *timer)
{
    struct master *master = core;
    struct feedback *feedback = CONTAINER_OF(timer, struct feedback, resend);
    if (!feedback->framework->peer)
        return;
    send_status(master, feedback->framework, feedback->status);
    feedback->resend_ms =
        MIN(MAX(2 * feedback->resend_ms, FIRST_RESEND_MS), (int64_t)MAX_RESEND_MS);
    timer_start(&master->timers, timer, feedback->resend_ms, send_again);
}

static void write_record(struct master *master, const struct feedback *feedback, bool erase)
{
    AUTO_FREE char *id =
        xasprintf("%s/%s", feedback->framework->id, feedback->status->operation_id->value);
    JOURNAL_ROW(master, OPERATIONS, erase,
                .operations = MSG(OperationRow, .id = id, .framework_id = feedback->framework->id,
                                  .status = feedback->status));
}

static struct feedback *add(struct framework *framework, const OperationStatus *status)
{
    struct feedback *feedback = NEW(struct feedback, framework, pb_clone(status, NULL));
    map_put(&framework->operations_by_id, feedback->status->operation_id->value, feedback);
    list_append(&framework->operations, &feedback->link);
    framework->user->operations++;
    return feedback;
}

static void forget(struct master *master, struct feedback *feedback, bool erase)
{
    if (erase)
        write_record(master, feedback, true);
    timer_stop(&master->timers, &feedback->resend);
    map_remove(&feedback->framework->operations_by_id, feedback->status->operation_id->value);
    list_remove(&feedback->link);
    feedback->framework->user->operations--;
    pb_free(feedback->status);
    free(feedback);
}

int feedback_check_id(const struct framework *framework, const OperationID *id, struct error *err)
{
    if (check_id("operation id", id->value, err) < 0)
        return -1;
    if (map_get(&framework->operations_by_id, id->value))
        return error_set(err, "the operation id '%s' is in use until it is acknowledged",
                         id->value);
    return framework->user->operations < MAX_UNACKNOWLEDGED
               ? 0
               : error_set(err, "%d operations are not acknowledged yet, over all frameworks of %s",
                           MAX_UNACKNOWLEDGED, framework->user->name);
}

void feedback_finished(struct master *master, const struct claimant *claimant,
                       const struct agent *agent, const OperationID *id,
                       const struct resources *produced)
{
    AUTO_ARENA struct arena arena = { 0 };
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&master->rng, uuid);
    struct resource_list converted = resources_to_list(
        produced, (struct resource_format){ claimant->takes_refined, claimant->seat.role->name },
        &arena);
    struct feedback *feedback =
        add(claimant->framework,
            MSG(OperationStatus, .operation_id = BORROW(id), .state = STATE(FINISHED),
                LIST(converted_resources, converted), .agent_id = agent->info->id,
                .uuid = MSG(UUID, .value = { sizeof(uuid), uuid })));
    write_record(master, feedback, false);
    send_again(master, &feedback->resend);
}

void feedback_error(struct master *master, struct framework *framework, const OperationID *id,
                    const char *message)
{
    log_warn("operation refused framework=%s reason=%s", framework->id, message);
    if (id)
        send_status(master, framework,
                    MSG(OperationStatus, .operation_id = BORROW(id), .state = STATE(ERROR),
                        .message = message));
    else
        peer_notify(master, framework->peer, "%s", message);
}

void on_acknowledge_operation(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallAcknowledgeOperationStatus *given = call->acknowledge_operation_status;
    struct feedback *feedback =
        map_get(&request->peer->framework->operations_by_id, given->operation_id->value);
    if (feedback && memcmp(feedback->status->uuid->value.data, given->uuid.data, UUID_SIZE) == 0)
        forget(request->master, feedback, true);
    request_done(request);
}

static void send_latest(struct master *master, const struct feedback *feedback)
{
    OperationStatus status = *feedback->status;
    status.uuid = NULL;
    send_status(master, feedback->framework, &status);
}

static OperationState state_without_record(const struct master *master, const AgentID *id)
{
    const struct agent *agent = id ? map_get(&master->agents_by_id, id->value) : NULL;
    if (agent && agent->state == AGENT_UNREACHABLE)
        return STATE(UNREACHABLE);
    if (agent && !agent->reported)
        return STATE(RECOVERING);
    return id && gone_by_operator(master, id->value) ? STATE(GONE_BY_OPERATOR) : STATE(UNKNOWN);
}

void on_reconcile_operations(const struct request *request, const SchedulerCall *call)
{
    const SchedulerCallReconcileOperations *reconcile = call->reconcile_operations;
    struct framework *framework = request->peer->framework;
    if (!reconcile->n_operations) {
        LIST_EACH (feedback, &framework->operations, struct feedback, link)
            send_latest(request->master, feedback);
    }
    for (size_t i = 0; i < reconcile->n_operations; i++) {
        const SchedulerCallReconcileOperationsOperation *asked = reconcile->operations[i];
        const struct feedback *feedback =
            map_get(&framework->operations_by_id, asked->operation_id->value);
        if (feedback)
            send_latest(request->master, feedback);
        else
            send_status(request->master, framework,
                        MSG(OperationStatus, .operation_id = asked->operation_id,
                            .agent_id = asked->agent_id,
                            .state = state_without_record(request->master, asked->agent_id),
                            .message = "The operation was never done, or has been acknowledged"));
    }
    request_done(request);
}

void feedback_replay(struct master *master, struct framework *framework)
{
    LIST_EACH (feedback, &framework->operations, struct feedback, link) {
        feedback->resend_ms = 0;
        send_again(master, &feedback->resend);
    }
}

int feedback_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const OperationRow *row = record->operations;
    struct framework *framework =
        map_get(&master->frameworks_by_id, text_or(row->framework_id, ""));
    const OperationStatus *status = row->status;
    if (!framework || !status || !status->operation_id || !status->uuid ||
        status->uuid->value.len != UUID_SIZE)
        return error_set(err, "its framework or status is missing");
    add(framework, status);
    return 0;
}

void feedback_drop(struct master *master, struct framework *framework, bool erase)
{
    LIST_DRAIN (feedback, &framework->operations, struct feedback, link)
        forget(master, feedback, erase);
    map_free(&framework->operations_by_id);
}
