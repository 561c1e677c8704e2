#include "agent/host/disk_inventory.h"

#include <dirent.h>
#include <pwd.h>
#include <sys/stat.h>

#include "agent/host/image_gc.h"
#include "agent/host/run_stats.h"
#include "agent/runtime/spool_format.h"
#include "common/base/disk.h"
#include "common/base/system.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/resources/convert.h"

/* A volume can be huge, and its size decides only the order of users. So a measurement is kept for
 * this many times as long as it took. */
enum { VOLUME_INTERVAL_FACTOR = 20 };

void disk_inventory_free(struct disk_inventory *inventory)
{
    arena_free(&inventory->arena);
    *inventory = (struct disk_inventory){ 0 };
}

/* ---- Listing */

static void add_item(struct disk_inventory *inventory, enum item_kind kind, const char *path,
                     const struct stat *status)
{
    const char *copy = arena_strdup(&inventory->arena, path);
    struct item item = { .kind = kind,
                         .path = copy,
                         .name = strrchr(copy, '/') + 1,
                         .user = status->st_uid,
                         .device = status->st_dev,
                         .changed_ms = file_time_ms(status->st_ctim) };
    /* The operator's directory for caches may hold other things too. */
    AUTO_FREE char *uid = xasprintf("%u", item.user);
    if (kind != ITEM_CACHE || text_equal(item.name, uid))
        ARENA_APPEND(&inventory->arena, inventory->items, inventory->count, item);
}

/* Adds the entries that lie `depth` levels beneath the directory. */
static void add_items(struct disk_inventory *inventory, enum item_kind kind, const char *root,
                      const char *beneath, int depth)
{
    AUTO_FREE char *parent = xasprintf("%s%s%s", root, *beneath ? "/" : "", beneath);
    DIR *directory = opendir(parent);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        AUTO_FREE char *path = xasprintf("%s/%s", parent, entry->d_name);
        struct stat status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            (kind == ITEM_SANDBOX && *entry->d_name == '.') || lstat(path, &status) < 0)
            continue;
        if (depth == 1)
            add_item(inventory, kind, path, &status);
        else if (S_ISDIR(status.st_mode))
            add_items(inventory, kind, path, "", depth - 1);
    }
    closedir(directory);
}

struct disk_inventory disk_inventory_of_sandboxes(const struct sandbox_gc_settings *settings,
                                                  struct run_disks runs)
{
    struct disk_inventory inventory = { 0 };
    AUTO(map_free) struct map live = { 0 };
    for (size_t i = 0; i < runs.count; i++)
        map_put(&live, runs.items[i].run_id, &runs.items[i]);
    add_items(&inventory, ITEM_SANDBOX, settings->work_dir, SANDBOXES_DIRECTORY, 1);
    for (size_t i = 0; i < inventory.count; i++) {
        struct item *item = &inventory.items[i];
        const struct run_disk *run = map_get(&live, item->name);
        struct run_facts facts;
        /* A run that the database has lost is still being killed. */
        item->is_running = run || run_stats_read_if_live(settings->work_dir, item->name, &facts);
        item->is_attached = run && run->is_attached;
        item->request = run ? run->request : 0;
    }
    return inventory;
}

static int oldest_first(const void *a, const void *b)
{
    int64_t x = ((const struct item *)a)->changed_ms;
    int64_t y = ((const struct item *)b)->changed_ms;
    if (x != y)
        return x < y ? -1 : 1;
    return 0;
}

void disk_inventory_sort_by_age(struct disk_inventory *inventory)
{
    if (inventory->count)
        qsort(inventory->items, inventory->count, sizeof(struct item), oldest_first);
}

static void add_volumes(struct disk_inventory *inventory,
                        const struct sandbox_gc_settings *settings)
{
    AUTO(map_free) struct map roots = { 0 };
    add_items(inventory, ITEM_VOLUME, settings->work_dir, "volumes/roles", 2);
    add_items(inventory, ITEM_VOLUME, settings->work_dir, NAMED_VOLUMES_DIRECTORY, 2);
    map_put(&roots, settings->work_dir, inventory);
    for (size_t i = 0; i < settings->agent->n_resources; i++) {
        const ResourceDiskInfo *disk = settings->agent->resources[i]->disk;
        const char *root = disk_root(disk);
        struct stat status;
        if (!root || map_get(&roots, root))
            continue;
        map_put(&roots, root, inventory);
        if (!disk_is_mount(disk))
            add_items(inventory, ITEM_VOLUME, root, "volumes/roles", 2);
        else if (stat(root, &status) == 0)
            add_item(inventory, ITEM_VOLUME, root, &status);
    }
}

static void add_image(void *inventory, const char *use)
{
    struct stat status;
    if (lstat(use, &status) == 0)
        add_item(inventory, ITEM_IMAGE, use, &status);
}

static void keep_those_on(struct disk_inventory *inventory, dev_t device)
{
    size_t kept = 0;
    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory->items[i].device == device)
            inventory->items[kept++] = inventory->items[i];
    }
    inventory->count = kept;
}

