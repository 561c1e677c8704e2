"""What the masters that do not lead say and do, and what a new leader knows."""
import json
import os
import select
import shutil
import signal
import socket
from collections import Counter

import pytest

from harness import is_alive, wait_for
from lan import HERE
from trio import ZK_PORT
from web import SCHEDULER, Http, dial, request_bytes
from wire import HELLO, Connection, Event, Framework, dial_unix, make_task


def fetch(master, path, method="GET", **how):
    return Http(dial(5050, master.host, **how)).exchange(request_bytes(path, method=method))


def hand_over(trio):
    old = trio.leader()
    old.stop()
    old.start()
    trio.settle()


def test_the_leader_is_announced_as_mesos_would(trio):
    trio.start(domain='{"fault_domain":{"region":{"name":"r"},"zone":{"name":"z"}}}')
    with trio.zookeeper.client() as zk:
        *nodes, state = sorted(zk.get_children("/site/mezzo"))
        data, stat = zk.get(f"/site/mezzo/{nodes[0]}")
    assert state == "state" and stat.ephemeralOwner
    assert [(node[:10], len(node[10:]), node[10:].isdigit()) for node in nodes] == [
        ("json.info_", 10, True)] * 3
    assert json.loads(data) == {
        "id": fetch(trio.leader(), "/state", pem=trio.pem).json()["id"],
        "pid": "master@10.98.0.11:5050", "hostname": "10.98.0.11", "port": 5050,
        "version": "1.11.0", "ip": 10 + (98 << 8) + (11 << 24),
        "address": {"hostname": "10.98.0.11", "ip": "10.98.0.11", "port": 5050},
        "capabilities": [{"type": name} for name in ("AGENT_UPDATE", "AGENT_DRAINING", "QUOTA_V2")],
        "domain": {"fault_domain": {"region": {"name": "r"}, "zone": {"name": "z"}}}}


def test_a_standby_sends_callers_to_the_leader(trio):
    cluster, standby = trio.start().cluster, trio.masters[1]
    for method, path, there in [("GET", "/state?x=1", "/master/state?x=1"),
                                ("GET", "/redirect", ""),
                                ("POST", SCHEDULER, f"/master{SCHEDULER}"), ("GET", "/", "/"),
                                ("POST", "/master/api/v1", "/master/api/v1")]:
        answer = fetch(standby, path, method)
        assert (answer.status, answer.headers["Location"]) == (307, f"//10.98.0.11:5050{there}")
    assert fetch(standby, "/health").status == fetch(standby, "/version").status == 200
    assert [fetch(master, "/metrics/snapshot", pem=trio.pem).json()["master/elected"]
            for master in trio.masters] == [1, 0, 0]
    assert "on 10.98.0.11" in cluster.ok("status", f"--master={standby.host}", client_file=trio.pem)
    assert f"master = {trio.addresses.replace(',', ':5050,')}:5050" in trio.pem.read_text()

    bob = cluster.issue("bob")
    cluster.ok("cert", "revoke", "bob")
    wait_for(lambda: fetch(standby, "/flags", pem=bob).status == 403)


def test_a_standbys_socket_vouches_for_the_local_user(trio):
    trio.start(operator_group="ops").start_agents()
    cluster, standby = trio.cluster, trio.masters[2]
    certificates = cluster.list("cert", "list")
    cluster.socket = standby.socket
    assert cluster.ok("run", "--", "id", "-un", user="alice") == "alice\n"
    assert "is for operators" in cluster.fails("token", "create", user="alice")
    cluster.ok("token", "create", user="olga")
    assert len(cluster.ok("run", "--", "head", "-c", 20_000_000, "/dev/zero")) == 20_000_000
    state = Http(dial_unix(standby.socket)).exchange(request_bytes("/state", method="GET")).json()
    assert state["hostname"] == "10.98.0.11"
    assert cluster.list("cert", "list") == certificates

    # A user who names the standby's port, and has no client file, is sent on to its socket.
    local = cluster.spawn(*standby.prefix, "masterctl", "--master=127.0.0.1", "agents")
    assert local.wait() == 0 and "node2" in local.stdout

    run, hold = cluster.run_held(user="alice")
    run.send(signal.SIGKILL)
    wait_for(lambda: not is_alive(hold.pid), "its task to be killed", patience=5)

    run, hold = cluster.run_held(user="alice")
    for master in trio.masters[:2]:
        master.kill()
        trio.leader()
        assert len(cluster.list("agents")) == 2
    hold.release()
    assert run.wait() == 0


def test_the_proxy_follows_the_leader(trio):
    trio.start()
    proxy = trio.cluster.start_proxy("alice")

    def leader_behind_it():
        answer = Http(dial(proxy.port, user="alice")).get("/state")
        return answer.status == 200 and answer.json()["flags"]["hostname"]
    assert leader_behind_it() == "10.98.0.11"
    trio.masters[0].process.send(signal.SIGSTOP)
    proxy.says("no answer for")
    wait_for(lambda: leader_behind_it() == trio.leader(besides=trio.masters[0]).host)


