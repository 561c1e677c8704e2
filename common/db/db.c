#include "common/db/db.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>

#include "common/base/log.h"
#include "common/db/tables.h"
#include "common/loop/loop.h"
#include "common/loop/worker.h"

enum { RETRY_MS = 500, BUSY_TIMEOUT_MS = 500 };

struct db {
    char *path;
    const struct db_schema *schema;
    struct db_handlers handlers;
    struct worker *worker;
    struct event *retry;
    bool is_failing;

    /* This holds packed records, each after its size. The first `ended_length` bytes are whole
     * batches. */
    struct buf queued;
    size_t ended_length;
    uint64_t ended_batch;

    /* While `busy`, a commit is under way or awaits its retry, and the rest belongs to the
     * worker. */
    bool busy;
    struct work_item work;
    sqlite3 *sqlite;
    struct tables *tables;
    struct buf writing;
    uint64_t writing_batch;
    int result;
    struct error commit_error;
};

static int execute(sqlite3 *sqlite, const char *sql, struct error *err)
{
    return sqlite3_exec(sqlite, sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : tables_sqlite_error(err, sqlite);
}

static int write_records(struct db *db)
{
    for (size_t at = 0; at < db->writing.length;) {
        AUTO_ARENA struct arena arena = { 0 };
        size_t size;
        memcpy(&size, db->writing.data + at, sizeof(size));
        at += sizeof(size);
        if (tables_write(db->tables,
                         pb_unpack(db->schema->record, db->writing.data + at, size, &arena),
                         &db->commit_error) < 0)
            return -1;
        at += size;
    }
    return 0;
}

static void commit(struct work_item *work)
{
    struct db *db = CONTAINER_OF(work, struct db, work);
    bool failed = execute(db->sqlite, "BEGIN IMMEDIATE", &db->commit_error) < 0 ||
                  write_records(db) < 0 || execute(db->sqlite, "COMMIT", &db->commit_error) < 0;
    if (failed)
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    db->result = failed ? error_wrap(&db->commit_error, "cannot write %s", db->path) : 0;
}

/* Adds the ended batches to whatever a failed commit left. */
static void take_ended_batches(struct db *db)
{
    buf_add(&db->writing, db->queued.data, db->ended_length);
    buf_drop_front(&db->queued, db->ended_length);
    if (!db->queued.length)
        buf_free(&db->queued);
    db->ended_length = 0;
    db->writing_batch = db->ended_batch;
}

static void start_commit(struct db *db)
{
    take_ended_batches(db);
    db->busy = true;
    worker_submit(db->worker, &db->work);
}

static void on_retry(CALLBACK_OF(db))
{
    start_commit(db);
}

static void set_error(struct db *db, const char *error)
{
    if (db->is_failing == (error != NULL))
        return;
    db->is_failing = error != NULL;
    if (error)
        log_error("database failing reason=%s; trying again until it works", error);
    else
        log_info("database working again path=%s", db->path);
    db->handlers.on_error(db->handlers.context, error);
}

static void on_commit_done(struct work_item *work)
{
    struct db *db = CONTAINER_OF(work, struct db, work);
    assert(db->busy);
    if (db->result == 0)
        buf_free(&db->writing);
    if (!db->worker) /* it is being closed */
        return;
    set_error(db, db->result < 0 ? db->commit_error.text : NULL);
    if (db->result < 0) {
        event_after(db->retry, RETRY_MS);
        return;
    }
    uint64_t batch = db->writing_batch;
    db->busy = false;
    if (db->ended_batch > batch)
        start_commit(db);
    db->handlers.on_committed(db->handlers.context, batch);
}

static void queue_record(void *context, const void *record)
{
    struct db *db = context;
    size_t size = protobuf_c_message_get_packed_size(record);
    buf_add(&db->queued, &size, sizeof(size));
    protobuf_c_message_pack(record, buf_extend(&db->queued, size));
}

static void end_batch(void *context, uint64_t batch)
{
    struct db *db = context;
    db->ended_length = db->queued.length;
    db->ended_batch = batch;
    if (!db->busy)
        start_commit(db);
}

struct journal_sink db_sink(struct db *db)
{
    return (struct journal_sink){ .context = db, .write = queue_record, .end_batch = end_batch };
}

static int query_number(sqlite3 *sqlite, const char *sql, int *number, struct error *err)
{
    sqlite3_stmt *statement = NULL;
    bool found = sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL) == SQLITE_OK &&
                 sqlite3_step(statement) == SQLITE_ROW;
    *number = found ? sqlite3_column_int(statement, 0) : 0;
    int result = found ? 0 : tables_sqlite_error(err, sqlite);
    sqlite3_finalize(statement);
    return result;
}

