/* The host's specifications for NVIDIA's GPUs in the Container Device Interface, which podman reads
 * to bring the driver into a container. */
#pragma once

#include <stdbool.h>

#define CDI_KIND "nvidia.com/gpu"

/* Returns whether a specification mentions that GPU. Only podman can tell if it is of any use. */
bool cdi_mentions(const char *id);
