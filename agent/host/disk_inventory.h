/* Lists and measures what the agent keeps on the disk of its work directory. These block. */
#pragma once

#include "agent/core/disk.h"
#include "agent/host/sandbox_gc.h"
#include "agent/host/tree_size.h"
#include "common/base/map.h"

enum item_kind { ITEM_SANDBOX, ITEM_SPOOL, ITEM_VOLUME, ITEM_CACHE, ITEM_IMAGE };

struct item {
    enum item_kind kind;
    const char *path;
    const char *name; /* the last part of the path */
    uid_t user;
    dev_t device;
    int64_t changed_ms; /* by the time that its user cannot set */
    bool is_running;
    bool is_attached;
    int64_t request;
    struct tree_size size;
    int64_t measured_until_ms; /* the size may be used again until then */
};

/* A zeroed struct is empty. */
struct inventory {
    struct arena arena;
    struct item *items;
    size_t count;
};

void inventory_free(struct inventory *inventory);
/* The sandboxes alone, and not measured. */
struct inventory inventory_of_sandboxes(const struct janitor_settings *settings,
                                        struct run_disks runs);
void inventory_sort_by_age(struct inventory *inventory); /* oldest first */
/* Everything. Sizes that still hold are taken from `earlier`. Gives up once *stop is set. */
struct inventory inventory_take(const struct janitor_settings *settings, struct run_disks runs,
                                const struct inventory *earlier, const atomic_bool *stop);
/* Who or what holds most of `used`, for a sentence. The caller frees it. */
char *inventory_name_holder(const struct inventory *inventory, int64_t used, bool of_inodes);
/* The name, or else the number. The caller frees it. */
char *inventory_name_user(uid_t user);
