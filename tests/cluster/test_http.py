"""The HTTP layer of both daemons, and what it makes of bad input."""
import gzip
import json
import socket
from contextlib import suppress

import pytest

from harness import wait_for
from web import (EXECUTOR, JSON, PROTOBUF, SCHEDULER, Executor, Http, Response, Scheduler, dial,
                 executor_info, request_bytes)
from wire import Event, dial_unix, mesos

MIB = 1 << 20
SUBSCRIBE = json.dumps({"type": "SUBSCRIBE",
                        "subscribe": {"framework_info": {"user": "", "name": "t"}}}).encode()


@pytest.fixture
def master(bare):
    bare.start_master(handshake_timeout="500ms", stall_timeout="500ms", max_request_size="4M")
    return bare


def connect(cluster):
    return Http(dial(cluster.port))


def first_event(response):
    assert response.status == 200, response
    return response.event(Event).type


def test_both_daemons_answer_version_and_health_on_every_way_in(cluster):
    agent_port = cluster.agents[0].options["port"]
    for sock in (dial(cluster.port), dial(cluster.port, tls=True), dial_unix(cluster.socket),
                 dial(agent_port)):
        http = Http(sock)
        version = http.get("/version").json()
        assert (version["version"], version["mezzo_version"]) == (
            "1.11.0", cluster.ok("--version").split()[1])
        assert http.get("/health").status == 200
    state = json.loads(Http(dial(agent_port)).get("/slave%281%29/state").text)
    assert (state["id"], state["hostname"]) == (cluster.list("agents")[0]["id"], "node1")


def test_paths_match_as_in_mesos(master):
    for path in ("/master/api/v1/scheduler", "/api/v1/scheduler/", "/api/v1/scheduler/x?a=b",
                 "/%6daster//api/v1/scheduler", "http://127.0.0.1/api/v1/scheduler"):
        assert first_event(connect(master).post(path, SUBSCRIBE)) == Event.SUBSCRIBED
    http = connect(master)
    for path in ("/states", "/health/../version", "/%00%ff%"):
        answer = http.get(path)
        assert answer.status == 404 and "it serves /api/v1/scheduler" in answer.text


def test_requests_may_be_chunked_gzipped_dribbled_or_old(master):
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(part), part)
                      for part in (SUBSCRIBE[:9], SUBSCRIBE[9:])) + b"0\r\nTrailer: x\r\n\r\n"
    lower = {"Content-Type": None, "Content-Length": None, "transfer-encoding": "chunked",
             "content-type": "Application/JSON; charset=utf-8"}
    assert first_event(connect(master).post(SCHEDULER, chunks, lower)) == Event.SUBSCRIBED
    zipped = connect(master).post(SCHEDULER, gzip.compress(SUBSCRIBE), {"Content-Encoding": "gzip"})
    assert first_event(zipped) == Event.SUBSCRIBED
    java = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c"}
    assert first_event(connect(master).post(SCHEDULER, SUBSCRIBE, java)) == Event.SUBSCRIBED

    http = connect(master)
    for byte in request_bytes(SCHEDULER, SUBSCRIBE):
        http.sock.send(bytes([byte]))
    assert first_event(Response(http.reader)) == Event.SUBSCRIBED

    http = connect(master)
    head = request_bytes(SCHEDULER, headers={"Content-Length": len(SUBSCRIBE),
                                             "Expect": "100-continue"})
    assert http.exchange(head).status == 100
    assert first_event(http.exchange(SUBSCRIBE)) == Event.SUBSCRIBED

    old = connect(master).exchange(request_bytes(SCHEDULER, SUBSCRIBE).replace(b"/1.1", b"/1.0"))
    assert "Transfer-Encoding" not in old.headers
    assert json.loads(old.reader.read(int(old.reader.readline())))["type"] == "SUBSCRIBED"


def test_pipelined_requests_are_answered_in_order(cluster):
    scheduler = Scheduler(cluster)
    kill = json.dumps({"type": "KILL", "framework_id": {"value": scheduler.id.value},
                       "kill": {"task_id": {"value": "none"}}}).encode()
    requests = [request_bytes(SCHEDULER, kill, headers=scheduler.calling.headers) + b"\r\n",
                request_bytes("/none", method="GET"), request_bytes("/health", method="GET")]
    scheduler.calling.sock.sendall(b"".join(requests) * 100)
    assert [Response(scheduler.calling.reader).status for _ in range(300)] == [202, 404, 200] * 100


def test_a_client_that_closes_its_half_still_gets_its_answer(master):
    http = connect(master)
    http.sock.sendall(request_bytes("/version", method="GET"))
    http.sock.shutdown(socket.SHUT_WR)
    assert Response(http.reader).status == 200


