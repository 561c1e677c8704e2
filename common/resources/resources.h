/* A bag of resources and its arithmetic. Scalars are integer thousandths; mem and disk count MiB.
 * The bag holds one entry for each kind, sorted, and never an empty one. A zeroed struct is empty.
 */
#pragma once

#include "common/resources/names.h"
#include "common/resources/ranges.h"

enum resource_type { RESOURCE_SCALAR, RESOURCE_RANGES, RESOURCE_SET };

/* All that must agree for two resources to be interchangeable. Immutable and shared. */
struct resource_kind {
    const char *name;
    const char *role; /* statically reserved for; NULL if unreserved */
    enum resource_type type;
    size_t references; /* 0 for the built-in kinds, which are never freed */
};

struct resource {
    struct resource_kind *kind;
    union {
        int64_t milli;
        struct ranges ranges;
        struct names set;
    };
};

struct resources {
    struct resource *items;
    size_t count;
};

#define AUTO_RESOURCES AUTO(resources_free)

/* An empty resource of that kind. Give it a value, then hand it to resources_put. */
struct resource resource_create(const char *name, const char *role, enum resource_type type);
/* Adds `resource` to the bag and releases it. */
void resources_put(struct resources *bag, struct resource resource);
void resources_put_scalar(struct resources *bag, const char *name, int64_t milli);

void resources_add(struct resources *bag, const struct resources *other);
/* Takes away as much of `other` as is there. */
void resources_subtract(struct resources *bag, const struct resources *other);
/* The same, whoever the two sides are reserved for. */
void resources_subtract_by_name(struct resources *bag, const struct resources *other);
/* Leaves out ranges and sets, which cannot be summed over several agents. */
void resources_add_scalars(struct resources *bag, const struct resources *other);

struct resources resources_copy(const struct resources *bag);
/* What `role` may use: the unreserved, and what is reserved for it or for an ancestor. */
struct resources resources_usable_by(const struct resources *bag, const char *role);
/* Every resource as an unreserved scalar: ranges and sets are counted. */
struct resources resources_quantities(const struct resources *bag);
/* Moves the amounts in `wanted` (see resources_quantities) from `bag` to `taken`, reserved ones
 * first. Changes nothing and returns false if they are not all there. */
bool resources_take(struct resources *bag, const struct resources *wanted, struct resources *taken);

bool resources_contain(const struct resources *bag, const struct resources *other);
bool resources_equal(const struct resources *a, const struct resources *b);
/* Whether there is enough of each name in `wanted`, whoever it is reserved for. */
bool resources_cover(const struct resources *bag, const struct resources *wanted);
bool resources_any_reserved(const struct resources *bag);
/* The amount under a name, over all reservations, in thousandths. */
int64_t resources_amount(const struct resources *bag, const char *name);
/* The ranges under a name, over all reservations. The caller frees them. */
struct ranges resources_ranges(const struct resources *bag, const char *name);

void resources_free(struct resources *bag);
