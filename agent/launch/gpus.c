#include "agent/launch/gpus.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "common/base/log.h"
#include "common/base/text.h"

enum { NVIDIA_MAJOR = 195, NVML_TEXT_SIZE = 96, MAX_GPUS = 1024 };

/* ---- NVML, which only machines with NVIDIA's driver have. Each call returns 0 for success. */

struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    const char *(*describe)(int result);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size);
    int (*name)(void *device, char *text, unsigned size);
    int (*minor_number)(void *device, unsigned *minor);
};

#define LOAD(member, symbol) ((*(void **)&nvml->member = dlsym(library, symbol)) != NULL)

static bool load_nvml(struct nvml *nvml, void *library)
{
    return LOAD(init, "nvmlInit_v2") && LOAD(shutdown, "nvmlShutdown") &&
           LOAD(describe, "nvmlErrorString") && LOAD(count, "nvmlDeviceGetCount_v2") &&
           LOAD(handle, "nvmlDeviceGetHandleByIndex_v2") && LOAD(uuid, "nvmlDeviceGetUUID") &&
           LOAD(name, "nvmlDeviceGetName") && LOAD(minor_number, "nvmlDeviceGetMinorNumber");
}

/* A GPU that does not answer keeps its place, so that indexes stay those of nvidia-smi. */
static struct gpu ask_about(const struct nvml *nvml, unsigned index, struct arena *arena)
{
    char uuid[NVML_TEXT_SIZE] = "";
    char name[NVML_TEXT_SIZE] = "";
    void *device = NULL;
    unsigned minor = 0;
    int result = nvml->handle(index, &device);
    if (result == 0)
        result = nvml->uuid(device, uuid, sizeof(uuid));
    if (result) {
        log_warn("GPU not offered index=%u reason=%s", index, nvml->describe(result));
        return (struct gpu){ 0 };
    }
    struct gpu gpu = { .id = arena_strdup(arena, uuid) };
    if (nvml->name(device, name, sizeof(name)) == 0)
        gpu.model = arena_strdup(arena, name);
    if (nvml->minor_number(device, &minor) == 0)
        gpu.device = makedev(NVIDIA_MAJOR, minor);
    return gpu;
}

