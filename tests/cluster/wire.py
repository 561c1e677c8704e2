"""A client of the native protocol that shares no code with the product."""
import socket
import ssl
import struct
import time

import mesos_pb2 as mesos
import mezzo_pb2 as mezzo
import scheduler_pb2 as scheduler

from harness import PATIENCE

Call, Event, Frame, Refusal = scheduler.Call, scheduler.Event, mezzo.Frame, mezzo.Refusal
UNDER_WAY = (mesos.TASK_STARTING, mesos.TASK_RUNNING, mesos.TASK_KILLING)
HELLO = Frame(hello={"min_version": 1, "max_version": 1, "software": "tests"})


def framed(data):
    return struct.pack(">I", len(data)) + data


def nest(number, data):
    """`data` as the length-delimited field `number`."""
    def varint(value):
        return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)
    return varint(number << 3 | 2) + varint(len(data)) + data


def dial_tls(port, pem=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_alpn_protocols(["mezzo/1"])
    if pem:
        context.load_cert_chain(pem)
    return context.wrap_socket(socket.create_connection(("127.0.0.1", port), PATIENCE))


def dial_unix(path):
    sock = socket.socket(socket.AF_UNIX)
    sock.settimeout(PATIENCE)
    sock.connect(str(path))
    return sock


class Connection:
    def __init__(self, sock, greet=True):
        self.sock = sock
        self.reader = sock.makefile("rb")
        self.unread = []
        self.requests = 0
        if greet:
            self.send(HELLO)
            self.welcome = self.receive()
            assert self.welcome.HasField("welcome"), self.welcome

    def close(self):
        self.reader.close()
        self.sock.close()

    def send(self, frame):
        self.sock.sendall(framed(frame.SerializePartialToString()))

    def receive(self):
        """None at the end of the stream."""
        header = self.reader.read(4)
        if not header:
            return None
        frame = Frame.FromString(self.reader.read(struct.unpack(">I", header)[0]))
        assert frame.IsInitialized()
        return frame

    def take(self, wanted):
        """The first frame that is `wanted`. The others are kept."""
        deadline = time.monotonic() + PATIENCE
        for index in range(10 ** 6):
            assert time.monotonic() < deadline, f"gave up after {self.unread[-3:]}"
            if index == len(self.unread):
                self.unread.append(self.receive())
            assert self.unread[index] is not None, f"closed after {self.unread[-3:]}"
            if wanted(self.unread[index]):
                return self.unread.pop(index)

    def ask(self, **body):
        self.requests += 1
        self.send(Frame(request=self.requests, **body))
        return self.take(lambda frame: frame.request == self.requests or frame.refusal.closing)

    def last_words(self):
        """The refusal that ends the connection."""
        refusal = self.take(lambda frame: frame.refusal.closing).refusal
        assert self.receive() is None
        return refusal


def scalar(name, value, **more):
    return mesos.Resource(name=name, type="SCALAR", scalar={"value": value}, **more)


def ports(*pairs):
    return mesos.Resource(name="ports", type="RANGES",
                          ranges={"range": [{"begin": a, "end": b} for a, b in pairs]})


def amounts(offer):
    return {item.name: item.scalar.value for item in offer.resources if item.HasField("scalar")}


def make_task(offer, name, script="true", cpus=1, mem=32, **more):
    fields = {"name": name, "task_id": {"value": name}, "agent_id": offer.agent_id,
              "resources": [scalar("cpus", cpus), scalar("mem", mem)],
              "command": {"value": script}}
    return mesos.TaskInfo(**{**fields, **more})


class Framework(Connection):
    """Subscribes over TLS if given a client file, otherwise on the socket."""

    def __init__(self, cluster, pem=None, suppressed_roles=(), attachment=None, **info):
        super().__init__(dial_tls(cluster.port, pem) if pem else dial_unix(cluster.socket))
        cluster.frameworks.append(self)
        info = mesos.FrameworkInfo(**{"user": "", "name": "test", **info})
        self.id = info.id if info.HasField("id") else None
        self.send(Frame(call={"attachment": attachment, "call": Call(
            type="SUBSCRIBE", framework_id=self.id,
            subscribe={"framework_info": info, "suppressed_roles": suppressed_roles})}))
        first = self.event(Event.SUBSCRIBED, Event.ERROR)
        self.error = first.error.message
        self.id = first.subscribed.framework_id

    def call(self, kind, **body):
        """Returns once the master has handled it, with Done or a Refusal."""
        return self.ask(call={"call": Call(type=kind, framework_id=self.id, **body)})

    def event(self, *kinds):
        return self.take(lambda frame: frame.event.event.type in kinds).event.event

    def pending(self, kind):
        """The events of a kind that everything so far has caused."""
        for _ in range(2):  # the second answer follows whatever the first one's turn produced
            self.ask(ping={})
        return [frame.event.event for frame in self.unread if frame.event.event.type == kind]

    def offer(self):
        first, *others = self.event(Event.OFFERS).offers.offers
        if others:
            self.unread.insert(0, Frame(event={"event": {"type": "OFFERS",
                                                         "offers": {"offers": others}}}))
        return first

    def launch(self, offer, *tasks, refuse=0):
        self.call("ACCEPT", accept={
            "offer_ids": [offer.id], "filters": {"refuse_seconds": refuse},
            "operations": [{"type": "LAUNCH", "launch": {"task_infos": tasks}}]})

    def decline(self, offer, refuse):
        self.call("DECLINE", decline={"offer_ids": [offer.id],
                                      "filters": {"refuse_seconds": refuse}})

    def acknowledge(self, status):
        self.call("ACKNOWLEDGE", acknowledge={"agent_id": status.agent_id,
                                              "task_id": status.task_id, "uuid": status.uuid})

    def update(self, task_id=None, acknowledge=True):
        def wanted(frame):
            update = frame.event.event.update
            return update.HasField("status") and task_id in (None, update.status.task_id.value)
        event = self.take(wanted).event
        status, self.outcome = event.event.update.status, event.outcome
        if status.uuid and acknowledge:
            self.acknowledge(status)
        return status

    def until(self, task_id, state):
        """Fails at any terminal state but the one that is waited for."""
        while True:
            status = self.update(task_id)
            if status.state == mesos.TaskState.Value(state):
                return status
            assert status.state in UNDER_WAY, status

    def run_held(self, hold, task_id="held", prelude="", refuse=0, **more):
        offer = self.offer()
        self.launch(offer, make_task(offer, task_id, prelude + hold.script, **more), refuse=refuse)
        status = self.until(task_id, "TASK_RUNNING")
        assert hold.pid
        return status
