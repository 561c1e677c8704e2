/* RESERVE, UNRESERVE, CREATE, DESTROY, GROW_VOLUME and SHRINK_VOLUME, by a framework on its offers
 * or by an operator on what is free. Each is done whole or not at all. */
#pragma once

#include "master/core/alloc/types.h"

struct operation {
    struct master *master;
    const struct peer *peer;
    struct agent *agent;
    const struct framework_role *framework_role; /* NULL for `masterctl` */
    const struct resources *available;
    const char *owner; /* of the volumes that it creates; NULL for the caller */

    struct resources consumed;
    struct resources produced;
    RefusalCode refusal; /* if it is refused, and not as invalid */
    struct arena arena;
};

/* Changes the agent, and fills in `consumed` and `produced`. */
int operation_apply(struct operation *operation, const OfferOperation *asked, struct error *err);
void operation_free(struct operation *operation);
void on_operate(const struct request *request);
