/* Puts the sandbox and the volumes into a container that podman has made but not yet started.
 *
 * Podman would follow a volume's path, and make its mount point, as root; a link could then lead to
 * any of the host's files. Here both are done with the user's rights.
 *
 * The packet has, for each: `mount`, a path on the host that if relative is in the sandbox;
 * `mount_at`; and `mount_how`, with r for read-only, c to create it, or n if it is the name of one
 * of the user's own under named-volumes/UID. */
#pragma once

#include "agent/helpers/container/context.h"

/* `init` is a pidfd. */
int mounts_attach(struct container_context *context, int init, const char *working_directory,
                  struct error *err);