static int read_version(struct db *db, struct error *err)
{
    const struct db_schema *schema = db->schema;
    int version;
    int application;
    int tables;
    if (query_number(db->sqlite, "PRAGMA user_version", &version, err) < 0 ||
        query_number(db->sqlite, "PRAGMA application_id", &application, err) < 0 ||
        query_number(db->sqlite, "SELECT count(*) FROM sqlite_schema", &tables, err) < 0)
        return -1;
    bool is_new = !version && !application && !tables;
    if (version < 0 || (!is_new && application != schema->application_id))
        return error_set(err, "it is not %s", schema->description);
    if ((size_t)version > schema->migration_count)
        return error_set(err,
                         "a newer Mezzo wrote it: its format is %d, and this version reads up to "
                         "%zu; upgrade, or restore a backup",
                         version, schema->migration_count);
    return version;
}

static int migrate(struct db *db, size_t version, struct error *err)
{
    for (; version < db->schema->migration_count; version++) {
        AUTO_FREE char *sql = xasprintf(
            "BEGIN IMMEDIATE; %s; PRAGMA application_id=%d; PRAGMA user_version=%zu; COMMIT",
            db->schema->migrations[version], db->schema->application_id, version + 1);
        if (execute(db->sqlite, sql, err) < 0)
            return error_wrap(err, "migrate to format %zu", version + 1);
    }
    return 0;
}

static int connect_sqlite(struct db *db, struct error *err)
{
    /* SQLite would make the file readable by all, and it holds users' commands and environments. */
    int fd = open(db->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_sys(err, errno, "create or open the file");
    close_if_open(&fd);
    if (sqlite3_open_v2(db->path, &db->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) !=
        SQLITE_OK)
        return tables_sqlite_error(err, db->sqlite);
    sqlite3_busy_timeout(db->sqlite, BUSY_TIMEOUT_MS);

    /* Until the file is known to be ours, even closing it must not change it. */
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int version = read_version(db, err);
    if (version < 0)
        return -1;
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    if (execute(
            db->sqlite,
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=16777216",
            err) < 0 ||
        migrate(db, (size_t)version, err) < 0)
        return -1;
    db->tables = tables_prepare(db->sqlite, db->schema->record, err);
    return db->tables ? 0 : -1;
}

struct db *db_open(struct event_base *base, const char *path, const struct db_schema *schema,
                   struct db_handlers handlers, struct error *err)
{
    struct db *db =
        NEW(struct db, .path = xstrdup(path), .schema = schema, .handlers = handlers,
            .worker = worker_create(base), .work = { .run = commit, .done = on_commit_done });
    db->retry = evtimer_new(base, on_retry, db);
    if (connect_sqlite(db, err) == 0)
        return db;
    error_wrap(err, "open %s", path);
    db_close(db);
    return NULL;
}

int db_load(struct db *db, db_record_fn *restore, void *context, struct error *err)
{
    if (tables_read(db->tables, NULL, db->schema->sets_damage_aside, restore, context, err) < 0)
        return error_wrap(err, "read %s", db->path);
    return 0;
}

int db_load_table(const struct db *db, const char *table, db_record_fn *restore, void *context,
                  struct error *err)
{
    sqlite3 *sqlite = NULL;
    struct tables *tables = NULL;
    if (sqlite3_open_v2(db->path, &sqlite, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        tables_sqlite_error(err, sqlite);
    else if (sqlite3_busy_timeout(sqlite, BUSY_TIMEOUT_MS) == SQLITE_OK)
        tables = tables_prepare(sqlite, db->schema->record, err);
    int result = tables ? tables_read(tables, table, false, restore, context, err) : -1;
    tables_destroy(tables);
    sqlite3_close(sqlite);
    return result < 0 ? error_wrap(err, "read %s", db->path) : 0;
}

void db_close(struct db *db)
{
    if (!db)
        return;
    struct worker *worker = db->worker;
    db->worker = NULL;
    worker_destroy(worker);
    take_ended_batches(db);
    if (db->writing.length) {
        commit(&db->work);
        if (db->result < 0)
            log_error("unconfirmed changes dropped reason=%s", db->commit_error.text);
    }
    tables_destroy(db->tables);
    sqlite3_close(db->sqlite);
    event_free(db->retry);
    buf_free(&db->queued);
    buf_free(&db->writing);
    free(db->path);
    free(db);
}

int db_copy(const char *path, const char *copy, struct error *err)
{
    sqlite3 *sqlite = NULL;
    char *sql = sqlite3_mprintf("VACUUM INTO %Q", copy);
    int result;
    if (sqlite3_open_v2(path, &sqlite, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK) {
        sqlite3_busy_timeout(sqlite, BUSY_TIMEOUT_MS);
        result = execute(sqlite, sql, err);
    } else {
        result = tables_sqlite_error(err, sqlite);
    }
    sqlite3_free(sql);
    sqlite3_close(sqlite);
    return result < 0 ? error_wrap(err, "copy %s", path) : 0;
}
