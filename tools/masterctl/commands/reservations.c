/* masterctl reserve, unreserve, reservations, volume and agent forget. */
#include "tools/masterctl/commands/commands.h"
#include "tools/masterctl/lib/listing.h"
#include "tools/masterctl/lib/volumes.h"

enum { AGENT, ROLE, THIRD }; /* the operands */

struct options {
    const char *from;
    const char *disk_root;
    const char *user;
    int64_t size;
    bool shared;
};

#define OPTION(member) offsetof(struct options, member)
#define DISK_ROOT_FLAG                                                                  \
    {                                                                                   \
        "disk_root", FLAG_PATH, OPTION(disk_root), NULL,                                \
            "On the PATH or MOUNT disk with this root, rather than on the agent's own." \
    }
#define OPERATION(kind, ...) \
    MSG(OfferOperation, SET(type, OFFER_OPERATION_TYPE_##kind), __VA_ARGS__)

static const char *operand(const struct ctl *ctl, size_t index)
{
    return index < ctl->flags.operands.count ? ctl->flags.operands.items[index] : NULL;
}

static const AgentView *find_agent(struct ctl *ctl)
{
    const Frame *answer =
        ctl_ask(ctl,
                FRAME(LIST, .list = MSG(ListRequest, .kind = LIST_REQUEST_KIND_AGENTS,
                                        .agent = operand(ctl, AGENT))),
                FRAME_BODY_LISTING);
    return answer && answer->listing->n_agents ? answer->listing->agents[0] : NULL;
}

static int operate_for(struct ctl *ctl, const char *owner, OfferOperation *operation)
{
    return ctl_execute(ctl, FRAME(OPERATE, .operate = MSG(Operate, .agent = operand(ctl, AGENT),
                                                          .operation = operation, .owner = owner)));
}

static int operate(struct ctl *ctl, OfferOperation *operation)
{
    return operate_for(ctl, NULL, operation);
}

static bool is_volume(const Resource *resource)
{
    return resource->disk && resource->disk->persistence;
}

/* ---- Reservations */

static struct resource_list resources_or_exit(struct ctl *ctl, const char *text)
{
    AUTO_RESOURCES struct resources bag = { 0 };
    struct error err;
    error_set(&err, "RESOURCES are plain amounts and ranges, such as 'cpus:2;ports:[80-80]'");
    bool is_plain = resources_parse(&bag, text, &err) == 0 && bag.count;
    for (size_t i = 0; i < bag.count; i++)
        is_plain &= !bag.items[i].kind->role && !bag.items[i].kind->details;
    if (is_plain)
        return resources_to_list(&bag, REFINED, &ctl->flags.arena);
    resources_free(&bag);
    ctl_usage_error(ctl, "%s", err.text);
}

/* Gives `wanted` the reservations and disk source of some that `list` has enough of for `role`. */
static bool match_with(Resource *wanted, struct resource_list list, const char *role,
                       const char *root)
{
    AUTO_RESOURCES struct resources there = resources_of_list(list);
    for (size_t i = list.count; i-- > 0;) {
        const Resource *each = list.items[i];
        if (!text_equal(each->name, wanted->name) || is_volume(each) ||
            !text_equal(resource_role(each), role) ||
            !text_equal(disk_root(each->disk), text_equal(each->name, "disk") ? root : NULL))
            continue;
        wanted->reservations = each->reservations;
        wanted->n_reservations = each->n_reservations;
        wanted->disk = each->disk;
        AUTO_RESOURCES struct resources one = resources_of_message(wanted);
        if (resources_contain(&there, &one))
            return true;
    }
    return false;
}

static bool find_on(const AgentView *agent, Resource *wanted, const char *role, const char *root)
{
    AUTO_RESOURCES struct resources plain = resources_of_message(wanted);
    if (match_with(wanted, RESOURCES_OF(agent, free), role, root) ||
        match_with(wanted, RESOURCES_OF(agent, resources), role, root))
        return true;
    AUTO_RESOURCES struct resources total = resources_of_list(RESOURCES_OF(agent, resources));
    AUTO_FREE char *missing = resources_format(&plain);
    AUTO_FREE char *there = resources_format(&total);
    say("%s has no %s that is %s%s%s%s; it has %s", agent->hostname, missing,
        text_equal(role, "*") ? "unreserved" : "reserved for ", text_equal(role, "*") ? "" : role,
        root ? " on " : "", text_or(root, ""), there);
    return false;
}

static void add_reservation(Resource *resource, const char *role, struct arena *arena)
{
    ResourceReservationInfo **outer = resource->reservations;
    size_t count = resource->n_reservations;
    resource->n_reservations = 0;
    for (size_t i = 0; i < count; i++)
        PB_APPEND(arena, resource, reservations, outer[i]);
    PB_APPEND(arena, resource, reservations,
              ARENA_MSG(arena, ResourceReservationInfo,
                        SET(type, RESOURCE_RESERVATION_INFO_TYPE_DYNAMIC), .role = role));
}

int command_reserve(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "from", FLAG_TEXT, OPTION(from), "*", "Refine what is reserved for this role above it." },
        DISK_ROOT_FLAG,
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 3);
    struct resource_list list = resources_or_exit(ctl, operand(ctl, THIRD));
    const AgentView *agent = find_agent(ctl);
    for (size_t i = 0; i < list.count; i++) {
        if (!agent || !find_on(agent, list.items[i], options.from, options.disk_root))
            return EXIT_FAILURE;
        add_reservation(list.items[i], operand(ctl, ROLE), &ctl->flags.arena);
    }
    return operate(
        ctl, OPERATION(RESERVE, .reserve = MSG(OfferOperationReserve, LIST(resources, list))));
}

