#include "master/store/schema.h"

static const char *const migrations[] = {
    "CREATE TABLE agents ("
    "  id TEXT PRIMARY KEY NOT NULL, hostname TEXT, port INTEGER, ip TEXT,"
    "  cpus REAL, mem REAL, disk REAL, gpus REAL, ports TEXT, resources TEXT, attributes TEXT,"
    "  software TEXT, key_digest TEXT, registered_ms INTEGER, unreachable_ms INTEGER, info BLOB,"
    "  lost_runs TEXT);"
    "CREATE TABLE frameworks ("
    "  id TEXT PRIMARY KEY NOT NULL, name TEXT, user TEXT, owner TEXT, instance TEXT,"
    "  registered_ms INTEGER, removed_ms INTEGER, info BLOB, principal TEXT, lost_track INTEGER);"
    "CREATE TABLE tasks ("
    "  run_id TEXT PRIMARY KEY NOT NULL, task_id TEXT, framework_id TEXT, agent_id TEXT,"
    "  hostname TEXT, name TEXT, user TEXT, owner TEXT, command TEXT, resources TEXT,"
    "  state TEXT, reason TEXT, message TEXT, exit_code INTEGER, signal INTEGER,"
    "  never_started INTEGER, launched_ms INTEGER, ended_ms INTEGER, kill_cause TEXT,"
    "  vacated INTEGER, written_off INTEGER, untold INTEGER, completed INTEGER,"
    "  executor_digest TEXT, executor_id TEXT, executor_run_id TEXT, kill_reason TEXT,"
    "  in_default_executor INTEGER, started_ms INTEGER, kill_ms INTEGER, healthy INTEGER,"
    "  peak_memory INTEGER, cpu_ms INTEGER, role TEXT, no_system_account INTEGER,"
    "  login_revoked INTEGER, extras BLOB, address TEXT);"
    "CREATE TABLE tokens ("
    "  digest TEXT PRIMARY KEY NOT NULL, hostname TEXT, creator TEXT,"
    "  created_ms INTEGER, expires_ms INTEGER);"
    "CREATE TABLE certificates ("
    "  serial TEXT PRIMARY KEY NOT NULL, kind TEXT, name TEXT, port INTEGER, key_digest TEXT,"
    "  expires_ms INTEGER, revoked TEXT, barred_ms INTEGER, revoked_ms INTEGER);"
    "CREATE TABLE blacklist ("
    "  id TEXT PRIMARY KEY NOT NULL, hostname TEXT, framework_id TEXT, framework_owner TEXT,"
    "  origin TEXT, added_by TEXT, reason TEXT, evidence TEXT, listed_ms INTEGER,"
    "  expires_ms INTEGER, ended_ms INTEGER, ending TEXT, on_probation INTEGER);"
    "CREATE TABLE planned_work ("
    "  hostname TEXT PRIMARY KEY NOT NULL, drained_by TEXT, drain_reason TEXT,"
    "  drain_grace_ms INTEGER, maintenance BLOB, taken_down_by TEXT, drained_ms INTEGER,"
    "  drain_keeps_tasks INTEGER, drain_marks_gone INTEGER);"
    "CREATE TABLE gone_agents ("
    "  id TEXT PRIMARY KEY NOT NULL, hostname TEXT, why TEXT, gone_ms INTEGER, state TEXT);"
    "CREATE TABLE events ("
    "  id INTEGER PRIMARY KEY NOT NULL, time_ms INTEGER, action TEXT, user TEXT, hostname TEXT,"
    "  detail TEXT, for_operators INTEGER, by_operator INTEGER);"
    "CREATE TABLE roles ("
    "  name TEXT PRIMARY KEY NOT NULL, weight REAL, guarantees TEXT, limits TEXT);"
    "CREATE TABLE reservations (agent_id TEXT PRIMARY KEY NOT NULL, hostname TEXT, resources TEXT);"
    "CREATE TABLE volumes ("
    "  id TEXT PRIMARY KEY NOT NULL, agent_id TEXT, owner TEXT, volume BLOB, destroyed INTEGER);"
    "CREATE TABLE operations (id TEXT PRIMARY KEY NOT NULL, framework_id TEXT, status BLOB);"
    "CREATE TABLE zookeeper (origin TEXT PRIMARY KEY NOT NULL, epoch INTEGER, sequence INTEGER)",

    "ALTER TABLE agents ADD COLUMN returned_runs TEXT;"
    "ALTER TABLE frameworks ADD COLUMN told_lost_ms INTEGER;"
    "ALTER TABLE frameworks ADD COLUMN access BLOB;"
    "ALTER TABLE tasks ADD COLUMN rejected INTEGER;"
    "ALTER TABLE gone_agents ADD COLUMN may_return INTEGER;"
    "CREATE TABLE stamps (agent_id TEXT PRIMARY KEY NOT NULL, stamp INTEGER);"
    "ALTER TABLE reservations ADD COLUMN holder_id TEXT;"
    "ALTER TABLE reservations ADD COLUMN port INTEGER;"
    "ALTER TABLE reservations ADD COLUMN key_digest TEXT;"
    "ALTER TABLE reservations ADD COLUMN reservers BLOB;"
    "ALTER TABLE volumes ADD COLUMN personal INTEGER;"
    "ALTER TABLE volumes ADD COLUMN task_user TEXT;"
    "ALTER TABLE volumes ADD COLUMN wipes_all INTEGER",
};

const struct db_schema master_schema = {
    .description = "a Mezzo master's database",
    .application_id = MASTER_APPLICATION_ID,
    .record = MasterRecord_DESCRIPTOR,
    .migrations = migrations,
    .migration_count = COUNT_OF(migrations),
};
