/* mezzo-container's end of the socket to mezzo-init. See agent/runtime/init_protocol.h. */
#pragma once

#include "agent/helpers/container/context.h"
#include "agent/runtime/init_protocol.h"

/* Returns the socket that podman is to mount. */
int init_link_listen(const struct container_context *context, struct error *err);
/* Waits for mezzo-init, whose pidfd is `init`, and sends it this process's outputs and the packet.
 * Returns the connection. */
int init_link_open(const struct container_context *context, int listener, int init,
                   const struct buf *packet, struct error *err);
/* Returns false if mezzo-init has died instead. */
bool init_link_receive(int link, struct init_event *event);
