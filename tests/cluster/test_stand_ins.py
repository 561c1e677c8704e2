"""No other user can take the place of a daemon that is down. tests/vm shows it under systemd."""
import os
import pwd
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import SCRATCH, SOURCE
from harness import flags
from web import Http, Scheduler, dial, executor_info

pytestmark = pytest.mark.usefixtures("private_machine")

# Passes descriptors as systemd does: from 3 on, to the process that LISTEN_PID names.
ACTIVATE = """import fcntl, os, sys
fds = [fcntl.fcntl(int(fd), fcntl.F_DUPFD_CLOEXEC, 100) for fd in sys.argv[1].split(",")]
for fd in sys.argv[1].split(","):
    os.close(int(fd))
for index, fd in enumerate(fds):
    os.dup2(fd, 3 + index)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS=str(len(fds)))
os.execvp(sys.argv[2], sys.argv[2:])"""


def activate(daemon, *sockets):
    fds = [sock.fileno() for sock in sockets]
    daemon.process = daemon.cluster.spawn(sys.executable, "-c", ACTIVATE, ",".join(map(str, fds)),
                                          daemon.program, *flags(daemon.options), pass_fds=fds)
    return daemon.process.says(" started ")


def hold_port(port):
    return socket.create_server(("::", port), family=socket.AF_INET6, dualstack_ipv6=True)


def test_the_master_takes_passed_sockets_and_leaves_them_in_place(bare):
    master = bare.new_master(ip="127.0.0.2")
    with hold_port(bare.port) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(bare.socket))
        unix.listen()
        for _ in range(2):
            early = Http(dial(bare.port))
            assert "out of date" not in activate(master, unix, tcp).stderr
            assert early.get("/health").status == 200
            assert Http(dial(bare.port, "127.0.0.2")).get("/health").status == 200
            assert Http(dial(bare.port, "127.0.0.3")).is_closed()
            assert bare.list("agents") == []
            master.stop()


def test_the_settings_win_over_passed_sockets(bare):
    with hold_port(0) as tcp:
        activate(bare.new_master(), tcp).says("systemctl restart mezzo-master.socket")
        assert Http(dial(bare.port)).get("/health").status == 200


def test_no_task_inherits_a_passed_socket(bare):
    bare.start_master()
    agent = bare.new_agent()
    with hold_port(agent.options["port"]) as tcp:
        activate(agent, tcp).says("registered with")
        _, hold = bare.run_held(user="carol")
        agent.kill()
    hold_port(agent.options["port"]).close()
    agent.start()
    hold.release()


def test_the_generator_follows_the_settings(scratch):
    script = (SOURCE / "etc/socket-generator").read_text().replace(
        '"/usr/bin/mezzo-$daemon"', f'"{SCRATCH}/bin/mezzo-$daemon" --config={scratch}/$daemon')
    (scratch / "master").write_text("work_dir = /w\nport = 6050\nsocket = /run/50%.sock\n")
    (scratch / "agent").write_text("work_dir = /w\n")
    subprocess.run(["sh", "-c", script, "mezzo", scratch], check=True)
    assert [path.read_text().split()[1:] for path in sorted(scratch.glob("*.socket.d/*"))] == [
        ["ListenStream=", "ListenStream=5051"],
        ["ListenStream=", "ListenStream=6050", "ListenStream=/run/50%%.sock"]]


def start_executor(cluster, scheduler, name):
    """Returns the endpoint that it was given."""
    hold = cluster.hold()
    scheduler.launch_in(executor_info(hold.script, name), name)
    variables = Path(f"/proc/{hold.pid}/environ").read_text().split("\0")
    host, port = dict(v.split("=", 1) for v in variables if v)["MESOS_AGENT_ENDPOINT"].split(":")
    return host, int(port)


def test_only_root_can_hold_an_executor_s_endpoint(cluster):
    agent = cluster.agents[0]
    scheduler = Scheduler(cluster, connect=lambda: dial(cluster.port, user="carol"),
                          checkpoint=True)
    host, port = start_executor(cluster, scheduler, "worker")
    agent.kill()
    os.seteuid(pwd.getpwnam("dave").pw_uid)
    try:
        with pytest.raises(PermissionError):
            socket.create_server((host, port))
    finally:
        os.seteuid(0)
    cluster.start_agent()
    agent.start()
    state = Http(dial(port, host, user="carol")).get("/state").json()
    assert state["hostname"] == agent.options["hostname"]
