/* The powers of root in a container. That is either the host's root, where the operator allows it,
 * or the task's user in a user namespace. A set of capabilities is a mask of the kernel's numbers.
 */
#pragma once

#include "agent/runtime/packet.h"

/* Returns the most that a container's root has: enough to make accounts, give files away and become
 * another user. */
uint64_t image_root_capabilities(void);
/* Returns those of them that the task has not dropped. */
uint64_t image_root_kept_capabilities(const struct packet *start);
/* Returns the name of one of those, without "CAP_"; or NULL for any other. */
const char *image_root_capability_name(unsigned number);
/* Leaves whatever this process executes with no capabilities but `kept`. It takes CAP_SETPCAP. */
int image_root_keep_capabilities(uint64_t kept, struct error *err);
/* Makes this process the root of a user namespace that its user owns. */
int image_root_enter(int user_namespace, uint64_t kept, struct error *err);