def test_a_new_leader_learns_tasks_and_calls_none_lost_meanwhile(trio):
    trio.start()
    cluster = trio.cluster
    agent = cluster.start_agent(master=trio.url)
    framework = Framework(cluster, failover_timeout=60)
    hold = cluster.hold()
    offer = framework.offer()
    labels = {"labels": [{"key": "k", "value": "v"}]}
    framework.launch(offer, make_task(offer, "t", hold.script, labels=labels))
    framework.until("t", "TASK_RUNNING")
    before = cluster.list("tasks")[0]
    agent.process.send(signal.SIGSTOP)
    hand_over(trio)

    framework = Framework(cluster, id=framework.id, failover_timeout=60)
    framework.call("RECONCILE", reconcile={"tasks": [{"task_id": {"value": "t"}}]})
    assert not framework.pending(Event.UPDATE) and cluster.list("tasks") == []
    agent.process.send(signal.SIGCONT)
    framework.until("t", "TASK_RUNNING")
    assert {**cluster.list("tasks")[0], "started_time": 0} == {**before, "started_time": 0}
    shown = fetch(trio.leader(), "/tasks", pem=trio.pem).json()["tasks"]
    assert shown[0]["labels"] == labels["labels"]


def test_a_limit_holds_while_agents_have_yet_to_report(trio):
    trio.start()
    cluster = trio.cluster
    first = cluster.start_agent(master=trio.url)
    cluster.ok("quota", "set", "small", "--limit=cpus:1")
    run, hold = cluster.run_held("--role=small", client_file=trio.pem)
    cluster.start_agent(master=trio.url)
    first.process.send(signal.SIGSTOP)
    hand_over(trio)
    cluster.ok("run", "--", "true")
    second = cluster.start_ctl("run", "--role=small", "--", "true").says("new leader")
    first.process.send(signal.SIGCONT)
    second.says("beyond the role's quota")
    hold.release()
    assert run.wait() == second.wait() == 0


def test_a_revoked_users_task_stays_locked_out(trio):
    trio.start()
    cluster, hold = trio.cluster, trio.cluster.hold()
    cluster.start_agent(master=trio.url)
    programs = os.path.dirname(shutil.which("masterctl"))
    script = f"masterctl agents && ({hold.script}) && masterctl agents"
    framework = Framework(cluster, user="alice", failover_timeout=60)
    cluster.issue("alice")
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t", f"PATH={programs}:$PATH; {script}"))
    assert hold.pid
    cluster.ok("cert", "revoke", "alice")
    hand_over(trio)
    wait_for(lambda: cluster.list("tasks"))
    hold.release()
    assert "certificate was revoked" in cluster.ctl("logs", "-f", "t").stderr


@pytest.mark.parametrize("ahead, is_followed", [(0, True), (1, False)])
def test_an_agent_refuses_an_older_epoch_than_it_has_seen(trio, ahead, is_followed):
    trio.start()
    agent = trio.cluster.start_agent(master=trio.addresses)
    caller = Connection(dial_unix(trio.cluster.socket), greet=False)
    caller.send(HELLO)
    epoch = caller.receive().welcome.term.epoch
    wait_for(lambda: agent.query("SELECT value FROM settings WHERE name = 'epoch'") ==
             [(str(epoch),)])
    agent.stop()
    agent.query(f"UPDATE settings SET value = {epoch + ahead} WHERE name = 'epoch'", mode="rw")
    agent.launch().says("registered with" if is_followed else "another has led in")
    hand_over(trio)
    agent.process.says("registered with")


def test_a_client_passes_over_silent_zookeeper_servers(trio):
    cluster = trio.start().cluster
    with socket.create_server((HERE, 2182)), socket.create_server((HERE, 2183)):
        url = f"zk://{HERE}:2182,{HERE}:2183,{HERE}:{ZK_PORT}/site/mezzo"
        # Each begins with a server of its own choice.
        clients = [cluster.start_ctl("agents", f"--master={url}", client_file=trio.pem)
                   for _ in range(8)]
        assert [client.wait() for client in clients] == [0] * 8


def test_each_of_two_failing_zookeeper_servers_is_tried_and_not_hammered(trio):
    cluster = trio.start().cluster
    with socket.create_server((HERE, 2182)) as one, socket.create_server((HERE, 2183)) as two:
        client = cluster.start_ctl("agents", f"--master=zk://{HERE}:2182,{HERE}:2183/m",
                                   client_file=trio.pem)
        calls = Counter()
        while client.popen.poll() is None:
            for server in select.select([one, two], [], [], 0.1)[0]:
                server.accept()[0].close()
                calls[server] += 1
    assert "cannot reach ZooKeeper" in client.stderr
    assert calls[one] and calls[two] and sum(calls.values()) < 100
