/* Keeps a container to its user's rights, whatever its image says. */
#pragma once

#include "agent/helpers/container/images.h"

int privileges_check_image(const struct image *image, struct error *err);
/* For `podman create`. */
void privileges_add_options(struct podman_call *call, const struct container_context *context);
/* What podman has made of those, before the container starts. */
int privileges_verify(const struct container_context *context, pid_t init, struct error *err);
