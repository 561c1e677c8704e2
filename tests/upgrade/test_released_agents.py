"""The new master protects the tasks of agents that have not been upgraded."""
import os
import signal

import pytest

from harness import is_alive
from test_adoption import SETBACKS, back_up, copy_of, set_back, troubles, wait_until_id_is_stored
from upgrading import RELEASES


def start_released_agent(cluster, version):
    return cluster.start_agent(
        prefix=["env", f"PATH={RELEASES[version]}/usr/bin:{os.environ['PATH']}"])


@pytest.mark.parametrize("how", SETBACKS)
@pytest.mark.parametrize("version", RELEASES)
def test_a_released_agents_task_is_adopted(bare, version, how):
    bare.start_master()
    back_up(bare)
    agent = start_released_agent(bare, version)
    run, hold = bare.run_held()
    agent.process.send(signal.SIGSTOP)
    set_back(bare, how)
    bare.master.process.says("framework subscribed")
    agent.process.send(signal.SIGCONT)
    bare.master.process.says("agent registered")
    hold.release(7)
    assert (run.wait(), run.stdout) == (7, "released\n")


@pytest.mark.parametrize("version", RELEASES)
def test_a_copy_of_a_released_agent_is_refused(bare, version):
    bare.start_master()
    agent = start_released_agent(bare, version)
    wait_until_id_is_stored(bare, agent)
    # On this same machine, a released agent would kill the tasks that it finds in the copy.
    copy = copy_of(bare, agent)
    run, hold = bare.run_held()
    assert copy.launch().wait() == 1 and "Two agents claim to be node1" in troubles(bare)
    assert is_alive(hold.pid)
    agent.kill()
    agent.start()
    hold.release(3)
    assert run.wait() == 3
