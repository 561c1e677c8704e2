/* Removes what podman keeps for this agent and no task needs; the sandbox GC calls it. Each
 * function blocks, and those with `stop` give up once that is set. */
#pragma once

#include <stdatomic.h>

#include "agent/host/gc_policy.h"

/* Removes users' images that no task has used for as long as a sandbox is kept, oldest first. */
void image_gc_remove_stale(const struct sandbox_gc_settings *settings, const atomic_bool *stop);
/* Calls `visit` with the path of the file that stands for each image which no task has now. */
void image_gc_visit_unused(const struct sandbox_gc_settings *settings,
                           void (*visit)(void *context, const char *use), void *context);
/* Removes the image that such a file stands for, and returns whether it is gone. */
bool image_gc_remove(const struct sandbox_gc_settings *settings, const char *use);
/* Removes the containers that their shims could not. */
void image_gc_remove_containers(const struct sandbox_gc_settings *settings,
                                const atomic_bool *stop);
