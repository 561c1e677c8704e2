"""Who an HTTP caller is taken to be, directly and through `masterctl proxy`."""
import base64
import json
import signal

import pytest

from harness import free_port, wait_for
from web import SCHEDULER, Http, Response, Scheduler, dial, on_socket, request_bytes
from wire import mesos

pytestmark = pytest.mark.usefixtures("private_machine")

CREDENTIALS = [{"principal": "alice", "secret": "a:1"}, {"principal": "daemon", "secret": "d"},
               {"principal": "ci", "secret": "c", "user": "bob"},
               {"principal": "service", "secret": "s", "user": "daemon"}]
SUBSCRIBE = {"type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "", "name": "t"}}}


def basic(pair):
    return {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


def subscribe(cluster, headers=(), port=None, host=None, caller=None, tls=False, pem=None, **info):
    host = host or ("127.0.0.1" if port else cluster.host)
    return Scheduler(cluster, connect=lambda: dial(port or cluster.port, host, caller, tls, pem),
                     headers=headers, **info)


def runs_as(scheduler):
    assert not scheduler.error
    status = scheduler.run("id -un")
    name = scheduler.cluster.ok("logs", f"--framework={scheduler.id.value}", "task").strip() \
        if status.state == mesos.TASK_FINISHED else status.message
    scheduler.call("TEARDOWN")
    return name


def credentials_file(cluster, text=None):
    path = cluster.path / "credentials"
    path.write_bytes(text or json.dumps({"credentials": CREDENTIALS}).encode())
    path.chmod(0o600)
    return path


@pytest.fixture
def remote(bare):
    bare.start_remote_master(credentials=credentials_file(bare))
    bare.start_agent()
    return bare


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.9", "::1"])
def test_a_local_caller_is_its_unix_user(bare, host):
    bare.start_master(ip=None)
    bare.start_agent()
    assert runs_as(subscribe(bare, host=host, caller="alice")) == "alice"
    assert runs_as(subscribe(bare, host=host, caller="bob", tls=True, principal="any")) == "bob"
    assert "alice may not run tasks as bob" in subscribe(bare, caller="alice", user="bob").error


def test_root_is_an_operator_only_on_the_socket(cluster):
    assert "only an operator" in subscribe(cluster, user="alice").error
    assert runs_as(Scheduler(cluster, connect=on_socket(cluster), user="alice")) == "alice"


def test_a_closed_socket_is_not_taken_for_root(cluster):
    cluster.master.process.send(signal.SIGSTOP)
    sock = dial(cluster.port, user="alice")
    sock.sendall(request_bytes(SCHEDULER, json.dumps(SUBSCRIBE).encode()))
    sock.close()
    cluster.master.process.send(signal.SIGCONT).says("cannot tell who is calling")
    assert cluster.list("frameworks", "--all") == []


def test_a_stream_id_is_of_no_use_to_another_user(cluster):
    for victim in (subscribe(cluster, caller="alice"),
                   Scheduler(cluster, connect=on_socket(cluster), user="alice")):
        for thief in ("bob", None):
            victim.calling = Http(dial(cluster.port, user=thief), victim.calling.headers)
            assert victim.attempt("TEARDOWN").status == 403
        assert "belongs to" in subscribe(cluster, caller="bob", id=victim.id).error


def test_a_private_cluster_admits_no_other_user(bare):
    bare.start_master(private="true")
    assert "only the user who started it" in subscribe(bare, caller="alice").error


@pytest.mark.parametrize("headers, status", [
    ({"Origin": "http://evil.example"}, 403), ({"Origin": "null"}, 403),
    ({"Host": "evil.example:5050", "Origin": "http://evil.example:5050"}, 403),
    ({"Host": "localhost:5050", "Origin": "http://localhost:8000"}, 403),
    ({"Host": "localhost:5050", "Origin": "http://localhost:5050"}, 200), ({"Host": "[::1]"}, 200)])
def test_a_web_page_cannot_act_for_its_reader(cluster, headers, status):
    for port in (cluster.port, cluster.start_proxy("alice").port):
        http = Http(dial(port, user="alice"))
        assert http.get("/health").status == 200
        assert http.post(SCHEDULER, SUBSCRIBE, headers).status == status


@pytest.mark.parametrize("tls", [False, True])
def test_a_stranger_is_told_every_way_in(remote, tls):
    assert Http(dial(remote.port, remote.host, tls=tls)).get("/version").status == 200
    refused = subscribe(remote, basic(":"), tls=tls).stream
    assert refused.status == 401
    assert refused.headers["WWW-Authenticate"] == 'Basic realm="mesos-master-scheduler"'
    log = remote.master.process.says("from=10.99.0.1").stderr
    for way in ("masterctl proxy", "master's host", "--credentials", "--plain_http_from"):
        assert way in refused.text and way in log


def test_a_stranger_has_little_time_and_no_room(bare):
    bare.start_remote_master(handshake_timeout="300ms")
    assert Http(dial(bare.port, bare.host)).is_closed()
    assert Http(dial(bare.port, bare.host)).exchange(b"POST / HT").status == 408
    head = request_bytes(SCHEDULER, headers={"Content-Length": 1 << 20})
    assert Http(dial(bare.port, bare.host)).exchange(head).status == 401


def test_a_certificate_names_the_user_until_it_is_revoked(remote):
    pem = remote.issue("alice")
    assert runs_as(subscribe(remote, pem=pem)) == "alice"
    assert runs_as(subscribe(remote, pem=remote.issue("olga", "--operator"), user="bob")) == "bob"
    scheduler = subscribe(remote, pem=pem)
    remote.ok("cert", "revoke", "alice")
    assert "revoked" in scheduler.rest()[-1].error.message
    refused = scheduler.attempt("REVIVE")
    assert refused.status == 403 and "revoked" in refused.text
    agent_pem = next(remote.agents[0].work_dir.rglob("*.pem"))
    assert "an agent's certificate" in subscribe(remote, pem=agent_pem).error


def test_a_principal_stands_for_its_user(remote):
    def login(pair, **more):
        return subscribe(remote, basic(pair), **{"tls": True, **more})
    assert runs_as(login("alice:a:1")) == "alice"
    assert runs_as(login("ci:c", principal="ci")) == "bob"
    assert runs_as(login("service:s")) == "daemon"
    assert "may not run tasks as alice" in login("ci:c", user="alice").error
    for refused, status, words in [
        (login("alice:hunter2"), 401, "secret is wrong"), (login("eve:c"), 401, "'eve' is not in"),
        (login("hunter2"), 401, "secret is wrong"), (login("ci:c", tls=False), 401, "clear text"),
        (login("daemon:d"), 403, "system account"),
        (login("ci:c", principal="alice"), 400, "authenticated as 'ci'"),
    ]:
        assert refused.stream.status == status and words in refused.error, refused.stream
    assert "hunter2" not in remote.master.process.stderr


def test_credentials_are_reloaded_and_a_bad_file_changes_nothing(bare):
    path = credentials_file(bare, "\ufeff# ours\r\nci  one\tbob\r\n".encode())
    master = bare.start_master(credentials=path).process
    assert not subscribe(bare, basic("ci:one"), user="bob").error
    credentials_file(bare, b"ci two bob")
    master.send(signal.SIGHUP).says("credentials reloaded")
    assert subscribe(bare, basic("ci:one")).stream.status == 401
    credentials_file(bare, b"{")
    master.send(signal.SIGHUP).says("credentials not reloaded")
    assert not subscribe(bare, basic("ci:two"), user="bob").error


@pytest.mark.parametrize("options, text, words", [
    ({}, b"lonely\n", ":1: expected 'principal secret'"), ({}, b"a b\na c\n", "listed twice"),
    ({}, b'{"credentials": [{"principal": "a"}]}', "credentials[0].secret is required"),
    ({}, b'{"credentails": []}', "did you mean credentials?"),
    ({"plain_http_from": "10.0.0.0/33"}, b"a b", "is not a network"),
    ({"plain_http_from": "10.1.2.3/2"}, b"a b", "beyond its prefix")])
def test_bad_settings_stop_the_start(bare, options, text, words):
    process = bare.new_master(credentials=credentials_file(bare, text), **options).launch()
    assert process.wait() != 0 and words in process.stderr


def test_a_listed_network_is_anonymous(bare):
    bare.start_remote_master(plain_http_from="fd00::/8, 10.99.0.0/31",
                             credentials=credentials_file(bare))
    bare.start_agent()
    assert runs_as(subscribe(bare, user="alice")) == "alice"
    assert runs_as(subscribe(bare, basic("ci:c"))) == "bob"
    for user in ("daemon", "toor"):
        assert "is a system account" in runs_as(subscribe(bare, user=user))
    for user in ("", "root"):
        assert "must name the user" in subscribe(bare, user=user).error
    owned = subscribe(bare, pem=bare.issue("alice"))
    assert "belongs to alice" in subscribe(bare, user="alice", id=owned.id).error

    bare.master.stop()
    bare.master.start(plain_http_from="10.99.0.2/31")
    assert subscribe(bare, user="alice").stream.status == 401


def test_the_proxy_carries_its_own_user_and_nobody_else(remote):
    proxy = remote.start_proxy("alice")
    assert runs_as(subscribe(remote, port=proxy.port, caller="alice")) == "alice"
    for other in ("bob", None):
        assert "serves only uid 61001" in subscribe(remote, port=proxy.port, caller=other).error
    with pytest.raises(ConnectionRefusedError):
        dial(proxy.port, "10.99.0.1", user="alice")

    scheduler = subscribe(remote, port=proxy.port, caller="alice")
    assert scheduler.run("true", data=bytes(20 << 20)).state == mesos.TASK_FINISHED
    scheduler.close()
    wait_for(lambda: remote.list("frameworks") == [], "the stream's end to reach the master")
    assert proxy.send(signal.SIGTERM).wait() == 0


def test_the_proxy_lends_no_operator_s_rights(private_machine, cluster):
    port = free_port()
    cluster.start_ctl("proxy", f"--port={port}").says("can use")
    assert "alice" in Scheduler(cluster, connect=lambda: dial(port), user="alice").error
    assert Scheduler(cluster, connect=lambda: dial(port)).error == ""


@pytest.mark.parametrize("header", ["Via", "Forwarded", "X-Forwarded-For", "X-Real-IP"])
def test_a_forwarder_on_the_master_s_host_is_not_taken_for_the_caller(cluster, header):
    refused = Scheduler(cluster, headers={header: "192.0.2.1"}).stream
    assert refused.status == 403 and f"a {header} header" in refused.text


def test_the_proxy_explains_an_outage_and_outlives_it(remote):
    proxy = remote.start_proxy("alice")
    scheduler = subscribe(remote, port=proxy.port, caller="alice")
    remote.master.kill()
    scheduler.streaming.reader.read()
    refused = subscribe(remote, port=proxy.port, caller="alice").stream
    assert refused.status == 503 and "cannot reach the master at 10.99.0.2" in refused.text
    remote.master.start()
    assert runs_as(subscribe(remote, port=proxy.port, caller="alice", id=scheduler.id)) == "alice"


def test_the_proxy_reports_mistakes_at_once(cluster):
    assert "another with --port" in cluster.fails("proxy", f"--port={cluster.port}")
    port = free_port()
    cluster.start_ctl("proxy", f"--port={port}").says("can use")
    http = Http(dial(port))
    http.sock.sendall(b"GARBAGE\r\n\r\n")
    assert Response(http.reader).status == 400
    pem = cluster.issue("alice")
    cluster.ok("cert", "revoke", "alice")
    assert "revoked" in cluster.fails("proxy", "--port=0", client_file=pem)


def test_an_agent_takes_no_calls_from_other_hosts(remote):
    agent = remote.start_agent(prefix=remote.master.prefix, ip=remote.host)
    http = Http(dial(agent.options["port"], remote.host))
    refused = http.post("/api/v1/executor", {})
    assert refused.status == 403 and "its own host" in refused.text
