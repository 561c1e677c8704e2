/* Puts the sandbox and the volumes into a container that podman has made but not yet started.
 *
 * Podman would follow a volume's path, and make its mount point, as root; a link could then lead to
 * any of the host's files. Here both are done with the user's rights.
 *
 * For each volume the packet has KEY_MOUNT, a path on the host that if relative is in the sandbox;
 * KEY_MOUNT_AT; and KEY_MOUNT_HOW. */
#pragma once

#include "agent/helpers/container/context.h"

/* `init` is a pidfd. */
int mounts_attach(struct container_context *context, int init, const char *working_directory,
                  struct error *err);
