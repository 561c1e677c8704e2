/* Makes a task's user the root of its container.
 *
 * Podman makes the container as it does any other, and mezzo-init then enters a user namespace of
 * ours. Podman's own --uidmap would give the container's directories in root's store to the user,
 * who could then open the image's device nodes from the host, and plant links where podman writes.
 * The other namespaces belong to the host's, so this root has no power over them. */
#pragma once

#include "agent/helpers/container/context.h"

/* Returns a descriptor of a new namespace, which the user owns and so may enter. */
int user_namespace_make(const struct container_context *context, struct error *err);
/* Gives each of the image's files to the id that stands for its owner. The caller is in the
 * container's mount namespace, where nothing has run yet. */
int user_namespace_adapt_image(const struct container_context *context, struct error *err);
