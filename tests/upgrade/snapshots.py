"""What a cluster holds, as rows by table, and what a later look lacks of it. A later version may
add tables, rows, columns and fields, but must keep every value."""
import time

import records_pb2 as records
from google.protobuf import json_format, symbol_database

from harness import PATIENCE

LISTS = ("agents", "frameworks --all", "tasks", "executors", "roles", "reservations",
         "volume list", "blacklist history", "maintenance list", "cert list", "events --all")

# These follow from the software, the leader or the load of the moment.
VOLATILE = {
    "agents": {"software", "used", "offered", "free", "tasks"},
    "frameworks --all": {"share", "offered"},
    "roles": {"share", "allocated", "consumed", "frameworks"},
    "zookeeper": {"epoch", "sequence"},
}
# A new leader learns of running tasks from their agents. It takes the launch for the start, and
# writes 0 for the two flags where the last leader wrote nothing.
RELEARNED = {"started_ms", "started_time", "in_default_executor", "no_system_account"}


def listed(cluster, **how):
    return {words: cluster.list(*words.split(), **how) for words in LISTS}


def stored(daemon):
    record = records.MasterRecord if daemon.program == "mezzo-master" else records.AgentRecord

    def decoded(table, column, value):
        if not isinstance(value, bytes) or table not in record.DESCRIPTOR.fields_by_name:
            return value
        kind = record.DESCRIPTOR.fields_by_name[table].message_type.fields_by_name[column]
        if not kind.message_type:
            return value
        message = symbol_database.Default().GetSymbol(kind.message_type.full_name)
        return json_format.MessageToDict(message.FromString(value))

    def rows(table):
        columns = [row[1] for row in daemon.query(f"PRAGMA table_info({table})")]
        return [{column: decoded(table, column, value) for column, value in zip(columns, row)}
                for row in daemon.query(f"SELECT * FROM {table}")]
    return {table: rows(table)
            for table, in daemon.query("SELECT name FROM sqlite_master WHERE type = 'table'")}


def lasting(snapshot, upgrade):
    """Leaves out what is volatile, and the rows of the runs and frameworks that have ended."""
    def lasts(table, row):
        is_epoch = table == "settings" and row["name"] == "epoch"
        return not is_epoch and not upgrade.ended & {row.get("id"), row.get("run_id")}

    def trimmed(table, row):
        is_relearned = upgrade.trio and row.get("state") == "TASK_RUNNING"
        volatile = VOLATILE.get(table, set()) | (RELEARNED if is_relearned else set())
        return {name: value for name, value in row.items() if name not in volatile}
    return {table: [trimmed(table, row) for row in rows if lasts(table, row)]
            for table, rows in snapshot.items()}


def keeps(new, old):
    if isinstance(old, dict) and isinstance(new, dict):
        return all(name in new and keeps(new[name], value) for name, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(keeps, new, old))
    return new == old


def losses(before, after):
    for table, rows in before.items():
        for old in rows:
            changes = min(([f"{name} was {value!r} and is {new.get(name)!r}"
                            for name, value in old.items() if not keeps(new, {name: value})]
                           for new in after.get(table, ())), key=len, default=["it is empty"])
            if changes:
                yield f"'{table}' has lost {old}\n  In the nearest row: {'; '.join(changes)}"


def assert_kept(before, look, what):
    """Calls `look` again for a while, since a standby's copy or a client may be a moment behind."""
    deadline = time.monotonic() + PATIENCE / 4
    while (lost := list(losses(before, look()))) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not lost, "\n".join([f"{what}:", *lost])
