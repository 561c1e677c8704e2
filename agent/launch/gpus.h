/* The machine's GPUs: which there are, what each is called, and which are for tasks. */
#pragma once

#include <sys/types.h>

#include "agent/launch/gpu_driver.h"

struct gpu {
    const char *id; /* for CUDA_VISIBLE_DEVICES: its UUID, where that is known */
    const char *model;
    dev_t device;      /* 0 if it has no known node */
    const char *path;  /* of that node, if --gpu_devices gave one */
    const char *fault; /* why it cannot be offered; or NULL */
    bool is_offered;
};

struct gpus {
    struct gpu *items;
    size_t count;
    const char **offered_ids;
    size_t offered;
    struct gpu_driver driver;
    const char *trouble; /* why tasks lack GPUs that the operator would expect; or NULL */
};

struct gpu_request {
    const char *named; /* --gpu_devices, or NULL */
    int64_t wanted;    /* what --resources says, or -1 */
    bool runs_images;
    bool is_dry_run; /* change nothing on the machine */
};

/* A GPU that cannot be used is an error if the request needs it, and otherwise `trouble`. */
int gpus_find(struct gpus *gpus, struct gpu_request request, struct arena *arena,
              struct error *err);
/* Returns false only for a device of some other kind, which --gpu_devices has named. */
bool gpu_is_nvidia(const struct gpu *gpu);
/* Returns the model of the GPUs that are offered, as the value of an attribute; or NULL. */
const char *gpus_model(const struct gpus *gpus, struct arena *arena);