def test_an_idle_connection_outlasts_one_with_slow_headers(master):
    scheduler = Scheduler(master)
    scheduler.call("REVIVE")
    slow = connect(master).exchange(b"POST /api/v1/scheduler HTTP/1.1\r\nHost: 12")
    assert slow.status == 408 and "--handshake_timeout" in slow.text
    scheduler.call("REVIVE")


@pytest.mark.parametrize("accept, wanted", [
    (None, JSON), ("*/*", JSON), ("application/*", JSON), (PROTOBUF, PROTOBUF),
    (f"{PROTOBUF}, {JSON};q=0.1", JSON), (f"*/*, {JSON}; q=0", PROTOBUF), ("text/html", None)])
def test_accept_chooses_the_format_of_events(master, accept, wanted):
    answer = connect(master).post(SCHEDULER, SUBSCRIBE, {"Accept": accept})
    if wanted:
        assert first_event(answer) == Event.SUBSCRIBED and answer.headers["Content-Type"] == wanted
        assert "Content-Length" not in answer.headers
    else:
        assert answer.status == 406


def call(body, **headers):
    return request_bytes(SCHEDULER, body, headers={k.replace("_", "-"): v
                                                   for k, v in headers.items()})


BAD_REQUESTS = {
    "not HTTP": (b"HELLO there\r\n\r\n", 400, "not valid HTTP"),
    "two lengths": (call(b"{}", Transfer_Encoding="chunked"), 400, "not valid HTTP"),
    "bad chunk": (call(b"zz\r\n", Transfer_Encoding="chunked", Content_Length=None), 400,
                  "not valid HTTP"),
    "long header": (call(b"", X="x" * 40000), 431, "at most 32768 bytes"),
    "many headers": (call(b"", **{f"X{n}": n for n in range(200)}), 431, "100 headers"),
    "GET": (request_bytes(SCHEDULER, method="GET"), 405, "takes POST"),
    "no type": (call(b"{}", Content_Type=None), 400, "Content-Type"),
    "text": (call(b"{}", Content_Type="text/plain"), 415, "but is text/plain"),
    "brotli": (call(b"{}", Content_Encoding="br"), 415, "only be gzip"),
    "bad gzip": (call(gzip.compress(SUBSCRIBE)[:-9] + b"cut!", Content_Encoding="gzip"),
                 413, "valid gzip"),
    "no gzip": (call(SUBSCRIBE, Content_Encoding="gzip"), 400, "valid gzip"),
    "gzip that lies": (call(gzip.compress(bytes(40 * MIB))[:-4] + bytes([9, 0, 0, 0]),
                            Content_Encoding="gzip"), 400, "valid gzip"),
    "gzip bomb": (call(gzip.compress(bytes(40 * MIB)), Content_Encoding="gzip"), 413, "than 4M"),
    "empty": (call(b""), 400, "not valid JSON"),
    "cut JSON": (call(SUBSCRIBE[:-1]), 400, "not valid JSON at line 1"),
    "bad UTF-8": (call(b'{"type": "\xff"}'), 400, "not valid JSON"),
    "deep JSON": (call(b"[" * MIB), 400, "nested too deeply"),
    "wide JSON": (call(b"[" + b"0," * 1500000 + b"0]"), 400, "more than 1000000 values"),
    "a list": (call(b"[]"), 400, "must be an object"),
    "missing field": (call(SUBSCRIBE.replace(b"name", b"nom")), 400,
                      "subscribe.framework_info.name is required"),
    "missing in a list": (call(b'{"accept": {"offer_ids": [{"value": "a"}, {}]}}'), 400,
                          "accept.offer_ids[1].value is required"),
    "wrong kind": (call(SUBSCRIBE.replace(b'"t"', b"7")), 400, "name must be a string"),
    "bad protobuf": (call(b"\xff\xff", Content_Type=PROTOBUF), 400, "not valid protobuf"),
    "missing in protobuf": (call(b"\x0a\x00", Content_Type=PROTOBUF), 400,
                            "framework_id.value is required"),
    "unknown call": (call(b'{"type": "DANCE"}'), 400, "no `type`"),
    "no member": (call(b'{"type": "SUBSCRIBE"}'), 400, "needs `subscribe`"),
    "no framework": (call(b'{"type": "REVIVE"}'), 400, "needs `framework_id`"),
    "huge, declared": (call(b"", Content_Length=1 << 40), 413, "--max_request_size"),
    "public and large": (request_bytes("/health", bytes(MIB)), 413, "than 16K"),
    "stalled body": (call(b"{", Content_Length=100), 408, "--stall_timeout"),
    "control codes": (request_bytes("/%1b[2J%0aINFO", method="GET"), 404, r"/\x1b[2J\nINFO"),
}


