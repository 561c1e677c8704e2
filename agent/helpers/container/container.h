/* A container's life in podman. containers/RUN exists from before it is made until it is gone. */
#pragma once

#include "agent/helpers/container/images.h"

struct container {
    json_t *facts; /* from `podman inspect` */
    pid_t init;
    int init_fd; /* a pidfd */
};

/* Makes containers/RUN, and sets the context's directory. */
int container_begin(struct container_context *context, struct error *err);
/* Makes the container, up to where its first process exists but has run nothing of the image's or
 * of ours. */
int container_make(struct container_context *context, const struct image *image,
                   struct container *container, struct error *err);
int container_start(struct container_context *context, const struct image *image,
                    struct error *err);
/* Returns the container's address on its first network, or "". */
const char *container_address(const struct container *container);
/* Removes whatever exists of the container, ends its loans, and then removes containers/RUN. */
int container_remove(const char *run_id, struct error *err);
