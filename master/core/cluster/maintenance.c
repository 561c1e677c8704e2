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
#include "master/core/cluster/tasks.h"

enum { MAX_REASON_LENGTH = 1000 };

#define NANOSECONDS 1e9

/* A copy to change, and then to hand to set_plan. */
static PlanRow plan_of(const struct machine *machine)
{
    return machine->plan ? *machine->plan : *MSG(PlanRow, .hostname = machine->name);
}

static char *describe_drain(const PlanRow *plan)
{
    return xasprintf("drained by operator %s%s%s", plan->drained_by, plan->drain_reason ? ": " : "",
                     text_or(plan->drain_reason, ""));
}

static void adopt(struct master *master, struct machine *machine, const PlanRow *plan)
{
    AUTO_FREE char *drained = plan->drained_by ? describe_drain(plan) : NULL;
    AUTO_FREE char *down =
        plan->taken_down_by ? xasprintf("down for maintenance by operator %s", plan->taken_down_by)
                            : NULL;
    PlanRow *copy = plan->drained_by || plan->maintenance ? pb_clone(plan, NULL) : NULL;
    pb_free(machine->plan);
    machine->plan = copy;
    machine_set_hold(master, machine, HOLD_DRAINED, drained);
    machine_set_hold(master, machine, HOLD_DOWN, down);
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

static void set_plan(struct master *master, struct machine *machine, PlanRow plan)
{
    JOURNAL_ROW(master, PLANNED_WORK, !plan.drained_by && !plan.maintenance, .planned_work = &plan);
    adopt(master, machine, &plan);
}

int maintenance_restore(struct master *master, const MasterRecord *record, struct error *err UNUSED)
{
    const PlanRow *row = record->planned_work;
    adopt(master, machine_named(master, row->hostname), row);
    return 0;
}

char *maintenance_name_absent_hosts(const struct master *master, enum hold hold)
{
    enum { MOST_NAMED = 5 };
    struct buf names = { 0 };
    size_t count = 0;
    ORDERED_SET_EACH (machine, &master->machines, const struct machine) {
        if (!machine->holds[hold] || machine->agents.count || count++ >= MOST_NAMED)
            continue;
        buf_separate(&names, ", ");
        buf_puts(&names, machine->name);
    }
    if (count > MOST_NAMED)
        buf_printf(&names, " and %zu more", count - MOST_NAMED);
    return names.data;
}

/* ---- Draining */

void maintenance_enforce_drain(struct master *master, const struct agent *agent)
{
    const PlanRow *plan = agent->machine->plan;
    if (!plan || !plan->drained_by || plan->drain_keeps_tasks)
        return;
    AUTO_FREE char *drained = describe_drain(plan);
    AUTO_FREE char *cause = xasprintf("because its host was %s", drained);
    /* Executors last, so that each hears of its tasks' kills before its own. */
    for (int executors = 0; executors <= 1; executors++) {
        LIST_EACH (task, &agent->tasks, struct task, agent_link) {
            if (task_is_executor(task) != executors)
                continue;
            task_set_kill_reason(task, REASON_AGENT_DRAINING);
            task_kill(master, task, cause, plan->has_drain_grace_ms ? plan->drain_grace_ms : -1);
        }
    }
}

static void answer_with_drain_progress(const struct request *request, const struct machine *machine)
{
    AUTO_ARENA struct arena arena = { 0 };
    DrainProgress *state = MSG(DrainProgress);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        uint32_t left = 0;
        LIST_EACH (task, &agent->tasks, struct task, agent_link)
            left += !task->row.vacated;
        state->left += left;
        /* One that has not reported to this master may have tasks that it never heard of. */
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
    PlanRow plan = plan_of(machine);
    if (drain->keep_tasks && plan.drained_by)
        return;
    plan.has_drained_ms = plan.has_drain_keeps_tasks = plan.has_drain_marks_gone = true;
    plan.drained_ms = request->master->timers.wall_ms;
    plan.drain_keeps_tasks = drain->keep_tasks;
    plan.drain_marks_gone = drain->mark_gone;
    plan.drained_by = request->peer->identity.name;
    plan.drain_reason = reason;
    plan.has_drain_grace_ms = drain->has_grace_ms;
    plan.drain_grace_ms = (int64_t)MIN(drain->grace_ms, (uint64_t)INT32_MAX);
    log_info("host draining host=%s by=%s reason=%s", machine->name, plan.drained_by,
             text_or(reason, "none given"));
    set_plan(request->master, machine, plan);
    LIST_EACH (agent, &machine->agents, struct agent, machine_link)
        maintenance_enforce_drain(request->master, agent);
}

static void stop_drain(struct master *master, struct machine *machine, const char *by)
{
    PlanRow plan = plan_of(machine);
    log_info("host undrained host=%s by=%s", machine->name, by);
    set_plan(master, machine,
             *MSG(PlanRow, .hostname = plan.hostname, .maintenance = plan.maintenance,
                  .taken_down_by = plan.taken_down_by));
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
    if (!machine_check_name(request, drain->hostname))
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
    if (request->action == MAINTENANCE_ACTION_SCHEDULE)
        return window && (!window->duration || window->duration->nanoseconds >= 0)
                   ? 0
                   : error_set(err, "a window needs a start, and no negative duration");
    if (!machine || !machine_unavailability(machine))
        return error_set(err, "%s has no maintenance window; see `masterctl maintenance schedule`",
                         hostname);
    if (request->action == MAINTENANCE_ACTION_UP)
        return is_down ? 0
                       : error_set(err, "%s is not down; `maintenance cancel` ends its window",
                                   hostname);
    return is_down ? error_set(err, "%s is down already; `maintenance up` brings it back", hostname)
                   : 0;
}

static void take_step(const struct request *request, const Maintenance *step,
                      struct machine *machine)
{
    struct master *master = request->master;
    const char *by = request->peer->identity.name;
    PlanRow plan = plan_of(machine);
    if (step->action == MAINTENANCE_ACTION_DOWN) {
        plan.taken_down_by = by;
    } else {
        plan.maintenance = step->action == MAINTENANCE_ACTION_SCHEDULE ? step->window : NULL;
        plan.taken_down_by = plan.maintenance ? plan.taken_down_by : NULL;
    }
    log_info("host maintenance host=%s by=%s action=%s", machine->name, by,
             pb_enum_name(&mezzo__v1__maintenance__action__descriptor, (int)step->action));
    set_plan(master, machine, plan);
    AUTO_FREE char *why = xasprintf("was taken down for maintenance by operator %s", by);
    /* Offers and refusals were about the host as it was. */
    LIST_EACH (agent, &machine->agents, struct agent, machine_link) {
        LIST_DRAIN (offer, &agent->offers, struct offer, agent_link)
            offer_rescind(master, offer);
        filters_clear_agent(master, agent);
        inverse_offers_drop_agent(master, agent);
        if (step->action == MAINTENANCE_ACTION_DOWN)
            agent_mark_gone(master, agent, TASK_LOST, why);
    }
}

/* Fills in `named`, by the names of machines. */
static int check_plans(struct master *master, const Maintenance *all, struct map *named,
                       struct error *err)
{
    for (size_t i = 0; i < all->n_plans; i++) {
        MaintenancePlan *plan = all->plans[i];
        if (check_step(
                MSG(Maintenance, .action = MAINTENANCE_ACTION_SCHEDULE, .window = plan->window),
                plan->hostname, NULL, err) < 0)
            return -1;
        struct machine *machine = machine_named(master, plan->hostname);
        machine_release(master, machine);
        if (map_get(named, machine->name))
            return error_set(err, "%s is in the schedule twice", machine->name);
        map_put(named, machine->name, plan);
    }
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link) {
        if (machine->holds[HOLD_DOWN] && !map_get(named, machine->name))
            return error_set(err, "%s is down, so it must stay in the schedule", machine->name);
    }
    return 0;
}

bool windows_are_equal(const Unavailability *a, const Unavailability *b)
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
    if (check_plans(master, all, &named, &err) < 0) {
        request_refuse(request, REFUSAL_CODE_INVALID, "%s", err.text);
        return;
    }
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link) {
        if (!map_get(&named, machine->name))
            take_step(request, MSG(Maintenance, .action = MAINTENANCE_ACTION_CANCEL), machine);
    }
    for (size_t i = 0; i < all->n_plans; i++) {
        struct machine *machine = machine_named(master, all->plans[i]->hostname);
        Unavailability *window = all->plans[i]->window;
        if (!windows_are_equal(window, machine_unavailability(machine)))
            take_step(request,
                      MSG(Maintenance, .action = MAINTENANCE_ACTION_SCHEDULE, .window = window),
                      machine);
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
        struct machine *machine = machine_named(master, step->hostnames[i]);
        if (!unknown && !machine->agents.count && step->action == MAINTENANCE_ACTION_SCHEDULE)
            listing->warning = unknown = machine_describe_unknown(master, machine->name);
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
