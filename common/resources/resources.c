#include "common/resources/resources.h"

#include "common/base/text.h"
#include "common/model/mesos_rules.h"

/* Nearly every resource is one of these, so most bags allocate no kind and compare no name.
 * Their order is the order in which a bag lists them. */
static struct resource_kind builtin_kinds[] = {
    { .name = "cpus" },
    { .name = "mem" },
    { .name = "disk" },
    { .name = "gpus" },
    { .name = "ports", .type = RESOURCE_RANGES },
};

static struct resource_kind *kind_retain(struct resource_kind *kind)
{
    if (kind->references)
        kind->references++;
    return kind;
}

static int kind_compare(const struct resource_kind *a, const struct resource_kind *b)
{
    if (a == b)
        return 0;
    if (!a->references && !b->references)
        return a < b ? -1 : 1;
    if (!a->references || !b->references)
        return a->references ? 1 : -1;
    int order = strcmp(a->name, b->name);
    if (!order)
        order = strcmp(text_or(a->role, ""), text_or(b->role, ""));
    if (!order && (a->key || b->key))
        order = strcmp(text_or(a->key, ""), text_or(b->key, ""));
    return order ? order : (int)a->type - (int)b->type;
}

struct resource resource_create(const char *name, const char *role, enum resource_type type)
{
    struct resource resource = { .ranges = { 0 } };
    if (text_equal(role, "*"))
        role = NULL;
    for (size_t i = 0; !role && i < COUNT_OF(builtin_kinds); i++) {
        if (builtin_kinds[i].type == type && text_equal(builtin_kinds[i].name, name))
            resource.kind = &builtin_kinds[i];
    }
    if (!resource.kind)
        resource.kind = NEW(struct resource_kind, .name = xstrdup(name), .role = xstrdup(role),
                            .type = type, .references = 1);
    return resource;
}

static void kind_release(struct resource_kind *kind)
{
    if (!kind->references)
        return;
    kind->references--;
    if (kind->references)
        return;
    free((char *)kind->name);
    free((char *)kind->role);
    pb_free(kind->details);
    free(kind->key);
    free(kind);
}

static void resource_free(struct resource *resource)
{
    struct resource_kind *kind = resource->kind;
    if (kind->type == RESOURCE_RANGES)
        ranges_free(&resource->ranges);
    else if (kind->type == RESOURCE_SET)
        string_set_free(&resource->set);
    kind_release(kind);
}

static int64_t add_capped(int64_t a, int64_t b)
{
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static int64_t amount_of(const struct resource *resource)
{
    if (resource->kind->type == RESOURCE_SCALAR)
        return resource->milli;
    uint64_t count =
        resource->kind->type == RESOURCE_SET ? resource->set.count : ranges_size(&resource->ranges);
    return (int64_t)MIN(count, (uint64_t)INT64_MAX / 1000) * 1000;
}

static bool is_empty(const struct resource *resource)
{
    return resource->kind->type == RESOURCE_RANGES ? !resource->ranges.count : !amount_of(resource);
}

static void value_add(struct resource *to, const struct resource *other)
{
    if (to->kind->type == RESOURCE_SCALAR)
        to->milli = add_capped(to->milli, other->milli);
    else if (to->kind->type == RESOURCE_RANGES)
        ranges_add(&to->ranges, &other->ranges);
    else
        string_set_add(&to->set, &other->set);
}

static void value_subtract(struct resource *from, const struct resource *other)
{
    if (from->kind->type == RESOURCE_SCALAR)
        from->milli = MAX(0, from->milli - other->milli);
    else if (from->kind->type == RESOURCE_RANGES)
        ranges_subtract(&from->ranges, &other->ranges);
    else
        string_set_subtract(&from->set, &other->set);
}

static bool value_contains(const struct resource *resource, const struct resource *other)
{
    if (resource->kind->type == RESOURCE_SCALAR)
        return resource->milli >= other->milli;
    if (resource->kind->type == RESOURCE_RANGES)
        return ranges_contain(&resource->ranges, &other->ranges);
    return string_set_contains(&resource->set, &other->set);
}

/* Returns where `kind` is in the bag, or where it would go. */
static size_t position_of(const struct resources *bag, const struct resource_kind *kind)
{
    size_t at = 0;
    while (at < bag->count && kind_compare(bag->items[at].kind, kind) < 0)
        at++;
    return at;
}

static struct resource *find(const struct resources *bag, const struct resource_kind *kind)
{
    size_t at = position_of(bag, kind);
    return at < bag->count && kind_compare(bag->items[at].kind, kind) == 0 ? &bag->items[at] : NULL;
}

void resources_add_one(struct resources *bag, const struct resource *resource)
{
    if (is_empty(resource))
        return;
    struct resource *entry = find(bag, resource->kind);
    if (!entry) {
        size_t at = position_of(bag, resource->kind);
        /* The capacity is rounded up to an even number, so that every other call has nothing to
         * move. */
        bag->items = xreallocarray(bag->items, (bag->count | 1) + 1, sizeof(*entry));
        entry = &bag->items[at];
        memmove(entry + 1, entry, (bag->count - at) * sizeof(*entry));
        bag->count++;
        *entry = (struct resource){ .kind = kind_retain(resource->kind), .ranges = { 0 } };
    }
    value_add(entry, resource);
}

static void drop_empty(struct resources *bag)
{
    size_t kept = 0;
    for (size_t i = 0; i < bag->count; i++) {
        if (is_empty(&bag->items[i]))
            resource_free(&bag->items[i]);
        else
            bag->items[kept++] = bag->items[i];
    }
    bag->count = kept;
}

void resources_put(struct resources *bag, struct resource resource)
{
    resources_add_one(bag, &resource);
    resource_free(&resource);
}

void resources_put_scalar(struct resources *bag, const char *name, int64_t milli)
{
    struct resource resource = resource_create(name, NULL, RESOURCE_SCALAR);
    resource.milli = milli;
    resources_put(bag, resource);
}

void resources_add(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++)
        resources_add_one(bag, &other->items[i]);
}

