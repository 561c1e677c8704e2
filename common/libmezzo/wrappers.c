/* The functions of libmezzo that only build a call or read an event, and keep no state. */
#include <math.h>

#include "common/base/version.h"
#include "common/libmezzo/unexported.h"
#include "common/model/mesos_rules.h"
#include "common/resources/convert.h"

const char *mezzo_error(void)
{
    return mezzo_thread_error()->text;
}

const char *mezzo_version(void)
{
    return MEZZO_VERSION;
}

int mezzo_launch(struct mezzo *mezzo, const Offer *offer, TaskInfo *const *tasks, size_t count,
                 double refuse_seconds)
{
    OfferOperation *launch = MSG(
        OfferOperation, SET(type, OFFER_OPERATION_TYPE_LAUNCH),
        .launch = MSG(OfferOperationLaunch, .task_infos = BORROW(tasks), .n_task_infos = count));
    return mezzo_call(
        mezzo,
        CALL(ACCEPT, .accept = MSG(SchedulerCallAccept, .offer_ids = BORROW(&offer->id),
                                   .n_offer_ids = 1, .operations = &launch, .n_operations = 1,
                                   .filters = MSG(Filters, SET(refuse_seconds, refuse_seconds)))));
}

int mezzo_launch_command(struct mezzo *mezzo, const Offer *offer, const char *task_id,
                         const char *command, const char *resources)
{
    struct error *err = mezzo_thread_error();
    AUTO_RESOURCES struct resources wanted = { 0 };
    AUTO_RESOURCES struct resources offered = { 0 };
    AUTO_RESOURCES struct resources taken = { 0 };
    if (resources_parse(&wanted, resources, err) < 0 ||
        resources_from_list(&offered, RESOURCES_OF(offer, resources), err) < 0)
        return -1;
    if (!resources_take(&offered, &wanted, 1, &taken))
        return error_set(err, "the offer does not hold %s", resources);
    AUTO_ARENA struct arena arena = { 0 };
    struct resource_list list = resources_to_list(&taken, (struct resource_format){ 0 }, &arena);
    TaskInfo *task = MSG(TaskInfo, .name = task_id, .task_id = MSG(TaskID, .value = task_id),
                         .agent_id = offer->agent_id, LIST(resources, list),
                         .command = MSG(CommandInfo, .value = command));
    return mezzo_launch(mezzo, offer, &task, 1, 0);
}

int mezzo_request(struct mezzo *mezzo, const char *resources, size_t tasks)
{
    AUTO_RESOURCES struct resources size = { 0 };
    if (resources_parse(&size, resources, mezzo_thread_error()) < 0)
        return -1;
    return mezzo_queue_demand(mezzo, &size, tasks);
}

int mezzo_decline(struct mezzo *mezzo, const Offer *offer, double refuse_seconds)
{
    return mezzo_call(
        mezzo,
        CALL(DECLINE,
             .decline = MSG(SchedulerCallDecline, .offer_ids = BORROW(&offer->id), .n_offer_ids = 1,
                            .filters = MSG(Filters, SET(refuse_seconds, refuse_seconds)))));
}

int mezzo_kill(struct mezzo *mezzo, const char *task_id)
{
    return mezzo_call(mezzo, CALL(KILL, .kill = MSG(SchedulerCallKill,
                                                    .task_id = MSG(TaskID, .value = task_id))));
}

int mezzo_suppress(struct mezzo *mezzo)
{
    return mezzo_call(mezzo, CALL(SUPPRESS));
}

int mezzo_revive(struct mezzo *mezzo)
{
    return mezzo_call(mezzo, CALL(REVIVE));
}

int mezzo_blacklist(struct mezzo *mezzo, const char *hostname, double seconds, const char *reason)
{
    const double max_seconds = 3650.0 * DAY_MS / SECOND_MS;
    if (check_hostname(hostname, mezzo_thread_error()) < 0)
        return -1;
    if (!(seconds >= 0 && (seconds <= max_seconds || isinf(seconds))))
        return error_set(mezzo_thread_error(), "an entry lasts up to 3650 days, or for INFINITY");
    if (seconds == 0)
        return mezzo_queue_blacklist_change(
            mezzo, FRAME(BLACKLIST_REMOVE,
                         .blacklist_remove = MSG(BlacklistRemove, .hostname = hostname)));
    uint64_t duration_ms = (uint64_t)ceil(MIN(seconds, max_seconds) * SECOND_MS);
    return mezzo_queue_blacklist_change(
        mezzo,
        FRAME(BLACKLIST_ADD, .blacklist_add = MSG(BlacklistAdd, .hostname = hostname,
                                                  .reason = reason, SET(duration_ms, duration_ms),
                                                  SET(forever, isinf(seconds) != 0))));
}

int mezzo_acknowledge(struct mezzo *mezzo, const TaskStatus *status)
{
    if (!status->has_uuid || !status->agent_id)
        return 0;
    return mezzo_call(
        mezzo,
        CALL(ACKNOWLEDGE, .acknowledge = MSG(SchedulerCallAcknowledge, .agent_id = status->agent_id,
                                             .task_id = status->task_id, .uuid = status->uuid)));
}

double mezzo_offer_amount(const Offer *offer, const char *name)
{
    AUTO_RESOURCES struct resources offered = { 0 };
    resources_from_list(&offered, RESOURCES_OF(offer, resources), mezzo_thread_error());
    return (double)resources_amount(&offered, name) / 1000;
}

int mezzo_is_terminal(TaskState state)
{
    return task_state_is_terminal(state);
}

int mezzo_exit_status(const struct mezzo *mezzo)
{
    const Outcome *outcome = mezzo_outcome(mezzo);
    if (outcome && outcome->has_signal)
        return SIGNAL_EXIT_BASE + outcome->signal;
    return outcome && outcome->has_exit_code ? outcome->exit_code : -1;
}

int mezzo_never_started(const struct mezzo *mezzo)
{
    const Outcome *outcome = mezzo_outcome(mezzo);
    return outcome && outcome->never_started;
}
