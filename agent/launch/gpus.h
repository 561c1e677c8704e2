/* The machine's GPUs: which there are, what each is called, and which are for tasks. */
#pragma once

#include <sys/types.h>

#include "common/base/arena.h"
#include "common/base/error.h"

struct gpu {
    const char *id; /* for CUDA_VISIBLE_DEVICES: its UUID, where that is known */
    const char *model;
    dev_t device;     /* 0 if it has no known node */
    const char *path; /* of that node, if --gpu_devices gave one */
    bool is_offered;
};

struct gpus {
    struct gpu *items;
    size_t count;
    const char **offered_ids;
    size_t offered;
};

/* `named` is --gpu_devices, or NULL; `wanted` is what --resources says, or -1. */
int gpus_find(struct gpus *gpus, const char *named, int64_t wanted, struct arena *arena,
              struct error *err);
/* Returns the model of the GPUs that are offered, as the value of an attribute; or NULL. */
const char *gpus_model(const struct gpus *gpus, struct arena *arena);
