/* The views of what operators have set: roles, weights, quota and maintenance. */
#include "master/core/alloc/allocator.h"
#include "master/core/alloc/inverse_offers.h"
#include "master/core/alloc/roles.h"
#include "master/core/base/model.h"
#include "master/core/cluster/maintenance.h"
#include "master/views/messages.h"

static void add_frameworks(const struct master *master, const struct role *role, Role *message,
                           struct arena *arena)
{
    for (uint64_t cursor = 0; message->n_frameworks < role->frameworks;) {
        const struct framework *framework = ordered_set_next(&master->frameworks, &cursor);
        if (!framework)
            return;
        for (size_t i = 0; i < framework->role_count; i++) {
            if (framework->roles[i]->account.role == role)
                PB_APPEND(arena, message, frameworks, framework->info->id);
        }
    }
}

static Role *role_message(const struct master *master, const struct role *role, struct arena *arena)
{
    AUTO_RESOURCES struct resources allocated = role_allocated(role);
    struct resource_list held = resources_to_list(&allocated, REFINED, arena);
    Role *message = ARENA_MSG(arena, Role, .name = role->name, .weight = role_weight(role),
                              LIST(resources, held));
    add_frameworks(master, role, message, arena);
    return message;
}

void view_get_roles(struct view_writer *writer)
{
    AUTO_ARENA struct arena arena = { 0 };
    MasterResponseGetRoles *roles = MSG(MasterResponseGetRoles);
    ORDERED_SET_EACH (role, allocator_roles(writer->master), const struct role)
        PB_APPEND(&arena, roles, roles, role_message(writer->master, role, &arena));
    struct view_part response = view_writer_begin(
        writer, MSG(MasterResponse, SET(type, MASTER_RESPONSE_TYPE_GET_ROLES), .get_roles = roles));
    view_writer_close(&response);
}

static void write_amounts(struct buf *out, const char *key, struct resource_list amounts)
{
    json_raw(out, key, "{");
    for (size_t i = 0; i < amounts.count; i++)
        json_number(out, amounts.items[i]->name, amounts.items[i]->scalar->value);
    buf_putc(out, '}');
}

static void write_role(struct view_writer *writer, const struct role *role)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources offered = { 0 };
    AUTO_RESOURCES struct resources allocated = role_allocated(role);
    AUTO_RESOURCES struct resources used = resources_copy(&allocated);
    struct buf *out = &writer->out;
    const SetRolesQuota *quota = role->quota ? role->quota : MSG(SetRolesQuota);
    const Role *message = role_message(writer->master, role, &arena);
    ORDERED_SET_EACH (offer, allocator_offers(writer->master), const struct offer) {
        if (role_is_within(offer->framework_role->account.role->name, role->name))
            resources_add_scalars(&offered, &offer->resources);
    }
    resources_subtract(&used, &offered);
    json_raw(out, NULL, "{");
    json_text(out, "name", role->name);
    json_number(out, "weight", message->weight);
    json_raw(out, "quota", "{");
    json_text(out, "role", role->name);
    write_amounts(out, "guarantee", RESOURCES_OF(quota, guarantees));
    write_amounts(out, "limit", RESOURCES_OF(quota, limits));
    write_amounts(out, "consumed", resources_to_list(&role->consumed, REFINED, &arena));
    buf_putc(out, '}');
    v0_json_resources(out, "resources", &allocated);
    write_amounts(out, "allocated", resources_to_list(&used, REFINED, &arena));
    write_amounts(out, "offered", resources_to_list(&offered, REFINED, &arena));
    write_amounts(out, "reserved", resources_to_list(&role->reserved, REFINED, &arena));
    json_raw(out, "frameworks", "[");
    for (size_t i = 0; i < message->n_frameworks; i++)
        json_text(out, NULL, message->frameworks[i]->value);
    buf_puts(out, "]}");
}

void view_v0_roles(struct view_writer *writer)
{
    json_raw(&writer->out, NULL, "{\"roles\":[");
    ORDERED_SET_EACH (role, allocator_roles(writer->master), const struct role)
        write_role(writer, role);
    buf_puts(&writer->out, "]}");
}

MasterResponseGetWeights *view_weights(const struct master *master, struct arena *arena)
{
    MasterResponseGetWeights *weights = ARENA_MSG(arena, MasterResponseGetWeights);
    ORDERED_SET_EACH (role, allocator_roles(master), const struct role) {
        if (role->has_weight)
            PB_APPEND(
                arena, weights, weight_infos,
                ARENA_MSG(arena, WeightInfo, .role = role->name, .weight = role_weight(role)));
    }
    return weights;
}

static void add_quota(QuotaQuotaStatus *status, const struct role *role, struct arena *arena)
{
    const SetRolesQuota *quota = role->quota;
    QuotaQuotaConfig *config = ARENA_MSG(arena, QuotaQuotaConfig, .role = role->name);
    for (size_t i = 0; i < quota->n_guarantees; i++)
        PB_APPEND(arena, config, guarantees,
                  ARENA_MSG(arena, QuotaQuotaConfigGuaranteesEntry,
                            .key = quota->guarantees[i]->name,
                            .value = quota->guarantees[i]->scalar));
    for (size_t i = 0; i < quota->n_limits; i++)
        PB_APPEND(arena, config, limits,
                  ARENA_MSG(arena, QuotaQuotaConfigLimitsEntry, .key = quota->limits[i]->name,
                            .value = quota->limits[i]->scalar));
    PB_APPEND(arena, status, configs, config);
    PB_APPEND(arena, status, infos,
              ARENA_MSG(arena, QuotaQuotaInfo, .role = role->name,
                        LIST(guarantee, RESOURCES_OF(quota, guarantees))));
}

