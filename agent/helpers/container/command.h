/* Combines a task's command with its image's Entrypoint, Cmd and WorkingDir, as Mesos does. */
#pragma once

#include "agent/helpers/container/container.h"

/* Makes the packet for mezzo-init, in an empty buffer. */
int command_describe(struct buf *packet, const struct packet *start, const struct image *image,
                     const struct container *container, struct error *err);
