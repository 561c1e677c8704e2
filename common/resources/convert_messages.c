/* Checks Resource messages and converts them to and from a bag. Its functions are declared in
 * convert.h. */
#include <math.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/model/mesos_rules.h"
#include "common/resources/reservation_info.h"

/* These limits keep sums over a large cluster exact, and the quadratic parts of the arithmetic
 * cheap. */
#define MAX_SCALAR 1e11
enum { MAX_ENTRIES = 1000 };

static int read_scalar(const Resource *message, int64_t *milli, struct error *err)
{
    double value = message->scalar->value;
    if (!(value >= 0 && value <= MAX_SCALAR))
        return error_set(err, "%g is negative or too large: the most is %g", value,
                         (double)MAX_SCALAR);
    *milli = llround(value * 1000);
    if (value > 0 && *milli == 0)
        return error_set(err, "%g is too small: the least is 0.001", value);
    if (text_equal(message->name, "gpus") && *milli % 1000)
        return error_set(err, "GPUs come whole, so %g is not possible", value);
    return 0;
}

static int read_ranges(const ValueRanges *message, struct ranges *ranges, struct error *err)
{
    struct range *items = xcalloc(message->n_range, sizeof(*items));
    for (size_t i = 0; i < message->n_range; i++)
        items[i] =
            (struct range){ .first = message->range[i]->begin, .last = message->range[i]->end };
    return ranges_adopt(ranges, items, message->n_range, err);
}

static int check_type(const Resource *message, struct error *err)
{
    static const char *const scalars[] = { "cpus", "mem", "disk", "gpus" };
    if (message->type == VALUE_TYPE_TEXT)
        return error_set(err, "a resource is a number, ranges or a set, never text");
    if ((message->type == VALUE_TYPE_SCALAR) != (message->scalar != NULL) ||
        (message->type == VALUE_TYPE_RANGES) != (message->ranges != NULL) ||
        (message->type == VALUE_TYPE_SET) != (message->set != NULL))
        return error_set(err, "the value does not match its type; give SCALAR just `scalar`, "
                              "RANGES `ranges`, and SET `set`");
    for (size_t i = 0; i < COUNT_OF(scalars); i++) {
        if (text_equal(message->name, scalars[i]) && !message->scalar)
            return error_set(err, "the value must be a number");
    }
    return 0;
}

/* Bags are stored as text, so a name must come back from it unchanged. */
static int check_name(const char *name, struct error *err)
{
    if (!*name || strlen(name) > MAX_NAME_LENGTH)
        return error_set(err, "the name is empty, or longer than %d bytes", MAX_NAME_LENGTH);
    if (*name == '#' || strpbrk(name, ";:()[]{} \t\n\r\v\f") || !text_is_clean(name))
        return error_set(err, "the name begins with '#', or holds a space, a bracket, ';' or ':'");
    /* Under another spelling a GPU would count as a custom resource, but no device would be handed
     * out. */
    if ((strcasecmp(name, "gpu") == 0 || strcasecmp(name, "gpus") == 0) &&
        !text_equal(name, "gpus"))
        return error_set(err, "GPUs are called 'gpus'");
    return 0;
}

static enum resource_type type_of(const Resource *message)
{
    if (message->scalar)
        return RESOURCE_SCALAR;
    return message->ranges ? RESOURCE_RANGES : RESOURCE_SET;
}

static int read_value(const Resource *message, struct resource *resource, struct error *err)
{
    if (message->scalar)
        return read_scalar(message, &resource->milli, err);
    if (message->ranges)
        return read_ranges(message->ranges, &resource->ranges, err);
    return string_set_create(&resource->set, message->set->item, message->set->n_item, err);
}

static int add_message(struct resources *bag, const Resource *message, struct error *err)
{
    struct resource resource;
    if (check_name(message->name, err) < 0 || check_type(message, err) < 0 ||
        reservation_info_read(&resource, message, type_of(message), err) < 0)
        return -1;
    int result = read_value(message, &resource, err);
    resources_put(bag, resource);
    return result;
}

/* `item` has disk info. */
static bool is_same_mount_or_volume(const Resource *item, const Resource *other)
{
    const ResourceDiskInfo *disk = item->disk;
    if (disk_is_mount(disk))
        return text_equal(disk_root(disk), disk_root(other->disk));
    return disk->persistence && other->disk && other->disk->persistence &&
           text_equal(disk->persistence->id, other->disk->persistence->id) &&
           text_equal(resource_role(item), resource_role(other));
}