QuotaQuotaStatus *view_quota(const struct master *master, struct arena *arena)
{
    QuotaQuotaStatus *status = ARENA_MSG(arena, QuotaQuotaStatus);
    ORDERED_SET_EACH (role, allocator_roles(master), const struct role) {
        if (role->quota)
            add_quota(status, role, arena);
    }
    return status;
}

bool view_has_quota(const struct master *master, const char *role)
{
    const struct role *found = role_find(master, role);
    return found && found->quota;
}

static MachineID *machine_id(const struct machine *machine, struct arena *arena)
{
    if (machine->plan->posted)
        return machine->plan->posted->id;
    const struct agent *agent = LIST_HEAD_OF(&machine->agents, struct agent, machine_link);
    return ARENA_MSG(arena, MachineID, .hostname = machine->name, .ip = agent ? agent->ip : NULL);
}

const char *view_machine_name(const struct master *master, const MachineID *machine)
{
    if (text_is_set(machine->hostname))
        return machine->hostname;
    /* A machine that is down has no agent to be found by. */
    LIST_EACH (scheduled, &master->scheduled_machines, const struct machine, scheduled_link) {
        const PostedMachine *posted = scheduled->plan->posted;
        if (posted && machine->ip && text_equal(posted->id->ip, machine->ip) &&
            !text_is_set(posted->id->hostname) && !text_equal(scheduled->name, machine->ip))
            return scheduled->name;
    }
    ORDERED_SET_EACH (agent, &master->agents, const struct agent) {
        if (machine->ip && text_equal(agent->ip, machine->ip))
            return agent->info->hostname;
    }
    return text_or(machine->ip, "");
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* What was posted keeps its order. What masterctl has scheduled follows, by its start. */
static int compare_scheduled(const void *first, const void *second)
{
    const PlanRow *a = (*(const struct machine *const *)first)->plan;
    const PlanRow *b = (*(const struct machine *const *)second)->plan;
    int order = ORDER(a->posted ? a->posted->position : UINT32_MAX,
                      b->posted ? b->posted->position : UINT32_MAX);
    if (!order)
        order = ORDER(a->maintenance->start->nanoseconds, b->maintenance->start->nanoseconds);
    return order ? order : strcmp(a->hostname, b->hostname);
}

static bool share_a_window(const PlanRow *a, const PlanRow *b)
{
    bool were_posted_apart = a->posted && b->posted && a->posted->window != b->posted->window;
    return !were_posted_apart && maintenance_windows_are_equal(a->maintenance, b->maintenance);
}

MaintenanceSchedule *view_schedule(const struct master *master, struct arena *arena)
{
    MaintenanceSchedule *schedule = ARENA_MSG(arena, MaintenanceSchedule);
    const struct machine **machines = NULL;
    size_t count = 0;
    LIST_EACH (machine, &master->scheduled_machines, const struct machine, scheduled_link)
        ARENA_APPEND(arena, machines, count, machine);
    if (count)
        qsort(machines, count, sizeof(*machines), compare_scheduled);
    for (size_t i = 0; i < count; i++) {
        if (!i || !share_a_window(machines[i - 1]->plan, machines[i]->plan))
            PB_APPEND(arena, schedule, windows,
                      ARENA_MSG(arena, MaintenanceWindow,
                                .unavailability = machine_unavailability(machines[i])));
        MaintenanceWindow *window = schedule->windows[schedule->n_windows - 1];
        PB_APPEND(arena, window, machine_ids, machine_id(machines[i], arena));
    }
    return schedule;
}

struct answers {
    MaintenanceClusterStatusDrainingMachine *machine;
    int64_t wall_ms;
    struct arena *arena;
};

static void add_answer(void *context, const struct framework *framework,
                       enum inverse_offer_answer answer)
{
    static const AllocatorInverseOfferStatusStatus statuses[] = {
        [INVERSE_OFFER_UNANSWERED] = ALLOCATOR_INVERSE_OFFER_STATUS_STATUS_UNKNOWN,
        [INVERSE_OFFER_ACCEPTED] = ALLOCATOR_INVERSE_OFFER_STATUS_STATUS_ACCEPT,
        [INVERSE_OFFER_DECLINED] = ALLOCATOR_INVERSE_OFFER_STATUS_STATUS_DECLINE,
    };
    const struct answers *answers = context;
    struct arena *arena = answers->arena;
    PB_APPEND(arena, answers->machine, statuses,
              ARENA_MSG(arena, AllocatorInverseOfferStatus, .status = statuses[answer],
                        .framework_id = ARENA_MSG(arena, FrameworkID, .value = framework->id),
                        .timestamp = time_message(answers->wall_ms, arena)));
}

static MaintenanceClusterStatusDrainingMachine *
draining_machine(const struct master *master, const struct machine *machine, struct arena *arena)
{
    struct answers answers = { .machine = ARENA_MSG(arena, MaintenanceClusterStatusDrainingMachine,
                                                    .id = machine_id(machine, arena)),
                               .wall_ms = master->timers.wall_ms,
                               .arena = arena };
    LIST_EACH (agent, &machine->agents, const struct agent, machine_link)
        inverse_offers_each_answer(agent, add_answer, &answers);
    return answers.machine;
}

MaintenanceClusterStatus *view_maintenance(const struct master *master, struct arena *arena)
{
    MaintenanceClusterStatus *status = ARENA_MSG(arena, MaintenanceClusterStatus);
    LIST_EACH (machine, &master->scheduled_machines, struct machine, scheduled_link) {
        if (machine->holds[HOLD_DOWN])
            PB_APPEND(arena, status, down_machines, machine_id(machine, arena));
        else
            PB_APPEND(arena, status, draining_machines, draining_machine(master, machine, arena));
    }
    return status;
}
