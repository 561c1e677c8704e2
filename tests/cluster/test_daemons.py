"""Starting the daemons: flags, files, ports and networks."""
import re
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import is_alive, wait_for


@pytest.mark.parametrize("options, code, cause", [
    ({"offer_timout": "5s"}, 2, "did you mean --offer_timeout"),
    ({"offer_timeout": "5"}, 2, "not a duration"),
    ({"work_dir": None}, 2, "--work_dir is required"),
    ({"ip": "here"}, 2, "not an IP address"),
    ({"modules": "/modules.json"}, 2, "promise Mezzo would not keep"),
    ({"acls": '{"view_tasks": []}'}, 2, "would not enforce `view_tasks`"),
    ({"acls": ""}, 2, "--acls"),
    ({"acls": "/nowhere"}, 2, "/nowhere"),
    ({"weights": "a=0"}, 2, "--weights"),
    ({"roles": "a,.."}, 2, "--roles"),
    ({"domain": "{}"}, 2, "fault_domain"),
    ({"min_allocatable_resources": "cpus"}, 2, "expected name:value"),
    ({"ca_file": "/no/such"}, 2, "--ca_file goes with --ca_key_file"),
    ({"work_dir": "/dev/null/x"}, 1, "Not a directory"),
])
def test_a_master_names_what_is_wrong(bare, options, code, cause):
    process = bare.new_master(**options).launch()
    assert process.wait() == code and cause in process.stderr


@pytest.mark.parametrize("options, code, cause", [
    ({"resources": "cpus:many"}, 2, "resource 'cpus:many'"),
    ({"resources": "cpus:2,mem:3"}, 2, "resource 'cpus:2,mem:3'"),
    ({"attributes": "rack"}, 2, "expected name:value"),
    ({"switch_user": "false"}, 2, "always runs a task as its user"),
    ({"master": None}, 2, "--master is required"),
    ({"master": "http://master:5050"}, 2, "not HOST or HOST:PORT"),
])
def test_an_agent_names_what_is_wrong(bare, options, code, cause):
    bare.start_master()
    process = bare.new_agent(**options).launch()
    assert process.wait() == code and cause in process.stderr


def test_settings_come_from_a_file_and_the_environment(bare, monkeypatch):
    bare.start_master(quorum=1).process.says("Mesos flag ignored flag=--quorum")
    config = bare.path / "agent.conf"
    config.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\n resources = cpus:3 \r\nattributes = a:file\r\n")
    monkeypatch.setenv("MESOS_ATTRIBUTES", "a:environment")
    bare.start_agent(config=config, resources=None)
    [agent] = bare.list("agents")
    assert (agent["resources"]["cpus"], agent["attributes"]["a"]) == (3, "environment")


def test_two_daemons_share_no_directory_port_or_socket(cluster):
    first = cluster.master
    for options, cause in [
        ({}, "in use by another Mezzo daemon"),
        ({"work_dir": cluster.path / "second", "port": cluster.port}, "Address already in use"),
        ({"work_dir": cluster.path / "second"}, "another master listens on"),
    ]:
        process = cluster.new_master(**options).launch()
        assert process.wait() == 1 and cause in process.stderr
    cluster.master = first
    cluster.ok("run", "--", "true")


def test_the_socket_of_a_master_that_is_not_accepting_is_left_alone(bare):
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as waiting:
        listener.bind(str(bare.socket))
        listener.listen(0)
        waiting.connect(str(bare.socket))
        process = bare.new_master().launch()
        assert process.wait() == 1 and "another master listens on" in process.stderr


def test_a_newer_database_is_refused_untouched(bare):
    master = bare.start_master()
    master.stop()
    path = master.work_dir / "master.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version=99")
    before = path.read_bytes()
    assert master.launch().wait() == 1 and "a newer Mezzo wrote it" in master.process.stderr
    assert path.read_bytes() == before


def test_an_agent_waits_for_a_master_that_is_not_up_yet(bare):
    bare.start_master()
    agent = bare.new_agent()
    bare.master.stop()
    agent.launch().says("Connection refused")
    bare.master.start()
    agent.process.says("registered with")
    assert agent.process.stderr.count("Connection refused") == 1


