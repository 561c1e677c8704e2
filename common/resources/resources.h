/* A bag of resources and its arithmetic. Scalars are integer thousandths; mem and disk count MiB.
 * The bag holds one entry for each kind, sorted, and never an empty one. It owns its entries, and
 * the caller frees any bag that is returned. A zeroed struct is empty. */
#pragma once

#include "common/codec/pb.h"
#include "common/resources/ranges.h"
#include "common/resources/string_set.h"

enum resource_type { RESOURCE_SCALAR, RESOURCE_RANGES, RESOURCE_SET };

/* A kind is all that must agree for two resources to be interchangeable. It is immutable and
 * shared. */
struct resource_kind {
    const char *name;
    const char *role; /* of the reservation in force; NULL if unreserved */
    enum resource_type type;
    size_t references; /* 0 for the built-in kinds, which are never freed */

    /* These are NULL unless there is more to say than the above: the whole stack of reservations,
     * the disk's source, the volume. `key` holds the part of that which must agree. See
     * reservation_info.c. */
    Resource *details;
    char *key;
};

struct resource {
    struct resource_kind *kind;
    union {
        int64_t milli;
        struct ranges ranges;
        struct string_set set;
    };
};

struct resources {
    struct resource *items;
    size_t count;
};

#define AUTO_RESOURCES AUTO(resources_free)

/* Returns an empty resource of that kind. Give it a value, then hand it to resources_put. */
struct resource resource_create(const char *name, const char *role, enum resource_type type);
/* These return NULL if the kind has no disk info, or no volume. */
const ResourceDiskInfo *resource_kind_disk(const struct resource_kind *kind);
const ResourceDiskInfoPersistence *resource_kind_volume(const struct resource_kind *kind);
bool resource_kind_is_shared(const struct resource_kind *kind);
bool resource_kind_is_refined(const struct resource_kind *kind);
/* Returns whether it is a volume or a MOUNT disk. The size of one is part of its kind, so no piece
 * of it matches it. */
bool resource_kind_is_whole(const struct resource_kind *kind);
/* Returns whether an operation made it: it is a dynamic reservation or a volume. */
bool resource_kind_is_dynamic(const struct resource_kind *kind);

/* Adds `resource` to the bag and releases it. */
void resources_put(struct resources *bag, struct resource resource);
void resources_put_scalar(struct resources *bag, const char *name, int64_t milli);

void resources_add(struct resources *bag, const struct resources *other);
void resources_add_one(struct resources *bag, const struct resource *resource);
/* These leave out shared volumes, which are never used up. */
void resources_add_exclusive(struct resources *bag, const struct resources *other);
void resources_subtract_exclusive(struct resources *bag, const struct resources *other);
/* Adds, but keeps a shared volume only once. */
void resources_merge(struct resources *bag, const struct resources *other);
/* Changes one amount by `milli`, to no less than 0. The bag must hold only plain amounts. */
void resources_adjust(struct resources *bag, const char *name, int64_t milli);
/* Takes away as much of `other` as is there. */
void resources_subtract(struct resources *bag, const struct resources *other);
/* Works as resources_subtract, whoever the two sides are reserved for. */
void resources_subtract_by_name(struct resources *bag, const struct resources *other);
/* These go by name alone. They leave out shared volumes, and ranges and sets, which cannot be
 * summed over several agents. */
void resources_add_scalars(struct resources *bag, const struct resources *other);
void resources_subtract_scalars(struct resources *bag, const struct resources *other);

struct resources resources_copy(const struct resources *bag);
/* Returns what `role` may use: the unreserved, and what is reserved for it or for an ancestor. */
struct resources resources_usable_by(const struct resources *bag, const char *role);
/* Returns every resource as an unreserved scalar: ranges and sets are counted. */
struct resources resources_quantities(const struct resources *bag);
/* Moves `times` the amounts in `wanted` from `bag` to `taken`, reserved ones first, and never from
 * a volume or an extra disk. Ranges, sets and disks that `wanted` spells out are taken as they are.
 * Changes nothing and returns false if not all is there. */
bool resources_take(struct resources *bag, const struct resources *wanted, uint64_t times,
                    struct resources *taken);
/* Returns how many times resources_take could take `wanted` from `bag`. */
uint64_t resources_fit(const struct resources *bag, const struct resources *wanted);

bool resources_contain(const struct resources *bag, const struct resources *other);
bool resources_equal(const struct resources *a, const struct resources *b);
/* Returns whether there is enough of each name in `wanted`, whoever it is reserved for. */
bool resources_cover(const struct resources *bag, const struct resources *wanted);
/* Returns the amount under a name, over all reservations, in thousandths. */
int64_t resources_amount(const struct resources *bag, const char *name);
/* Returns the ranges under a name, over all reservations. The caller frees them. */
struct ranges resources_ranges(const struct resources *bag, const char *name);

void resources_free(struct resources *bag);
