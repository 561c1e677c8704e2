"""The limits of mezzo-master(8), exceeded while the master may have only so much memory."""
import gzip
import json
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, reduce
from resource import RLIMIT_DATA, prlimit

import mesos_pb2 as mesos
import pytest
import scheduler_pb2 as scheduler
from google.protobuf import json_format

from harness import wait_for
from web import (EXECUTOR, JSON, PROTOBUF, SCHEDULER, Http, Scheduler, dial, executor_info,
                 request_bytes)
from wire import (Call, Connection, Event, Frame, Framework, dial_tls, dial_unix, framed,
                  make_task, nest, scalar)

KIB, MIB = 1 << 10, 1 << 20
MEMORY_CAP = 256 * MIB


@pytest.fixture
def capped(bare):
    master = bare.start_master().process
    # ASan maps terabytes for its own use.
    if not master.is_sanitized:
        prlimit(master.pid, RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    bare.start_agent()
    yield bare
    assert bare.ok("run", "--", "echo", "still here") == "still here\n"


def raw(data, stranger=False):
    def attempt(cluster):
        caller = Connection(dial_tls(cluster.port) if stranger else dial_unix(cluster.socket))
        caller.sock.sendall(data)
        return caller.last_words().message
    return attempt


def http(body=b"", **headers):
    def attempt(cluster):
        answer = Http(dial(cluster.port)).exchange(request_bytes(SCHEDULER, body, headers=headers))
        assert answer.status >= 400
        return answer.text
    return attempt


def subscription(subscribe=(), demand=None, **info):
    def attempt(cluster):
        caller = Connection(dial_unix(cluster.socket))
        call = Call(type="SUBSCRIBE", subscribe={
            "framework_info": {"user": "", "name": "big", **info}, **dict(subscribe)})
        caller.send(Frame(request=1, call={"call": call, "demand": demand}))
        frame = caller.take(lambda frame: frame.HasField("refusal") or frame.HasField("event"))
        return frame.refusal.message or frame.event.event.error.message
    return attempt


def launch(task_id="t", **fields):
    def attempt(cluster):
        framework = Framework(cluster)
        offer = framework.offer()
        answer = framework.call("ACCEPT", accept={"offer_ids": [offer.id], "operations": [{
            "type": "LAUNCH", "launch": {"task_infos": [make_task(offer, task_id, **fields)]}}]})
        words = answer.refusal.message or framework.update().message
        framework.call("TEARDOWN")
        return words
    return attempt


def request(**body):
    return lambda cluster: Connection(dial_unix(cluster.socket)).ask(**body).refusal.message


def as_agent(act):
    def attempt(cluster):
        pem = cluster.agents[0].work_dir / "tls/agent.pem"
        agent = Connection(dial_tls(cluster.port, pem))
        act(agent)
        return agent.last_words().message
    return attempt


def long_chain(cluster):
    own = cluster.issue("someone").read_text()
    ca = (cluster.master.work_dir / "tls/ca.pem").read_text()
    (cluster.path / "long.pem").write_text(own + ca * 100)
    with pytest.raises(OSError) as failure:
        Connection(dial_tls(cluster.port, cluster.path / "long.pem"))
    assert not isinstance(failure.value, TimeoutError)
    return cluster.master.process.says("excessive message size").stderr


def reservation(label):
    return scalar("mem", 1, reservations=[{
        "type": "DYNAMIC", "role": "r", "labels": {"labels": [{"key": str(label)}]}}])


def unacknowledged_operations(cluster):
    framework = Framework(cluster, role="r", capabilities=[{"type": "RESERVATION_REFINEMENT"}])
    operations = [{"type": verb.upper(), verb: {"resources": [reservation(0)]},
                   "id": {"value": f"{verb}{i}"}}
                  for i in range(5001) for verb in ("reserve", "unreserve")]
    framework.call("ACCEPT", accept={"offer_ids": [framework.offer().id], "operations": operations})
    statuses = [event.update_operation_status.status
                for event in framework.pending(Event.UPDATE_OPERATION_STATUS)]
    framework.call("TEARDOWN")
    return statuses[-1].message


def message_to_executor(cluster):
    framework = Framework(cluster)
    offer = framework.offer()
    executor = {"executor_id": {"value": "e"}, "command": {"value": cluster.hold().script}}
    framework.launch(offer, make_task(offer, "t", command=None, executor=executor))
    answer = framework.call("MESSAGE", message={
        "agent_id": offer.agent_id, "executor_id": {"value": "e"}, "data": bytes(16 * MIB + 1)})
    framework.call("TEARDOWN")
    return answer.refusal.message


def unanswered_reads(cluster):
    run, hold = cluster.run_held()
    reader = Connection(dial_unix(cluster.socket))
    read = Frame(request=1,
                 read_output={"name": {"task": hold.task["id"]}, "range": {"wait": True}})
    reader.sock.sendall(framed(read.SerializeToString()) * 10001)
    words = reader.receive().refusal.message
    reader.close()
    hold.release()
    assert run.wait() == 0
    return words


def nest_executor(launch, _):
    return nest(10, launch)


ATTRIBUTES = [{"name": f"a{i}", "type": "TEXT", "text": {"value": "x"}} for i in range(1001)]
MINIMUMS = {"min_allocatable_resources": {"quantities": [
    {"quantities": {"cpus": mesos.Value.Scalar(value=1 + i)}} for i in range(101)]}}
CONSTRAINT = {"selector": {"attribute_name": "a"}, "predicate": {"exists": {}}}
EXCESSES = {
    "a stranger's frame": (raw(struct.pack(">I", 16 * KIB + 1), stranger=True), "16K"),
    "a frame": (raw(struct.pack(">I", (1 << 32) - 1)), "128M"),
    "fields": (raw(framed(b"\x08\x01" * 5_000_000)), "1000000 fields"),
    "an HTTP head": (http(Long="x" * 32 * KIB), "32"),
    "HTTP headers": (http(**{f"h{i}": "x" for i in range(101)}), "100"),
    "an HTTP body": (http(**{"Content-Length": 1 << 40}), "--max_request_size"),
    "JSON nesting": (http(b"[" * MIB), "64 levels"),
    "JSON values": (http(b'{"reconcile":{"tasks":[' + b"{}," * 5_000_000 + b"{}]}}"), "1000000"),
    "a FrameworkInfo": (subscription(webui_url="x" * 64 * KIB), "64"),
    "a role's name": (subscription(role="r" * 256), "255"),
    "roles": (subscription(roles=[f"r{i}" for i in range(1001)],
                           capabilities=[{"type": "MULTI_ROLE"}]), "1000"),
    "constraints": (subscription({"offer_constraints": {"role_constraints": {
        "*": scheduler.OfferConstraints.RoleConstraints(
            groups=[{"attribute_constraints": [CONSTRAINT] * 1001}])}}}), "1000"),
    "sizes in a demand": (subscription(demand={"wishes": [
        {"resources": [scalar("cpus", 1 + i)], "tasks": 1} for i in range(101)]}), "100"),
    "an id": (launch("t" * 256), "255"),
    "resources": (launch(resources=[scalar(f"r{i}", 1) for i in range(1001)]), "1000"),
    "a scalar": (launch(cpus=1.1e11), "1e+11"),
    "a certificate chain": (long_chain, "excessive message size"),
    "nesting in a frame": (raw(framed(nest(12, reduce(nest_executor, range(40), b"")))), "32"),
    "an agent's fields": (as_agent(lambda agent: agent.sock.sendall(
        framed(b"\x08\x01" * 16_000_001))), "16000000 fields"),
    "attributes": (as_agent(lambda agent: agent.send(Frame(registration={
        "agent": {"hostname": "node1", "port": 1, "attributes": ATTRIBUTES}}))), "1000"),
    "an agent's description": (as_agent(lambda agent: agent.send(Frame(registration={"agent": {
        "hostname": "node1", "port": 1,
        "attributes": [{**ATTRIBUTES[0], "text": {"value": "x" * MIB}}]}}))), "128K"),
    "a reservation": (request(operate={"agent": "node1", "operation": {
        "type": "RESERVE", "reserve": {"resources": [reservation("x" * MIB)]}}}), "8192"),
    "alternatives": (subscription(offer_filters={"*": mesos.OfferFilters(**MINIMUMS)}), "100"),
    "reservations": (request(operate={"agent": "node1", "operation": {
        "type": "RESERVE", "reserve": {"resources": list(map(reservation, range(501)))}}}), "500"),
    "operations": (unacknowledged_operations, "10000"),
    "a message": (message_to_executor, "16M"),
    "reads of output": (unanswered_reads, "10000"),
    "a token's lifetime": (request(create_token={"lifetime_ms": 1 << 62}), "3650d"),
}


def test_each_excess_is_refused_with_its_limit(capped):
    answers = {name: attempt(capped) for name, (attempt, _) in EXCESSES.items()}
    assert {name: words for name, words in answers.items() if EXCESSES[name][1] not in words} == {}


@pytest.mark.parametrize("value", [b"{}", b"[]", b'""', b'{"task_id":{}}'])
def test_json_just_within_its_limits_fits_too(capped, value):
    count = 999_990 // (1 + value.count(b":"))
    body = b'{"type":"RECONCILE","reconcile":{"tasks":[' + b",".join([value] * count) + b"]}}"
    assert "reconcile.tasks[0]" in http(body)(capped)


def field(message, name, body):
    return nest(message.DESCRIPTOR.fields_by_name[name].number, body)


def operations(count, padding=0):
    """An empty operation is two bytes, and a large struct."""
    accept = (field(Call.Accept, "operations", b"") * count +
              field(Call.Accept, "offer_ids", nest(1, b"x" * padding)))
    return field(Call, "accept", accept)


def json_operations(count, padding=0):
    return (b'{"accept":{"offer_ids":{"value":"%s"},"operations":[%s{}]}}' %
            (b"x" * padding, b"{}," * count))


def post(body, media=JSON, path=SCHEDULER, **headers):
    data = request_bytes(path, body, headers={"Content-Type": media, **headers})
    return lambda port: Http(dial(port)).exchange(data).text


def in_frame(cluster, call):
    data = framed(field(Frame, "call", nest(1, call)))

    def attempt(port):
        caller = Connection(dial_unix(cluster.socket))
        caller.sock.sendall(data)
        return caller.receive().refusal.message
    return attempt


@cache
def labels():
    return b'{"labels":[%s]}' % b",".join(
        b'{"key":"key-%024d","value":"value-%024d"}' % (i, i) for i in range(330_000))


def costly_inputs(cluster):
    """Each with a part of its answer. Under the cap a frame may have 32 MiB, and a body 64."""
    heaviest, longest = 340_000, 30 * MIB
    subscribe = (b'{"type":"SUBSCRIBE","subscribe":{"framework_info":'
                 b'{"user":"","name":"","labels":%s}}}')
    keys = b",".join(b'"%d":{}' % i for i in range(999_000))
    return {
        "labels": (post(subscribe.replace(b"SUBSCRIBE", b"REVIVE") % labels()), "framework_id"),
        "empty objects": (post(json_operations(999_000)), "more than 64M of memory"),
        "empty messages": (post(operations(999_000), PROTOBUF), "more than 64M of memory"),
        "the same in a frame": (in_frame(cluster, operations(999_000)), "more than 64M of memory"),
        "a map": (post(subscribe.replace(b'"labels":%s', b'"offer_filters":{%s}') % keys), "64M"),
        "skipped objects": (post(b'{"x":[%s0]}' % (b'{"a":[[{}]]},' * 240_000)), "no `type`"),
        "skipped fields": (post(b"\xf8\x07\x00" * 999_000, PROTOBUF), "64M"),
        "the heaviest JSON": (post(json_operations(heaviest, longest)), "no `type`"),
        "the heaviest protobuf": (post(operations(heaviest, longest), PROTOBUF), "no `type`"),
        "the heaviest frame": (in_frame(cluster, operations(heaviest, longest)), "no `type`"),
        "the longest body": (post(operations(150_000, 63 * MIB), PROTOBUF), "no `type`"),
        "small and heavy": (post(gzip.compress(operations(120_000)), PROTOBUF,
                                 **{"Content-Encoding": "gzip"}), "no `type`"),
    }


def test_costly_input_fits_one_at_a_time_and_all_at_once(capped):
    inputs = costly_inputs(capped)
    for name, (attempt, words) in inputs.items():
        assert words in attempt(capped.port), name
    with ThreadPoolExecutor(4 * len(inputs)) as pool:
        answers = [(name, pool.submit(inputs[name][0], capped.port)) for name in [*inputs] * 4]
    for name, answer in answers:
        assert inputs[name][1] in answer.result() or "at once" in answer.result(), name


def test_a_task_with_330000_labels_runs(capped):
    framework = Scheduler(capped)
    offer = framework.offer()
    task = json_format.MessageToDict(make_task(offer, "t"), preserving_proto_field_name=True)
    body = json.dumps({"type": "ACCEPT", "framework_id": {"value": framework.id.value}, "accept": {
        "offer_ids": [{"value": offer.id.value}], "operations": [
            {"type": "LAUNCH", "launch": {"task_infos": [{**task, "labels": "LABELS"}]}}]}})
    body = body.encode().replace(b'"LABELS"', labels())
    assert len(body) > 25 * MIB
    assert framework.calling.post(SCHEDULER, body).status == 202
    framework.until("t", "TASK_FINISHED")
    framework.call("TEARDOWN")


def test_an_executor_of_50_mb_fits(capped):
    framework = Scheduler(capped)
    framework.launch_in(executor_info("true", data=bytes(50_000_000)), "t")
    assert "Executor terminated" in framework.update().message
    framework.call("TEARDOWN")


def test_input_is_held_to_a_part_of_the_memory_limit(capped):
    if capped.master.process.is_sanitized:
        pytest.skip("a sanitized master cannot run under a limit on its memory")
    for attempt, limit in [
        (post(b"", **{"Content-Length": 200 * MIB}), "64M"),
        (post(gzip.compress(bytes(65 * MIB), 1), **{"Content-Encoding": "gzip"}), "64M"),
        (in_frame(capped, bytes(40 * MIB)), "32M"),
    ]:
        assert f"larger than {limit}, which is 1/" in attempt(capped.port)


def test_unfinished_frames_share_one_budget(bare):
    bare.start_master(max_frame_size="32M")
    hogs = [Connection(dial_unix(bare.socket)) for _ in range(3)]
    for hog in hogs:
        hog.sock.sendall(struct.pack(">I", 32 * MIB) + bytes(30 * MIB))
    assert "too many large frames" in hogs[2].last_words().message
    bare.ok("agents")


def test_an_agent_bounds_its_callers_too(cluster):
    agent = cluster.agents[0]
    if not agent.process.is_sanitized:
        prlimit(agent.process.pid, RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    names = b'{"executor_id":{"value":"e"},"framework_id":{"value":"f"},'
    status = b'"update":{"status":{"task_id":{"value":"t"},"state":"TASK_RUNNING","labels":%s}}}'
    assert "`type`" in post(names + status % labels(), path=EXECUTOR)(agent.options["port"])
    cluster.ok("run", "--", "true")


@contextmanager
def flooding(sock, data):
    """Sends as fast as the master takes it, and reads every answer so as never to be held back."""
    received = []

    def send():
        with suppress(OSError):
            while True:
                sock.sendall(data)

    def read():
        with suppress(OSError):
            while piece := sock.recv(MIB):
                received.append(len(piece))

    threads = [threading.Thread(target=work) for work in (send, read)]
    for thread in threads:
        thread.start()
    try:
        wait_for(lambda: received, "the flood to begin")
        yield
        answered = len(received)
        wait_for(lambda: len(received) > answered, "the flood to be still going")
    finally:
        sock.shutdown(2)
        for thread in threads:
            thread.join()


@pytest.mark.parametrize("kind", ["frames", "http", "reconciliation"])
def test_a_flooding_client_starves_nobody(capped, kind):
    if kind == "frames":
        sock = Connection(dial_unix(capped.socket)).sock
        data = framed(Frame(list={"kind": "AGENTS"}).SerializeToString())
    elif kind == "http":
        sock, data = dial(capped.port), request_bytes("/metrics/snapshot", method="GET")
    else:
        framework = Framework(capped, suppressed_roles=["*"])
        tasks = [{"task_id": {"value": f"t{i}"}} for i in range(100)]
        call = Call(type="RECONCILE", framework_id=framework.id, reconcile={"tasks": tasks})
        sock, data = framework.sock, framed(Frame(call={"call": call}).SerializeToString())
        assert not framework.pending(Event.OFFERS)
    with flooding(sock, data * 1000):
        assert capped.ok("run", "-n", 8, "--", "echo", "x") == "x\n" * 8
