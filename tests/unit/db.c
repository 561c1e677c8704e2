/* Tests the stores on real SQLite files: records, migrations, refusals and failed commits. */
#include <event2/event.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/store/schema.h"
#include "master/store/schema.h"
#include "tests/unit/unit.h"

/* A database with its loop and journal, and what it has reported. */
struct store {
    struct event_base *base;
    struct db *db;
    struct journal journal;
    const char *error;
    struct error err;
};

static void on_committed(void *context, uint64_t batch)
{
    struct store *store = context;
    REQUIRE(batch > store->journal.committed && batch <= store->journal.ended);
    store->journal.committed = batch;
}

static void on_trouble(void *context, const char *error)
{
    ((struct store *)context)->error = arena_strdup(&scratch, error);
}

static bool store_open(struct store *store, const struct db_schema *schema)
{
    *store = (struct store){ .base = event_base_new() };
    store->db =
        db_open(store->base, scratch_path("db"), schema,
                (struct db_handlers){
                    .on_committed = on_committed, .on_error = on_trouble, .context = store },
                &store->err);
    store->journal.sink = db_sink(store->db);
    return store->db != NULL;
}

static void store_close(struct store *store)
{
    db_close(store->db);
    event_base_free(store->base);
}

static void await_commit(struct store *store)
{
    journal_end_batch(&store->journal);
    while (!journal_is_committed(&store->journal, journal_ticket(&store->journal)))
        event_base_loop(store->base, EVLOOP_ONCE);
}

static int add_line(void *lines, const void *record, struct error *err UNUSED)
{
    buf_printf(lines, "%s\n", as_json(record));
    return 0;
}

/* Every record in the file as a line of JSON, or the failure. */
static const char *contents(const struct db_schema *schema)
{
    struct store store;
    AUTO_BUF struct buf lines = { 0 };
    bool loaded =
        store_open(&store, schema) && db_load(store.db, add_line, &lines, &store.err) == 0;
    store_close(&store);
    return loaded ? arena_strdup(&scratch, buf_text(&lines)) : failure(&store.err);
}

static sqlite3 *connect_and_run(const char *sql)
{
    sqlite3 *sqlite = NULL;
    REQUIRE(sqlite3_open(scratch_path("db"), &sqlite) == SQLITE_OK);
    REQUIRE(sqlite3_exec(sqlite, sql, NULL, NULL, NULL) == SQLITE_OK);
    return sqlite;
}

static const struct db_schema *const schemas[] = { &master_schema, &agent_schema };

static ProtobufCMessage *random_record(const ProtobufCMessageDescriptor *type, size_t table,
                                       int key, struct rng *rng)
{
    ProtobufCMessage *record = pb_create(type, &scratch);
    ProtobufCMessage *row = random_message(type->fields[table].descriptor, rng, 3);
    void *place = pb_value(row, &row->descriptor->fields[0], 0);
    /* A table with a number for its key is read in that order, and keys are written downwards. */
    if (row->descriptor->fields[0].type == PROTOBUF_C_TYPE_STRING)
        *(char **)place = arena_printf(&scratch, "%03d", key);
    else
        *(int64_t *)place = 1000 - key;
    *(ProtobufCMessage **)pb_add(record, &type->fields[table], &scratch) = row;
    return record;
}

TEST_ROWS(records_come_back_whole_and_in_the_order_first_written, schemas)
{
    enum { ROWS = 30 };
    const ProtobufCMessageDescriptor *type = schemas[_i]->record;
    struct rng rng = SEEDED;
    struct store store;
    AUTO_BUF struct buf want = { 0 };
    REQUIRE_OK(store_open(&store, schemas[_i]), store.err);
    for (size_t table = 1; table < type->n_fields; table++) {
        for (int key = ROWS; key > 0; key--) {
            journal_write(&store.journal, random_record(type, table, key, &rng));
            journal_end_batch(&store.journal);
        }
        const ProtobufCMessage *kept[ROWS + 1] = { 0 };
        for (int key = 1; key <= ROWS; key++) {
            ProtobufCMessage *record = random_record(type, table, key, &rng);
            if (key % 5 == 0)
                *(protobuf_c_boolean *)pb_add(record, &type->fields[0], &scratch) = true;
            else
                kept[key] = record;
            journal_write(&store.journal, record);
        }
        for (int key = ROWS; key > 0; key--) {
            if (kept[key])
                add_line(&want, kept[key], NULL);
        }
    }
    await_commit(&store);
    store_close(&store);
    expect_outcome(type->name, contents(schemas[_i]), buf_text(&want));
}

TEST_ROWS(every_column_is_of_a_type_that_can_be_stored, schemas)
{
    const ProtobufCMessageDescriptor *type = schemas[_i]->record;
    for (size_t table = 1; table < type->n_fields; table++) {
        const ProtobufCMessageDescriptor *row = type->fields[table].descriptor;
        for (size_t i = 0; i < row->n_fields; i++) {
            const ProtobufCFieldDescriptor *field = &row->fields[i];
            ck_assert_msg(field->label != PROTOBUF_C_LABEL_REPEATED &&
                              field->type != PROTOBUF_C_TYPE_BYTES &&
                              field->type != PROTOBUF_C_TYPE_UINT64,
                          "%s.%s", row->name, field->name);
        }
    }
}