/* Lists the role's dynamic reservations on the agent, with those that the agent no longer has. */
static bool find_all_dynamic(struct ctl *ctl, const AgentView *agent, struct resource_list *list)
{
    struct views rows = { 0 };
    if (!listing_fetch_all(ctl, LIST_REQUEST_KIND_RESERVATIONS, "reservations", true, &rows))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const ReservationView *row = rows.items[i];
        bool is_wanted =
            text_equal(row->agent_id, agent->id) && text_equal(row->role, operand(ctl, ROLE));
        for (size_t j = 0; is_wanted && j < row->n_resources; j++) {
            if (resource_is_reserved_dynamically(row->resources[j]))
                ARENA_APPEND(&ctl->flags.arena, list->items, list->count, row->resources[j]);
        }
    }
    if (!list->count)
        say("%s has no dynamic reservation for %s", agent->hostname, operand(ctl, ROLE));
    return list->count > 0;
}

int command_unreserve(struct ctl *ctl)
{
    static const struct flag flags[] = { DISK_ROOT_FLAG, { 0 } };
    struct options options = { 0 };
    struct resource_list list = { 0 };
    ctl_parse(ctl, flags, &options, 2);
    if (operand(ctl, THIRD))
        list = resources_or_exit(ctl, operand(ctl, THIRD));
    else if (options.disk_root)
        ctl_usage_error(ctl, "--disk_root needs RESOURCES");
    const AgentView *agent = find_agent(ctl);
    for (size_t i = 0; agent && i < list.count; i++) {
        if (!find_on(agent, list.items[i], operand(ctl, ROLE), options.disk_root))
            return EXIT_FAILURE;
    }
    if (!agent || (!list.count && !find_all_dynamic(ctl, agent, &list)))
        return EXIT_FAILURE;
    return operate(ctl, OPERATION(UNRESERVE, .unreserve = MSG(OfferOperationUnreserve,
                                                              LIST(resources, list))));
}

static void add_reservation_row(struct table *table, const void *view)
{
    const ReservationView *row = view;
    table_cell(table, "%s:%u", row->hostname, row->port);
    table_cell(table, "%s", row->role);
    table_cell(table, "%s", row->kind);
    table_cell(table, "%s", text_or(row->principal, ""));
    table_resources_cell(table, RESOURCES_OF(row, resources));
    table_resources_cell(table, RESOURCES_OF(row, used));
    AUTO_BUF struct buf makers = { 0 };
    for (size_t i = 0; i < row->n_makers; i++) {
        buf_separate(&makers, ",");
        buf_puts(&makers, row->makers[i]);
    }
    table_cell(table, "%s", buf_text(&makers));
}

int command_reservations(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_RESERVATIONS,
                                  .field = "reservations",
                                  .headings = "AGENT,ROLE,KIND,PRINCIPAL,RESOURCES,USED,MAKERS",
                                  .add_row = add_reservation_row });
}

int command_agent_forget(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 1);
    return ctl_execute(
        ctl, FRAME(FORGET_AGENT, .forget_agent = MSG(AgentName, .agent = operand(ctl, AGENT))));
}

/* ---- Volumes */

static Resource *disk_of(int64_t bytes, struct arena *arena)
{
    return ARENA_MSG(arena, Resource, .name = "disk", .type = VALUE_TYPE_SCALAR,
                     .scalar = ARENA_MSG(arena, ValueScalar, .value = (double)bytes / MIB));
}