void resources_add_exclusive(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (!resource_kind_is_shared(other->items[i].kind))
            resources_add_one(bag, &other->items[i]);
    }
}

void resources_merge(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (!resource_kind_is_shared(other->items[i].kind) || !find(bag, other->items[i].kind))
            resources_add_one(bag, &other->items[i]);
    }
}

void resources_adjust(struct resources *bag, const char *name, int64_t milli)
{
    for (size_t i = 0; i < bag->count; i++) {
        struct resource *entry = &bag->items[i];
        if (!text_equal(entry->kind->name, name))
            continue;
        entry->milli = milli < 0 ? MAX(entry->milli + milli, 0) : add_capped(entry->milli, milli);
        if (!entry->milli)
            drop_empty(bag);
        return;
    }
    if (milli > 0)
        resources_put_scalar(bag, name, milli);
}

static void adjust_scalars(struct resources *bag, const struct resources *other, int sign)
{
    for (size_t i = 0; i < other->count; i++) {
        const struct resource *item = &other->items[i];
        if (item->kind->type == RESOURCE_SCALAR && !resource_kind_is_shared(item->kind))
            resources_adjust(bag, item->kind->name, sign * item->milli);
    }
}

void resources_add_scalars(struct resources *bag, const struct resources *other)
{
    adjust_scalars(bag, other, 1);
}

void resources_subtract_scalars(struct resources *bag, const struct resources *other)
{
    adjust_scalars(bag, other, -1);
}

void resources_subtract(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        struct resource *entry = find(bag, other->items[i].kind);
        if (entry)
            value_subtract(entry, &other->items[i]);
    }
    drop_empty(bag);
}

void resources_subtract_exclusive(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        if (!resource_kind_is_shared(other->items[i].kind))
            resources_subtract(bag, &(struct resources){ .items = &other->items[i], .count = 1 });
    }
}

static void subtract_by_name(struct resources *bag, struct resource *remaining,
                             bool static_reservations)
{
    for (size_t i = 0; i < bag->count; i++) {
        struct resource *entry = &bag->items[i];
        const struct resource_kind *kind = entry->kind;
        if (kind->type != remaining->kind->type || resource_kind_disk(kind) ||
            !text_equal(kind->name, remaining->kind->name) ||
            (kind->role && !resource_kind_is_dynamic(kind)) != static_reservations)
            continue;
        int64_t before = amount_of(entry);
        value_subtract(entry, remaining);
        if (kind->type == RESOURCE_SCALAR)
            remaining->milli -= before - entry->milli;
    }
}

void resources_subtract_by_name(struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        struct resource remaining = other->items[i];
        /* What the operator set aside for a role goes last. */
        subtract_by_name(bag, &remaining, false);
        subtract_by_name(bag, &remaining, true);
    }
    drop_empty(bag);
}

struct resources resources_copy(const struct resources *bag)
{
    struct resources copy = { .items = xcalloc(bag->count, sizeof(struct resource)),
                              .count = bag->count };
    for (size_t i = 0; i < bag->count; i++) {
        copy.items[i].kind = kind_retain(bag->items[i].kind);
        value_add(&copy.items[i], &bag->items[i]);
    }
    return copy;
}

struct resources resources_usable_by(const struct resources *bag, const char *role)
{
    struct resources usable = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        const char *owner = bag->items[i].kind->role;
        if (!owner || role_is_within(role, owner))
            resources_add_one(&usable, &bag->items[i]);
    }
    return usable;
}

struct resources resources_quantities(const struct resources *bag)
{
    struct resources quantities = { 0 };
    for (size_t i = 0; i < bag->count; i++)
        resources_put_scalar(&quantities, bag->items[i].kind->name, amount_of(&bag->items[i]));
    return quantities;
}

/* Adds up to `milli` of `source` to `part`, and returns how much that was. */
static int64_t add_part(struct resources *part, const struct resource *source, int64_t milli)
{
    struct resource piece = *source;
    uint64_t count = (uint64_t)(milli / 1000);
    if (milli % 1000)
        count++;
    AUTO(ranges_free) struct ranges lowest = { 0 };
    if (source->kind->type == RESOURCE_SCALAR) {
        piece.milli = MIN(milli, source->milli);
    } else if (source->kind->type == RESOURCE_SET) {
        piece.set.count = MIN(count, source->set.count);
    } else {
        lowest = ranges_lowest(&source->ranges, count);
        piece.ranges = lowest;
    }
    resources_add_one(part, &piece);
    return amount_of(&piece);
}

