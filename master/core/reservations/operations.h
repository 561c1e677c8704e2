/* Applies RESERVE, UNRESERVE, CREATE, DESTROY, GROW_VOLUME and SHRINK_VOLUME, for a framework on
 * its offers or for an operator on what no task uses. Each is done whole or not at all. */
#pragma once

#include "master/core/alloc/types.h"

struct operation {
    /* The caller sets these, and zeroes the rest. */
    struct master *master;
    const struct peer *peer;
    struct agent *agent;
    const struct framework_role *framework_role; /* NULL for `masterctl` */
    const struct resources *available;
    const char *owner; /* of the volumes that it creates; NULL for the caller */

    /* operation_apply sets these. */
    struct resources consumed;
    struct resources produced;
    RefusalCode refusal; /* 0 unless it is refused for another reason than being invalid */
    struct arena arena;
};

/* Changes the agent, and fills in `consumed` and `produced`. */
int operation_apply(struct operation *operation, const OfferOperation *asked, struct error *err);
void operation_free(struct operation *operation);

/* Handles an operation that comes without an offer, as from `masterctl`. */
void on_operate(const struct request *request);
