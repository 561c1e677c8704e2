/* What Mesos's names of isolators, containerizers and image providers mean here. */
#pragma once

#include "common/flags/flags.h"

enum enforcement { ENFORCE_IF_POSSIBLE, ENFORCE_NEVER, ENFORCE_ALWAYS };

/* The flags' lists, any of which may be NULL. */
struct isolation_names {
    const char *isolators;
    const char *containerizers;
    const char *image_providers;
};

/* Adds a warning to `flags` for each name that is ignored. `why_no_images` is NULL if the agent
 * runs images. */
int isolation_read(const struct isolation_names *names, const char *why_no_images,
                   enum enforcement *enforcement, struct flag_set *flags, struct error *err);
