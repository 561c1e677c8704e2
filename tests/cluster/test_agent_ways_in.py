"""An agent takes its master's ways in: passwords, and --plain_http_from."""
import json
import signal
from pathlib import Path

import pytest

from harness import wait_for
from test_agent_endpoints import (AFAR, OWNER, REQUESTS, USERS, Reader, Reply, every_request,
                                  scheduler_of, start_task)
from test_http_identity import basic, credentials_file
from web import Http, Scheduler, dial
from wire import Connection, Refusal, dial_tls

pytestmark = pytest.mark.usefixtures("private_machine")

SECRET = "s3cret-of-carol"
ENTRIES = [{"principal": "carol", "secret": SECRET}, {"principal": "daemon", "secret": "d"},
           {"principal": "ci", "secret": "c:1", "user": "dave"},
           {"principal": "scraper", "secret": "s", "agents_only": True}]


def write_entries(cluster, entries):
    return credentials_file(cluster, json.dumps({"credentials": entries}).encode())


def start(cluster, agent_options=(), **options):
    cluster.start_remote_master(credentials=write_entries(cluster, ENTRIES), **options)
    return cluster.start_agent(ip="10.99.0.1", **dict(agent_options))


def ask(agent, pair=None, tls=True):
    return Reader(agent, basic(pair) if pair else (), tls=tls, **AFAR).get("/state")


def assert_rights(reader, rank, path):
    for name, reply in every_request(reader, str(path)):
        needed, status = REQUESTS[name]
        assert reply.status == (status if rank >= needed else 403), (name, reply)


def test_an_agent_that_promises_authentication_admits_nobody_anonymously(bare):
    lax = start(bare, plain_http_from="10.99.0.0/16")
    strict = bare.start_agent(ip="10.99.0.1", authenticate_http_readonly="true")
    assert [ask(agent, tls=False).status for agent in (lax, strict)] == [200, 401]
    assert ask(strict, f"carol:{SECRET}").status == 200


def test_a_password_has_its_users_rights(bare):
    agent = start(bare)
    hold = start_task(scheduler_of(bare, "carol"), prelude="echo private >note; ")
    for pair, rank in ((f"carol:{SECRET}", OWNER), ("ci:c:1", USERS)):
        assert_rights(Reader(agent, basic(pair), tls=True, **AFAR), rank, hold.sandbox / "note")
    local = Reader(agent, basic(f"carol:{SECRET}"), user="dave")
    assert local.json("/files/read", path=hold.sandbox / "note", offset=0)["data"] == "private\n"
    executor = Reader(agent, basic(f"carol:{SECRET}"), tls=True, **AFAR)
    assert "only from its own host" in executor.ask("/api/v1/executor", b"{}", "POST").text

    for reply, status, words in [
        (ask(agent), 401, "--plain_http_from"), (ask(agent, ":"), 401, "--credentials"),
        (ask(agent, "carol:hunter2"), 401, "secret is wrong"),
        (ask(agent, "hunter2"), 401, "secret is wrong"),
        (ask(agent, "ci:c:1", tls=False), 401, "clear text"),
        (ask(agent, "daemon:d"), 403, "system account"),
    ]:
        assert reply.status == status and words in reply.text, reply
        assert ("WWW-Authenticate" in reply.headers) == (status == 401)
    for text in (agent.process.stderr, bare.master.process.stderr):
        assert "hunter2" not in text and SECRET not in text


def test_a_listed_network_is_anonymous_and_follows_the_master(bare):
    agent = start(bare, plain_http_from="10.99.0.0/24")
    scheduler = scheduler_of(bare, "carol")
    carols = start_task(scheduler, "carols", prelude="echo private >note; ")
    scheduler.decline(scheduler.offer(), 3600)
    own = start_task(Scheduler(bare, user="dave"), "own", prelude="echo shared >note; ")
    reader = Reader(agent, **AFAR)
    assert_rights(reader, USERS, carols.sandbox / "note")
    assert_rights(reader, OWNER, own.sandbox / "note")
    assert reader.get("/flags", jsonp="show").text.startswith("show({")
    for call, path in (("read", own.sandbox / "note"), ("browse", own.sandbox), ("debug", "")):
        assert [reader.get(f"/files/{call}", path=path, offset=0, **more).status
                for more in ({}, {"jsonp": "show"})] == [200, 403]
    assert ask(agent, "ci:c:1", tls=False).status == 200
    assert ask(agent, "ci:wrong", tls=False).status == 401

    bare.master.stop()
    assert reader.get("/state").status == 200
    bare.master.start(plain_http_from=None, credentials=None)
    agent.process.says("registered with", times=2)
    assert [reader.get("/state").status, ask(agent, "ci:c:1").status] == [403, 403]


