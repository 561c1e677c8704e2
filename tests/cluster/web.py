"""A client of the Mesos v1 HTTP APIs that shares no code with the product, and is strict about
every detail that some real client depends on."""
import json
import os
import pwd
import socket
import ssl
import time
import uuid

import executor_pb2 as executor
import mesos_pb2 as mesos
from google.protobuf import json_format

from harness import PATIENCE
from wire import Call, Event, Framework, dial_unix, make_task, scalar

JSON, PROTOBUF = "application/json", "application/x-protobuf"
SCHEDULER, EXECUTOR = "/api/v1/scheduler", "/api/v1/executor"


def dial(port, host="127.0.0.1", user=None, tls=False, pem=None):
    """A socket belongs to whoever made it, so this process can call as any user."""
    if user:
        os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        sock = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    finally:
        os.seteuid(os.getuid())
    sock.settimeout(PATIENCE)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.connect((host, port))
    if not tls and not pem:
        return sock
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if pem:
        context.load_cert_chain(pem)
    return context.wrap_socket(sock)


def encode(message, media):
    if media == PROTOBUF:
        return message.SerializePartialToString()
    return json_format.MessageToJson(message, preserving_proto_field_name=True).encode()


def request_bytes(path, body=b"", method="POST", headers=()):
    """A header that is None is left out."""
    fields = {"Host": "127.0.0.1", "Content-Type": JSON, "Content-Length": len(body),
              **dict(headers)}
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
    return f"{method} {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


class Response:
    def __init__(self, reader):
        self.reader = reader
        line = reader.readline()
        assert line.startswith(b"HTTP/1.1 "), line
        self.status = int(line.split()[1])
        self.headers = {}
        while line := reader.readline().decode().rstrip("\r\n"):
            name, _, value = line.partition(": ")
            self.headers[name] = value
        self.data = reader.read(int(self.headers.get("Content-Length", 0)))
        self.text = self.data.decode(errors="replace")

    def __repr__(self):
        return f"<{self.status} {self.text}>"

    def body(self):
        """The whole of it, in whichever way it comes."""
        if "Content-Length" in self.headers:
            return self.data
        chunks = []
        while size := int(self.reader.readline(), 16):
            chunks.append(self.reader.read(size + 2)[:-2])
        return b"".join(chunks)

    def json(self):
        assert self.status == 200, self
        return json.loads(self.body())

    def record(self):
        """Exactly one to a chunk. None at the end of the stream."""
        chunk = self.reader.read(int(self.reader.readline(), 16) + 2)
        assert chunk.endswith(b"\r\n")
        length, _, record = chunk[:-2].partition(b"\n")
        assert not length or int(length) == len(record)
        return record if length else None

    def event(self, kind):
        self.raw = self.record()
        if self.raw is None:
            return None
        if self.headers["Content-Type"] == PROTOBUF:
            event = kind.FromString(self.raw)
        else:
            assert self.raw.isascii() and b"\n" not in self.raw and b"null" not in self.raw[:4096]
            event = json_format.Parse(self.raw, kind())
        assert event.IsInitialized()
        return event


class Http:
    """One connection."""

    def __init__(self, sock, headers=()):
        self.sock, self.reader, self.headers = sock, sock.makefile("rb"), dict(headers)

    def close(self):
        self.reader.close()
        self.sock.close()

    def exchange(self, data):
        self.sock.sendall(data)
        return Response(self.reader)

    def get(self, path, **headers):
        return self.exchange(request_bytes(path, method="GET", headers=headers))

    def post(self, path, body, headers=()):
        if isinstance(body, dict):
            body = json.dumps(body).encode()
        return self.exchange(request_bytes(path, body, headers={**self.headers, **dict(headers)}))

    def is_closed(self):
        return self.reader.read(1) == b""


class Subscriber:
    """A stream of events on one connection, and calls on another."""

    def __init__(self, connect, path, kind, call, media, headers=()):
        self.path, self.kind, self.media, self.unread = path, kind, media, []
        headers = {"Content-Type": media, "Accept": media, **dict(headers)}
        self.streaming, self.calling = Http(connect(), headers), Http(connect(), headers)
        self.stream = self.streaming.post(path, encode(call, media), {"Connection": "close"})

    def close(self):
        self.streaming.close()
        self.calling.close()

    def post(self, call, headers=()):
        return self.calling.post(self.path, encode(call, self.media), headers)

    def take(self, wanted):
        """The first event that is `wanted`. The others are kept."""
        assert self.stream.status == 200, self.stream
        deadline = time.monotonic() + PATIENCE
        for index in range(10 ** 6):
            assert time.monotonic() < deadline, f"gave up after {self.unread[-3:]}"
            if index == len(self.unread):
                self.unread.append(self.stream.event(self.kind))
            assert self.unread[index] is not None, f"closed after {self.unread[-3:]}"
            if wanted(self.unread[index]):
                return self.unread.pop(index)

    def event(self, *kinds):
        return self.take(lambda event: event.type in kinds)

    def rest(self):
        """Every event up to the end of the stream."""
        return self.unread + list(iter(lambda: self.stream.event(self.kind), None))