int command_volume_create(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "size", FLAG_MEGABYTES, OPTION(size), NULL,
          "How much of the role's reserved disk; of a MOUNT disk, all. Required.", .minimum = 1 },
        { "shared", FLAG_BOOL, OPTION(shared), NULL, "Several tasks may use it at once." },
        { "user", FLAG_TEXT, OPTION(user), NULL, "Its owner, for whom its directory is kept.",
          .minimum = 1 },
        DISK_ROOT_FLAG,
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 3);
    if (!options.size)
        ctl_usage_error(ctl, "volume create needs --size");
    const AgentView *agent = find_agent(ctl);
    Resource *volume = disk_of(options.size, &ctl->flags.arena);
    if (!agent || !find_on(agent, volume, operand(ctl, ROLE), options.disk_root))
        return EXIT_FAILURE;
    ResourceDiskInfo *disk =
        MSG(ResourceDiskInfo, .source = volume->disk ? volume->disk->source : NULL,
            .persistence = MSG(ResourceDiskInfoPersistence, .id = operand(ctl, THIRD)),
            .volume = MSG(Volume, .mode = VOLUME_MODE_RW, .container_path = operand(ctl, THIRD)));
    Resource *whole = &(Resource){ 0 };
    *whole = *volume;
    whole->disk = disk;
    whole->shared = options.shared ? MSG(ResourceSharedInfo) : NULL;
    return operate_for(
        ctl, options.user,
        OPERATION(CREATE, .create = MSG(OfferOperationCreate, .volumes = &whole, .n_volumes = 1)));
}

static Resource *find_named_volume(struct ctl *ctl)
{
    const AgentView *agent = find_agent(ctl);
    return agent ? volumes_find(ctl, agent, operand(ctl, ROLE), operand(ctl, THIRD)) : NULL;
}

int command_volume_destroy(struct ctl *ctl)
{
    ctl_parse(ctl, NULL, NULL, 3);
    Resource *volume = find_named_volume(ctl);
    if (!volume)
        return EXIT_FAILURE;
    return operate(ctl, OPERATION(DESTROY, .destroy = MSG(OfferOperationDestroy, .volumes = &volume,
                                                          .n_volumes = 1)));
}

int command_volume_resize(struct ctl *ctl)
{
    static const struct flag flags[] = {
        { "size", FLAG_MEGABYTES, OPTION(size), NULL, "The new size. Required.", .minimum = 1 },
        { 0 },
    };
    struct options options = { 0 };
    ctl_parse(ctl, flags, &options, 3);
    if (!options.size)
        ctl_usage_error(ctl, "volume resize needs --size");
    Resource *volume = find_named_volume(ctl);
    if (!volume)
        return EXIT_FAILURE;
    double more = (double)options.size / MIB - volume->scalar->value;
    Resource *addition = resource_without_volume(volume, &ctl->flags.arena);
    addition->scalar = ARENA_MSG(&ctl->flags.arena, ValueScalar, .value = more > 0 ? more : -more);
    if (more > 0)
        return operate(ctl, OPERATION(GROW_VOLUME,
                                      .grow_volume = MSG(OfferOperationGrowVolume, .volume = volume,
                                                         .addition = addition)));
    if (more < 0)
        return operate(ctl,
                       OPERATION(SHRINK_VOLUME,
                                 .shrink_volume = MSG(OfferOperationShrinkVolume, .volume = volume,
                                                      .subtract = addition->scalar)));
    return EXIT_SUCCESS;
}

static void add_volume_row(struct table *table, const void *view)
{
    const VolumeView *volume = view;
    AUTO_RESOURCES struct resources bag = resources_of_list(RESOURCES_OF(volume, resources));
    table_cell(table, "%s:%u", volume->hostname, volume->port);
    table_cell(table, "%s", volume->role);
    table_cell(table, "%s", volume->id);
    table_cell(table, "%s%s",
               format_size((int64_t)((double)resources_amount(&bag, "disk") / 1000 * MIB)).text,
               volume->shared ? ", shared" : "");
    table_cell(table, "%s", volume->state);
    table_cell(table, "%s", volume->owner);
    table_cell(table, "%s", volume->directory);
    table_cell(table, "%s", text_or(volume->problem, ""));
}

int command_volume_list(struct ctl *ctl)
{
    return listing_print(
        ctl, &(struct list_kind){ .kind = LIST_REQUEST_KIND_VOLUMES,
                                  .field = "volumes",
                                  .headings = "AGENT,ROLE,ID,SIZE,STATE,OWNER,DIRECTORY,PROBLEM",
                                  .add_row = add_volume_row });
}
