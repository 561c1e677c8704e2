/* What CUDA needs of NVIDIA's driver, beside a GPU's own device: a device that all GPUs share, and
 * the driver's files. These functions block, so call them at start-up. */
#pragma once

#include "common/base/arena.h"
#include "common/base/error.h"

struct gpu_driver {
    const char **directories; /* that hold its libraries; none unless libcuda is in one */
    size_t directory_count;
    const char *smi; /* the path of nvidia-smi; may be NULL */
};

/* Looks beside `nvml_path`, from which NVML was loaded, and beside the file that it leads to. */
struct gpu_driver gpu_driver_find(const char *nvml_path, struct arena *arena);
/* Has /dev/nvidia-uvm made, if the driver is loaded and no program has needed that device yet. */
int gpu_driver_prepare(struct error *err);