static void ask_nvml(struct gpus *gpus, struct arena *arena)
{
    /* The library is never closed, because it leaves threads and exit handlers behind. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    struct nvml nvml;
    unsigned count = 0;
    if (!library)
        return;
    if (!load_nvml(&nvml, library)) {
        log_warn("GPUs not detected reason=%s", dlerror());
        return;
    }
    int result = nvml.init();
    if (result) {
        log_warn("GPUs not detected reason=NVML says: %s", nvml.describe(result));
        return;
    }
    nvml.count(&count);
    for (unsigned i = 0; i < count; i++)
        ARENA_APPEND(arena, gpus->items, gpus->count, ask_about(&nvml, i, arena));
    nvml.shutdown();
}

/* ---- --gpu_devices */

static bool is_index(const char *word)
{
    return word && *word && !word[strspn(word, "0123456789")];
}

static int node_of(const char *path, dev_t *device, struct error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_sys(err, errno, "%s", path);
    *device = status.st_rdev;
    return S_ISCHR(status.st_mode) ? 0 : error_set(err, "%s is not a character device", path);
}

static struct gpu *find(const struct gpus *gpus, const char *id, dev_t device)
{
    for (size_t i = 0; i < gpus->count; i++) {
        if (text_equal(gpus->items[i].id, id) || (device && gpus->items[i].device == device))
            return &gpus->items[i];
    }
    return NULL;
}

static int offer(struct gpus *gpus, struct gpu *gpu, struct arena *arena, struct error *err)
{
    if (gpu->is_offered)
        return error_set(err, "the GPU %s is named twice", gpu->id);
    gpu->is_offered = true;
    ARENA_APPEND(arena, gpus->offered_ids, gpus->offered, gpu->id);
    return 0;
}

/* `word` is an index, a UUID, PATH or ID=PATH. NVML knows the first `detected` of the GPUs. */
static int offer_named(struct gpus *gpus, size_t detected, char *word, struct arena *arena,
                       struct error *err)
{
    const char *id = *word == '/' ? NULL : text_trim(strsep(&word, "="));
    const char *path = word ? text_trim(word) : NULL;
    dev_t device = 0;
    if (path && node_of(path, &device, err) < 0)
        return -1;
    if (!path && detected) {
        size_t index = is_index(id) ? strtoul(id, NULL, 10) : SIZE_MAX;
        struct gpu *known = index < detected ? &gpus->items[index] : find(gpus, id, 0);
        if (!known || !known->id)
            return error_set(err, "NVML has no working GPU '%s' among its %zu", id, detected);
        return offer(gpus, known, arena, err);
    }
    if (id &&
        (!*id || strpbrk(id, " \t;:") || (!path && !is_index(id) && !text_starts_with(id, "GPU-"))))
        return error_set(err, "'%s' is not an index, a UUID, a device's path or ID=PATH", id);
    if (!path && is_index(id) &&
        node_of(arena_printf(arena, "/dev/nvidia%s", id), &device, err) < 0)
        device = 0;
    if (!id)
        id = arena_printf(arena, "%zu", gpus->offered);
    if (!find(gpus, id, device))
        ARENA_APPEND(arena, gpus->items, gpus->count,
                     ((struct gpu){ .id = id, .device = device, .path = path }));
    return offer(gpus, find(gpus, id, device), arena, err);
}

static int offer_all_named(struct gpus *gpus, const char *named, int64_t wanted,
                           struct arena *arena, struct error *err)
{
    size_t detected = gpus->count;
    for (char *rest = arena_strdup(arena, named); rest;) {
        char *word = text_trim(strsep(&rest, ",\n"));
        if (*word && offer_named(gpus, detected, word, arena, err) < 0)
            return error_in_flag(err, "gpu_devices");
    }
    if (wanted >= 0 && wanted != (int64_t)gpus->offered)
        return error_about_flag(err, "resources",
                                " has gpus:%" PRId64 ", but --gpu_devices names %zu", wanted,
                                gpus->offered);
    return 0;
}

int gpus_find(struct gpus *gpus, const char *named, int64_t wanted, struct arena *arena,
              struct error *err)
{
    *gpus = (struct gpus){ 0 };
    if (wanted > MAX_GPUS)
        return error_about_flag(err, "resources", ": an agent can have at most %d gpus", MAX_GPUS);
    ask_nvml(gpus, arena);
    if (named)
        return offer_all_named(gpus, named, wanted, arena, err);
    /* If NVML finds none, the GPUs that --resources asks for are simply numbered. */
    int64_t numbered = gpus->count ? 0 : wanted;
    for (int64_t i = 0; i < numbered; i++)
        ARENA_APPEND(arena, gpus->items, gpus->count,
                     ((struct gpu){ .id = arena_printf(arena, "%" PRId64, i) }));
    for (size_t i = 0; i < gpus->count && (int64_t)gpus->offered != wanted; i++) {
        if (gpus->items[i].id)
            offer(gpus, &gpus->items[i], arena, err);
    }
    if ((int64_t)gpus->offered < wanted)
        return error_about_flag(err, "resources",
                                " has gpus:%" PRId64 ", but NVML finds only %zu that work", wanted,
                                gpus->offered);
    return 0;
}

const char *gpus_model(const struct gpus *gpus, struct arena *arena)
{
    const char *model = NULL;
    for (size_t i = 0; i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (gpu->is_offered && text_is_set(gpu->model))
            model = model && !text_equal(model, gpu->model) ? "mixed" : gpu->model;
    }
    char *value = model ? arena_strdup(arena, model) : NULL;
    for (char *c = value; c && *c; c++) {
        if (!isascii(*c) || !(isalnum(*c) || *c == '.'))
            *c = '-';
    }
    return value;
}
