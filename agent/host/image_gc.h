/* The janitor's work on what podman keeps for this agent. Each blocks, and gives up once *stop is
 * set. */
#pragma once

#include <stdatomic.h>

#include "agent/host/sandbox_gc.h"

/* Removes users' images that no task has used for as long as a sandbox is kept, oldest first. */
void sweep_images(const struct janitor_settings *settings, const atomic_bool *stop);
/* Passes the file that stands for each image which no task has now. */
void visit_unused_images(const struct janitor_settings *settings,
                         void (*visit)(void *context, const char *use), void *context);
/* Takes such a file, and returns whether the image is gone. */
bool remove_image(const struct janitor_settings *settings, const char *use);
/* Removes the containers that their shims could not. */
void sweep_containers(const struct janitor_settings *settings, const atomic_bool *stop);
