#include "tests/sim/sharing.h"

#include "common/base/text.h"
#include "tests/sim/invariants.h"

/* Only the first role is ever guaranteed anything. */
static const char *const roles[] = { "gold", "tin", "tin/can", "*" };

const char *random_role(struct world *world)
{
    return WORLD_PICK(world, roles);
}

struct resources origins_of(const struct resources *bag)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct resource_list list = resources_to_list(bag, REFINED, &arena);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = resource_origin(list.items[i], &arena);
    return bag_of(list);
}

/* ---- The operator */

static struct resource_list list_from_text(struct world *world, const char *text)
{
    AUTO_RESOURCES struct resources bag = bag_from_text(text);
    return resources_to_list(&bag, REFINED, &world->arena);
}

static void set_quota(struct world *world, const char *role, const char *guarantee,
                      const char *limit)
{
    struct resource_list guarantees = list_from_text(world, guarantee);
    struct resource_list limits = list_from_text(world, limit);
    SetRolesSetting *setting =
        MSG(SetRolesSetting, .role = role,
            .quota = MSG(SetRolesQuota, LIST(guarantees, guarantees), LIST(limits, limits)));
    leader_request(&world->leader,
                   FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting,
                                                     .n_settings = 1, SET(force, true))));
}

void sharing_set_quota(struct world *world)
{
    static const char *const amounts[] = { "", "cpus:1", "cpus:2.5", "cpus:4" };
    const char *role = random_role(world);
    const char *amount = WORLD_PICK(world, amounts);
    bool guarantees = role == roles[0] && !world_one_in(world, 4);
    trace(world, "the %s of %s becomes '%s'", guarantees ? "guarantee" : "limit", role, amount);
    set_quota(world, role, guarantees ? amount : "", guarantees ? "" : amount);
}

void sharing_set_weight(struct world *world)
{
    SetRolesSetting *setting = MSG(SetRolesSetting, .role = random_role(world));
    setting->has_weight = true;
    setting->weight = (double)world_between(world, 1, 4);
    leader_request(&world->leader, FRAME(SET_ROLES, .set_roles = MSG(SetRoles, .settings = &setting,
                                                                     .n_settings = 1)));
}

static void operate(struct world *world, const char *agent, OfferOperation *operation)
{
    leader_request(&world->leader,
                   FRAME(OPERATE, .operate = MSG(Operate, .agent = agent, .operation = operation)));
}

void sharing_reserve(struct world *world)
{
    static const char *const sizes[] = { "cpus:1;mem:256", "cpus:0.5", "ports:[31002-31002]" };
    const struct host *host = world_some_host(world);
    struct resource_list list = list_from_text(world, WORLD_PICK(world, sizes));
    ResourceReservationInfo *reservation =
        MSG(ResourceReservationInfo, SET(type, RESOURCE_RESERVATION_INFO_TYPE_DYNAMIC),
            .role = random_role(world));
    for (size_t i = 0; i < list.count; i++)
        PB_APPEND(&world->arena, list.items[i], reservations, reservation);
    trace(world, "some of %s is reserved for %s", host->name, reservation->role);
    operate(world, host->name,
            MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_RESERVE),
                .reserve = MSG(OfferOperationReserve, LIST(resources, list))));
}

void sharing_make_volume(struct world *world)
{
    const char *hostname = world_some_host(world)->name;
    struct resource_list list = list_from_text(world, "disk:10");
    PB_APPEND(&world->arena, list.items[0], reservations,
              ARENA_MSG(&world->arena, ResourceReservationInfo,
                        SET(type, RESOURCE_RESERVATION_INFO_TYPE_DYNAMIC),
                        .role = random_role(world)));
    trace(world, "a volume is made on %s", hostname);
    operate(world, hostname,
            MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_RESERVE),
                .reserve = MSG(OfferOperationReserve, LIST(resources, list))));
    list.items[0]->disk =
        MSG(ResourceDiskInfo, .persistence = MSG(ResourceDiskInfoPersistence, .id = "data"),
            .volume = MSG(Volume, .mode = VOLUME_MODE_RW, .container_path = "data"));
    operate(world, hostname,
            MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_CREATE),
                .create = MSG(OfferOperationCreate, LIST(volumes, list))));
}

static void destroy_volumes(struct world *world, struct arena *arena)
{
    const Listing *listing = leader_list(&world->leader, LIST_REQUEST_KIND_VOLUMES, true, arena);
    for (size_t i = 0; i < listing->n_volumes; i++)
        operate(world, listing->volumes[i]->agent_id,
                MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_DESTROY),
                    .destroy = MSG(OfferOperationDestroy,
                                   LIST(volumes, RESOURCES_OF(listing->volumes[i], resources)))));
}

void sharing_unreserve(struct world *world)
{
    if (!leader_is_awake(&world->leader))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    destroy_volumes(world, &arena);
    const Listing *listing =
        leader_list(&world->leader, LIST_REQUEST_KIND_RESERVATIONS, true, &arena);
    for (size_t i = 0; i < listing->n_reservations; i++) {
        const ReservationView *row = listing->reservations[i];
        if (!text_equal(row->kind, "static"))
            operate(world, row->agent_id,
                    MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_UNRESERVE),
                        .unreserve = MSG(OfferOperationUnreserve,
                                         LIST(resources, RESOURCES_OF(row, resources)))));
    }
}

void sharing_wind_down(struct world *world)
{
    if (!leader_is_awake(&world->leader))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    const Listing *listing = leader_list(&world->leader, LIST_REQUEST_KIND_ROLES, true, &arena);
    for (size_t i = 0; i < listing->n_roles; i++) {
        if (listing->roles[i]->n_guarantees || listing->roles[i]->n_limits)
            set_quota(world, listing->roles[i]->name, "", "");
    }
    sharing_unreserve(world);
}

