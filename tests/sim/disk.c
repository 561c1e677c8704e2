#include "tests/sim/disk.h"

#include "common/base/text.h"
#include "tests/sim/world.h"

struct row {
    ProtobufCMessage *record;
    const char *table;
    char *key;
    uint64_t batch;
    struct link link;
};

static const void *value_of(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    return *(void **)pb_value(message, field, 0);
}

static void write_record(void *context, const void *message)
{
    struct disk *disk = context;
    ProtobufCMessage *record = pb_clone(message, NULL);
    const ProtobufCFieldDescriptor *table = &record->descriptor->fields[1];
    while (!pb_count(record, table))
        table++;
    const ProtobufCMessage *columns = value_of(record, table);
    const ProtobufCFieldDescriptor *first = &columns->descriptor->fields[0];
    char *key = first->type == PROTOBUF_C_TYPE_STRING
                    ? xasprintf("%s/%s", table->name, (const char *)value_of(columns, first))
                    : xasprintf("%s/%d", table->name, (int)*(int64_t *)pb_value(columns, first, 0));
    struct row *row = NEW(struct row, .record = record, .table = table->name, .key = key,
                          .batch = disk->ended + 1);
    list_append(&disk->writes, &row->link);
}

static void free_row(struct row *row)
{
    list_remove(&row->link);
    pb_free(row->record);
    free(row->key);
    free(row);
}

static void apply(struct disk *disk, struct row *write)
{
    struct row *stored = map_get(&disk->rows_by_key, write->key);
    ProtobufCMessage *record = write->record;
    bool erase = *(protobuf_c_boolean *)pb_value(record, &record->descriptor->fields[0], 0);
    if (!stored && !erase) {
        map_put(&disk->rows_by_key, write->key, write);
        list_append(&disk->rows, &write->link);
        return;
    }
    if (stored && erase) {
        map_remove(&disk->rows_by_key, stored->key);
        free_row(stored);
    } else if (stored) {
        write->record = stored->record;
        stored->record = record;
    }
    free_row(write);
}

static void commit_up_to(struct disk *disk, uint64_t batch)
{
    LIST_EACH (write, &disk->writes, struct row, link) {
        if (write->batch <= batch)
            apply(disk, write);
    }
    disk->committed = batch;
}

static void finish_commit(void *core, struct timer *timer);

/* As in group commit, the batches that end meanwhile go together into the next. */
static void begin_commit(struct disk *disk)
{
    if (timer_is_running(&disk->commit) || disk->committed == disk->ended)
        return;
    disk->committing = disk->ended;
    timer_start(&disk->world->clock, &disk->commit,
                world_between(disk->world, 0, disk->world->disk_delay_ms), finish_commit);
}

static void finish_commit(void *core, struct timer *timer)
{
    struct world *world = core;
    struct disk *disk = CONTAINER_OF(timer, struct disk, commit);
    if (world_postpone(world, timer, disk->stalled_until_ms))
        return;
    bool is_full = world_postpone(world, timer, disk->full_until_ms);
    if (is_full != disk->is_failing)
        disk->on_error(disk->owner, is_full ? "cannot write: the disk is full" : NULL);
    disk->is_failing = is_full;
    if (is_full)
        return;
    commit_up_to(disk, disk->committing);
    begin_commit(disk);
    disk->on_committed(disk->owner, disk->committed);
}

static void end_batch(void *context, uint64_t batch)
{
    struct disk *disk = context;
    REQUIRE(disk->world, batch == disk->ended + 1, "batches are not numbered in order");
    disk->ended = batch;
    begin_commit(disk);
}

struct journal_sink disk_sink(struct disk *disk)
{
    return (struct journal_sink){ .context = disk, .write = write_record, .end_batch = end_batch };
}

void disk_load(const struct disk *disk, const ProtobufCMessageDescriptor *record,
               disk_restore_fn *restore, void *core)
{
    for (size_t i = 0; i < record->n_fields; i++) {
        LIST_EACH (row, &disk->rows, struct row, link) {
            struct error err;
            if (text_equal(row->table, record->fields[i].name))
                REQUIRE(disk->world, restore(core, row->record, &err) == 0, "restore %s: %s",
                        row->key, err.text);
        }
    }
}

static void stop(struct disk *disk, uint64_t last_durable)
{
    commit_up_to(disk, last_durable);
    LIST_DRAIN (write, &disk->writes, struct row, link)
        free_row(write);
    timer_stop(&disk->world->clock, &disk->commit);
    disk->ended = disk->committed = 0;
    disk->stalled_until_ms = 0;
    disk->is_failing = false;
}

void disk_close(struct disk *disk)
{
    stop(disk, disk->full_until_ms > world_ms(disk->world) ? disk->committed : disk->ended);
}

void disk_crash(struct disk *disk)
{
    bool may_survive = MAX(disk->stalled_until_ms, disk->full_until_ms) <= world_ms(disk->world);
    uint64_t last = may_survive && world_one_in(disk->world, 3) ? disk->ended : disk->committed;
    stop(disk, (uint64_t)world_between(disk->world, (int64_t)disk->committed, (int64_t)last));
}

void disk_wipe(struct disk *disk)
{
    disk_close(disk);
    LIST_DRAIN (row, &disk->rows, struct row, link)
        free_row(row);
    map_free(&disk->rows_by_key);
}

void disk_copy(struct disk *to, const struct disk *from)
{
    disk_wipe(to);
    LIST_EACH (row, &from->rows, struct row, link)
        write_record(to, row->record);
    stop(to, to->ended + 1);
}

void disk_drop_table(struct disk *disk, const char *table)
{
    LIST_EACH (row, &disk->rows, struct row, link) {
        if (!text_equal(row->table, table))
            continue;
        map_remove(&disk->rows_by_key, row->key);
        free_row(row);
    }
}

size_t disk_count(const struct disk *disk, const char *table)
{
    size_t count = 0;
    LIST_EACH (row, &disk->rows, struct row, link) {
        if (text_equal(row->table, table))
            count++;
    }
    return count;
}
