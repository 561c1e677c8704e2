#include "master/core/cluster/operation_status.h"

#include "master/core/base/peers.h"
#include "master/core/cluster/gone_agents.h"

#define STATE(name) OPERATION_STATE_OPERATION_##name

enum {
    FIRST_RESEND_MS = 10 * SECOND_MS,
    MAX_RESEND_MS = 10 * MINUTE_MS,
    MAX_UNACKNOWLEDGED = 10000
};

struct pending_status {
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
    struct pending_status *pending = CONTAINER_OF(timer, struct pending_status, resend);
    if (!pending->framework->peer)
        return;
    send_status(master, pending->framework, pending->status);
    pending->resend_ms = MIN(MAX(2 * pending->resend_ms, FIRST_RESEND_MS), (int64_t)MAX_RESEND_MS);
    timer_start(&master->timers, timer, pending->resend_ms, send_again);
}

static void write_record(struct master *master, const struct pending_status *pending, bool erase)
{
    AUTO_FREE char *id =
        xasprintf("%s/%s", pending->framework->id, pending->status->operation_id->value);
    JOURNAL_ROW(master, OPERATIONS, erase,
                .operations = MSG(OperationRow, .id = id, .framework_id = pending->framework->id,
                                  .status = pending->status));
}

static struct pending_status *add(struct framework *framework, const OperationStatus *status)
{
    struct pending_status *pending =
        NEW(struct pending_status, .framework = framework, .status = pb_clone(status, NULL));
    map_put(&framework->operations_by_id, pending->status->operation_id->value, pending);
    list_append(&framework->operations, &pending->link);
    framework->user->operations++;
    return pending;
}

static void forget(struct master *master, struct pending_status *pending, bool erase)
{
    if (erase)
        write_record(master, pending, true);
    timer_stop(&master->timers, &pending->resend);
    map_remove(&pending->framework->operations_by_id, pending->status->operation_id->value);
    list_remove(&pending->link);
    pending->framework->user->operations--;
    pb_free(pending->status);
    free(pending);
}

int operation_status_check_id(const struct framework *framework, const OperationID *id,
                              struct error *err)
{
    if (check_id("operation id", id->value, err) < 0)
        return -1;
    if (map_get(&framework->operations_by_id, id->value))
        return error_set(err, "the operation id '%s' is in use until it is acknowledged",
                         id->value);
    if (framework->user->operations >= MAX_UNACKNOWLEDGED)
        return error_set(err, "%d operations are not acknowledged yet, over all frameworks of %s",
                         MAX_UNACKNOWLEDGED, framework->user->name);
    return 0;
}

void operation_status_finished(struct master *master, const struct framework_role *framework_role,
                               const struct agent *agent, const OperationID *id,
                               const struct resources *produced)
{
    AUTO_ARENA struct arena arena = { 0 };
    uint8_t uuid[UUID_SIZE];
    rng_uuid(&master->rng, uuid);
    struct resource_list converted = resources_to_list(
        produced,
        (struct resource_format){ .refined = framework_role->takes_refined,
                                  .allocation_role = framework_role->account.role->name },
        &arena);
    struct pending_status *pending =
        add(framework_role->framework,
            MSG(OperationStatus, .operation_id = BORROW(id), .state = STATE(FINISHED),
                LIST(converted_resources, converted), .agent_id = agent->info->id,
                .uuid = MSG(UUID, .value = { sizeof(uuid), uuid })));
    write_record(master, pending, false);
    send_again(master, &pending->resend);
}

void operation_status_error(struct master *master, struct framework *framework,
                            const OperationID *id, const char *message)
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
    struct pending_status *pending =
        map_get(&request->peer->framework->operations_by_id, given->operation_id->value);
    if (pending && memcmp(pending->status->uuid->value.data, given->uuid.data, UUID_SIZE) == 0)
        forget(request->master, pending, true);
    request_done(request);
}

static void send_latest(struct master *master, const struct pending_status *pending)
{
    OperationStatus status = *pending->status;
    status.uuid = NULL;
    send_status(master, pending->framework, &status);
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
        LIST_EACH (pending, &framework->operations, struct pending_status, link)
            send_latest(request->master, pending);
    }
    for (size_t i = 0; i < reconcile->n_operations; i++) {
        const SchedulerCallReconcileOperationsOperation *asked = reconcile->operations[i];
        const struct pending_status *pending =
            map_get(&framework->operations_by_id, asked->operation_id->value);
        if (pending)
            send_latest(request->master, pending);
        else
            send_status(request->master, framework,
                        MSG(OperationStatus, .operation_id = asked->operation_id,
                            .agent_id = asked->agent_id,
                            .state = state_without_record(request->master, asked->agent_id),
                            .message = "The operation was never done, or has been acknowledged"));
    }
    request_done(request);
}

void operation_status_replay(struct master *master, struct framework *framework)
{
    LIST_EACH (pending, &framework->operations, struct pending_status, link) {
        pending->resend_ms = 0;
        send_again(master, &pending->resend);
    }
}

int operation_status_restore(struct master *master, const MasterRecord *record, struct error *err)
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

void operation_status_drop(struct master *master, struct framework *framework, bool erase)
{
    LIST_DRAIN (pending, &framework->operations, struct pending_status, link)
        forget(master, pending, erase);
    map_free(&framework->operations_by_id);
}
