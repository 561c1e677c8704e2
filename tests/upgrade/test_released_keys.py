"""Released masters and agents beside what the new ones do with the CA's key."""
import os

import pytest

from harness import wait_for
from test_released_agents import start_released_agent
from test_rotation import finish, rotate
from trio import assert_closed
from upgrading import RELEASES

CLOSED = "nodes in ZooKeeper closed to others"


@pytest.mark.parametrize("version", RELEASES)
def test_nodes_are_closed_once_the_last_master_is_upgraded(trio, version):
    released = ["env", f"PATH={RELEASES[version]}/usr/bin:{os.environ['PATH']}"]
    for master in trio.masters:
        master.prefix += released
    cluster, (first, second, last) = trio.start().cluster, trio.masters

    def upgrade(master):
        master.stop()
        del master.prefix[-len(released):]
        master.start()
        trio.settle()
    with trio.zookeeper.client() as zk:
        upgrade(second)
        last.stop()
        last.start()
        trio.settle()
        upgrade(first)
        assert trio.leader() is second
        assert f"{last.host} must be upgraded" in cluster.fails("ca", "rotate", "begin")
        # The leader writes ten times in each session timeout, and would wait for one timeout.
        writes = zk.exists("/site/mezzo/state").version
        wait_for(lambda: zk.exists("/site/mezzo/state").version > writes + 15)
    cluster.ok("blacklist", "add", "bad")
    wait_for(lambda: last.query("SELECT * FROM blacklist"), "the released standby's copy")
    assert CLOSED not in second.process.stderr
    upgrade(last)
    second.process.says(CLOSED)
    cluster.ok("blacklist", "add", "worse")
    assert_closed(trio, trio.password())


@pytest.mark.parametrize("version", RELEASES)
def test_a_released_agent_works_on_and_holds_a_rotation_up(bare, version):
    bare.start_master(agent_certificate_lifetime="4s")
    agent = start_released_agent(bare, version)
    run, hold = bare.run_held()
    rotate(bare, "begin")
    rotate(bare, "switch")
    renewals = agent.process.stderr.count("certificate in use")
    agent.process.says("certificate in use", times=renewals + 1)
    agent.kill()
    agent.start()
    assert "upgrade it" in bare.fails("ca", "rotate", "finish")
    agent.stop()
    agent.prefix = []
    agent.start()
    finish(bare)
    hold.release(3)
    assert run.wait() == 3