def test_long_paths_work(bare):
    bare.socket = bare.path / ("d" * 120) / "master.sock"
    bare.start_master()
    bare.start_agent(work_dir=bare.path / ("a b'" * 40))
    assert bare.ok("run", "--", "echo", "fine") == "fine\n"


def test_masterctl_finds_the_systems_socket(bare, private_machine):
    bare.start_master(socket=None)
    found = bare.spawn("masterctl", "agents", "--json", user="alice")
    assert (found.wait(), found.stdout) == (0, "[]\n")


def test_agents_in_separate_network_namespaces(bare, private_machine):
    def ip(*words):
        subprocess.run(["ip", *words], check=True)
    bare.start_master(ip=None)
    try:
        for n in (1, 2):
            ip("netns", "add", f"host{n}")
            ip("link", "add", f"to{n}", "type", "veth", "peer", "eth0", "netns", f"host{n}")
            ip("addr", "add", f"10.99.{n}.1/24", "dev", f"to{n}")
            ip("link", "set", f"to{n}", "up")
            ip("-n", f"host{n}", "addr", "add", f"10.99.{n}.2/24", "dev", "eth0")
            for device in ("lo", "eth0"):
                ip("-n", f"host{n}", "link", "set", device, "up")
            bare.start_agent(prefix=["nsenter", f"--net=/run/netns/host{n}"], ip=None, port=5051,
                             master=f"10.99.{n}.1:{bare.port}")
        hold = bare.hold()
        script = f"echo $MESOS_AGENT_ENDPOINT $(ip -4 -o addr show eth0); {hold.script}"
        run = bare.start_ctl("run", "-n", "2", "--cpus=4", "sh", "-c", script, user="alice")
        wait_for(lambda: len(hold.pids) == 2)
        hold.release()
        hold.release()
        assert run.wait() == 0
        assert sorted(re.findall(r"(\S+):5051 .* inet (\S+)/", run.stdout)) == [
            ("10.99.1.2", "10.99.1.2"), ("10.99.2.2", "10.99.2.2")]
    finally:
        for n in (1, 2):
            subprocess.run(["ip", "netns", "delete", f"host{n}"])


def test_mezzo_local_needs_no_options_and_cleans_up(bare, is_private):
    # Outside a private network, the usual ports may be somebody's.
    local = bare.spawn("mezzo-local", "--agents=3", *([] if is_private else ["--port=0"]))
    local.says("Ready")
    listed = bare.spawn("masterctl", "agents")
    listed.wait()
    assert sorted(re.findall(r"^(\S+):\d", listed.stdout, re.M)) == [
        "127.0.0.2", "127.0.0.3", "localhost"]
    hold = bare.hold()
    run = bare.spawn("masterctl", "run", "--", "sh", "-c", hold.script)
    assert hold.pid
    assert local.send(signal.SIGINT).wait() == 0
    assert run.wait() == 128 + signal.SIGTERM and not is_alive(hold.pid)
    assert local.stderr == ""
    gone = bare.spawn("masterctl", "agents")
    assert gone.wait() == 1 and "Start a cluster with `mezzo-local`" in gone.stderr


def test_mezzo_local_takes_resources_as_indented_json(bare):
    resources = '\n  [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 3}}]'
    work_dir = bare.path / "local"
    local = bare.spawn("mezzo-local", f"--work_dir={work_dir}", "--port=0",
                       f"--resources={resources}").says("Ready")
    bare.socket = work_dir / "master.sock"
    assert [agent["resources"]["cpus"] for agent in bare.list("agents")] == [3]
    assert local.send(signal.SIGTERM).wait() == 0


def test_mezzo_local_admits_only_its_own_user(bare, private_machine):
    work_dir = bare.path / "alices"
    local = bare.spawn("mezzo-local", f"--work_dir={work_dir}", user="alice").says("Ready")
    bare.socket = work_dir / "master.sock"
    assert bare.ok("run", "--", "id", "-un", user="alice") == "alice\n"
    for other in ("bob", "root"):
        assert "admits only the user who started it" in bare.fails("agents", user=other)
    assert local.send(signal.SIGTERM).wait() == 0
