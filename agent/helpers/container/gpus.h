/* Podman's options for a task's GPUs. */
#pragma once

#include "agent/helpers/container/podman.h"
#include "agent/runtime/packet.h"

/* Uses CDI, which brings the driver's libraries too, if the host has a specification for NVIDIA's
 * GPUs. Otherwise it passes just their devices. */
void gpus_add_options(struct podman_call *call, const struct packet *start);
