/* Turns records into rows and back, for db.c. The statements are built from the descriptors, so
 * there is no code per table: a field is the column of the same name, an enum is stored by name and
 * a message as a blob. The tables own their statements, and borrow the connection. */
#pragma once

#include <sqlite3.h>

#include "common/db/db.h"

struct tables;

struct tables *tables_prepare(sqlite3 *sqlite, const ProtobufCMessageDescriptor *record,
                              struct error *err);
int tables_write(struct tables *tables, const ProtobufCMessage *record, struct error *err);
/* `only` names a table, or is NULL for all. */
int tables_read(struct tables *tables, const char *only, bool sets_damage_aside,
                db_record_fn *restore, void *context, struct error *err);
void tables_destroy(struct tables *tables); /* accepts NULL */

/* Sets the error to the connection's last failure, with the system's reason where there is one.
 * Returns -1. */
int tables_sqlite_error(struct error *err, sqlite3 *sqlite);
