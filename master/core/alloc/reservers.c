#include "master/core/alloc/reservers.h"

#include "master/core/alloc/internal.h"
#include "master/core/alloc/role_accounts.h"
#include "master/core/base/model.h"

/* No user can have this name. */
#define UNKNOWN_MAKER "(unknown)"

enum { MAX_IDLE_NAMED = 10 };

/* A reserver is what one user has reserved for one role on one agent. */
struct reserver {
    char *user;
    char *role;
    char *made_through;          /* see reservers_made_through; may be NULL */
    struct resources made;       /* including what has since been refined, or made a volume */
    struct resources idle;       /* what `account` is charged with */
    struct role_account account; /* open while anything is idle */
    struct link link;
};

static struct resources common_part(const struct resources *a, const struct resources *b)
{
    AUTO_RESOURCES struct resources only_in_a = resources_copy(a);
    struct resources common = resources_copy(a);
    resources_subtract(&only_in_a, b);
    resources_subtract(&common, &only_in_a);
    return common;
}

static struct resources without_volumes(const struct resources *bag)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct resources plain = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        if (!resource_kind_volume(bag->items[i].kind)) {
            resources_add_one(&plain, &bag->items[i]);
            continue;
        }
        const Resource *volume = resource_to_message(&bag->items[i], REFINED, &arena);
        resources_add_message(&plain, resource_without_volume(volume, &arena));
    }
    return plain;
}

/* ---- Shares */

static void charge(struct master *master, const struct reserver *reserver, enum direction direction)
{
    role_account_charge(master, reserver->account, &reserver->idle, direction);
    for (struct role *role = reserver->account.role; role; role = role->parent) {
        amounts_change(&role->idle, &reserver->idle, direction);
        if (!role->idle.count)
            resources_free(&role->idle);
    }
}

static void set_idle(struct master *master, struct reserver *reserver, const struct resources *idle)
{
    if (resources_equal(&reserver->idle, idle))
        return;
    if (reserver->idle.count)
        charge(master, reserver, RELEASE);
    else
        reserver->account =
            role_account_open(master, reserver->role, reserver->user, "(reservations)");
    resources_free(&reserver->idle);
    reserver->idle = resources_copy(idle);
    if (idle->count)
        charge(master, reserver, ACQUIRE);
    else
        role_account_close(master, &reserver->account);
}

/* Where equal reservations of two users have merged, each user's tasks use their own first. */
static struct resources unused_by_maker(const struct reserver *reserver, const struct agent *agent)
{
    struct resources unused = resources_copy(&reserver->made);
    LIST_EACH (task, &agent->tasks, const struct task, agent_link) {
        if (task->charged && text_equal(task->row.owner, reserver->user))
            resources_subtract(&unused, &task->resources);
    }
    return unused;
}

void reservers_charge(struct master *master, const struct agent *agent)
{
    struct reservation_set *set = agent->reservations;
    if (!set || !set->reservers.count)
        return;
    if (agent->state == AGENT_UNREACHABLE) {
        reservers_release(master, set);
        return;
    }
    AUTO_RESOURCES struct resources unused = agent_free_resources(agent);
    AUTO_RESOURCES struct resources left = without_volumes(&unused);
    LIST_EACH (reserver, &set->reservers, struct reserver, link) {
        AUTO_RESOURCES struct resources own = unused_by_maker(reserver, agent);
        AUTO_RESOURCES struct resources idle = common_part(&own, &left);
        resources_subtract(&left, &idle);
        set_idle(master, reserver, &idle);
    }
}

void reservers_release(struct master *master, struct reservation_set *set)
{
    LIST_EACH (reserver, &set->reservers, struct reserver, link)
        set_idle(master, reserver, &(struct resources){ 0 });
}

/* ---- Makers */

static struct reserver *find(const struct reservation_set *set, const char *user, const char *role)
{
    LIST_EACH (reserver, &set->reservers, struct reserver, link) {
        if (text_equal(reserver->user, user) && text_equal(reserver->role, role))
            return reserver;
    }
    return NULL;
}

static void destroy(struct master *master, struct reserver *reserver)
{
    set_idle(master, reserver, &(struct resources){ 0 });
    list_remove(&reserver->link);
    resources_free(&reserver->made);
    resources_free(&reserver->idle);
    free(reserver->user);
    free(reserver->role);
    free(reserver->made_through);
    free(reserver);
}

void reservers_drop(struct master *master, struct reservation_set *set)
{
    LIST_DRAIN (reserver, &set->reservers, struct reserver, link)
        destroy(master, reserver);
}

void reservers_add(struct reservation_set *set, const char *user, const char *made_through,
                   const struct resources *made)
{
    for (size_t i = 0; i < made->count; i++) {
        const char *role = made->items[i].kind->role;
        struct reserver *reserver = find(set, user, role);
        if (!reserver) {
            reserver = NEW(struct reserver, .user = xstrdup(user), .role = xstrdup(role),
                           .made_through = xstrdup(made_through));
            list_append(&set->reservers, &reserver->link);
        } else if (!text_equal(reserver->made_through, made_through)) {
            replace_string(&reserver->made_through, NULL);
        }
        resources_add_one(&reserver->made, &made->items[i]);
    }
}

static void take_from(struct master *master, struct reserver *reserver, struct resources *wanted)
{
    AUTO_RESOURCES struct resources taken = common_part(wanted, &reserver->made);
    resources_subtract(wanted, &taken);
    resources_subtract(&reserver->made, &taken);
    if (!reserver->made.count)
        destroy(master, reserver);
}

