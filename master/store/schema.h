/* The migrations of master.db. To add a table, add a member to MasterRecord in proto/records.proto,
 * a migration in schema.c, and a row in table_classes.c. */
#pragma once

#include "common/db/db.h"

extern const struct db_schema master_schema;
