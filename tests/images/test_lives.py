"""A container is a task like any other: its limits, its checks, and its ends."""
import json
import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from harness import children_of, is_alive, parent_of, wait_for
from registry import leftovers, podman
from test_limits import MIB, cgroup_of, knob
from web import Http, dial
from wire import mesos, ports, scalar

SIZE = [scalar("cpus", 1), scalar("mem", 64), ports((31000, 31001))]
SERVE = "echo page >/tmp/index.html; httpd -p 80 -h /tmp"
HEALTH = {"delay_seconds": 0, "interval_seconds": 0.05, "grace_period_seconds": 0,
          "consecutive_failures": 10 ** 6}


def serving(dock, **more):
    return dock.running(SERVE, dock.docker(
        network="BRIDGE", port_mappings=[{"host_port": 31001, "container_port": 80}],
        more={"hostname": "web"}), resources=SIZE, **more)


def page(host, port):
    return Http(dial(port, host)).get("/index.html").text


def test_a_bridged_container_has_an_address_and_mapped_ports(dock):
    status = serving(dock.start())
    [network] = status.container_status.network_infos
    address = network.ip_addresses[0].ip_address
    assert address.startswith("10.88.") and network.port_mappings[0].host_port == 31001
    assert page(address, 80) == page("127.0.0.1", 31001) == "page\n"
    [inspected] = json.loads(status.data)
    assert inspected["NetworkSettings"] == {"IPAddress": address, "Ports": {
        "80/tcp": [{"HostIp": "0.0.0.0", "HostPort": "31001"}]}}
    assert podman("ps", "--quiet", "--no-trunc") == inspected["Id"] + "\n"
    dock.cluster.master.kill()
    dock.cluster.master.start()
    [task] = dock.cluster.list("tasks")
    assert (task["address"], task["image"]) == (address, dock.image)
    assert address in Http(dial(dock.cluster.port)).get("/tasks").body().decode()


def test_the_host_s_network_and_none(dock):
    dock.start()
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"nc 127.0.0.1 {server.getsockname()[1]} -e true 2>&1 && echo reached; true"
        assert dock.output(script) == "reached\n"
        assert "refused" in dock.output(script, dock.docker(network="NONE"))


def test_limits_statistics_and_an_explained_memory_kill(dock, confined):
    dock.start(isolation=None)
    status = dock.running("head -c 9000000 /dev/zero >/dev/shm/x", resources=SIZE)
    init = status.container_status.executor_pid
    for pid in (init, *children_of(init)):
        assert cgroup_of(pid).name == dock.sandbox().name
    assert knob(init, "memory.limit_in_bytes") == 64 * MIB
    wait_for(lambda: children_of(children_of(init)[0]), "the shell's child")
    [shown] = Http(dial(dock.agent.options["port"])).get("/containers").json()
    assert shown["statistics"]["processes"] == 2
    assert shown["statistics"]["mem_limit_bytes"] == 64 * MIB
    dock.kill()
    assert dock.scheduler.outcome.peak_memory_bytes > 9000000
    status = dock.end(dock.launch("awk 'BEGIN { for (x = 1; 1; x = x x); }'; sleep 300", mem=48))
    assert status.reason == status.REASON_CONTAINER_LIMITATION_MEMORY
    assert "the limit is 48M" in status.message and "The kernel killed awk" in status.message
    assert "conmon" not in status.message


def test_a_kill_keeps_to_its_policy(dock):
    dock.start()
    dock.running("trap 'echo bye; exit 3' TERM", kill_policy={"grace_period": {
        "nanoseconds": 300 * 10 ** 9}})
    assert "exited with status 3; killed" in dock.kill().message and "bye" in dock.log()
    dock.running(kill_policy={"grace_period": {"nanoseconds": 300 * 10 ** 9}})
    assert "signal Terminated" in dock.kill().message
    dock.running("trap '' TERM", kill_policy={"grace_period": {"nanoseconds": 10 ** 8}})
    assert "signal Killed" in dock.kill().message
    status = dock.end(dock.launch("sleep 300", max_completion_time={"nanoseconds": 10 ** 8}))
    assert status.reason == status.REASON_MAX_COMPLETION_TIME_REACHED
    assert dock.output("sleep 300 & echo left") == "left\n"
    assert 0 < dock.scheduler.outcome.peak_memory_bytes < 10 * MIB


