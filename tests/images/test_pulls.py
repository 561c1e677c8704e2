"""Pulling images, and whose they are afterwards."""
import io
import json
import os
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import wait_for
from registry import LOGIN, Registry, entry, podman
from web import Executor, Http, dial, executor_info
from wire import make_task, mesos


def version(number):
    return [entry("version", f"{number}\n".encode())]


@pytest.fixture
def stalled(dock):
    """The registry takes connections and says nothing, until it is sent SIGCONT."""
    return dock.registry.process.send(signal.SIGSTOP)


def activities(cluster):
    return sorted(task.get("activity", "") for task in cluster.list("tasks"))


def test_an_image_is_pulled_again_only_by_force(dock):
    dock.image = dock.registry.push("app", version(1))
    assert dock.start().output("cat /version") == "1\n"
    dock.registry.push("app", version(2))
    assert dock.output("cat /version") == "1\n"
    assert dock.output("cat /version", dock.docker(force_pull_image=True)) == "2\n"
    dock.registry.push("app", version(3))
    uncached = dock.mesos()
    uncached["mesos"]["image"]["cached"] = False
    assert dock.output("cat /version", uncached) == "3\n"


def test_many_tasks_wait_visibly_for_one_pull(dock, stalled):
    cluster = dock.start().cluster
    run = cluster.start_ctl("run", "--user=alice", f"--image={dock.image}", "--pull", "-n", "4",
                            "--", "true")
    wait_for(lambda: [text.split()[0] for text in activities(cluster) if text] ==
             ["pulling"] + ["waiting"] * 3, "one pull")
    run.says(f"image {dock.image}")
    stalled.send(signal.SIGCONT)
    assert run.wait() == 0 and dock.registry.pulls("box") == 1


def test_a_pull_can_be_killed_and_gives_up_when_it_stalls(dock, stalled):
    dock.start().launch()
    wait_for(lambda: any("pulling" in text for text in activities(dock.cluster)), "the pull")
    status = dock.kill()
    assert (status.state, status.reason) == (mesos.TASK_KILLED,
                                             status.REASON_TASK_KILLED_DURING_LAUNCH)
    dock.agent.stop()
    dock.agent.start(fetcher_stall_timeout="3s")
    said = dock.refusal()
    assert f"pulling the image {dock.image}" in said and "no progress for 3s" in said
    stalled.send(signal.SIGCONT)
    dock.agent.stop()
    dock.agent.start(fetcher_stall_timeout="1mins")
    assert dock.output("echo fine") == "fine\n"


def test_a_pull_does_not_use_up_the_registration_timeout(dock, stalled):
    cluster = dock.start(executor_registration_timeout="2s", fetcher_stall_timeout="30s").cluster
    scheduler = dock.over_http()
    scheduler.launch_in(executor_info("echo up; sleep 300", container=dock.docker()), "a")
    # A stall is shown only after longer than that timeout.
    wait_for(lambda: any("stalled" in text for text in activities(cluster)), "the stall")
    stalled.send(signal.SIGCONT)
    wait_for(lambda: "up\n" in map(Path.read_text, dock.agent.work_dir.glob("sandb*/*/stdout")))
    assert Executor(scheduler, user="alice").next("LAUNCH").launch.task.task_id.value == "a"


def test_a_bad_name_is_the_task_s_fault_and_lists_no_host(dock):
    dock.cluster.start_master(blacklist_failures=2)
    dock.start()
    dock.cluster.start_agent(podman=None)
    scheduler, hosts = dock.scheduler, {}
    for number, (host, name) in enumerate([("node1", "nope"), ("node2", "box")] * 3):
        while host not in hosts:
            offer = scheduler.offer()
            hosts[offer.hostname] = offer
        offer = hosts.pop(host)
        scheduler.launch(offer, make_task(offer, f"t{number}", container=dock.docker(
            image=f"{dock.registry.address}/{name}")))
        status = dock.end(f"t{number}")
        assert status.state == (mesos.TASK_FINISHED if name == "box" else mesos.TASK_FAILED)
        assert name == "box" or "manifest unknown" in status.message
    assert dock.cluster.list("blacklist", "list") == []