/* A spool counts against the user of its sandbox, and a volume that is in use has a known size. */
static void attribute(struct disk_inventory *inventory, struct run_disks runs)
{
    AUTO(map_free) struct map sandboxes = { 0 };
    AUTO(map_free) struct map volumes = { 0 };
    for (size_t i = 0; i < runs.count; i++) {
        for (size_t j = 0; j < runs.items[i].volume_count; j++)
            map_put(&volumes, runs.items[i].volumes[j].path, &runs.items[i].volumes[j]);
    }
    for (size_t i = 0; i < inventory->count; i++) {
        struct item *item = &inventory->items[i];
        const struct item *sandbox = map_get(&sandboxes, item->name);
        const struct volume_use *volume = map_get(&volumes, item->path);
        if (item->kind == ITEM_SANDBOX)
            map_put(&sandboxes, item->name, item);
        else if (item->kind == ITEM_SPOOL && sandbox)
            item->user = sandbox->user;
        else if (volume)
            item->request = volume->size;
    }
}

/* ---- Measuring */

static void measure(struct item *item, const struct item *earlier, const char *work_dir,
                    const atomic_bool *stop)
{
    int64_t began_ms = clock_monotonic_ms();
    if (earlier && began_ms < earlier->measured_until_ms &&
        earlier->changed_ms == item->changed_ms) {
        item->size = earlier->size;
        item->measured_until_ms = earlier->measured_until_ms;
        return;
    }
    /* Images share their layers, so none has a size of its own. */
    if (item->kind != ITEM_IMAGE)
        item->size = disk_usage_measure(item->path, 0, stop);
    if (item->is_running)
        disk_usage_add_unlinked(&item->size, work_dir, item->name, item->device, false);
    else if (item->kind == ITEM_SANDBOX)
        item->measured_until_ms = NEVER;
    else if (item->kind == ITEM_VOLUME)
        item->measured_until_ms =
            began_ms + VOLUME_INTERVAL_FACTOR * (clock_monotonic_ms() - began_ms);
}

struct disk_inventory disk_inventory_take(const struct sandbox_gc_settings *settings,
                                          struct run_disks runs,
                                          const struct disk_inventory *earlier,
                                          const atomic_bool *stop)
{
    struct disk_inventory inventory = disk_inventory_of_sandboxes(settings, runs);
    struct stat work_dir = { 0 };
    stat(settings->work_dir, &work_dir);
    add_items(&inventory, ITEM_SPOOL, settings->work_dir, SPOOL_DIRECTORY, 1);
    add_items(&inventory, ITEM_CACHE, settings->cache_dir, "", 1);
    add_volumes(&inventory, settings);
    image_gc_visit_unused(settings, add_image, &inventory);
    keep_those_on(&inventory, work_dir.st_dev);
    attribute(&inventory, runs);

    AUTO(map_free) struct map known = { 0 };
    for (size_t i = 0; i < earlier->count; i++)
        map_put(&known, earlier->items[i].path, &earlier->items[i]);
    for (size_t i = 0; i < inventory.count && !*stop; i++) {
        struct item *item = &inventory.items[i];
        const struct item *before = map_get(&known, item->path);
        /* A default executor's sandbox has no shim to show that it is in use, and may be newer than
         * the list of runs. */
        item->is_running |= item->kind == ITEM_SANDBOX && !before &&
                            item->changed_ms >= runs.listed_ms - FILE_CLOCK_LAG_MS;
        /* A volume that has fallen idle keeps the size that it was last seen with. */
        if (item->kind == ITEM_VOLUME && !item->request && before)
            item->request = before->request;
        measure(item, before, settings->work_dir, stop);
    }
    return inventory;
}

/* ---- Names */

char *disk_inventory_name_user(uid_t user)
{
    char text[4 * KIB];
    struct passwd entry;
    struct passwd *found = NULL;
    getpwuid_r(user, &entry, text, sizeof(text), &found);
    char *name = found ? xstrdup(found->pw_name) : xasprintf("uid %u", user);
    text_repair(name);
    return name;
}

char *disk_inventory_name_holder(const struct disk_inventory *inventory, int64_t used,
                                 bool of_inodes)
{
    static const char *const nouns[] = { [ITEM_SANDBOX] = "the sandboxes",
                                         [ITEM_SPOOL] = "the unread output",
                                         [ITEM_VOLUME] = "the volume",
                                         [ITEM_CACHE] = "the cache",
                                         [ITEM_IMAGE] = "the images" };
    AUTO_ARENA struct arena arena = { 0 };
    AUTO(map_free) struct map sums = { 0 };
    const struct item *largest = NULL;
    int64_t most = 0;
    for (size_t i = 0; i < inventory->count; i++) {
        const struct item *item = &inventory->items[i];
        int64_t amount = of_inodes ? item->size.inodes : item->size.bytes;
        const char *key = item->kind == ITEM_VOLUME
                              ? item->path
                              : arena_printf(&arena, "%d %u", item->kind, item->user);
        int64_t *sum = map_get(&sums, key);
        if (!sum)
            sum = arena_copy(&arena, &(int64_t){ 0 }, sizeof(*sum));
        map_put(&sums, key, sum);
        *sum += amount;
        used -= amount;
        if (*sum > most) {
            largest = item;
            most = *sum;
        }
    }
    if (!largest || used > most)
        return xstrdup("files outside sandboxes and volumes");
    AUTO_FREE char *user = disk_inventory_name_user(largest->user);
    if (largest->kind == ITEM_VOLUME)
        return xasprintf("%s '%s' of %s", nouns[largest->kind], largest->name, user);
    return xasprintf("%s of %s", nouns[largest->kind], user);
}
