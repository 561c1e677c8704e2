#include "tools/masterctl/lib/volumes.h"

#include "tools/masterctl/lib/listing.h"

static bool is_away(const VolumeView *volume)
{
    return text_equal(volume->state, "away");
}

Resource *volumes_find(struct ctl *ctl, const AgentView *agent, const char *role, const char *id)
{
    struct views volumes = { 0 };
    const VolumeView *found = NULL;
    if (!listing_fetch_all(ctl, LIST_REQUEST_KIND_VOLUMES, "volumes", true, &volumes))
        return NULL;
    for (size_t i = 0; i < volumes.count; i++) {
        const VolumeView *each = volumes.items[i];
        if (text_equal(each->id, id) && each->n_resources && !text_equal(each->state, "deleting") &&
            (agent ? text_equal(each->agent_id, agent->id) && text_equal(each->role, role)
                   : role_is_within(role, each->role)) &&
            (!found || is_away(found) || !is_away(each)))
            found = each;
    }
    if (found && is_away(found)) {
        say("the volume '%s' is on %s:%u, whose agent is away", id, found->hostname, found->port);
        return NULL;
    }
    if (!found)
        say("the role '%s' has no volume '%s'%s; `masterctl volume list` shows them", role, id,
            agent ? " there" : "");
    return found ? found->resources[0] : NULL;
}

bool volumes_add_to(struct ctl *ctl, const char *role, const char *name, struct resources *size)
{
    char *mode = arena_strdup(&ctl->flags.arena, name);
    const char *id = strsep(&mode, ":");
    const char *path = strsep(&mode, ":");
    Resource *volume = volumes_find(ctl, NULL, role, id);
    struct error err;
    if (!volume)
        return false;
    volume->disk->volume->container_path = text_or(path, id);
    volume->disk->volume->mode = text_equal(mode, "ro") ? VOLUME_MODE_RO : VOLUME_MODE_RW;
    struct resource_list list = { .items = &volume, .count = 1 };
    error_set(&err, "expected ID[:PATH[:ro]]");
    if ((!mode || text_equal(mode, "ro") || text_equal(mode, "rw")) &&
        resources_from_list(size, list, &err) == 0)
        return true;
    say("--volume=%s: %s", name, err.text);
    return false;
}
