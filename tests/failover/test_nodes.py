"""What others can do in a ZooKeeper whose URL has no password, and a rotation of the CA there."""
import json
import shutil
import signal

import pytest
from kazoo.exceptions import NoAuthError
from kazoo.security import make_digest_acl

from harness import ME, wait_for
from lan import HERE
from test_rotation import finish, rotate, start_caller
from trio import assert_closed, nodes_beneath

PATH = "/site/mezzo"


def test_a_stranger_reads_the_election_and_nothing_else(trio):
    with trio.zookeeper.client() as zk:
        zk.create(PATH, makepath=True)
    trio.start().cluster.ok("blacklist", "add", "bad")
    assert_closed(trio, trio.password())
    assert all(trio.password() not in master.process.stderr for master in trio.masters)


def test_nodes_that_are_not_ours_are_skipped(trio):
    cluster = trio.cluster
    described = json.dumps({"id": "x", "ip": 1, "port": 5050, "hostname": HERE,
                            "address": {"ip": HERE, "port": 5050}}).encode()
    with trio.zookeeper.client() as zk:
        zk.create(f"{PATH}/lock_0", makepath=True)
        zk.create(f"{PATH}/json.info_0", described)
        zk.create(f"{PATH}/json.info_00", b"{", ephemeral=True)
        zk.create(f"{PATH}/json.info_0000", described, ephemeral=True)
        zk.create(f"{PATH}/json.info_000", acl=[make_digest_acl("a", "b", all=True)])
        trio.start()
        cluster.start_agent(master=trio.url)
        cluster.ok("blacklist", "add", "bad")
    with trio.client() as zk:
        entry, = [path for path in nodes_beneath(zk, f"{PATH}/state") if "/blacklist-" in path]
        strays = [f"{PATH}/state/stray/child", f"{entry.rpartition('/')[0]}/stray/child"]
        for path in (*strays, f"{entry}/stray/child"):
            zk.create(path, makepath=True)
        cluster.ok("blacklist", "remove", "bad")
        trio.leader().stop()
        cluster.socket = trio.leader().socket
        assert cluster.list("blacklist", "list") == []
        cluster.ok("run", f"--master={trio.url}", "--", "true", client_file=trio.pem)
        assert all(zk.exists(path) for path in (*strays, f"{PATH}/lock_0"))


def hand_over(trio, how):
    old = trio.leader()
    how(old)
    trio.leader(besides=old)
    old.start()
    trio.settle()


def test_the_ca_is_rotated_across_failovers(trio):
    cluster = trio.start().cluster
    agents = [cluster.start_agent(master=master) for master in (trio.url, trio.addresses)]
    call = start_caller(cluster)
    old_password, maker = trio.password(), trio.leader()
    assert "lacks the new CA" in rotate(cluster, "begin")["to_do"][0]
    hand_over(trio, lambda master: master.stop())
    assert "the leader lacks the new CA" in cluster.fails("ca", "rotate", "switch")
    for master in (trio.leader(), *trio.standbys()):
        if master is not maker:
            assert "lacks the new CA" in cluster.fails("ca", "rotate", "switch")
            for name in ("next-ca.key", "next-ca.pem"):
                shutil.copy(maker.work_dir / "tls" / name, master.work_dir / "tls")
            loads = master.process.stderr.count("certificates loaded")
            master.process.send(signal.SIGHUP).says("certificates loaded", times=loads + 1)
    wait_for(lambda: len(rotate(cluster, "status")["to_do"]) == 1, "the standbys")
    trio.settle()

    rotate(cluster, "switch")
    hand_over(trio, lambda master: master.kill())
    pem, absent = cluster.issue(ME, "--operator"), trio.standbys()[0]
    absent.stop()
    finish(cluster)
    absent.start().process.says("old CA retired")
    trio.settle()
    wait_for(lambda: not any((master.work_dir / "tls/next-ca.key").exists()
                             for master in trio.masters), "every master to retire the old CA")
    password, = {trio.password(master) for master in trio.masters}
    assert_closed(trio, password)
    with trio.zookeeper.client(old_password) as zk, pytest.raises(NoAuthError):
        zk.get(f"{PATH}/state")

    with trio.zookeeper.client() as zk:
        zk.create("/site/another-cluster")

    # A master that has never had the old CA can read every record, and knows the running task.
    trio.copy_ca(absent, "new-ca")
    absent.stop()
    shutil.rmtree(absent.work_dir)
    trio.share_ca(absent)
    absent.start()
    trio.settle()
    for master in (*trio.standbys(), trio.leader()):
        if master is not absent:
            master.stop()
    cluster.socket = trio.leader().socket
    assert call() == 0
    cluster.ok("run", "--", "true", client_file=pem)
    assert "not trusted" in cluster.fails("agents", f"--master={absent.host}", client_file=trio.pem)
    assert all(agent.is_running for agent in agents)
