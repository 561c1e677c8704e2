#include "common/db/tables.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/text.h"

struct table {
    const ProtobufCFieldDescriptor *member;
    const ProtobufCMessageDescriptor *row;
    sqlite3_stmt *put;
    sqlite3_stmt *erase;
    sqlite3_stmt *select;
};

struct tables {
    sqlite3 *sqlite;
    const ProtobufCMessageDescriptor *record;
    struct table *items;
    size_t count;
};

int tables_sqlite_error(struct error *err, sqlite3 *sqlite)
{
    int code = sqlite3_errcode(sqlite);
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(sqlite))
        return error_sys(err, sqlite3_system_errno(sqlite), "%s", sqlite3_errmsg(sqlite));
    return error_set(err, "%s", sqlite3_errmsg(sqlite));
}

static bool prepare(sqlite3 *sqlite, sqlite3_stmt **statement, char *sql)
{
    int result = sqlite3_prepare_v3(sqlite, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL);
    free(sql);
    return result == SQLITE_OK;
}

static bool prepare_table(sqlite3 *sqlite, struct table *table)
{
    const char *name = table->member->name;
    const char *key = table->row->fields[0].name;
    AUTO_BUF struct buf columns = { 0 };
    AUTO_BUF struct buf values = { 0 };
    AUTO_BUF struct buf updates = { 0 };
    for (size_t i = 0; i < table->row->n_fields; i++) {
        buf_printf(&columns, "%s%s", i ? "," : "", table->row->fields[i].name);
        buf_printf(&values, "%s?%zu", i ? "," : "", i + 1);
        if (i)
            buf_printf(&updates, "%s%s=?%zu", i > 1 ? "," : "", table->row->fields[i].name, i + 1);
    }
    /* An upsert keeps the rowid, and so the order in which rows were made. */
    return prepare(sqlite, &table->put,
                   xasprintf("INSERT INTO %s(%s) VALUES(%s) ON CONFLICT(%s) DO UPDATE SET %s", name,
                             columns.data, values.data, key, updates.data)) &&
           prepare(sqlite, &table->erase, xasprintf("DELETE FROM %s WHERE %s=?1", name, key)) &&
           prepare(sqlite, &table->select,
                   xasprintf("SELECT %s,rowid FROM %s ORDER BY rowid", columns.data, name));
}

struct tables *tables_prepare(sqlite3 *sqlite, const ProtobufCMessageDescriptor *record,
                              struct error *err)
{
    struct tables *tables = NEW(struct tables, .sqlite = sqlite, .record = record,
                                .items = xcalloc(record->n_fields, sizeof(struct table)));
    for (size_t i = 0; i < record->n_fields; i++) {
        if (!(record->fields[i].flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        struct table *table = &tables->items[tables->count++];
        *table =
            (struct table){ .member = &record->fields[i], .row = record->fields[i].descriptor };
        if (!prepare_table(sqlite, table)) {
            tables_sqlite_error(err, sqlite);
            tables_destroy(tables);
            return NULL;
        }
    }
    return tables;
}

void tables_destroy(struct tables *tables)
{
    if (!tables)
        return;
    for (size_t i = 0; i < tables->count; i++) {
        sqlite3_finalize(tables->items[i].put);
        sqlite3_finalize(tables->items[i].erase);
        sqlite3_finalize(tables->items[i].select);
    }
    free(tables->items);
    free(tables);
}

static int bind_message(sqlite3_stmt *statement, int column, const void *message)
{
    struct buf packed = { 0 };
    pb_pack(message, &packed);
    return sqlite3_bind_blob64(statement, column, packed.data, packed.length, free);
}

static int bind_field(sqlite3_stmt *statement, int column, const ProtobufCMessage *row,
                      const ProtobufCFieldDescriptor *field)
{
    if (!pb_count(row, field))
        return sqlite3_bind_null(statement, column);
    const void *value = pb_value(row, field, 0);
    switch (field->type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        return bind_message(statement, column, *(void *const *)value);
    case PROTOBUF_C_TYPE_STRING:
        return sqlite3_bind_text(statement, column, *(const char *const *)value, -1, SQLITE_STATIC);
    case PROTOBUF_C_TYPE_ENUM:
        return sqlite3_bind_text(statement, column,
                                 pb_enum_name(field->descriptor, *(const int *)value), -1,
                                 SQLITE_STATIC);
    case PROTOBUF_C_TYPE_DOUBLE:
        return sqlite3_bind_double(statement, column, *(const double *)value);
    case PROTOBUF_C_TYPE_INT64:
        return sqlite3_bind_int64(statement, column, *(const int64_t *)value);
    case PROTOBUF_C_TYPE_UINT32:
        return sqlite3_bind_int64(statement, column, *(const uint32_t *)value);
    default:
        return sqlite3_bind_int(statement, column, *(const int32_t *)value);
    }
}

static int write_row(struct tables *tables, const struct table *table, const ProtobufCMessage *row,
                     bool erase, struct error *err)
{
    sqlite3_stmt *statement = erase ? table->erase : table->put;
    bool bound = true;
    for (int i = 0; bound && i < sqlite3_bind_parameter_count(statement); i++)
        bound = bind_field(statement, i + 1, row, &table->row->fields[i]) == SQLITE_OK;
    int result = bound && sqlite3_step(statement) == SQLITE_DONE
                     ? 0
                     : tables_sqlite_error(err, tables->sqlite);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

int tables_write(struct tables *tables, const ProtobufCMessage *record, struct error *err)
{
    bool erase = *(protobuf_c_boolean *)pb_value(record, &record->descriptor->fields[0], 0);
    for (size_t i = 0; i < tables->count; i++) {
        const struct table *table = &tables->items[i];
        if (pb_count(record, table->member))
            return write_row(tables, table, *(void **)pb_value(record, table->member, 0), erase,
                             err);
    }
    return 0;
}

static int read_column(sqlite3_stmt *statement, int column, const ProtobufCFieldDescriptor *field,
                       void *value, struct arena *arena, struct error *err)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        const void *blob = sqlite3_column_blob(statement, column);
        *(void **)value =
            pb_decode(field->descriptor, blob, (size_t)sqlite3_column_bytes(statement, column),
                      SIZE_MAX, arena, err);
        return *(void **)value ? 0 : -1;
    }
    if (field->type == PROTOBUF_C_TYPE_ENUM) {
        const char *name = text_or((const char *)sqlite3_column_text(statement, column), "");
        const ProtobufCEnumValue *known =
            protobuf_c_enum_descriptor_get_value_by_name(field->descriptor, name);
        if (!known)
            return error_set(err, "unknown value '%s'", name);
        *(int *)value = known->value;
    } else if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(char **)value =
            arena_strdup(arena, text_or((const char *)sqlite3_column_text(statement, column), ""));
        text_repair(*(char **)value);
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        *(double *)value = sqlite3_column_double(statement, column);
    } else if (field->type == PROTOBUF_C_TYPE_INT64) {
        *(int64_t *)value = sqlite3_column_int64(statement, column);
    } else {
        *(uint32_t *)value = (uint32_t)sqlite3_column_int64(statement, column);
    }
    return 0;
}

