"""Frameworks whose tasks are in container images."""
import json
import shutil
import socket
import uuid

import pytest

from harness import wait_for
from registry import leftovers
from stock_image import debian_entries, lend_ids
from test_clients import last_json, leaves_nothing_behind
from web import Http, Scheduler, dial
from wire import make_task, mesos, ports, scalar


def start_godocker(stage, registry, mode, user, script):
    """Like GoDocker, it leaves the job's directory open to the account that the job makes."""
    home = stage.cluster.path / "job"
    home.mkdir()
    shutil.chown(home, user)
    home.chmod(0o777)
    (home / "cmd.sh").write_text(f"#!/bin/bash\nid -un; id -G\n{script}\n")
    (home / "cmd.sh").chmod(0o755)
    shutil.chown(home / "cmd.sh", user)
    return home, stage.cluster.spawn(
        stage.clients / "pymesos/bin/python", stage.jobs / "mesoshttp_godocker.py",
        f"http://127.0.0.1:{stage.cluster.port}", registry.push("job", debian_entries()), home,
        mode, user=user, env={"PYTHONUNBUFFERED": "1"})


def finish_godocker(cluster, home, job, owner):
    """Returns what the job printed after its identity."""
    assert job.wait() == 0 and last_json(job)[0] == "TASK_FINISHED"
    name, groups, *rest = (home / "god.log").read_text().splitlines()
    assert (name, groups) == ("bob", "61002 61102")
    assert {file.owner() for file in home.iterdir()} == {owner} and (home / "god.info").exists()
    leaves_nothing_behind(cluster)
    assert [leftovers(agent) for agent in cluster.agents] == [[], []]
    return rest


@pytest.mark.parametrize("allowed, owner", [("user=root", "bob"), (None, "alice")])
def test_godocker_s_job_in_a_docker_container(registry, stage, undo, allowed, owner):
    """Where root is not allowed, the image's bob is one of alice's subordinate ids."""
    cluster = stage.start(podman=None, container_allow=allowed)
    lend_ids(cluster.path, undo)
    home, job = start_godocker(stage, registry, "docker", "alice", "nc -l -p 22 -e id -un")
    [inspected] = last_json(job.says("NetworkSettings"))
    port = int(inspected["NetworkSettings"]["Ports"]["22/tcp"][0]["HostPort"])

    def answer():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0 and sock.makefile().read()
    assert wait_for(answer, "the mapped port") == "bob\n"
    assert finish_godocker(cluster, home, job, owner) == []


def test_godocker_s_job_with_a_gpu(registry, stage):
    cluster = stage.start(master={"root_submissions": "true"}, root_submissions="true", podman=None,
                          gpu_devices="/dev/zero")
    home, job = start_godocker(stage, registry, "unified", "root", "echo $CUDA_VISIBLE_DEVICES")
    assert finish_godocker(cluster, home, job, "bob") == ["0"]


class LikeCompose(Scheduler):
    """Makes the calls that mesos-compose 1.2.0 makes for a service with `ulimits` and `cap_drop`.
    It stands in for that program, which these tests do not install."""

    def __init__(self, cluster):
        super().__init__(cluster, connect=lambda: dial(cluster.port, user="alice"),
                         headers={"Authorization": "Basic Og==", "Accept": None}, name="mc",
                         user="alice", role="mc", checkpoint=True, failover_timeout=5000,
                         capabilities=[{"type": "GPU_RESOURCES"}])

    def ask(self, path):
        return Http(dial(self.cluster.port, user="alice")).post(
            path, b"", {"Authorization": "Basic Og=="}).json()

    def add_replica(self, image, port, site):
        name = f"site_web.{uuid.uuid4()}.0"
        self.call("REVIVE")
        offer = self.offer()
        source = {"type": "DOCKER_VOLUME", "docker_volume": {"name": str(site), "driver": "local"}}
        self.launch(offer, make_task(
            offer, name, command={"shell": False}, resources=[
                scalar("cpus", 0.1), scalar("mem", 50), scalar("disk", 1000), scalar("gpus", 0),
                ports((port, port))],
            container={"type": "DOCKER", "hostname": str(uuid.uuid4()),
                       "linux_info": {"effective_capabilities": {"capabilities": ["NET_RAW"]}},
                       "network_infos": [{"name": "default"}],
                       "volumes": [{"container_path": "/www", "mode": "RO", "source": source}],
                       "docker": {"image": image, "network": "USER", "privileged": False,
                                  "parameters": [{"key": "ulimit", "value": "memlock=-1:-1"},
                                                 {"key": "ulimit", "value": "nofile=1024:512"}],
                                  "force_pull_image": True, "port_mappings": [
                                      {"host_port": port, "container_port": 80,
                                       "protocol": "tcp"}]}}))
        status = self.until(name, "TASK_RUNNING")
        assert status.agent_id.value in json.dumps(self.ask(f"/slaves/{status.agent_id.value}"))
        [task] = self.ask(f"/tasks/?task_id={name}&framework_id={self.id.value}")["tasks"]
        [shown] = [each for each in task["statuses"] if each["state"] == "TASK_RUNNING"]
        self.call("SUPPRESS")
        network = shown["container_status"]["network_infos"][0]
        return status, network["ip_addresses"][0]["ip_address"]

    def remove_replica(self, status):
        self.call("KILL", kill={"task_id": status.task_id, "agent_id": status.agent_id})
        assert self.update(status.task_id.value).state == mesos.TASK_KILLED


def serves(host, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        if probe.connect_ex((host, port)) != 0:
            return False
    return Http(dial(port, host)).get("/index.html").text == "page\n"


def test_the_calls_of_mesos_compose_start_scale_and_stop_a_service(registry, stage):
    cluster = stage.start(podman=None)
    (cluster.path / "index.html").write_text("page\n")
    image = registry.push("web", Cmd=["httpd", "-f", "-h", "/www"])
    compose = LikeCompose(cluster)
    replicas = {port: compose.add_replica(image, port, cluster.path)
                for port in (31001, 31002, 31003)}
    assert len({address for _, address in replicas.values()}) == 3
    for port, (_, address) in replicas.items():
        wait_for(lambda: serves(address, 80) and serves("127.0.0.1", port), "the replica")
    for port in (31003, 31002, 31001):
        compose.remove_replica(replicas.pop(port)[0])
        assert not serves("127.0.0.1", port) and all(serves("127.0.0.1", p) for p in replicas)
    assert [leftovers(agent) for agent in cluster.agents] == [[], []]
