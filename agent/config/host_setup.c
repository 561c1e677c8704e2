#include "agent/config/host_setup.h"

#include "agent/launch/detect.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/model/container_info.h"

static const char MODEL_ATTRIBUTE[] = "gpu_model";

static int find_cgroups(struct agent_options *options, struct error *err)
{
    struct cgroup_roots *roots = &options->launch.confinement.roots;
    if (options->enforcement == ENFORCE_NEVER) {
        log_info("limits are not enforced reason=--isolation turns them off");
        return 0;
    }
    bool insists = options->enforcement == ENFORCE_ALWAYS || options->launch.confinement.caps_cpus;
    if (options->daemon.check_config) {
        if (insists)
            log_warn("cgroups not checked reason=only making one would tell effect=the agent does "
                     "not start if it cannot");
        return 0;
    }
    if (cgroup_roots_find(roots, options->cgroups_root, options->daemon.work_dir,
                          &options->flags.arena, err) == 0) {
        log_info("limits are enforced cgroup_version=%d path=%s",
                 roots->tasks.paths[UNIFIED] ? 2 : 1, cgroup_path(&roots->tasks, MEMORY));
        return 0;
    }
    if (insists)
        return error_wrap(err, "the flags ask for cgroups, which cannot be used");
    log_warn("limits are not enforced reason=%s effect=a task can use more than it asked for; "
             "--isolation=none silences this",
             err->text);
    return 0;
}

static int find_gpus(struct agent_options *options, struct resource_list listed, struct error *err)
{
    struct confinement *confinement = &options->launch.confinement;
    int64_t wanted = -1;
    for (size_t i = 0; i < listed.count; i++) {
        if (text_equal(listed.items[i]->name, "gpus"))
            wanted = MAX(wanted, 0) + (int64_t)listed.items[i]->scalar->value;
    }
    struct gpu_request request = { .named = options->gpu_devices,
                                   .wanted = wanted,
                                   .runs_images = options->launch.images.podman != NULL,
                                   .is_dry_run = options->daemon.check_config };
    if (gpus_find(&confinement->gpus, request, &options->flags.arena, err) < 0)
        return -1;
    for (size_t i = 0; i < confinement->gpus.count; i++) {
        const struct gpu *gpu = &confinement->gpus.items[i];
        if (gpu->is_offered)
            log_info("GPU offered id=%s model=%s kept_from_other_tasks=%s", gpu->id,
                     text_or(gpu->model, "unknown"),
                     gpu->device && confinement->roots.controls_devices
                         ? "yes"
                         : "only by CUDA_VISIBLE_DEVICES");
    }
    return 0;
}

/* Does nothing if the operator has set that attribute, or if `value` is NULL. */
static void add_attribute(struct attribute_list *attributes, const char *name, const char *value,
                          struct arena *arena)
{
    for (size_t i = 0; i < attributes->count; i++) {
        if (text_equal(attributes->items[i]->name, name))
            return;
    }
    if (value)
        ARENA_APPEND(arena, attributes->items, attributes->count,
                     ARENA_MSG(arena, Attribute, .name = name, .type = VALUE_TYPE_TEXT,
                               .text = ARENA_MSG(arena, ValueText, .value = value)));
}

static const char *describe_images(const struct image_settings *images)
{
    if (images->podman)
        log_info("images are run podman=%s allowed=%s", images->podman,
                 text_or(images->allowed, "nothing more"));
    else
        log_info("images are not run reason=%s", images->why_not);
    return images->podman ? "podman" : "none";
}

AgentInfo *host_setup_detect(struct agent_options *options, struct error *err)
{
    struct arena *arena = &options->flags.arena;
    const struct gpus *gpus = &options->launch.confinement.gpus;
    struct resource_list listed = { 0 };
    struct attribute_list attributes = { 0 };
    AUTO_RESOURCES struct resources total = { 0 };
    if (resource_list_parse(&listed, text_or(options->resources, ""), options->default_role, arena,
                            err) < 0 ||
        attributes_parse(&attributes, text_or(options->attributes, ""), arena, err) < 0 ||
        find_cgroups(options, err) < 0 || find_gpus(options, listed, err) < 0)
        return NULL;
    detect_resources(&listed, options->daemon.work_dir, options->default_role, gpus->offered,
                     arena);
    add_attribute(&attributes, MODEL_ATTRIBUTE, gpus_model(gpus, arena), arena);
    add_attribute(&attributes, IMAGES_ATTRIBUTE, describe_images(&options->launch.images), arena);
    if (resources_of_agent(&total, listed, err) < 0)
        return NULL;
    detect_port_overlap(&total);
    AUTO_FREE char *beside = path_beside_program("../lib/libmesos.so");
    AUTO_FREE char *library = realpath(beside, NULL);
    options->launch.java_library = library ? arena_strdup(arena, library) : NULL;
    struct resource_list resources = resources_to_list(&total, REFINED, arena);
    return ARENA_MSG(arena, AgentInfo, .hostname = options->daemon.hostname,
                     SET(port, (int32_t)options->port), LIST(resources, resources),
                     LIST(attributes, attributes), .domain = options->daemon.domain);
}
