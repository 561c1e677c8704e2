/* Podman's options for a task's GPUs: their devices, and the driver without which they are of no
 * use. */
#pragma once

#include "agent/helpers/container/podman.h"
#include "agent/runtime/packet.h"

enum gpu_driver_source {
    GPU_DRIVER_NONE,
    GPU_DRIVER_FROM_CDI, /* which is complete, but may be stale, or too new for podman */
    GPU_DRIVER_FROM_HOST,
};

/* Chooses the source to try first. Fails if the task needs a driver and there is none. */
int gpus_choose_driver(const struct packet *start, enum gpu_driver_source *source,
                       struct error *err);
/* Call this when podman has failed with `err`. Returns whether there is another source to try. */
bool gpus_choose_other_driver(const struct packet *start, enum gpu_driver_source *source,
                              struct error *err);
void gpus_add_options(struct podman_call *call, const struct packet *start,
                      enum gpu_driver_source source);
