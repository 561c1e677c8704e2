"""Certificates from a release gain their names by themselves, and its clients are not fooled."""
import os

import pytest

from harness import ME
from lan import give_machine
from test_server_names import MASTER, NODE, accepted_as, lab  # noqa: F401
from upgrading import RELEASES


@pytest.mark.parametrize("version", RELEASES)
def test_an_upgrade_makes_both_daemons_good_for_their_names(private_machine, lab,  # noqa: F811
                                                            undo, version):
    programs = RELEASES[version] / "usr/bin"
    released = ["env", f"PATH={programs}:{os.environ['PATH']}"]
    master = lab.master
    master.prefix += released
    master.start()
    agent = give_machine(lab.new_agent(hostname="node.lab", ip=None), 3, undo)
    agent.prefix += released
    agent.start()
    assert MASTER not in accepted_as(master, MASTER) and not accepted_as(agent, NODE)

    for daemon in (agent, master):
        daemon.stop()
        del daemon.prefix[-len(released):]
        daemon.start()
        agent.process.says("the master is too old")
    agent.process.says("server certificate in use")
    assert MASTER in accepted_as(master, MASTER)
    assert accepted_as(agent, NODE) == {"node.lab", NODE}
    refusal = lab.fails(f"--master=node.lab:{agent.options['port']}", "status",
                        client_file=lab.issue(ME), executable=programs / "masterctl")
    assert "is not a master's" in refusal
