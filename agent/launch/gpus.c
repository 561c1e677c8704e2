#include "agent/launch/gpus.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "agent/runtime/cdi.h"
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
    int (*mig_mode)(void *device, unsigned *current, unsigned *pending); /* NULL in old drivers */
};

#define LOAD(member, symbol) ((*(void **)&nvml->member = dlsym(library, symbol)) != NULL)

static bool load_nvml(struct nvml *nvml, void *library)
{
    (void)LOAD(mig_mode, "nvmlDeviceGetMigMode");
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
    if (result)
        return (struct gpu){ .fault =
                                 arena_printf(arena, "NVML says: %s", nvml->describe(result)) };
    struct gpu gpu = { .id = arena_strdup(arena, uuid) };
    if (nvml->name(device, name, sizeof(name)) == 0)
        gpu.model = arena_strdup(arena, name);
    if (nvml->minor_number(device, &minor) == 0)
        gpu.device = makedev(NVIDIA_MAJOR, minor);
    unsigned has_mig = 0;
    unsigned will_have_mig = 0;
    if (nvml->mig_mode && nvml->mig_mode(device, &has_mig, &will_have_mig) == 0 && has_mig)
        gpu.fault = arena_printf(arena,
                                 "it is in MIG mode, where CUDA cannot use it whole; turn that off "
                                 "with `nvidia-smi -i %u -mig 0`",
                                 index);
    return gpu;
}

/* A machine without the library has no GPUs, and that is no error. */
static int ask_nvml(struct gpus *gpus, struct arena *arena, struct error *err)
{
    /* The library is never closed, because it leaves threads and exit handlers behind. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    struct nvml nvml;
    Dl_info origin;
    unsigned count = 0;
    if (!library)
        return 0;
    if (!load_nvml(&nvml, library))
        return error_set(err, "%s", dlerror());
    if (dladdr(*(void **)&nvml.init, &origin))
        gpus->driver = gpu_driver_find(origin.dli_fname, arena);
    int result = nvml.init();
    if (result)
        return error_set(err, "NVML says: %s", nvml.describe(result));
    nvml.count(&count);
    for (unsigned i = 0; i < count; i++)
        ARENA_APPEND(arena, gpus->items, gpus->count, ask_about(&nvml, i, arena));
    nvml.shutdown();
    return 0;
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
    if (gpu->fault)
        return error_set(err, "the GPU %s cannot be offered: %s", gpu->id, gpu->fault);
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

/* Without NVML, only /dev shows which other GPUs there are for tasks to be kept from. */
static void add_unnamed(struct gpus *gpus, struct arena *arena)
{
    glob_t nodes = { 0 };
    glob("/dev/nvidia[0-9]*", 0, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc; i++) {
        struct gpu gpu = { .id = arena_strdup(arena, nodes.gl_pathv[i]) };
        struct error no_device;
        if (node_of(gpu.id, &gpu.device, &no_device) == 0 && !find(gpus, gpu.id, gpu.device))
            ARENA_APPEND(arena, gpus->items, gpus->count, gpu);
    }
    globfree(&nodes);
}

/* ---- Without --gpu_devices */

/* Adds why each GPU that is left out cannot be used. */
static void describe_faults(struct buf *text, const struct gpus *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        const char *fault = gpus->items[i].fault;
        if (!fault)
            continue;
        size_t first = i;
        while (i + 1 < gpus->count && text_equal(gpus->items[i + 1].fault, fault))
            i++;
        buf_separate(text, "; ");
        if (first == i)
            buf_printf(text, "GPU %zu is not offered: %s", i, fault);
        else
            buf_printf(text, "GPUs %zu to %zu are not offered: %s", first, i, fault);
    }
}

static int offer_first(struct gpus *gpus, int64_t wanted, struct arena *arena, struct error *err)
{
    /* If NVML finds none, the GPUs that --resources asks for are simply numbered. */
    int64_t numbered = gpus->count ? 0 : wanted;
    for (int64_t i = 0; i < numbered; i++)
        ARENA_APPEND(arena, gpus->items, gpus->count,
                     ((struct gpu){ .id = arena_printf(arena, "%" PRId64, i) }));
    for (size_t i = 0; i < gpus->count && (int64_t)gpus->offered != wanted; i++) {
        if (!gpus->items[i].fault)
            offer(gpus, &gpus->items[i], arena, err);
    }
    if ((int64_t)gpus->offered >= wanted)
        return 0;
    AUTO_BUF struct buf faults = { 0 };
    describe_faults(&faults, gpus);
    return error_about_flag(err, "resources",
                            " has gpus:%" PRId64 ", but NVML finds only %zu that work%s%s", wanted,
                            gpus->offered, faults.length ? "; " : "", buf_text(&faults));
}

/* ---- The whole machine */

bool gpu_is_nvidia(const struct gpu *gpu)
{
    return !gpu->device || major(gpu->device) == NVIDIA_MAJOR;
}

static void prepare_driver(struct gpus *gpus, struct arena *arena)
{
    struct error err;
    if (gpu_driver_prepare(&err) == 0)
        return;
    for (size_t i = 0; i < gpus->count; i++)
        gpus->items[i].fault = text_or(gpus->items[i].fault, arena_strdup(arena, err.text));
}

static bool has_driver_for_images(const struct gpus *gpus)
{
    for (size_t i = 0; !gpus->driver.directory_count && i < gpus->count; i++) {
        const struct gpu *gpu = &gpus->items[i];
        if (gpu->is_offered && gpu_is_nvidia(gpu) && !cdi_mentions(gpu->id))
            return false;
    }
    return true;
}

/* An operator who has chosen the GPUs expects no others. `nvml_problem` may be NULL. */
static const char *find_trouble(const struct gpus *gpus, struct gpu_request request,
                                const char *nvml_problem, struct arena *arena)
{
    AUTO_BUF struct buf text = { 0 };
    if (nvml_problem && !request.named && request.wanted != 0)
        buf_printf(&text, "no GPU was detected: %s", nvml_problem);
    if (!request.named && request.wanted < 0)
        describe_faults(&text, gpus);
    if (request.runs_images && !has_driver_for_images(gpus)) {
        buf_separate(&text, "; ");
        buf_puts(&text, "tasks in images cannot have GPUs: there is no libcuda.so.1 beside NVML, "
                        "and no CDI specification names them");
    }
    return text.length ? arena_strdup(arena, text.data) : NULL;
}

int gpus_find(struct gpus *gpus, struct gpu_request request, struct arena *arena, struct error *err)
{
    struct error nvml_problem;
    *gpus = (struct gpus){ 0 };
    if (request.wanted > MAX_GPUS)
        return error_about_flag(err, "resources", ": an agent can have at most %d gpus", MAX_GPUS);
    bool nvml_failed = ask_nvml(gpus, arena, &nvml_problem) < 0;
    bool has_detected = gpus->count > 0;
    if (request.wanted != 0 && !request.is_dry_run)
        prepare_driver(gpus, arena);
    int result = request.named ? offer_all_named(gpus, request.named, request.wanted, arena, err)
                               : offer_first(gpus, request.wanted, arena, err);
    if (result < 0)
        return -1;
    if (request.named && !has_detected)
        add_unnamed(gpus, arena);
    gpus->trouble = find_trouble(gpus, request, nvml_failed ? nvml_problem.text : NULL, arena);
    if (gpus->trouble)
        log_warn("GPUs cannot all be used reason=%s remedy=mend that and restart the agent, or "
                 "choose its GPUs with --gpu_devices or with gpus:N in --resources",
                 gpus->trouble);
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