static void write_setting(struct store *store, const char *name)
{
    journal_write(&store->journal, MSG(AgentRecord, .row_case = AGENT_RECORD_ROW_SETTINGS,
                                       .settings = MSG(SettingRow, .name = name)));
}

static const char *const SETTING_A = "{\"settings\":{\"name\":\"a\"}}\n";

static void create_with_setting_a(void)
{
    struct store store;
    REQUIRE_OK(store_open(&store, &agent_schema), store.err);
    write_setting(&store, "a");
    journal_end_batch(&store.journal);
    write_setting(&store, "in a batch that never ended");
    store_close(&store);
}

TEST(closing_commits_whole_batches_to_a_private_file)
{
    create_with_setting_a();
    ck_assert_str_eq(contents(&agent_schema), SETTING_A);
    struct stat status;
    REQUIRE(stat(scratch_path("db"), &status) == 0 && (status.st_mode & 077) == 0);
}

static struct db_schema agent_schema_with(const char *migration)
{
    struct db_schema schema = agent_schema;
    const char **migrations = NULL;
    size_t count = 0;
    for (size_t i = 0; i <= schema.migration_count; i++)
        ARENA_APPEND(&scratch, migrations, count,
                     i < schema.migration_count ? schema.migrations[i] : migration);
    schema.migrations = migrations;
    schema.migration_count = count;
    return schema;
}

TEST(a_migration_runs_once_and_whole_or_not_at_all)
{
    create_with_setting_a();
    struct db_schema broken = agent_schema_with("DELETE FROM settings; DROP TABLE absent");
    expect_outcome("broken", contents(&broken), "!no such table: absent");
    ck_assert_str_eq(contents(&agent_schema), SETTING_A);
    struct db_schema next = agent_schema_with("UPDATE settings SET name = name || '+'");
    for (int i = 0; i < 2; i++)
        ck_assert_str_eq(contents(&next), "{\"settings\":{\"name\":\"a+\"}}\n");
}

static struct buf file_bytes(void)
{
    struct buf bytes = { 0 };
    FILE *file = fopen(scratch_path("db"), "re");
    REQUIRE(file);
    for (int c; (c = getc(file)) != EOF;)
        buf_putc(&bytes, (char)c);
    fclose(file);
    return bytes;
}

static const struct {
    const char *name;
    bool was_ours;
    const char *sql, *want;
} refusals[] = {
    { "newer", true, "PRAGMA user_version=999", "!a newer Mezzo wrote it: its format is 999" },
    { "another daemon's", true, "PRAGMA application_id=1", "!it is not a Mezzo agent's" },
    { "another program's", false, "CREATE TABLE t(x)", "!it is not a Mezzo agent's" },
    { "another program's, still empty", false, "PRAGMA application_id=1", "!it is not a Mezzo" },
    { "versioned by another program", false, "PRAGMA user_version=1", "!it is not a Mezzo" },
    { "not SQLite", false, NULL, "!not a database" },
};

TEST_ROWS(a_file_that_we_cannot_own_is_refused_untouched, refusals)
{
    if (refusals[_i].was_ours)
        create_with_setting_a();
    if (refusals[_i].sql) {
        /* Leaves the change in the write-ahead log, as a crash would. */
        sqlite3 *other = connect_and_run(refusals[_i].sql);
        sqlite3_db_config(other, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        sqlite3_close(other);
    } else {
        scratch_file("db", repeated("text\n", 200), 1000);
    }
    AUTO_BUF struct buf before = file_bytes();
    expect_outcome(refusals[_i].name, contents(&agent_schema), refusals[_i].want);
    AUTO_BUF struct buf after = file_bytes();
    REQUIRE(before.length == after.length &&
            memcmp(buf_text(&before), buf_text(&after), after.length) == 0);
}

TEST(a_damaged_row_is_named)
{
    create_with_setting_a();
    sqlite3_close(connect_and_run("INSERT INTO runs(run_id, launch) VALUES('r1', x'ff')"));
    struct db_schema strict = agent_schema;
    strict.sets_damage_aside = false;
    expect_outcome("ff", contents(&strict), "!table runs, row 'r1': column launch");
    /* Once it has been set aside, nothing is left to refuse. */
    expect_outcome("lenient", contents(&agent_schema), "{\"settings\":{\"name\":\"a\"}}\n");
    expect_outcome("again", contents(&strict), "{\"settings\":{\"name\":\"a\"}}\n");
}

TEST(a_failed_commit_confirms_nothing_and_goes_through_later)
{
    struct store store;
    REQUIRE_OK(store_open(&store, &agent_schema), store.err);
    sqlite3 *other = connect_and_run("BEGIN IMMEDIATE");
    write_setting(&store, "a");
    journal_end_batch(&store.journal);
    while (!store.error && !store.journal.committed)
        event_base_loop(store.base, EVLOOP_ONCE);
    REQUIRE(store.journal.committed == 0 && strstr(store.error, "database is locked"));

    write_setting(&store, "b");
    sqlite3_close(other);
    await_commit(&store);
    REQUIRE(!store.error && store.journal.committed == 2);
    store_close(&store);
    ck_assert_str_eq(contents(&agent_schema),
                     "{\"settings\":{\"name\":\"a\"}}\n{\"settings\":{\"name\":\"b\"}}\n");
}
