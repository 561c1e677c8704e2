/* The part of a "start" packet that is for mezzo-container: the image, what to mount, and the
 * options of image_options.h. */
#pragma once

#include "agent/launch/spec.h"

/* Describes a launch that has an image. If this agent will not run it, adds KEY_REFUSAL as well.
 * `credential` is a path on the host, or NULL. */
void image_spec_describe(struct buf *packet, const RunLaunch *launch, const struct limits *limits,
                         const char *credential, const struct launch_settings *settings);
/* Returns whether the program comes from the image's Entrypoint or Cmd, rather than from the task
 * alone. */
bool image_spec_completes_command(const RunLaunch *launch);
