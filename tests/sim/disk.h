/* A daemon's database. Batches are committed whole and in order, after a delay. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/base/timers.h"
#include "common/codec/pb.h"
#include "common/model/journal.h"

struct world;

struct disk {
    struct world *world;
    void (*on_committed)(void *owner, uint64_t batch);
    void (*on_error)(void *owner, const char *error);
    void *owner;
    int64_t stalled_until_ms;
    /* Until then commits fail, and the daemon is told so. A restart does not help. */
    int64_t full_until_ms;
    bool is_failing;

    struct list rows; /* in the order of their first insertion */
    struct map rows_by_key;
    struct list writes; /* not yet committed */
    uint64_t ended;
    uint64_t committing;
    uint64_t committed;
    struct timer commit;
};

typedef int disk_restore_fn(void *core, const void *record, struct error *err);

struct journal_sink disk_sink(struct disk *disk);
/* Restores every committed row, table by table, as common/db/tables.c does. */
void disk_load(const struct disk *disk, const ProtobufCMessageDescriptor *record,
               disk_restore_fn *restore, void *core);
/* Commits what is pending, as a daemon does that exits by itself. */
void disk_close(struct disk *disk);
/* Loses what is pending, though the first few batches may turn out to be durable. */
void disk_crash(struct disk *disk);
/* Erases every row, which also releases the disk's memory. */
void disk_wipe(struct disk *disk);
/* Replaces what `to` holds with what is committed on `from`. */
void disk_copy(struct disk *to, const struct disk *from);
void disk_drop_table(struct disk *disk, const char *table);
size_t disk_count(const struct disk *disk, const char *table);