def test_bad_requests_get_clear_answers_and_harm_nobody(master):
    bystander = Scheduler(master)
    for name, (data, status, words) in BAD_REQUESTS.items():
        answer = connect(master).exchange(data)
        assert answer.status == status and words in answer.text, (name, answer)
        bystander.call("REVIVE")


def test_a_body_without_end_is_cut_off_and_not_kept(master):
    http = connect(master)
    before = master.master.process.peak_memory
    http.sock.sendall(call(b"", Transfer_Encoding="chunked", Content_Length=None))
    for _ in range(200):
        http.sock.sendall(b"%x\r\n%s\r\n" % (MIB, bytes(MIB)))
    assert Response(http.reader).status == 413 and http.is_closed()
    # Under ASan, freed memory is held back for a while.
    if not master.master.process.is_sanitized:
        assert master.master.process.peak_memory - before < 30 * MIB


def test_large_bodies_share_one_budget(bare):
    bare.start_master(max_request_size="4M")
    hogs = [connect(bare) for _ in range(3)]
    for hog in hogs:
        hog.sock.sendall(call(b" " * 3 * MIB, Content_Length=4 * MIB))
    bare.master.process.says("too many large requests")
    Scheduler(bare).call("REVIVE")
    for hog in hogs:
        hog.sock.sendall(b" " * MIB)
    assert sorted(Response(hog.reader).status for hog in hogs) == [400, 400, 503]


def bytes_in_flight(port):
    with open("/proc/net/tcp") as table:
        rows = [line.split() for line in table if f":{port:04X} " in line]
    return sum(int(queue, 16) for row in rows for queue in row[4].split(":"))


def test_one_user_cannot_use_up_another_s_allowance(private_machine, bare):
    bare.start_master(max_request_size="8M")
    hogs = [Http(dial(bare.port, user="bob")) for _ in range(2)]
    for hog in hogs:
        hog.sock.sendall(call(b" " * (8 * MIB - 1), Content_Length=8 * MIB))
    packed = call(gzip.compress(b" " * MIB), Content_Encoding="gzip")
    wait_for(lambda: not bytes_in_flight(bare.port), "the master to read them")
    assert Http(dial(bare.port, user="bob")).exchange(packed).status == 503
    assert "not valid JSON" in Http(dial(bare.port, user="alice")).exchange(packed).text


def test_a_subscriber_that_never_reads_is_dropped(master):
    master.start_agent()
    deaf = Scheduler(master, failover_timeout=60)
    hold = master.hold()
    deaf.launch_in(executor_info(hold.script), "chatter")
    assert hold.pid
    executor = Executor(deaf)
    bystander = Scheduler(master)

    def flood():
        assert executor.attempt("MESSAGE", message={"data": bytes(MIB)}).status == 202
        bystander.call("SUPPRESS")
        return "the caller is not reading" in master.master.process.stderr
    wait_for(flood, "the subscriber to be dropped")
    assert "is not reading" in deaf.event(Event.ERROR).error.message
    assert deaf.attempt("REVIVE").status == 403
    assert Scheduler(master, id=deaf.id).run("true").state == mesos.TASK_FINISHED
    hold.release()


def test_a_client_that_leaves_in_mid_request_is_forgotten(cluster):
    large = json.dumps({"type": "SUBSCRIBE", "padding": "x" * MIB,
                        "subscribe": {"framework_info": {"user": "", "name": "t"}}}).encode()
    for body in (SUBSCRIBE, large) * 10:
        http = connect(cluster)
        http.get("/health")
        with suppress(OSError):
            http.sock.sendall(call(body))
        http.close()
    assert cluster.ok("run", "--", "echo", "alive") == "alive\n"
    wait_for(lambda: cluster.list("frameworks") == [], "the frameworks to be removed")


@pytest.mark.parametrize("header, message, advice", [
    ({"User-Agent": "libprocess/scheduler-1@127.0.0.1:4000"}, "RegisterFrameworkMessage",
     "v1 HTTP API"),
    ({"Libprocess-From": "slave(1)@127.0.0.1:5051"}, "RegisterSlaveMessage", "run mezzo-agent")])
def test_a_libprocess_client_is_told_what_to_do(master, header, message, advice):
    answer = connect(master).post(f"/master/mesos.internal.{message}", b"\x0a\x00",
                                  {"Content-Type": None, "Host": "", **header})
    assert answer.status == 501
    for text in (answer.text, master.master.process.says("libprocess").stderr):
        assert f"{message} as a libprocess message" in text and advice in text


def test_the_agent_answers_what_it_lacks_at_once(cluster):
    http = Http(dial(cluster.agents[0].options["port"]))
    assert http.get("/browse").status == 404
    assert http.get(f"/slave(1){EXECUTOR}").status == 405
    assert "executor_id is required" in http.post(EXECUTOR, {}).text
