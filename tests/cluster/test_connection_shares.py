"""When a daemon's connections run out, whoever holds the most gives way."""
import os
import pwd
import ssl
from contextlib import suppress

import pytest

from harness import wait_for
from web import Http, Scheduler, dial
from wire import HELLO, Connection, dial_tls, dial_unix

pytestmark = pytest.mark.usefixtures("private_machine")

LIMIT, USERS_PART = 20, 16


def dial_socket(cluster, user):
    os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        return dial_unix(cluster.socket)
    finally:
        os.seteuid(0)


def keep_alive(sock, path="/flags"):
    http = Http(sock)
    http.answer = http.get(path)
    return http


def greeted(sock):
    connection = Connection(sock, greet=False)
    connection.send(HELLO)
    connection.answer = connection.receive()
    return connection


def hoard(connect):
    held = []
    for _ in range(2 * LIMIT):
        with suppress(ConnectionError, ssl.SSLError):
            held.append(connect())
    return held


WAYS = {
    "http": (lambda c, pem: keep_alive(dial(c.port, user="carol")), "carol"),
    "public": (lambda c, pem: keep_alive(dial(c.port, user="carol"), "/health"), "carol"),
    "https": (lambda c, pem: keep_alive(dial(c.port, pem=pem)), "carol"),
    "frames": (lambda c, pem: greeted(dial_tls(c.port, pem)), "carol"),
    "socket": (lambda c, pem: greeted(dial_socket(c, "carol")), "carol"),
    "silent": (lambda c, pem: dial(c.port, user="carol"), "uid 61004"),
    "silent socket": (lambda c, pem: dial_socket(c, "carol"), "uid 61004"),
}


@pytest.mark.parametrize("way", WAYS)
def test_one_user_s_connections_lock_nobody_out(bare, way):
    connect, name = WAYS[way]
    bare.start_master(max_connections=LIMIT)
    agent, pem = bare.new_agent(), bare.issue("carol")
    held = hoard(lambda: connect(bare, pem))
    wait_for(lambda: f"({name} has " in bare.ctl("status").stdout, "status to name the holder")
    agent.start()
    assert bare.ok("run", "--", "id", "-un", user="dave") == "dave\n"
    assert keep_alive(dial(bare.port, user="dave")).answer.status == 200
    assert len(held) >= LIMIT


@pytest.mark.parametrize("daemon", ["master", "agent"])
def test_users_end_up_with_equal_shares(bare, daemon):
    bare.start_master(max_connections=LIMIT if daemon == "master" else None)
    port = bare.port if daemon == "master" else \
        bare.start_agent(max_connections=LIMIT).options["port"]
    for user, share in (("carol", USERS_PART), ("dave", USERS_PART // 2)):
        held = hoard(lambda: keep_alive(dial(port, user=user)))
        bare.frameworks.append(held)
        assert [http.answer.status for http in held].count(200) == share
        refusal = held[-1].answer
        assert refusal.status == 503 and "--max_connections" in refusal.text
        assert f"carol has {share}" in refusal.text and f"{user} has {share}" in refusal.text
    assert keep_alive(dial(port, pem=bare.issue("olga", "--operator"))).answer.status == 200


def test_idle_connections_go_before_a_framework_s_stream(bare):
    bare.start_master(max_connections=LIMIT)
    idle = [keep_alive(dial(bare.port, user="carol")) for _ in range(USERS_PART - 2)]
    scheduler = Scheduler(bare, connect=lambda: dial(bare.port, user="carol"))
    scheduler.call("REVIVE")
    others = [keep_alive(dial(bare.port, user="dave")) for _ in range(4)]
    assert [http.answer.status for http in others] == [200] * 4
    assert b"carol has 16" in idle[0].reader.read()
    scheduler.call("REVIVE")


def test_strangers_displace_no_user(bare):
    bare.start_master(max_connections=LIMIT)
    own = [keep_alive(dial(bare.port, user="dave")) for _ in range(USERS_PART)]
    silent = hoard(lambda: dial(bare.port, user="carol"))
    assert b"uid 61004 has" in silent[0].recv(4096)
    assert [http.get("/flags").status for http in own] == [200] * USERS_PART


def test_an_agent_gets_past_silent_connections_from_its_own_address(bare):
    bare.start_remote_master(max_pending_connections=3, handshake_timeout="10mins")
    agent = bare.new_agent()
    silent = [dial(bare.port, bare.host) for _ in range(3)]
    agent.start()
    assert b"10.99.0.1 has 3 connections" in silent[0].recv(4096)
