/* The janitor's work on what podman keeps for this agent. Each blocks, and gives up once *stop is
 * set. */
#pragma once

#include <stdatomic.h>

#include "agent/api/janitor.h"

/* Removes users' images that no task has used for as long as a sandbox is kept, oldest first. */
void sweep_images(const struct janitor_settings *settings, const atomic_bool *stop);
/* Removes the containers that their shims could not. */
void sweep_containers(const struct janitor_settings *settings, const atomic_bool *stop);
