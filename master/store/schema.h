/* The tables of master.db. proto/records.proto has the matching records. */
#pragma once

#include "common/db/db.h"

extern const struct db_schema master_schema;
