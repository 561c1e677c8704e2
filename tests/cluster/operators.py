"""A client of the master's endpoints and operator API."""
import json
import sqlite3
from contextlib import closing
from urllib.parse import urlencode

import master_pb2 as master
from google.protobuf import json_format

from web import JSON, PROTOBUF, Http, encode, request_bytes
from wire import dial_unix, mesos, scalar


class Api:
    """Each request has a connection of its own. By default the caller is an operator."""

    def __init__(self, cluster, connect=None, headers=()):
        self.connect, self.headers = connect or (lambda: dial_unix(cluster.socket)), dict(headers)

    def send(self, method, path, body=b"", **headers):
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
        return Http(self.connect()).exchange(
            request_bytes(path, body, method, {**self.headers, **headers}))

    def get(self, path):
        return self.send("GET", path).json()

    def form(self, path, **fields):
        fields = {name: value if isinstance(value, str) else json.dumps(value)
                  for name, value in fields.items()}
        return self.send("POST", path, urlencode(fields).encode(),
                         **{"Content-Type": "application/x-www-form-urlencoded"})

    def call(self, kind, media=JSON, **body):
        call = master.Call(type=kind, **({kind.lower(): body} if body else {}))
        return self.send("POST", "/api/v1", encode(call, media),
                         **{"Content-Type": media, "Accept": media})

    def read(self, kind, media=JSON):
        answer = self.call(kind, media)
        assert (answer.status, answer.headers["Content-Type"]) == (200, media), answer
        response = decode(answer.body(), media, master.Response)
        assert master.Response.Type.Name(response.type) == kind
        assert response.HasField(kind.lower())
        return getattr(response, kind.lower())


def decode(data, media, kind):
    message = kind.FromString(data) if media == PROTOBUF else json_format.Parse(data, kind())
    assert message.IsInitialized()
    return message


class EventStream:
    """Records may lie across chunks."""

    def __init__(self, api, media=JSON):
        self.answer, self.media, self.data = api.call("SUBSCRIBE", media), media, b""
        self.seen = []

    def fill(self):
        size = int(self.answer.reader.readline(), 16)
        self.data += self.answer.reader.read(size + 2)[:-2]

    def next(self):
        while b"\n" not in self.data:
            self.fill()
        length, _, self.data = self.data.partition(b"\n")
        while len(self.data) < int(length):
            self.fill()
        record, self.data = self.data[:int(length)], self.data[int(length):]
        self.seen.append(decode(record, self.media, master.Event))
        return self.seen[-1]

    def until(self, kind, wanted=lambda body: True):
        while True:
            event = self.next()
            if master.Event.Type.Name(event.type) == kind:
                body = getattr(event, kind.lower(), None)
                if wanted(body):
                    return body


def seed_tasks(cluster, count):
    """Restarts the master with so many finished tasks of one framework in its history."""
    cluster.master.stop()
    info = mesos.FrameworkInfo(id={"value": "old"}, user="root", name="old")
    with closing(sqlite3.connect(cluster.master.work_dir / "master.db")) as db, db:
        db.execute("INSERT INTO frameworks (id, owner, registered_ms, removed_ms, info) "
                   "VALUES ('old', 'root', 1, 2, ?)", (info.SerializeToString(),))
        db.executemany(
            "INSERT INTO tasks (run_id, task_id, framework_id, agent_id, hostname, name, user, "
            "owner, resources, state, launched_ms, started_ms, ended_ms, vacated, completed, role) "
            "VALUES (?1, ?1, 'old', 'gone', 'gone', ?2, 'root', 'root', 'cpus:1', 'TASK_FINISHED', "
            "1, 2, 3, 1, 1, '*')", ((f"old{i}", "n" * 200) for i in range(count)))
    cluster.master.start(max_completed_tasks=2 * count)


def reserved(name, value, role="eng", **more):
    return json_format.MessageToDict(
        scalar(name, value, reservations=[{"type": "DYNAMIC", "role": role}], **more),
        preserving_proto_field_name=True)
