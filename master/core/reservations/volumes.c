#include "master/core/reservations/volumes.h"

#include <assert.h>

#include "master/core/alloc/worklist.h"
#include "master/core/base/audit_log.h"
#include "master/core/base/peers.h"
#include "master/core/reservations/reservation_sets.h"

enum { RETRY_MS = MINUTE_MS, MAX_PROBLEM_LENGTH = 500 };

static const char *id_of(const Resource *resource)
{
    return resource->disk->persistence->id;
}

struct volume *volume_find(const struct agent *agent, const Resource *resource)
{
    LIST_EACH (volume, &agent->reservations->volumes, struct volume, link) {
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
        MSG(VolumeRow, .id = volume->id, .agent_id = volume->set->key, .owner = volume->owner,
            .volume = volume->resource, SET(destroyed, volume->is_destroyed),
            SET(personal, volume->is_personal), .task_user = volume->task_user,
            .made_through = volume->made_through, SET(wipes_all, volume->wipes_all));
    JOURNAL_ROW(master, VOLUMES, erase, .volumes = row);
}

static struct volume *add(struct master *master, struct reservation_set *set, const VolumeRow *row)
{
    struct volume *volume =
        NEW(struct volume,
            .id = xasprintf("%s/%s/%s", reservation_set_key(master, set),
                            resource_role(row->volume), id_of(row->volume)),
            .set = set, .owner = xstrdup(row->owner), .is_personal = row->personal,
            .task_user = xstrdup(row->task_user), .made_through = xstrdup(row->made_through),
            .resource = pb_clone(row->volume, NULL), .is_destroyed = row->destroyed,
            .wipes_all = row->wipes_all);
    volume->serial = ordered_set_add(&master->volumes, volume);
    list_append(&set->volumes, &volume->link);
    return volume;
}

static void forget(struct master *master, struct volume *volume, bool erase)
{
    if (erase)
        write_record(master, volume, true);
    timer_stop(&master->timers, &volume->retry);
    ordered_set_remove(&master->volumes, volume->serial);
    list_remove(&volume->link);
    pb_free(volume->resource);
    free(volume->id);
    free(volume->owner);
    free(volume->task_user);
    free(volume->made_through);
    free(volume->problem);
    free(volume);
}

void volume_create(struct master *master, struct agent *agent, const Resource *resource,
                   const char *owner, bool is_personal, const char *made_through)
{
    const VolumeRow *row = MSG(VolumeRow, .owner = owner, .volume = BORROW(resource),
                               SET(personal, is_personal), .made_through = made_through);
    write_record(master, add(master, agent->reservations, row), false);
}

void volume_resize(struct master *master, struct volume *volume, const Resource *resource)
{
    volume->resource->scalar->value = resource->scalar->value;
    write_record(master, volume, false);
}

void volumes_note_launch(struct master *master, const struct agent *agent, RunLaunch *launch,
                         struct arena *arena)
{
    for (uint32_t i = 0; i < launch->task->n_resources; i++) {
        const Resource *resource = launch->task->resources[i];
        bool is_volume = resource->disk && resource->disk->persistence;
        struct volume *volume = is_volume ? volume_find(agent, resource) : NULL;
        if (!volume || text_equal(launch->user, volume->owner))
            continue;
        bool is_by_owner = text_equal(launch->framework->owner, volume->owner);
        if (is_by_owner && !volume->task_user) {
            volume->task_user = xstrdup(launch->user);
            write_record(master, volume, false);
        } else if (!is_by_owner && volume->is_personal) {
            PB_APPEND(arena, launch, others_volumes, i);
        }
    }
}

/* Only the answer to the last request counts. Once that has come, no other request is left with the
 * agent, so none can delete the data of a new volume of that name. */
static void send_wipe(struct master *master, struct volume *volume)
{
    if (!volume->set->agent)
        return;
    volume->attempt = rng_next(&master->rng);
    const char *users[] = { volume->owner, volume->task_user };
    VolumeWipe *wipe =
        MSG(VolumeWipe, .attempt = volume->attempt, .volume = volume->resource, .users = users,
            .n_users = volume->task_user ? 2 : 1, SET(wipes_all, volume->wipes_all));
    peer_confirm(master, volume->set->agent->peer, FRAME(WIPE_VOLUME, .wipe_volume = wipe),
                 (struct confirmation){ 0 });
}

void volume_destroy(struct master *master, struct volume *volume, bool wipes_all)
{
    volume->is_destroyed = true;
    volume->wipes_all = wipes_all;
    write_record(master, volume, false);
    send_wipe(master, volume);
}

const struct task *volume_used_by(const struct volume *volume)
{
    AUTO_RESOURCES struct resources itself = resources_of_message(volume->resource);
    LIST_EACH (task, &volume->set->agent->tasks, struct task, agent_link) {
        if (!task->row.vacated && resources_contain(&task->resources, &itself))
            return task;
    }
    return NULL;
}

void volumes_wipe_destroyed(struct master *master, struct agent *agent)
{
    LIST_EACH (volume, &agent->reservations->volumes, struct volume, link) {
        if (volume->is_destroyed)
            send_wipe(master, volume);
    }
}

static void on_retry_due(void *master, struct timer *timer)
{
    send_wipe(master, CONTAINER_OF(timer, struct volume, retry));
}

static void note_kept(struct master *master, const struct volume *volume)
{
    AUTO_FREE char *detail = xasprintf(
        "The volume %s of the role %s is destroyed, but its data is kept, because not all of it is "
        "%s's. An operator can create and destroy it again to delete the data",
        id_of(volume->resource), resource_role(volume->resource), volume->owner);
    log_warn("volume data kept volume=%s host=%s owner=%s reason=some of it is another user's",
             volume->id, volume->set->agent->address, volume->owner);
    audit_log_event(master, "volume_data_kept", volume->set->hostname, detail);
}

void on_volume_wiped(const struct request *request)
{
    struct master *master = request->master;
    struct agent *agent = request->peer->agent;
    const VolumeWiped *wiped = request->frame->volume_wiped;
    LIST_EACH (volume, &agent->reservations->volumes, struct volume, link) {
        if (!volume->is_destroyed || volume->attempt != wiped->attempt)
            continue;
        if (!wiped->problem) {
            if (wiped->kept)
                note_kept(master, volume);
            forget(master, volume, true);
            reservation_set_note_change(master, agent);
            worklist_add_agent(master, agent);
            continue;
        }
        free(volume->problem);
        volume->problem = text_shorten(wiped->problem, MAX_PROBLEM_LENGTH);
        log_warn("volume not deleted volume=%s host=%s reason=%s effect=it is tried again",
                 volume->id, agent->address, volume->problem);
        timer_start(&master->timers, &volume->retry, RETRY_MS, on_retry_due);
    }
}

int volume_restore(struct master *master, const MasterRecord *record, struct error *err)
{
    const VolumeRow *row = record->volumes;
    struct reservation_set *set = reservation_set_find(master, text_or(row->agent_id, ""));
    AUTO_RESOURCES struct resources checked = { 0 };
    if (!set || !row->owner || !row->volume || !row->volume->disk ||
        !row->volume->disk->persistence)
        return error_set(err, "its agent, owner or description is missing");
    if (resources_from_list(
            &checked, (struct resource_list){ .items = BORROW(&row->volume), .count = 1 }, err) < 0)
        return -1;
    add(master, set, row);
    return 0;
}

void volumes_drop(struct master *master, struct reservation_set *set, bool erase)
{
    LIST_DRAIN (volume, &set->volumes, struct volume, link)
        forget(master, volume, erase);
}

void volumes_destroy(struct master *master)
{
    assert(!master->volumes.count);
    ordered_set_free(&master->volumes);
}
