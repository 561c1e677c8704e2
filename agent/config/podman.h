/* The flags --podman and --container_allow: whether this agent runs images, and how freely. */
#pragma once

#include "agent/launch/spec.h"

/* Sets the path of podman in `images`, or the reason why there is none. `named` is the flag's
 * value, and may be NULL. Fails only if it names a program that is not there. */
int podman_find(struct image_settings *images, const char *named, struct arena *arena,
                struct error *err);
int podman_check_allowed(const char *allowed, struct error *err); /* accepts NULL */
