#include "master/core/cluster/maintenance.h"

#include "master/core/alloc/allocator.h"
#include "master/core/alloc/filters.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/offers.h"
#include "master/core/base/lookups.h"
#include "master/core/base/machines.h"
#include "master/core/base/model.h"
#include "master/core/base/peers.h"
#include "master/core/blacklist/blacklist.h"
#include "master/core/cluster/agent_removal.h"
#include "master/core/cluster/status_updates.h"
#include "master/core/cluster/tasks.h"

enum { MAX_REASON_LENGTH = 1000 };

#define NANOSECONDS 1e9

/* Returns a shallow copy of the machine's row, for the caller to change and hand to save_row. */
static PlanRow copy_row(const struct machine *machine)
{
    return machine->plan ? *machine->plan : *MSG(PlanRow, .hostname = machine->name);
}

static char *describe_drain(const PlanRow *row)
{
    return xasprintf("drained by operator %s%s%s", row->drained_by, row->drain_reason ? ": " : "",
                     text_or(row->drain_reason, ""));
}

static void apply_row(struct master *master, struct machine *machine, const PlanRow *row)
{
    AUTO_FREE char *drained = row->drained_by ? describe_drain(row) : NULL;
    AUTO_FREE char *down =
        row->taken_down_by ? xasprintf("down for maintenance by operator %s", row->taken_down_by)
                           : NULL;
    PlanRow *copy = row->drained_by || row->maintenance ? pb_clone(row, NULL) : NULL;
    pb_free(machine->plan);
    machine->plan = copy;
    allocator_set_machine_hold(master, machine, HOLD_DRAINED, drained);
    allocator_set_machine_hold(master, machine, HOLD_DOWN, down);
    blacklist_review_soon(master);
    if (machine_unavailability(machine))
        list_append(&master->scheduled_machines, &machine->scheduled_link);
    else
        list_remove(&machine->scheduled_link);
    if (copy && copy->drain_marks_gone)
        list_append(&master->leaving_machines, &machine->leaving_link);
    else
        list_remove(&machine->leaving_link);
    machine_release(master, machine);
}

static void save_row(struct master *master, struct machine *machine, PlanRow row)
{
    JOURNAL_ROW(master, PLANNED_WORK, !row.drained_by && !row.maintenance, .planned_work = &row);
    apply_row(master, machine, &row);
}

int maintenance_restore(struct master *master, const MasterRecord *record, struct error *err UNUSED)
{
    const PlanRow *row = record->planned_work;
    apply_row(master, machine_get(master, row->hostname), row);
    return 0;
}

char *maintenance_name_absent_hosts(const struct master *master, enum hold hold)
{
    enum { MOST_NAMED = 5 };
    struct buf names = { 0 };
    size_t count = 0;
    ORDERED_SET_EACH (machine, &master->machines, const struct machine) {
        if (!machine->holds[hold] || machine->agents.count)
            continue;
        count++;
        if (count > MOST_NAMED)
            continue;
        buf_separate(&names, ", ");
        buf_puts(&names, machine->name);
    }
    if (count > MOST_NAMED)
        buf_printf(&names, " and %zu more", count - MOST_NAMED);
    return names.data;
}

/* ---- Draining */

static void kill_for_drain(struct master *master, struct task *task, const char *cause,
                           int64_t grace_ms)
{
    task_set_kill_reason(task, REASON_AGENT_DRAINING);
    task_kill(master, task, cause, grace_ms);
}

void maintenance_enforce_drain(struct master *master, const struct agent *agent)
{
    const PlanRow *row = agent->machine->plan;
    if (!row || !row->drained_by || row->drain_keeps_tasks)
        return;
    AUTO_FREE char *drained = describe_drain(row);
    AUTO_FREE char *cause = xasprintf("because its host was %s", drained);
    /* Executors come last, so that each receives its tasks' kills before its own. */
    int64_t grace_ms = row->has_drain_grace_ms ? row->drain_grace_ms : -1;
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (!task_is_executor(task))
            kill_for_drain(master, task, cause, grace_ms);
    }
    LIST_EACH (task, &agent->tasks, struct task, agent_link) {
        if (task_is_executor(task))
            kill_for_drain(master, task, cause, grace_ms);
    }
}

static void answer_with_drain_progress(const struct request *request, const struct machine *machine)
{
    AUTO_ARENA struct arena arena = { 0 };
    DrainProgress *state = MSG(DrainProgress);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        uint32_t left = 0;
        LIST_EACH (task, &agent->tasks, struct task, agent_link) {
            if (!task->row.vacated)
                left++;
            if (!state->obstacle && status_updates_stuck_cause(task))
                state->obstacle = arena_printf(&arena, "%s %s", task->row.task_id,
                                               status_updates_stuck_cause(task));
        }
        state->left += left;
        /* An agent that has not reported to this master may have tasks that the master does not
         * know. */
        if (!agent->peer && (left || !agent->reported || agent->has_unknown_tasks))
            state->obstacle = arena_printf(&arena, "the agent at %s is %s", agent->address,
                                           agent->holds[HOLD_AWAY]);
    }
    for (size_t i = 0; i < MACHINE_HOLD_KINDS; i++) {
        if (machine->holds[i] && i != HOLD_DRAINED)
            PB_APPEND(&arena, state, other_holds, machine->holds[i]);
    }
    request_confirm(request, FRAME(DRAIN_PROGRESS, .drain_progress = state));
}