static int read_row(const struct tables *tables, const struct table *table, db_record_fn *restore,
                    void *context, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    ProtobufCMessage *record = pb_create(tables->record, &arena);
    ProtobufCMessage *row = pb_create(table->row, &arena);
    *(ProtobufCMessage **)pb_add(record, table->member, &arena) = row;
    for (int i = 0; i < (int)table->row->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &table->row->fields[i];
        if (sqlite3_column_type(table->select, i) != SQLITE_NULL &&
            read_column(table->select, i, field, pb_add(row, field, &arena), &arena, err) < 0)
            return error_wrap(err, "column %s", field->name);
    }
    return restore(context, record, err);
}

/* Moves the current row to damaged_TABLE. If the disk is full the row stays where it is, and is
 * skipped again at the next start. */
static void set_aside(sqlite3 *sqlite, const struct table *table, const char *reason)
{
    const char *name = table->member->name;
    const char *key = (const char *)sqlite3_column_text(table->select, 0);
    int64_t rowid = sqlite3_column_int64(table->select, (int)table->row->n_fields);
    log_error("damaged record set aside table=%s row=%s now_in=damaged_%s reason=%s", name,
              text_or(key, "?"), name, reason);
    AUTO_FREE char *sql =
        xasprintf("CREATE TABLE IF NOT EXISTS damaged_%s AS SELECT * FROM %s WHERE 0;"
                  "INSERT INTO damaged_%s SELECT * FROM %s WHERE rowid=%" PRId64 ";"
                  "DELETE FROM %s WHERE rowid=%" PRId64,
                  name, name, name, name, rowid, name, rowid);
    sqlite3_exec(sqlite, sql, NULL, NULL, NULL);
}

static int read_table(struct tables *tables, const struct table *table, bool sets_damage_aside,
                      db_record_fn *restore, void *context, struct error *err)
{
    int step = sqlite3_step(table->select);
    for (; step == SQLITE_ROW; step = sqlite3_step(table->select)) {
        if (read_row(tables, table, restore, context, err) == 0)
            continue;
        if (!sets_damage_aside)
            return error_wrap(err, "table %s, row '%s'", table->member->name,
                              sqlite3_column_text(table->select, 0));
        set_aside(tables->sqlite, table, err->text);
    }
    if (step != SQLITE_DONE)
        return tables_sqlite_error(err, tables->sqlite);
    sqlite3_reset(table->select);
    return 0;
}

int tables_read(struct tables *tables, const char *only, bool sets_damage_aside,
                db_record_fn *restore, void *context, struct error *err)
{
    for (size_t i = 0; i < tables->count; i++) {
        const struct table *table = &tables->items[i];
        if (only && !text_equal(only, table->member->name))
            continue;
        if (read_table(tables, table, sets_damage_aside, restore, context, err) < 0)
            return -1;
    }
    return 0;
}