static bool is_repeated_whole(struct resource_list list, size_t index)
{
    const Resource *item = list.items[index];
    for (size_t i = 0; item->disk && i < index; i++) {
        if (is_same_mount_or_volume(item, list.items[i]))
            return true;
    }
    return false;
}

const char *resource_role(const Resource *message)
{
    return message->n_reservations ? message->reservations[message->n_reservations - 1]->role
                                   : text_or(message->role, "*");
}

int resources_from_list(struct resources *bag, struct resource_list list, struct error *err)
{
    if (list.count > MAX_ENTRIES)
        return error_set(err, "a list may hold at most %d resources, not %zu", MAX_ENTRIES,
                         list.count);
    for (size_t i = 0; i < list.count; i++) {
        if (is_repeated_whole(list, i))
            return error_set(err, "a volume or a MOUNT disk is listed twice");
        if (add_message(bag, list.items[i], err) < 0)
            return error_wrap(err, "resource '%.80s'", list.items[i]->name);
    }
    return 0;
}

ValueRanges *ranges_to_message(const struct ranges *ranges, struct arena *arena)
{
    ValueRanges *message = ARENA_MSG(arena, ValueRanges);
    for (size_t i = 0; i < ranges->count; i++)
        PB_APPEND(arena, message, range,
                  ARENA_MSG(arena, ValueRange, .begin = ranges->items[i].first,
                            .end = ranges->items[i].last));
    return message;
}

static void write_value(Resource *message, const struct resource *resource, struct arena *arena)
{
    switch (resource->kind->type) {
    case RESOURCE_SCALAR:
        message->type = VALUE_TYPE_SCALAR;
        message->scalar = ARENA_MSG(arena, ValueScalar, .value = (double)resource->milli / 1000);
        break;
    case RESOURCE_RANGES:
        message->type = VALUE_TYPE_RANGES;
        message->ranges = ranges_to_message(&resource->ranges, arena);
        break;
    case RESOURCE_SET:
        message->type = VALUE_TYPE_SET;
        message->set = ARENA_MSG(arena, ValueSet);
        for (size_t i = 0; i < resource->set.count; i++)
            PB_APPEND(arena, message->set, item, arena_strdup(arena, resource->set.items[i]));
        break;
    }
}

Resource *resource_to_message(const struct resource *resource, struct resource_format format,
                              struct arena *arena)
{
    const struct resource_kind *kind = resource->kind;
    Resource *message = ARENA_MSG(
        arena, Resource, .name = kind->references ? arena_strdup(arena, kind->name) : kind->name);
    write_value(message, resource, arena);
    reservation_info_write(message, kind, format.refined, arena);
    if (format.allocation_role)
        message->allocation_info =
            ARENA_MSG(arena, ResourceAllocationInfo, .role = format.allocation_role);
    return message;
}

struct resource_list resources_to_list(const struct resources *bag, struct resource_format format,
                                       struct arena *arena)
{
    struct resource_list list = { 0 };
    for (size_t i = 0; i < bag->count; i++)
        ARENA_APPEND(arena, list.items, list.count,
                     resource_to_message(&bag->items[i], format, arena));
    return list;
}

struct resources resources_of_message(const Resource *message)
{
    return resources_of_list((struct resource_list){ .items = (Resource **)&message, .count = 1 });
}

void resources_add_message(struct resources *bag, const Resource *message)
{
    AUTO_RESOURCES struct resources one = resources_of_message(message);
    resources_add(bag, &one);
}

struct resources resources_of_list(struct resource_list list)
{
    struct resources bag = { 0 };
    struct error checked_before;
    resources_from_list(&bag, list, &checked_before);
    return bag;
}

int resources_of_agent(struct resources *bag, struct resource_list list, struct error *err)
{
    if (resources_from_list(bag, list, err) < 0)
        return -1;
    for (size_t i = 0; i < bag->count; i++) {
        if (resource_kind_is_dynamic(bag->items[i].kind))
            return error_set(err, "an agent cannot declare dynamic reservations or volumes; make "
                                  "them with `masterctl reserve` and `masterctl volume create`");
    }
    return 0;
}