/* Returns whether `wanted` names particular ranges, items or a disk, rather than an amount. */
static bool is_exact(const struct resource *wanted)
{
    return wanted->kind->type != RESOURCE_SCALAR || resource_kind_disk(wanted->kind);
}

static bool can_supply(const struct resource *entry, const struct resource *wanted)
{
    if (resource_kind_disk(entry->kind) || resource_kind_disk(wanted->kind))
        return kind_compare(entry->kind, wanted->kind) == 0;
    return text_equal(entry->kind->name, wanted->kind->name) &&
           (wanted->kind->type == RESOURCE_SCALAR || wanted->kind->type == entry->kind->type);
}

/* Adds what `entry` and `wanted` both hold to `part`, and returns how much that was. */
static int64_t add_overlap(struct resources *part, const struct resource *entry,
                           const struct resource *wanted)
{
    struct resource overlap = { .kind = kind_retain(entry->kind), .ranges = { 0 } };
    struct resource rest = { .kind = kind_retain(entry->kind), .ranges = { 0 } };
    value_add(&overlap, entry);
    value_add(&rest, entry);
    value_subtract(&rest, wanted);
    value_subtract(&overlap, &rest);
    resource_free(&rest);
    int64_t amount = amount_of(&overlap);
    resources_put(part, overlap);
    return amount;
}

static uint64_t fit_one(const struct resources *bag, const struct resource *wanted)
{
    AUTO_RESOURCES struct resources overlap = { 0 };
    int64_t there = 0;
    for (size_t i = 0; i < bag->count; i++) {
        const struct resource *entry = &bag->items[i];
        if (!can_supply(entry, wanted))
            continue;
        if (is_exact(wanted))
            there = add_capped(there, add_overlap(&overlap, entry, wanted));
        else
            there = add_capped(there, amount_of(entry));
    }
    uint64_t times = (uint64_t)(there / MAX(amount_of(wanted), 1));
    return times && resource_kind_is_shared(wanted->kind) ? UINT64_MAX : times;
}

uint64_t resources_fit(const struct resources *bag, const struct resources *wanted)
{
    uint64_t times = UINT64_MAX;
    for (size_t i = 0; i < wanted->count && times; i++) {
        uint64_t fit = fit_one(bag, &wanted->items[i]);
        times = MIN(times, fit);
    }
    return times;
}

bool resources_take(struct resources *bag, const struct resources *wanted, uint64_t times,
                    struct resources *taken)
{
    if (resources_fit(bag, wanted) < times)
        return false;
    AUTO_RESOURCES struct resources part = { 0 };
    for (size_t i = 0; i < wanted->count; i++) {
        const struct resource *item = &wanted->items[i];
        int64_t missing = amount_of(item) * (is_exact(item) ? 1 : (int64_t)times);
        /* Under one name, the reserved kinds sort last. */
        for (size_t j = bag->count; j-- > 0 && missing > 0;) {
            if (!can_supply(&bag->items[j], item))
                continue;
            if (is_exact(item))
                missing -= add_overlap(&part, &bag->items[j], item);
            else
                missing -= add_part(&part, &bag->items[j], missing);
        }
    }
    resources_add(taken, &part);
    resources_subtract_exclusive(bag, &part);
    return true;
}

bool resources_contain(const struct resources *bag, const struct resources *other)
{
    for (size_t i = 0; i < other->count; i++) {
        const struct resource *entry = find(bag, other->items[i].kind);
        if (!entry || !value_contains(entry, &other->items[i]))
            return false;
    }
    return true;
}

bool resources_equal(const struct resources *a, const struct resources *b)
{
    return a->count == b->count && resources_contain(a, b) && resources_contain(b, a);
}

bool resources_cover(const struct resources *bag, const struct resources *wanted)
{
    for (size_t i = 0; i < wanted->count; i++) {
        if (resources_amount(bag, wanted->items[i].kind->name) < amount_of(&wanted->items[i]))
            return false;
    }
    return true;
}

int64_t resources_amount(const struct resources *bag, const char *name)
{
    int64_t amount = 0;
    for (size_t i = 0; i < bag->count; i++) {
        if (text_equal(bag->items[i].kind->name, name))
            amount = add_capped(amount, amount_of(&bag->items[i]));
    }
    return amount;
}

struct ranges resources_ranges(const struct resources *bag, const char *name)
{
    struct ranges all = { 0 };
    for (size_t i = 0; i < bag->count; i++) {
        if (bag->items[i].kind->type == RESOURCE_RANGES &&
            text_equal(bag->items[i].kind->name, name))
            ranges_add(&all, &bag->items[i].ranges);
    }
    return all;
}

void resources_free(struct resources *bag)
{
    for (size_t i = 0; i < bag->count; i++)
        resource_free(&bag->items[i]);
    free(bag->items);
    *bag = (struct resources){ 0 };
}
