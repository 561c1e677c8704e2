/* The credentials that a task pulls with: its own, and never root's. */
#pragma once

#include "agent/helpers/container/context.h"

/* Returns the text of an auth file for podman, or NULL. The first of these is used: the image's
 * `config` or `credential`, a Docker configuration that was fetched into the sandbox, or the user's
 * own. */
const char *registry_auth_gather(struct container_context *context, const char *image,
                                 struct error *err);