@pytest.mark.parametrize("check", [
    {"type": "HTTP", "http": {"port": 80, "path": "/index.html"}},
    {"type": "TCP", "tcp": {"port": 80}},
    {"type": "COMMAND", "command": {"value": (
        'test "$(id -u) $(hostname) $FROM $PWD" = "61001 web image /work" && pidof httpd && '
        "grep -q 'CapBnd:.0*$' /proc/self/status && grep -q 'NoNewPrivs:.1' /proc/self/status")}}],
    ids=lambda check: check["type"])
def test_a_health_check_runs_inside(dock, check):
    dock.image = dock.registry.push("checked", Env=["FROM=image"], WorkingDir="/work")
    init = serving(dock.start(), health_check={**HEALTH, **check}).container_status.executor_pid
    while not dock.scheduler.until(dock.name, "TASK_RUNNING").healthy:
        pass
    for pid in children_of(init):
        if Path(f"/proc/{pid}/cmdline").read_text().startswith("httpd"):
            os.kill(pid, signal.SIGKILL)
    while dock.scheduler.until(dock.name, "TASK_RUNNING").healthy:
        pass


def test_a_container_outlives_its_agent(dock):
    before = serving(dock.start()).container_status
    dock.agent.kill()
    assert page("127.0.0.1", 31001) == "page\n"
    dock.agent.start()
    assert is_alive(before.executor_pid)
    status = dock.kill()
    assert status.state == mesos.TASK_KILLED
    assert status.container_status.network_infos == before.network_infos
    assert leftovers(dock.agent) == []


@pytest.mark.parametrize("victims", ["task", "init", "helper", "shim", "monitor task",
                                     "agent launcher shim helper monitor"])
def test_kill_9_leaves_nothing_behind(dock, victims):
    init = serving(dock.start()).container_status.executor_pid
    monitor = parent_of(init)
    shim = parent_of(monitor)
    pids = {"task": children_of(init)[0], "init": init, "monitor": monitor, "shim": shim,
            "helper": children_of(shim)[0], "launcher": parent_of(shim),
            "agent": dock.agent.process.pid}
    for victim in victims.split():
        with suppress(ProcessLookupError):
            os.kill(pids[victim], signal.SIGKILL)
    if "agent" in victims:
        dock.agent.process.wait()
        dock.agent.start()
    status = dock.end()
    assert status.state == mesos.TASK_FAILED
    assert ("mezzo-shim" if "shim" in victims else "signal Killed") in status.message
    assert leftovers(dock.agent) == [] and not is_alive(init)
    wait_for(lambda: not is_alive(monitor), "podman's monitor to end")
    socket.create_server(("", 31001)).close()


@pytest.mark.parametrize("step", ["create", "init", "start"])
@pytest.mark.parametrize("how", ["KILL", "shim"])
def test_an_end_in_the_middle_of_the_start_leaves_nothing_behind(dock, step, how):
    hold, program = dock.cluster.hold(), dock.cluster.path / "podman"
    program.write_text(f"""#!/bin/sh
        case " $* " in *" {step} "*) ({hold.script}) >/dev/null;; esac; exec podman "$@"\n""")
    program.chmod(0o755)
    dock.start(podman=program).launch("sleep 300", dock.docker(
        network="BRIDGE", port_mappings=[{"host_port": 31001, "container_port": 80}]),
        resources=SIZE)
    helper = parent_of(parent_of(hold.pid))
    if how == "shim":
        os.kill(parent_of(helper), signal.SIGKILL)
    else:
        dock.scheduler.call("KILL", kill={"task_id": {"value": dock.name}})
    wait_for(lambda: not is_alive(helper), "the start to be cut short")
    hold.release()
    assert dock.end().state == (mesos.TASK_FAILED if how == "shim" else mesos.TASK_KILLED)
    assert leftovers(dock.agent) == []


def test_a_removal_that_failed_is_tried_again(dock):
    program, broken = dock.cluster.path / "podman", dock.cluster.path / "broken"
    program.write_text(f'#!/bin/sh\n[ $1 = rm -a -e {broken} ] && exit 1; exec podman "$@"\n')
    program.chmod(0o755)
    broken.touch()
    dock.start(podman=program, disk_watch_interval="50ms").output()
    dock.agent.process.says("container not removed")
    broken.unlink()
    wait_for(lambda: not leftovers(dock.agent), "the removal")
