/* Gives a run its persistent volumes: hands each to the sandbox's user, and links it into the
 * sandbox. The launcher does that too, for a resize. */
#pragma once

#include "agent/runtime/packet.h"
#include "common/base/error.h"

/* Attaches the volumes that the packet lists under `key`. A read-only one takes the calling process
 * into a mount namespace of its own, unless the packet has an image, whose mounts see to that. */
int volumes_attach(const struct packet *packet, struct text_key key, const char *sandbox,
                   struct error *err);