def test_a_reload_reaches_the_agent_at_once(bare):
    agent = start(bare)
    assert [ask(agent, pair).status for pair in ("ci:c:1", "ci:new")] == [200, 401]
    write_entries(bare, [{"principal": "ci", "secret": "new"}])
    bare.master.process.send(signal.SIGHUP)
    wait_for(lambda: ask(agent, "ci:c:1").status == 401, "the old password to be refused")
    assert ask(agent, "ci:new").status == 200


def test_without_a_master_only_a_recent_password_works(bare):
    agent = start(bare, {"handshake_timeout": "1s"})
    assert ask(agent, "ci:c:1").status == 200
    bare.master.process.send(signal.SIGSTOP)
    assert "could not be checked within 1s" in ask(agent, "scraper:s").text
    Reader(agent, basic("scraper:s"), tls=True, **AFAR).send("/state").close()
    waiting = Reader(agent, basic(f"carol:{SECRET}"), tls=True, **AFAR).send("/state")
    bare.master.kill()
    assert Reply(waiting.reader).status == 503
    assert "has no master now" in ask(agent, "scraper:s").text
    assert ask(agent, "ci:c:1").status == 200

    agent.kill()
    agent.launch().says("no master")
    assert "yet to hear from a master" in ask(agent, "ci:c:1").text


def test_requests_that_wait_for_one_check_share_it(bare):
    agent = start(bare)
    bare.master.process.send(signal.SIGSTOP)
    reader = Reader(agent, basic("ci:c:1"), tls=True, **AFAR)
    waiting = [reader.send("/api/v1", b'{"type":"GET_HEALTH"}', "POST") for _ in range(30)]
    bare.master.process.send(signal.SIGCONT)
    assert [Reply(http.reader).status for http in waiting] == [200] * 30
    assert waiting[0].get("/flags", **basic("ci:wrong")).status == 401


def test_wrong_passwords_hold_back_only_their_sender(bare):
    agent = start(bare)
    assert ask(agent, "ci:c:1").status == 200
    statuses = [ask(agent, f"ci:wrong{number}").status for number in range(30)]
    assert statuses[:10] == [401] * 10 and 429 in statuses
    assert Reader(agent, basic(f"carol:{SECRET}"), user="dave").get("/state").status == 200
    wait_for(lambda: ask(agent, "ci:c:1").status == 200, "the limit to pass")


def test_the_master_limits_an_agents_checks(bare):
    bare.start_master(credentials=write_entries(bare, ENTRIES))
    agent = bare.start_agent()
    agent.stop()
    link = Connection(dial_tls(bare.port, agent.work_dir / "tls/agent.pem"))
    check = {"principal": "carol", "secret": SECRET}
    assert link.ask(check_password=check).refusal.code == Refusal.FORBIDDEN
    link.ask(registration={"agent": {"hostname": "node1", "port": agent.options["port"]}})
    answer = link.ask(check_password=check).password_user
    assert str(answer) == 'user: "carol"\nno_system_account: true\n'
    codes = [link.ask(check_password={**check, "secret": str(number)}).refusal.code
             for number in range(200)]
    assert codes[:100] == [Refusal.UNAUTHENTICATED] * 100 and Refusal.LIMIT in codes


def test_a_password_for_agents_only_is_of_no_use_at_the_master(bare):
    agent = start(bare)
    assert ask(agent, "scraper:s").status == 200
    refused = Http(dial(bare.port, bare.host, tls=True)).get("/state", **basic("scraper:s"))
    assert refused.status == 403 and "agents_only" in refused.text


def test_a_principal_does_not_become_a_system_account_of_the_agents_host(bare):
    accounts = bare.path / "passwd"
    accounts.write_text(Path("/etc/passwd").read_text() + "scraper:x:962:962::/:/bin/false\n")
    agent = start(bare, {"prefix": ["unshare", "--mount", "sh", "-c",
                                    f'mount --bind {accounts} /etc/passwd && exec "$@"', "sh"]})
    refused = ask(agent, "scraper:s")
    assert refused.status == 403 and "system account on this host" in refused.text
