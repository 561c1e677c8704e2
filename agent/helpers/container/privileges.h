/* Keeps a container to its user's rights, whatever its image says. */
#pragma once

#include "agent/helpers/container/images.h"

/* Sets the context's identity, and makes the user namespace if that needs one. */
int privileges_choose(struct container_context *context, struct error *err);
/* Fails if the image has an annotation that would steer the runtime. */
int privileges_check_image(const struct image *image, struct error *err);
/* Adds the options for `podman create`. */
void privileges_add_options(struct podman_call *call, const struct container_context *context);
/* Checks the ids that podman has given the first process, before the container starts. */
int privileges_verify(const struct container_context *context, pid_t init, struct error *err);