static void start_drain(const struct request *request, struct machine *machine)
{
    const Drain *drain = request->frame->drain;
    AUTO_FREE char *reason = text_shorten(drain->reason, MAX_REASON_LENGTH);
    PlanRow row = copy_row(machine);
    if (drain->keep_tasks && row.drained_by)
        return;
    row.has_drained_ms = row.has_drain_keeps_tasks = row.has_drain_marks_gone = true;
    row.drained_ms = request->master->timers.wall_ms;
    row.drain_keeps_tasks = drain->keep_tasks;
    row.drain_marks_gone = drain->mark_gone;
    row.drained_by = request->peer->identity.name;
    row.drain_reason = reason;
    row.has_drain_grace_ms = drain->has_grace_ms;
    row.drain_grace_ms = (int64_t)MIN(drain->grace_ms, (uint64_t)INT32_MAX);
    log_info("host draining host=%s by=%s reason=%s", machine->name, row.drained_by,
             text_or(reason, "none given"));
    save_row(request->master, machine, row);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        maintenance_enforce_drain(request->master, agent);
}

static void stop_drain(struct master *master, struct machine *machine, const char *by)
{
    PlanRow row = copy_row(machine);
    log_info("host undrained host=%s by=%s", machine->name, by);
    save_row(master, machine,
             *MSG(PlanRow, .hostname = row.hostname, .maintenance = row.maintenance,
                  .taken_down_by = row.taken_down_by, .posted = row.posted));
}

void maintenance_mark_drained_gone(struct master *master)
{
    LIST_EACH (machine, &master->leaving_machines, struct machine, leaving_link) {
        LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
            if (agent->reported && !agent->tasks.count)
                agent_mark_gone(master, agent, TASK_GONE_BY_OPERATOR,
                                "was drained, to be marked gone");
        }
        if (!machine->agents.count)
            stop_drain(master, machine, "master");
    }
}

void on_drain(const struct request *request)
{
    const Drain *drain = request->frame->drain;
    struct machine *machine = machine_find(request->master, drain->hostname);
    bool is_drained = machine && machine->holds[HOLD_DRAINED];
    if (!hostname_check_or_refuse(request, drain->hostname))
        return;
    if (!is_drained && (!machine || !machine->agents.count)) {
        AUTO_FREE char *unknown = machine_describe_unknown(request->master, drain->hostname);
        request_refuse(request, REFUSAL_CODE_NOT_FOUND, "%s", unknown);
        return;
    }
    if (!is_drained && drain->action != DRAIN_ACTION_START) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s is not drained", machine->name);
        return;
    }
    if (drain->action == DRAIN_ACTION_START)
        start_drain(request, machine);
    else if (drain->action == DRAIN_ACTION_STOP)
        stop_drain(request->master, machine, request->peer->identity.name);
    answer_with_drain_progress(request, machine);
}

/* ---- Maintenance */

MaintenanceView *maintenance_view(const struct machine *machine, struct arena *arena)
{
    const Unavailability *window = machine->plan->maintenance;
    double start = (double)window->start->nanoseconds / NANOSECONDS;
    double length = window->duration ? (double)window->duration->nanoseconds / NANOSECONDS : 0;
    MaintenanceView *view =
        ARENA_MSG(arena, MaintenanceView, .hostname = machine->name,
                  .state = machine->plan->taken_down_by ? "down" : "scheduled", .start_time = start,
                  MAYBE(end_time, window->duration != NULL, start + length));
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        inverse_offers_list_answers(agent, view, arena);
    return view;
}

static int check_step(const Maintenance *request, const char *hostname,
                      const struct machine *machine, struct error *err)
{
    const Unavailability *window = request->window;
    bool is_down = machine && machine->holds[HOLD_DOWN];
    if (check_hostname(hostname, err) < 0)
        return -1;
    if (request->action == MAINTENANCE_ACTION_SCHEDULE) {
        if (!window || (window->duration && window->duration->nanoseconds < 0))
            return error_set(err, "a window needs a start, and no negative duration");
        return 0;
    }
    if (!machine || !machine_unavailability(machine))
        return error_set(err, "%s has no maintenance window; see `masterctl maintenance schedule`",
                         hostname);
    bool brings_up = request->action == MAINTENANCE_ACTION_UP;
    if (brings_up && !is_down)
        return error_set(err, "%s is not down; `maintenance cancel` ends its window", hostname);
    if (!brings_up && is_down)
        return error_set(err, "%s is down already; `maintenance up` brings it back", hostname);
    return 0;
}