void reservers_subtract(struct master *master, struct reservation_set *set, const char *user,
                        const struct resources *undone)
{
    AUTO_RESOURCES struct resources left = resources_copy(undone);
    const char *const first[] = { user, UNKNOWN_MAKER };
    for (size_t i = 0; i < COUNT_OF(first); i++) {
        LIST_EACH (reserver, &set->reservers, struct reserver, link) {
            if (text_equal(reserver->user, first[i]))
                take_from(master, reserver, &left);
        }
    }
    LIST_EACH (reserver, &set->reservers, struct reserver, link)
        take_from(master, reserver, &left);
}

struct resources reservers_made_by(const struct reservation_set *set, const char *user)
{
    struct resources made = { 0 };
    LIST_EACH (reserver, &set->reservers, const struct reserver, link) {
        if (text_equal(reserver->user, user))
            resources_add(&made, &reserver->made);
    }
    return made;
}

bool reservers_has_made(const struct reservation_set *set, const char *user,
                        const Resource *reservation)
{
    AUTO_RESOURCES struct resources wanted = resources_of_message(reservation);
    const struct reserver *reserver = find(set, user, resource_role(reservation));
    return reserver && resources_contain(&reserver->made, &wanted);
}

const char *reservers_made_through(const struct reservation_set *set, const char *user,
                                   const Resource *reservation)
{
    const struct reserver *reserver = find(set, user, resource_role(reservation));
    return reserver ? reserver->made_through : NULL;
}

bool reservers_maker_is_unknown(const struct reservation_set *set, const Resource *reservation)
{
    return reservers_has_made(set, UNKNOWN_MAKER, reservation);
}

void reservers_describe(const struct reservation_set *set, ReservationView *row,
                        struct arena *arena)
{
    AUTO_RESOURCES struct resources listed = resources_of_list(RESOURCES_OF(row, resources));
    AUTO_RESOURCES struct resources plain = without_volumes(&listed);
    LIST_EACH (reserver, &set->reservers, const struct reserver, link) {
        AUTO_RESOURCES struct resources own = common_part(&reserver->made, &plain);
        if (own.count)
            PB_APPEND(arena, row, makers, reserver->user);
    }
}

/* ---- Status */

static bool is_abandoned(const struct reserver *reserver, const struct map *served_roles)
{
    return reserver->idle.count && !map_get(served_roles, reserver->role);
}

void reservers_add_warnings(const struct master *master, ClusterStatus *status, struct arena *arena)
{
    /* A framework can use what is reserved for its role or for any above it. */
    AUTO(map_free) struct map served_roles = { 0 };
    ORDERED_SET_EACH (role, &master->allocator->roles, struct role) {
        for (struct role *each = role; each && role->frameworks; each = each->parent)
            map_put(&served_roles, each->name, each);
    }
    size_t count = 0;
    ORDERED_SET_EACH (set, &master->reservation_sets, const struct reservation_set) {
        LIST_EACH (reserver, &set->reservers, const struct reserver, link) {
            if (!is_abandoned(reserver, &served_roles))
                continue;
            count++;
            if (count > MAX_IDLE_NAMED)
                continue;
            AUTO_RESOURCES struct resources amounts = resources_quantities(&reserver->idle);
            AUTO_FREE char *idle = resources_describe(&amounts);
            PB_APPEND(arena, status, troubles,
                      arena_printf(arena,
                                   "The reservation of %.200s for the role %s on %s:%u, made by "
                                   "%s, lies idle with no framework",
                                   idle, reserver->role, set->hostname, set->port, reserver->user));
        }
    }
    if (count > MAX_IDLE_NAMED)
        PB_APPEND(arena, status, troubles,
                  arena_printf(arena, "So do %zu more; `masterctl reservations` lists them",
                               count - MAX_IDLE_NAMED));
}

/* ---- Storing */

Reservers *reservers_to_message(const struct reservation_set *set, struct arena *arena)
{
    Reservers *message = ARENA_MSG(arena, Reservers);
    LIST_EACH (reserver, &set->reservers, const struct reserver, link) {
        struct resource_list made = resources_to_list(&reserver->made, REFINED, arena);
        PB_APPEND(arena, message, reservers,
                  ARENA_MSG(arena, Reserver, .user = reserver->user, LIST(made, made),
                            .made_through = reserver->made_through));
    }
    return message;
}

/* Each step of each refinement is a reservation of its own. */
static void add_with_unknown_maker(struct reservation_set *set)
{
    AUTO_ARENA struct arena arena = { 0 };
    AUTO_RESOURCES struct resources made = { 0 };
    struct resource_list list = resources_to_list(&set->converted, REFINED, &arena);
    for (size_t i = 0; i < list.count; i++) {
        Resource *step = resource_without_volume(list.items[i], &arena);
        for (; resource_is_reserved_dynamically(step); step->n_reservations--)
            resources_add_message(&made, step);
    }
    reservers_add(set, UNKNOWN_MAKER, NULL, &made);
}

int reservers_restore(struct reservation_set *set, const Reservers *stored, struct error *err)
{
    if (!stored)
        add_with_unknown_maker(set);
    for (size_t i = 0; stored && i < stored->n_reservers; i++) {
        AUTO_RESOURCES struct resources made = { 0 };
        if (resources_from_list(&made, RESOURCES_OF(stored->reservers[i], made), err) < 0)
            return -1;
        for (size_t j = 0; j < made.count; j++) {
            if (!resource_kind_is_dynamic(made.items[j].kind))
                return error_set(err, "a reserver has something other than a reservation");
        }
        reservers_add(set, stored->reservers[i]->user, stored->reservers[i]->made_through, &made);
    }
    return 0;
}
