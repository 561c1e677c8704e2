#include "tools/masterctl/run/image.h"

#include <unistd.h>

#include "common/base/text.h"
#include "common/model/container_info.h"
#include "tools/masterctl/lib/listing.h"

ContainerInfo *image_describe(struct ctl *ctl, const char *name, bool must_pull)
{
    struct arena *arena = &ctl->flags.arena;
    struct error err;
    if (image_name_check(name, &err) < 0)
        ctl_usage_error(ctl, "--image: %s", err.text);
    Image *image = ARENA_MSG(arena, Image, .type = IMAGE_TYPE_DOCKER, SET(cached, !must_pull),
                             .docker = ARENA_MSG(arena, ImageDocker, .name = name));
    return ARENA_MSG(arena, ContainerInfo, .type = CONTAINER_INFO_TYPE_MESOS,
                     .mesos = ARENA_MSG(arena, ContainerInfoMesosInfo, .image = image));
}

Labels *image_root_labels(struct ctl *ctl)
{
    struct arena *arena = &ctl->flags.arena;
    Labels *labels = ARENA_MSG(arena, Labels);
    PB_APPEND(arena, labels, labels,
              ARENA_MSG(arena, Label, .key = IMAGE_ROOT_LABEL, .value = "true"));
    return labels;
}

bool image_is_host_volume(const char *volume)
{
    return *volume == '/' || text_starts_with(volume, "./") || text_starts_with(volume, "../") ||
           text_starts_with(volume, ".:");
}

void image_add_volume(struct ctl *ctl, ContainerInfo *container, const char *volume)
{
    struct arena *arena = &ctl->flags.arena;
    char *mode = arena_strdup(arena, volume);
    const char *from = strsep(&mode, ":");
    const char *at = strsep(&mode, ":");
    if (!container)
        ctl_usage_error(ctl, "--volume=%s needs --image: without one, a task sees the host's files",
                        volume);
    if (!text_is_set(at) || (mode && !text_equal(mode, "ro") && !text_equal(mode, "rw")))
        ctl_usage_error(ctl, "--volume=%s: expected HOST:CONTAINER[:ro]", volume);
    /* A relative path is made absolute, for a file system that this machine shares with the
     * agents. */
    AUTO_FREE char *here = *from == '/' ? NULL : getcwd(NULL, 0);
    from = here ? arena_printf(arena, "%s/%s", here, from) : from;
    if (!text_is_valid(from, strlen(from)) || !text_is_valid(at, strlen(at)))
        ctl_usage_error(ctl, "--volume=%s: its paths must be valid UTF-8", volume);
    PB_APPEND(arena, container, volumes,
              ARENA_MSG(arena, Volume, .host_path = from, .container_path = at,
                        .mode = text_equal(mode, "ro") ? VOLUME_MODE_RO : VOLUME_MODE_RW));
}

static bool runs_images(const AgentView *agent)
{
    for (size_t i = 0; i < agent->n_attributes; i++) {
        const Attribute *attribute = agent->attributes[i];
        if (text_equal(attribute->name, IMAGES_ATTRIBUTE) && attribute->text)
            return !text_equal(attribute->text->value, "none");
    }
    return false;
}

bool image_constrain(struct ctl *ctl, struct task_size *task_size)
{
    struct views agents = { 0 };
    bool is_possible = false;
    if (!listing_fetch_all(ctl, LIST_REQUEST_KIND_AGENTS, "agents", true, &agents))
        return false;
    for (size_t i = 0; i < agents.count; i++)
        is_possible |= runs_images(agents.items[i]);
    if (is_possible)
        ARENA_APPEND(&ctl->flags.arena, task_size->constraints.items, task_size->constraints.count,
                     IMAGES_ATTRIBUTE "!=none");
    return true;
}
