/* Mounts the host volumes of a run without an image, in a mount namespace of the run's own.
 *
 * Both ends of a volume are found, and made if need be, with the user's rights. A user who can
 * mount over /etc could fool any setuid program, so the process also loses the means to gain
 * rights from one.
 *
 * For each volume the packet has KEY_MOUNT and KEY_MOUNT_AT, paths that if relative are in the
 * sandbox, and KEY_MOUNT_HOW. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/users.h"

/* Call this in the sandbox, just before becoming the user: afterwards root can trust no path. Does
 * nothing if the packet has no volumes. */
int host_volumes_mount(const struct packet *start, const struct user_account *user,
                       struct error *err);
