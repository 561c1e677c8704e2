/* Lists and measures what the agent keeps on the disk of its work directory. These functions
 * block. */
#pragma once

#include "agent/core/disk.h"
#include "agent/host/disk_usage.h"
#include "agent/host/gc_policy.h"
#include "common/base/map.h"

enum item_kind { ITEM_SANDBOX, ITEM_SPOOL, ITEM_VOLUME, ITEM_CACHE, ITEM_IMAGE };

struct item {
    enum item_kind kind;
    const char *path;
    const char *name; /* the last part of the path */
    uid_t user;
    dev_t device;
    int64_t changed_ms; /* its ctime, which its user cannot set */
    bool is_running;
    bool is_attached;
    int64_t request;
    struct disk_usage size;
    int64_t measured_until_ms; /* the size may be used again until then */
};

/* A zeroed struct is empty. */
struct disk_inventory {
    struct arena arena;
    struct item *items;
    size_t count;
};

void disk_inventory_free(struct disk_inventory *inventory);
/* Lists only the sandboxes, and does not measure them. */
struct disk_inventory disk_inventory_of_sandboxes(const struct sandbox_gc_settings *settings,
                                                  struct run_disks runs);
void disk_inventory_sort_by_age(struct disk_inventory *inventory); /* oldest first */
/* Lists and measures everything. Sizes that are still valid are taken from `earlier`. Gives up once
 * *stop is set. */
struct disk_inventory disk_inventory_take(const struct sandbox_gc_settings *settings,
                                          struct run_disks runs,
                                          const struct disk_inventory *earlier,
                                          const atomic_bool *stop);
/* Returns a phrase for who or what takes up most of `used`. The caller frees it. */
char *disk_inventory_name_holder(const struct disk_inventory *inventory, int64_t used,
                                 bool of_inodes);
/* Returns the user's name, or else the number. The caller frees it. */
char *disk_inventory_name_user(uid_t user);
