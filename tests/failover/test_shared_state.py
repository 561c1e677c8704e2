"""What is in ZooKeeper, how it gets there, and what others can do to it."""
import shutil

import pytest
from kazoo.exceptions import NoAuthError

from harness import ME, is_alive, wait_for
from lan import dropping
from trio import ZK_PORT
from wire import Connection, Framework, dial_unix

STATE = "/site/mezzo/state"
TABLES = ("agents frameworks tokens certificates blacklist planned_work gone_agents roles "
          "reservations volumes operations").split()


def records(zk):
    paths = [f"{STATE}/{bucket}/{name}" for bucket in zk.get_children(STATE)
             for name in zk.get_children(f"{STATE}/{bucket}")]
    return {path: zk.get(path)[0] for path in paths}


def rows(master, tables=TABLES):
    return {table: master.query(f"SELECT * FROM {table} ORDER BY 1") for table in tables}


def fill(cluster, master):
    """Something for each table. Returns the token."""
    token = cluster.token()
    for _ in range(2):
        cluster.start_agent(master=master, join_token=token)
    cluster.ok("agent", "gone", "node2")
    cluster.agents[1].process.wait()
    cluster.ok("blacklist", "add", "bad", "--reason=smoke")
    cluster.ok("quota", "set", "web", "--limit=cpus:3")
    cluster.ok("reserve", "node1", "web", "disk:10")
    cluster.ok("volume", "create", "node1", "web", "data", "--size=5M")
    cluster.ok("maintenance", "schedule", "later", "--start=1d")
    cluster.issue("bob")
    cluster.ok("cert", "revoke", "bob")
    framework = Framework(cluster, role="web", failover_timeout=600)
    framework.call("ACCEPT", accept={"offer_ids": [framework.offer().id], "operations": [{
        "type": "RESERVE", "id": {"value": "op"}, "reserve": {"resources": [{
            "name": "mem", "type": "SCALAR", "scalar": {"value": 1}, "role": "web",
            "reservation": {}}]}}]})
    framework.close()
    return token


def test_each_record_has_a_node_and_each_standby_a_copy(trio):
    cluster = trio.start().cluster
    token = fill(cluster, trio.url)
    run, hold = cluster.run_held()
    leader = trio.leader()
    wait_for(lambda: all(rows(leader).values()) and
             all(rows(standby) == rows(leader) for standby in trio.standbys()))
    with trio.client() as zk:
        stored = records(zk)
    assert sorted(path.split("/")[-1].split("-")[0] for path in stored) == sorted(
        table for table, found in rows(leader, [*TABLES, "events"]).items() for _ in found)
    everything = b"".join(stored.values())
    for secret in (token.rpartition(".")[2], "PRIVATE KEY", hold.task["run_id"]):
        assert secret.encode() not in everything


def test_more_than_one_request_can_hold_is_written_in_several(trio):
    cluster = trio.start().cluster
    hosts = [f"{'h' * 60}.{'x' * 60}.{'y' * 60}.{number}" for number in range(5000)]
    answer = Connection(dial_unix(cluster.socket)).ask(maintenance={
        "action": "SCHEDULE", "hostnames": hosts, "window": {"start": {"nanoseconds": 1 << 62}}})
    assert answer.HasField("listing"), answer
    trio.leader().kill()
    cluster.socket = trio.leader().socket
    assert {plan["hostname"] for plan in cluster.list("maintenance", "list")} == set(hosts)


def test_the_urls_credentials_guard_the_nodes_and_are_never_shown(trio):
    url = trio.url.replace("zk://", "zk://mezzo:p@ss/w0rd@")
    cluster = trio.start(zk=url).cluster
    cluster.start_agent(master=url)
    cluster.start_agent(master=trio.url)
    with trio.zookeeper.client() as zk:
        node = f"/site/mezzo/{min(zk.get_children('/site/mezzo'))}"
        assert zk.get(node)[0]
        for attempt in (lambda: zk.delete(node), lambda: zk.create("/site/mezzo/info_0"),
                        lambda: zk.get(STATE), lambda: zk.set(STATE, b"")):
            with pytest.raises(NoAuthError):
                attempt()
    trio.masters[2].stop()
    trio.masters[2].start(zk=trio.url).process.says("check USER:PASSWORD")
    assert "w0rd" not in cluster.ok("run", "-n", 8, "--", "env") + "".join(
        process.stderr for process in cluster.processes)


def tamper(zk, before, how):
    """With the record of bob's revocation."""
    path = next(path for path, data in records(zk).items()
                if "certificates-" in path and b"bob" in data)
    old = next(path for path, data in before.items() if "certificates-" in path and b"bob" in data)
    if how == "overwritten":
        zk.set(path, before[old])
        return
    zk.delete(path)
    if how == "replayed":
        zk.create(old, before[old])


