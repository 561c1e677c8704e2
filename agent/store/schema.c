#include "agent/store/schema.h"

static const char *const migrations[] = {
    "CREATE TABLE settings (name TEXT PRIMARY KEY NOT NULL, value TEXT);"
    "CREATE TABLE runs ("
    "  run_id TEXT PRIMARY KEY NOT NULL, framework_id TEXT, task_id TEXT, boot_id TEXT,"
    "  launch BLOB, gpus TEXT);"
    "CREATE TABLE progress ("
    "  run_id TEXT PRIMARY KEY NOT NULL, latest BLOB, started INTEGER, acknowledged INTEGER,"
    "  unacknowledged INTEGER, kill_cause TEXT, kill_grace_ms INTEGER, recent_uuids TEXT,"
    "  kill_reason TEXT);"
    "CREATE TABLE statuses ("
    "  id TEXT PRIMARY KEY NOT NULL, run_id TEXT, sequence INTEGER, status BLOB)",

    "ALTER TABLE progress ADD COLUMN visible_gpus TEXT",
};

const struct db_schema agent_schema = {
    .description = "a Mezzo agent's database",
    .application_id = 0x4d5a4147, /* "MZAG" */
    .record = AgentRecord_DESCRIPTOR,
    .migrations = migrations,
    .migration_count = COUNT_OF(migrations),
    .sets_damage_aside = true,
};