/* ---- The invariants, for cpus, added up anew from the lists of agents, offers and tasks */

static int64_t cpus_in(const Resource *resource)
{
    return text_equal(resource->name, "cpus") ? (int64_t)(resource->scalar->value * 1000 + 0.5) : 0;
}

static int64_t cpus_reserved(struct resource_list list, const char *role, bool within)
{
    int64_t sum = 0;
    for (size_t i = 0; i < list.count; i++) {
        bool is_within =
            list.items[i]->n_reservations && role_is_within(resource_role(list.items[i]), role);
        if (is_within == within)
            sum += cpus_in(list.items[i]);
    }
    return sum;
}

static int64_t cpus_unreserved(struct resource_list list)
{
    int64_t sum = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!list.items[i]->n_reservations)
            sum += cpus_in(list.items[i]);
    }
    return sum;
}

/* Adds the role's cpus to `consumed`. Returns whether the sum is complete: a task that the master
 * has ended still holds resources, but is not listed. */
static bool add_up(struct listings lists, const char *role, int64_t *consumed)
{
    bool is_complete = true;
    for (size_t i = 0; i < lists.agents->n_agents; i++) {
        const AgentView *agent = lists.agents->agents[i];
        uint32_t tasks = 0;
        if (text_equal(agent->state, "unreachable"))
            continue;
        *consumed += cpus_reserved(RESOURCES_OF(agent, resources), role, true);
        for (size_t j = 0; j < lists.tasks->n_tasks; j++) {
            const TaskView *task = lists.tasks->tasks[j];
            bool is_here = text_equal(task->agent_id, agent->id);
            if (is_here)
                tasks++;
            if (is_here && role_is_within(task->role, role))
                *consumed += cpus_reserved(RESOURCES_OF(task, resources), role, false);
        }
        if (tasks != agent->tasks)
            is_complete = false;
    }
    for (size_t i = 0; i < lists.offers->n_offers; i++) {
        const OfferView *offer = lists.offers->offers[i];
        if (role_is_within(offer->role, role))
            *consumed += cpus_reserved(RESOURCES_OF(offer, resources), role, false);
    }
    return is_complete;
}

static int64_t spare_cpus(const Listing *agents)
{
    int64_t sum = 0;
    for (size_t i = 0; i < agents->n_agents; i++) {
        if (!agents->agents[i]->n_holds)
            sum += cpus_unreserved(RESOURCES_OF(agents->agents[i], free));
    }
    return sum;
}

/* Only new offers are checked: tasks that come back may well take a role beyond its quota. */
static void check_quota(const struct world *world, struct listings lists, const OfferView *offer,
                        const RoleView *role)
{
    struct resource_list offered = RESOURCES_OF(offer, resources);
    bool is_own = role_is_within(offer->role, role->name);
    int64_t consumed = cpus_unreserved(RESOURCES_OF(role, consumed));
    int64_t owed = cpus_unreserved(RESOURCES_OF(role, guarantees)) - consumed;
    REQUIRE(world,
            !is_own || !role->n_limits || !cpus_reserved(offered, role->name, false) ||
                consumed <= cpus_unreserved(RESOURCES_OF(role, limits)),
            "%s takes %s beyond its limit", offer->id, role->name);
    REQUIRE(world, is_own || !cpus_unreserved(offered) || spare_cpus(lists.agents) >= owed,
            "%s holds what is guaranteed to %s", offer->id, role->name);
}

static void check_right(const struct world *world, struct resource_list list, const char *role,
                        const char *id)
{
    for (size_t i = 0; i < list.count; i++)
        REQUIRE(world,
                !list.items[i]->n_reservations ||
                    role_is_within(role, resource_role(list.items[i])),
                "%s of the role %s holds what is reserved for %s", id, role,
                resource_role(list.items[i]));
}

void check_sharing(struct world *world, struct listings lists)
{
    AUTO_ARENA struct arena arena = { 0 };
    const Listing *listing = leader_list(&world->leader, LIST_REQUEST_KIND_ROLES, true, &arena);
    for (size_t i = 0; i < listing->n_roles; i++) {
        const RoleView *role = listing->roles[i];
        int64_t counted = cpus_unreserved(RESOURCES_OF(role, consumed));
        int64_t sum = 0;
        bool is_complete = add_up(lists, role->name, &sum) && !world->has_executors;
        REQUIRE(world, is_complete ? counted == sum : counted >= sum,
                "%s is charged %d thousandths of a cpu, but has %d", role->name, (int)counted,
                (int)sum);
    }
    for (size_t i = 0; i < lists.tasks->n_tasks; i++) {
        const TaskView *task = lists.tasks->tasks[i];
        check_right(world, RESOURCES_OF(task, resources), task->role, task->id);
    }
    for (size_t i = 0; i < lists.offers->n_offers; i++) {
        const OfferView *offer = lists.offers->offers[i];
        if (map_get(&world->checked_offers, offer->id))
            continue;
        map_put(&world->checked_offers, arena_strdup(&world->arena, offer->id), world);
        check_right(world, RESOURCES_OF(offer, resources), offer->role, offer->id);
        /* An offer that waited behind a commit is first seen here when it is no longer new. */
        for (size_t j = 0; check_every == 1 && offer->age_seconds == 0 && j < listing->n_roles; j++)
            check_quota(world, lists, offer, listing->roles[j]);
    }
}