class Scheduler(Subscriber):
    launch, decline, acknowledge, until = (Framework.launch, Framework.decline,
                                           Framework.acknowledge, Framework.until)

    def __init__(self, cluster, media=JSON, connect=None, headers=(), **info):
        info = mesos.FrameworkInfo(**{"user": "", "name": "test", **info})
        call = Call(type="SUBSCRIBE", framework_id=info.id if info.HasField("id") else None,
                    subscribe={"framework_info": info})
        super().__init__(connect or (lambda: dial(cluster.port, cluster.host)), SCHEDULER, Event,
                         call, media, headers)
        cluster.frameworks.append(self)
        self.cluster, self.info, self.offers, self.error = cluster, info, [], self.stream.text
        if self.stream.status == 200:
            self.first = self.event(Event.SUBSCRIBED, Event.ERROR)
            self.id, self.error = self.first.subscribed.framework_id, self.first.error.message
            self.calling.headers["Mesos-Stream-Id"] = self.stream.headers["Mesos-Stream-Id"]

    def attempt(self, kind, headers=(), **body):
        return self.post(Call(**{"type": kind, "framework_id": self.id, **body}), headers)

    def call(self, kind, **body):
        answer = self.attempt(kind, **body)
        assert (answer.status, answer.text) == (202, "")

    def offer(self):
        self.offers = self.offers or list(self.event(Event.OFFERS).offers.offers)
        return self.offers.pop(0)

    def update(self, task_id=None, acknowledge=True):
        status = self.take(lambda event: event.type == Event.UPDATE and
                           task_id in (None, event.update.status.task_id.value)).update.status
        if status.uuid and acknowledge:
            self.acknowledge(status)
        return status

    def run(self, script, name="task", **more):
        """A command, to its end."""
        offer = self.offer()
        self.launch(offer, make_task(offer, name, script, **more))
        while (status := self.update(name)).state in (mesos.TASK_STARTING, mesos.TASK_RUNNING):
            pass
        return status

    def launch_in(self, info, *names, **more):
        """Tasks for a custom executor."""
        offer = self.offer()
        self.launch(offer, *(make_task(offer, name, command=None, executor=info, **more)
                             for name in names))
        return offer


def on_socket(cluster):
    return lambda: dial_unix(cluster.socket)


def executor_info(script, name="worker", **more):
    return mesos.ExecutorInfo(**{"executor_id": {"value": name}, "command": {"value": script},
                                 "resources": [scalar("cpus", 0.5), scalar("mem", 64)], **more})


def status_of(task_id, state, **more):
    return mesos.TaskStatus(**{"task_id": {"value": task_id}, "state": state,
                               "source": "SOURCE_EXECUTOR", "uuid": uuid.uuid4().bytes, **more})


class Executor(Subscriber):
    """The test speaks for an executor whose own process merely waits."""

    def __init__(self, scheduler, name="worker", media=JSON, user=None, agent=None, **subscribe):
        self.ids = {"framework_id": scheduler.id, "executor_id": {"value": name}}
        port = (agent or scheduler.cluster.agents[0]).options["port"]
        super().__init__(lambda: dial(port, user=user), EXECUTOR, executor.Event,
                         executor.Call(type="SUBSCRIBE", subscribe=subscribe, **self.ids), media)

    def attempt(self, kind, **body):
        return self.post(executor.Call(type=kind, **self.ids, **body))

    def next(self, kind):
        return self.event(executor.Event.Type.Value(kind))

    def send(self, status):
        assert self.attempt("UPDATE", update={"status": status}).status == 202
        acknowledged = self.next("ACKNOWLEDGED").acknowledged
        assert (acknowledged.task_id, acknowledged.uuid) == (status.task_id, status.uuid)

    def report(self, task_id, state, **more):
        self.send(status_of(task_id, state, **more))
