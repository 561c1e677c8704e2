/* Stores a journal's records in SQLite, in WAL mode, on a thread of its own. Batches that end
 * while a commit is under way share the next one. The db copies each record, and calls its
 * handlers on the loop.
 *
 * A commit that fails is tried again until it succeeds: nothing is confirmed meanwhile, and
 * nothing is dropped. */
#pragma once

#include "common/codec/pb.h"
#include "common/model/journal.h"

struct event_base;
struct db;

enum { MASTER_APPLICATION_ID = 0x4d5a4d41 }; /* "MZMA" */

/* A file of this name beside master.db says that the database is an old copy. */
#define RESTORED_MARK "restored"

struct db_schema {
    const char *description;                  /* "a Mezzo master's database" */
    int application_id;                       /* so that no other file is mistaken for it */
    const ProtobufCMessageDescriptor *record; /* see records.proto */
    /* The nth of these SQL scripts takes user_version from n - 1 to n. Never change one that was
     * released. */
    const char *const *migrations;
    size_t migration_count;
    /* A row that cannot be restored is moved to damaged_TABLE and logged, rather than refused. */
    bool sets_damage_aside;
};

struct db_handlers {
    void (*on_committed)(void *context, uint64_t batch);
    /* This is called when commits begin to fail, and with NULL when they work again. */
    void (*on_error)(void *context, const char *error);
    void *context;
};

typedef int db_record_fn(void *context, const void *record, struct error *err);

/* Creates or migrates the file. One from a newer version is refused untouched. */
struct db *db_open(struct event_base *base, const char *path, const struct db_schema *schema,
                   struct db_handlers handlers, struct error *err);
/* Reads every row, table by table, oldest first. Call it before anything is written. */
int db_load(struct db *db, db_record_fn *restore, void *context, struct error *err);
/* Reads the committed rows of one table, and may be called at any time. It blocks. */
int db_load_table(const struct db *db, const char *table, db_record_fn *restore, void *context,
                  struct error *err);
struct journal_sink db_sink(struct db *db);
/* Commits what is left, without calling the handlers. Accepts NULL. */
void db_close(struct db *db);

/* Copies what is committed in the file at `path` into the empty file `copy`, while others may
 * write. It blocks. */
int db_copy(const char *path, const char *copy, struct error *err);