@pytest.mark.parametrize("how", ["deleted", "replayed", "overwritten"])
def test_writing_to_zookeeper_undoes_no_revocation(trio, how):
    cluster = trio.start().cluster
    bob = cluster.issue("bob")
    with trio.client() as zk:
        before = records(zk)
        cluster.ok("cert", "revoke", "bob")
        wait_for(lambda: all(master.query("SELECT * FROM certificates WHERE revoked IS NOT NULL")
                             for master in trio.masters))
        keeper, *others = trio.masters
        for master in others:
            master.stop()
        with dropping(keeper, outgoing=f"tcp dport {ZK_PORT}"):
            tamper(zk, before, how)
            shutil.rmtree(others[0].work_dir)
            trio.share_ca(others[0])
            others[0].start().process.says("something other than a master has changed records")
            assert "no leader" in cluster.fails("agents", f"--master={others[0].host}",
                                                client_file=bob)
    # One that still knows better repairs it.
    others[1].start()
    trio.settle()
    keeper.stop()
    trio.leader()
    assert "was revoked" in cluster.fails("agents", client_file=bob)


def test_an_old_state_or_another_key_is_refused(trio):
    cluster = trio.start().cluster
    with trio.client() as zk:
        head = zk.get(STATE)[0]
        cluster.ok("blacklist", "add", "bad")
        wait_for(lambda: all(master.query("SELECT * FROM blacklist") for master in trio.masters))
        for master in trio.masters:
            master.stop()
        zk.set(STATE, head)
        trio.masters[0].start().process.says("older than what this master has seen")
        shutil.rmtree(trio.masters[1].work_dir)
        trio.masters[1].start().process.says("give every master the same CA")
        trio.masters[1].stop()
        zk.delete(STATE, recursive=True)
    trio.masters[0].process.says("finds no state in ZooKeeper")
    trio.masters[0].stop()
    assert trio.masters[0].launch(zk_import="true").wait() == 0
    trio.masters[2].start()
    cluster.socket = trio.leader().socket
    assert [entry["hostname"] for entry in cluster.list("blacklist", "list")] == ["bad"]


def test_a_term_that_begins_from_an_old_state_is_refused_by_those_who_know_better(trio):
    cluster, (knowing, stale, other) = trio.start().cluster, trio.masters
    stale.stop()
    other.stop()
    with trio.client() as zk:
        head, before = zk.get(STATE)[0], records(zk)
        cluster.ok("blacklist", "add", "bad")
        wait_for(lambda: knowing.query("SELECT * FROM blacklist"))
        knowing.stop()
        for path in records(zk).keys() - before.keys():
            zk.delete(path)
        zk.set(STATE, head)
    stale.start().process.says("elected the leader")
    knowing.start().process.says("older than what this master has seen")
    assert knowing.query("SELECT * FROM blacklist")


def test_a_forged_standby_gets_into_no_client_file(trio):
    cluster = trio.start().cluster
    with trio.client() as zk:
        genuine = zk.get("/site/mezzo/" + min(zk.get_children("/site/mezzo")))[0]
        zk.create("/site/mezzo/json.info_", genuine.replace(b"10.98.0.11", b"10.98.0.99"),
                  sequence=True, ephemeral=True)
        trio.masters[2].stop()
        trio.masters[2].start()
        trio.settle()
        assert "10.98.0.99" not in cluster.issue("bob").read_text()


def test_a_single_master_moves_into_zookeeper_and_back(trio):
    cluster, single = trio.cluster, trio.masters[0]
    cluster.socket = single.socket
    single.start(zk=None)
    fill(cluster, trio.addresses)
    run, hold = cluster.run_held(f"--master={trio.addresses}", client_file=cluster.issue(ME))
    single.stop()
    before = rows(single)
    assert all(before.values())
    assert single.launch(zk=trio.url).says("--zk_import").wait() == 1
    assert single.launch(zk_import="true").says("state imported").wait() == 0
    assert single.query("SELECT lost_track FROM frameworks WHERE NOT lost_track") == []
    after = rows(single)
    assert {**after, "frameworks": len(after["frameworks"])} == {
        **before, "frameworks": len(before["frameworks"])}
    assert single.launch().says("will not write over").wait() == 1
    assert single.launch(zk=None, zk_import=None).says("--zk_detach").wait() == 1

    trio.ca, heir = single.work_dir / "tls", trio.masters[1]
    trio.share_ca(heir)
    heir.start().process.says("registered agent=")
    wait_for(lambda: rows(heir) == after)
    heir.stop()
    heir.start(zk=None, zk_detach="true").process.says("registered agent=")
    heir.stop()
    heir.start(zk_detach=None)
    assert rows(heir) == after and is_alive(hold.pid)
    hold.release()
    assert run.wait() == 0
