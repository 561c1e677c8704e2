#include "master/core/volumes.h"

#include "master/core/allocator.h"
#include "master/core/peers.h"

enum { RETRY_MS = MINUTE_MS, MAX_PROBLEM_LENGTH = 500 };

static const char *id_of(const Resource *resource)
{
    return resource->disk->persistence->id;
}

struct volume *volume_find(const struct agent *agent, const Resource *resource)
{
    LIST_EACH (volume, &agent->volumes, struct volume, link) {
        const Resource *other = volume->resource;
        if ((text_equal(id_of(other), id_of(resource)) &&
             text_equal(resource_role(other), resource_role(resource))) ||
            (disk_is_mount(resource->disk) &&
             text_equal(disk_root(other->disk), disk_root(resource->disk))))
            return volume;
    }
    return NULL;
}

static void write_record(struct master *master, const struct volume *volume, bool erase)
{
    VolumeRow *row =
        MSG(VolumeRow, .id = volume->id, .agent_id = volume->agent->id, .owner = volume->owner,
            .volume = volume->resource, SET(destroyed, volume->is_destroyed));
    JOURNAL_ROW(master, VOLUMES, erase, .volumes = row);
}

static struct volume *add(struct master *master, struct agent *agent, const Resource *resource,
                          const char *owner)
{
    struct volume *volume = NEW(
        struct volume, xasprintf("%s/%s/%s", agent->id, resource_role(resource), id_of(resource)),
        agent, xstrdup(owner), pb_clone(resource, NULL));
    volume->serial = roster_add(&master->volumes, volume);
    list_append(&agent->volumes, &volume->link);
    return volume;
}

static void forget(struct master *master, struct volume *volume, bool erase)
{
    if (erase)
        write_record(master, volume, true);
    timer_stop(&master->timers, &volume->retry);
    roster_remove(&master->volumes, volume->serial);
    list_remove(&volume->link);
    pb_free(volume->resource);
    free(volume->id);
    free(volume->owner);
    free(volume->problem);
    free(volume);
}

void volume_create(struct master *master, struct agent *agent, const Resource *resource,
                   const char *owner)
{
    write_record(master, add(master, agent, resource, owner), false);
}

void volume_resize(struct master *master, struct volume *volume, const Resource *resource)
{
    volume->resource->scalar->value = resource->scalar->value;
    write_record(master, volume, false);
}

/* Only the answer to the last request counts. Once that has come no other is left with the agent,
 * so none can delete what a new volume of that name holds. */
static void ask_to_wipe(struct master *master, struct volume *volume)
{
    volume->attempt = rng_next(&master->rng);
    peer_confirm(master, volume->agent->peer,
                 FRAME(WIPE_VOLUME, .wipe_volume = MSG(VolumeWipe, .attempt = volume->attempt,
                                                       .volume = volume->resource)),
                 (struct confirmation){ 0 });
}

void volume_destroy(struct master *master, struct volume *volume)
{
    volume->is_destroyed = true;
    write_record(master, volume, false);
    ask_to_wipe(master, volume);
}

const struct task *volume_user(const struct volume *volume)
{
    AUTO_RESOURCES struct resources itself = resources_of_message(volume->resource);
    LIST_EACH (task, &volume->agent->tasks, struct task, agent_link) {
        if (!task->row.vacated && resources_contain(&task->resources, &itself))
            return task;
    }
    return NULL;
}

void volumes_withhold_unwiped(const struct agent *agent, struct resources *free)
{
    LIST_EACH (volume, &agent->volumes, struct volume, link) {
        const ResourceDiskInfo *disk = volume->resource->disk;
        for (size_t i = free->count; volume->is_destroyed && disk_is_mount(disk) && i-- > 0;) {
            struct resource item = free->items[i];
            if (text_equal(disk_root(kind_disk(item.kind)), disk_root(disk)))
                resources_subtract(free, &(struct resources){ &item, 1 });
        }
    }
}

void volumes_wipe_destroyed(struct master *master, struct agent *agent)
{
    LIST_EACH (volume, &agent->volumes, struct volume, link) {
        if (volume->is_destroyed)
            ask_to_wipe(master, volume);
    }
}

static void on_retry_due(void *master, struct timer *timer)
{
    ask_to_wipe(master, CONTAINER_OF(timer, struct volume, retry));
}

void on_volume_wiped(const struct request *request)
{
    struct master *master = request->master;
    struct agent *agent = request->peer->agent;
    const VolumeWiped *wiped = request->frame->volume_wiped;
    LIST_EACH (volume, &agent->volumes, struct volume, link) {
        if (!volume->is_destroyed || volume->attempt != wiped->attempt)
            continue;
        if (!wiped->problem) {
            forget(master, volume, true);
            agent->conversion_ticket = journal_ticket(&master->journal);
            allocator_agent_changed(master, agent);
            continue;
        }
        free(volume->problem);
        volume->problem = text_shorten(wiped->problem, MAX_PROBLEM_LENGTH);
        log_warn("volume not deleted volume=%s host=%s reason=%s effect=it is tried again",
                 volume->id, agent->address, volume->problem);
        timer_start(&master->timers, &volume->retry, RETRY_MS, on_retry_due);
    }
}

int volume_restore(struct master *master, const VolumeRow *row, struct error *err)
{
    struct agent *agent = map_get(&master->agents_by_id, text_or(row->agent_id, ""));
    AUTO_RESOURCES struct resources checked = { 0 };
    if (!agent || !row->owner || !row->volume || !row->volume->disk ||
        !row->volume->disk->persistence)
        return error_set(err, "its agent, owner or description is missing");
    if (resources_from_list(&checked, (struct resource_list){ BORROW(&row->volume), 1 }, err) < 0)
        return -1;
    add(master, agent, row->volume, row->owner)->is_destroyed = row->destroyed;
    return 0;
}

void volumes_drop_agent(struct master *master, struct agent *agent, bool erase)
{
    LIST_DRAIN (volume, &agent->volumes, struct volume, link)
        forget(master, volume, erase);
}
