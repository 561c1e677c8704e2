"""Whatever a caller sends, it gets a clear refusal, and the daemon serves on."""
import random
import socket
import struct
from contextlib import suppress

import pytest

from harness import ME, PATIENCE
from wire import HELLO, Connection, Frame, Refusal, dial_tls, dial_unix, framed, nest


@pytest.fixture(params=["unix", "tls"])
def dial(request, cluster):
    pem = cluster.issue(ME)
    yield lambda **options: Connection(
        dial_unix(cluster.socket) if request.param == "unix" else dial_tls(cluster.port, pem),
        **options)
    assert cluster.ok("run", "--", "echo", "still here") == "still here\n"


def read_all(sock):
    with sock, sock.makefile("rb") as reader:
        return reader.read()


def test_a_wrong_version_is_refused_naming_both_sides(dial):
    connection = dial(greet=False)
    connection.send(Frame(hello={"min_version": 7, "max_version": 9, "software": "future 3.0"}))
    refusal = connection.last_words()
    assert refusal.code == Refusal.VERSION
    assert "(future 3.0) speaks 7 to 9" in refusal.message and "speaks 1 to 1" in refusal.message


def test_a_newer_caller_gets_our_version_and_a_refusal_for_what_is_unknown(dial):
    connection = dial(greet=False)
    connection.send(Frame(hello={"min_version": 1, "max_version": 9}))
    assert connection.receive().welcome.version == 1
    connection.sock.sendall(framed(Frame(request=5).SerializeToString() + nest(999, b"")))
    answer = connection.receive()
    assert (answer.request, answer.refusal.code) == (5, Refusal.UNSUPPORTED)
    assert connection.ask(ping={}).HasField("pong")


def test_the_first_frame_must_be_hello(dial):
    connection = dial(greet=False)
    connection.send(Frame(list={"kind": "AGENTS"}))
    assert "must be `hello`" in connection.last_words().message


def deeply_nested():
    container_id = nest(1, b"x")
    for _ in range(5000):
        container_id = nest(1, b"x") + nest(2, container_id)
    return nest(13, nest(3, nest(13, nest(4, container_id))))


def task_without_agent():
    task = {"name": "t", "task_id": {"value": "t"}}
    operations = [{}, {"launch": {"task_infos": [task]}}]
    frame = Frame(call={"call": {"accept": {"operations": operations}}})
    return frame.SerializePartialToString()


MALFORMED = {
    "missing field": (lambda: framed(task_without_agent()),
                      "call.call.accept.operations[1].launch.task_infos[0].agent_id is required"),
    "bad text": (lambda: framed(nest(42, nest(1, b"\xff"))), "kill_task.task is not valid UTF-8"),
    "deep": (lambda: framed(deeply_nested()), "nested too deeply"),
    "too many fields": (lambda: framed(b"\x08\x01" * 1_000_001), "more than 1000000 fields"),
    "oversized": (lambda: struct.pack(">I", 200 << 20), "larger than the limit of 128M"),
    "garbage": (lambda: framed(b"\xff" * 100), "not valid protobuf"),
}


@pytest.mark.parametrize("data, cause", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_frame_is_refused_with_its_cause(dial, data, cause):
    connection = dial()
    connection.sock.sendall(data())
    refusal = connection.last_words()
    assert refusal.code == Refusal.MALFORMED and cause in refusal.message


def test_a_stranger_may_send_only_small_frames_and_only_join(cluster):
    stranger = Connection(dial_tls(cluster.port))
    stranger.sock.sendall(struct.pack(">I", 20000))
    assert "larger than the limit of 16K" in stranger.last_words().message
    refusal = Connection(dial_tls(cluster.port)).ask(list={"kind": "AGENTS"}).refusal
    assert refusal.code == Refusal.UNAUTHENTICATED and "masterctl cert issue" in refusal.message


@pytest.mark.parametrize("data, cause", [
    (b"\x99 garbage", b"neither TLS nor HTTP"),
    (framed(HELLO.SerializeToString()), b"only inside TLS"),
])
def test_plain_bytes_on_either_port_get_an_answer(cluster, data, cause):
    for daemon in (cluster.master, cluster.agents[0]):
        sock = socket.create_connection(("127.0.0.1", daemon.options["port"]), PATIENCE)
        sock.sendall(data)
        assert cause in read_all(sock)
    cluster.ok("run", "--", "true")


def test_seeded_garbage_harms_nobody(cluster):
    rng = random.Random(1)
    for _ in range(100):
        for sock in (dial_unix(cluster.socket),
                     socket.create_connection(("127.0.0.1", cluster.port), PATIENCE)):
            lead = rng.choice([b"", b"\x16\x03\x01", framed(HELLO.SerializeToString()), b"\0\0\0"])
            sock.sendall(lead + rng.randbytes(rng.randrange(1, 300)))
            with suppress(OSError):  # the master may have hung up already
                sock.shutdown(socket.SHUT_WR)
                read_all(sock)
    cluster.ok("run", "--", "true")


@pytest.mark.parametrize("over_tls", [False, True])
def test_a_peer_that_never_reads_is_dropped_and_told_why(bare, over_tls):
    bare.start_master(stall_timeout="300ms")
    bare.start_agent(attributes=";".join(f"a{i}:{'x' * 100}" for i in range(500)))
    deaf = Connection(dial_tls(bare.port, bare.issue(ME)) if over_tls else dial_unix(bare.socket))
    deaf.sock.sendall(framed(Frame(list={"kind": "AGENTS"}).SerializeToString()) * 5000)
    bare.master.process.says("the caller is not reading")
    refusal = deaf.last_words()
    assert refusal.code == Refusal.LIMIT and "not reading" in refusal.message
    assert len(deaf.unread) < 1000, "the master went on answering into its own memory"
    bare.ok("run", "--", "true")


def test_a_peer_that_reads_late_gets_everything(cluster):
    slow = Connection(dial_unix(cluster.socket))
    slow.sock.sendall(framed(Frame(list={"kind": "AGENTS"}).SerializeToString()) * 20000)
    cluster.ok("run", "--", "true")
    assert all(slow.receive().listing.agents for _ in range(20000))


def test_a_handshake_has_a_deadline(bare):
    bare.start_master(handshake_timeout="1s")
    mute = socket.create_connection(("127.0.0.1", bare.port), PATIENCE)
    early = socket.create_connection(("127.0.0.1", bare.port), PATIENCE)
    mute.sendall(b"\x16")
    stranger = Connection(dial_tls(bare.port))
    known = Connection(dial_unix(bare.socket))
    assert read_all(mute) == b""
    assert "did not authenticate within 1s" in stranger.last_words().message
    assert known.ask(ping={}).HasField("pong")
    # A local caller's time starts only when it speaks.
    early.sendall(b"GET / HT")
    assert b" 408 " in read_all(early)


@pytest.mark.parametrize("flag", [
    "max_connections", "max_pending_connections", "max_connection_rate"])
def test_connection_limits_name_their_flag(bare, flag):
    bare.start_master(**{flag: 3})
    held = [dial_unix(bare.socket) for _ in range(12)]
    bare.master.process.says(f"--{flag}")
    refusals = []
    for sock in held:
        with suppress(BrokenPipeError):
            sock.sendall(framed(HELLO.SerializeToString()))
        refusals.append(Connection(sock, greet=False).receive().refusal)
    assert any(r.code == Refusal.LIMIT and f"--{flag}" in r.message for r in refusals)