static void take_step(const struct request *request, const Maintenance *step,
                      struct machine *machine)
{
    struct master *master = request->master;
    const char *by = request->peer->identity.name;
    PlanRow row = copy_row(machine);
    if (step->action == MAINTENANCE_ACTION_DOWN) {
        row.taken_down_by = by;
    } else {
        row.maintenance = step->action == MAINTENANCE_ACTION_SCHEDULE ? step->window : NULL;
        row.taken_down_by = row.maintenance ? row.taken_down_by : NULL;
        row.posted = row.maintenance ? row.posted : NULL;
    }
    log_info("host maintenance host=%s by=%s action=%s", machine->name, by,
             pb_enum_name(&mezzo__v1__maintenance__action__descriptor, (int)step->action));
    save_row(master, machine, row);
    AUTO_FREE char *why = xasprintf("was taken down for maintenance by operator %s", by);
    /* The offers and filters were made under the host's earlier schedule. */
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        LIST_DRAIN (offer, &agent->offers, struct offer, agent_link)
            offer_rescind(master, offer);
        filters_clear_agent(master, agent);
        inverse_offers_drop_agent(master, agent);
        if (step->action == MAINTENANCE_ACTION_DOWN)
            agent_mark_gone(master, agent, TASK_LOST, why);
    }
}

/* Checks a whole schedule, and fills in `named` with its entries by the names of their machines. */
static int check_schedule(struct master *master, const Maintenance *all, struct map *named,
                          struct error *err)
{
    for (size_t i = 0; i < all->n_plans; i++) {
        MaintenancePlan *entry = all->plans[i];
        if (check_step(
                MSG(Maintenance, .action = MAINTENANCE_ACTION_SCHEDULE, .window = entry->window),
                entry->hostname, NULL, err) < 0)
            return -1;
        struct machine *machine = machine_get(master, entry->hostname);
        machine_release(master, machine);
        if (map_get(named, machine->name))
            return error_set(err, "%s is in the schedule twice", machine->name);
        map_put(named, machine->name, entry);
    }
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link) {
        if (machine->holds[HOLD_DOWN] && !map_get(named, machine->name))
            return error_set(err, "%s is down, so it must stay in the schedule", machine->name);
    }
    return 0;
}

bool maintenance_windows_are_equal(const Unavailability *a, const Unavailability *b)
{
    return a && b && a->start->nanoseconds == b->start->nanoseconds &&
           !a->duration == !b->duration &&
           (!a->duration || a->duration->nanoseconds == b->duration->nanoseconds);
}

static void replace_schedule(const struct request *request)
{
    struct master *master = request->master;
    const Maintenance *all = request->frame->maintenance;
    AUTO(map_free) struct map named = { 0 };
    struct error err;
    if (check_schedule(master, all, &named, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link) {
        if (!map_get(&named, machine->name))
            take_step(request, MSG(Maintenance, .action = MAINTENANCE_ACTION_CANCEL), machine);
    }
    for (size_t i = 0; i < all->n_plans; i++) {
        struct machine *machine = machine_get(master, all->plans[i]->hostname);
        Unavailability *window = all->plans[i]->window;
        if (!maintenance_windows_are_equal(window, machine_unavailability(machine)))
            take_step(request,
                      MSG(Maintenance, .action = MAINTENANCE_ACTION_SCHEDULE, .window = window),
                      machine);
        PlanRow row = copy_row(machine);
        row.posted = all->plans[i]->posted;
        save_row(master, machine, row);
    }
    request_confirm(request, FRAME(LISTING, .listing = MSG(Listing)));
}

static void step_hosts(const struct request *request)
{
    struct master *master = request->master;
    const Maintenance *step = request->frame->maintenance;
    struct error err;
    for (size_t i = 0; i < step->n_hostnames; i++) {
        if (check_step(step, step->hostnames[i], machine_find(master, step->hostnames[i]), &err) <
            0) {
            request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
            return;
        }
    }
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_FREE char *unknown = NULL;
    Listing *listing = MSG(Listing);
    for (size_t i = 0; i < step->n_hostnames; i++) {
        struct machine *machine = machine_get(master, step->hostnames[i]);
        if (!unknown && !machine->agents.count && step->action == MAINTENANCE_ACTION_SCHEDULE) {
            unknown = machine_describe_unknown(master, machine->name);
            listing->warning = unknown;
        }
        take_step(request, step, machine);
        if (machine_unavailability(machine))
            PB_APPEND(&arena, listing, maintenance, maintenance_view(machine, &arena));
    }
    request_confirm(request, FRAME(LISTING, .listing = listing));
}

void on_maintenance(const struct request *request)
{
    if (request->frame->maintenance->action == MAINTENANCE_ACTION_REPLACE)
        replace_schedule(request);
    else
        step_hosts(request);
}

void maintenance_forget_machine(struct machine *machine)
{
    list_remove(&machine->scheduled_link);
    list_remove(&machine->leaving_link);
    pb_free(machine->plan);
}
