"""Frameworks whose tasks are in container images."""
import json
import shutil
import socket
import uuid

from harness import wait_for
from registry import leftovers
from test_clients import last_json, leaves_nothing_behind
from web import Http, Scheduler, dial
from wire import make_task, mesos, ports, scalar


def test_mesoshttp_runs_a_task_shaped_as_godocker_s(registry, stage):
    cluster = stage.start(podman=None, gpu_devices="/dev/zero",
                          resources="cpus:2;mem:1024;ports:[31000-31009]")
    home = cluster.path / "job"
    home.mkdir()
    shutil.chown(home, "alice")
    (home / "cmd.sh").write_text('#!/bin/sh\nnc -l -p 22 -e sh -c "id -un; echo '
                                 '$CUDA_VISIBLE_DEVICES" && echo ok >/mnt/go-docker/done\n')
    (home / "cmd.sh").chmod(0o755)
    job = stage.spawn(stage.clients / "pymesos/bin/python", stage.jobs / "mesoshttp_godocker.py",
                      f"http://127.0.0.1:{cluster.port}", registry.push("job"), home)
    [inspected] = last_json(job.says("NetworkSettings"))
    port = int(inspected["NetworkSettings"]["Ports"]["22/tcp"][0]["HostPort"])

    def answer():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0 and sock.makefile().read()
    assert wait_for(answer, "the mapped port") == "alice\n0\n"
    assert job.wait() == 0 and last_json(job)[0] == "TASK_FINISHED"
    assert (home / "done").read_text() == "ok\n"
    leaves_nothing_behind(cluster)
    assert [leftovers(agent) for agent in cluster.agents] == [[], []]


class LikeCompose(Scheduler):
    """Makes the calls that mesos-compose 1.2.0 makes for a service with the default settings. It
    stands in for that program, which these tests do not install."""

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
            container={"type": "DOCKER", "hostname": str(uuid.uuid4()), "linux_info": {},
                       "network_infos": [{"name": "default"}],
                       "volumes": [{"container_path": "/www", "mode": "RO", "source": source}],
                       "docker": {"image": image, "network": "USER", "privileged": False,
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