@pytest.fixture
def private(dock, undo):
    server = Registry(dock.cluster.path / "private", is_private=True)
    undo.callback(server.close)
    dock.image = server.push("secret", version(7))
    server.config = json.dumps({"auths": {server.address: {"auth": LOGIN}},
                                "credHelpers": {server.address: "missing"}}).encode()
    return server


def test_each_way_to_log_in_to_a_registry(dock, private):
    dock.start()
    forced = dock.docker(force_pull_image=True)
    assert "authentication required" in dock.refusal("true", forced)
    with tarfile.open(dock.cluster.path / "login.tar.gz", "w:gz") as archive:
        info, data = entry(".docker/config.json", private.config)
        archive.addfile(info, io.BytesIO(data))
    assert dock.output(container=forced, command={"value": "cat /version", "uris": [
        {"value": f"{dock.cluster.path}/login.tar.gz"}]}) == "7\n"
    for login in ({"config": {"type": "VALUE", "value": {"data": private.config}}},
                  {"credential": {"principal": "reader", "secret": "secret"}}):
        container = dock.mesos(**login)
        container["mesos"]["image"]["cached"] = False
        assert dock.output("cat /version", container) == "7\n"
    for port in (dock.cluster.port, dock.agent.options["port"]):
        state = Http(dial(port, user="alice")).get("/state").body().decode()
        assert dock.image in state and '"config"' not in state.split('"frameworks"')[1]
        assert '"credential"' not in state.split('"frameworks"')[1]


def test_one_user_s_image_is_not_another_s_but_the_operator_s_is_for_all(dock, private, undo):
    cluster = dock.start().cluster
    home = cluster.path / "homes"
    (home / "alice/.docker").mkdir(parents=True)
    (home / "alice/.docker/config.json").write_bytes(b"\xef\xbb\xbf" + private.config + b"\r\n")
    subprocess.run(["mount", "--bind", home, "/home"], check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", "/home"], check=True)
    assert cluster.ok("run", f"--image={dock.image}", "cat", "/version", user="alice") == "7\n"
    [use] = dock.agent.work_dir.glob("images/61001/uses/[0-9a-f]*")
    assert "authentication required" in cluster.fails("run", f"--image={dock.image}", "--", "true",
                                                      user="bob")
    assert not podman("images", "--quiet") and os.stat(use.parents[2]).st_mode & 0o77 == 0

    podman("pull", "--quiet", "--creds=reader:secret", dock.image)
    undo.callback(podman, "rmi", "--all", "--force")
    podman("tag", dock.image, "localhost/site")
    for name in (dock.image, "site"):
        assert cluster.ok("run", f"--image={name}", "--", "cat", "/version", user="bob") == "7\n"


def test_a_full_disk_removes_the_images_that_are_not_in_use(dock):
    dock.start(disk_watch_interval="50ms")
    dock.running()
    # A successor of the image that is in use, which is left without a name.
    dock.registry.push("box", version(1))
    dock.output("true", dock.docker(force_pull_image=True))
    layers = dock.agent.work_dir / "images/61001/store/overlay"
    assert list(layers.glob("*/diff/version"))
    dock.agent.stop()
    dock.agent.start(gc_disk_headroom=1).process.says("unused image removed")
    assert not list(layers.glob("*/diff/version")) and list(layers.glob("*/diff/bin/busybox"))
    dock.kill("task1")
    wait_for(lambda: not layers.exists(), "the other image to go")


def test_what_a_failed_pull_leaves_is_removed(dock):
    dock.image = dock.registry.push("broken", [entry("a", type=tarfile.LNKTYPE, linkname="none")])
    assert "pull the image" in dock.start().refusal()
    layers = dock.agent.work_dir / "images/61001/store/overlay"
    assert list(layers.glob("*/diff/bin/busybox"))
    dock.agent.stop()
    dock.agent.start(gc_disk_headroom=1, disk_watch_interval="50ms")
    wait_for(lambda: not layers.exists(), "the layers to go")
