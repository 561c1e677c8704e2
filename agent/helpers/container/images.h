/* Finds a task's image: in its user's store, in the system's, or by pulling it. The stores are
 * described in agent/runtime/image_store.h. */
#pragma once

#include "agent/helpers/container/context.h"
#include "agent/helpers/container/podman.h"

struct image {
    json_t *facts; /* from `podman image inspect` */
    const char *id;
    const char *store; /* NULL for the system's */
    int use;           /* a lock that keeps it from being removed; -1 in the system's store */
};

int image_obtain(struct container_context *context, struct image *image, struct error *err);
/* Removes one of a user's images, unless it is in use. */
int image_forget(const char *podman, const char *uid, const char *id, struct error *err);
