"""Singularity 1.5.0, driven through its own API."""
import json
from contextlib import suppress
from urllib.error import URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from harness import free_port, wait_for
from lan import HERE, give_machine, make_lan
from trio import QUICK_JVM, ZK_PORT, ZooKeeper

RESOURCES = {"cpus": 1, "memoryMb": 64, "diskMb": 10, "numPorts": 0}
OPENER = build_opener(ProxyHandler({}))


class Singularity:
    def __init__(self, stage, **mesos):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}/singularity"
        config = stage.cluster.path / "singularity.yaml"
        config.write_text(json.dumps({
            "server": {"type": "simple", "applicationContextPath": "/singularity",
                       "connector": {"type": "http", "bindHost": "127.0.0.1", "port": port},
                       "requestLog": {"appenders": []}},
            "mesos": {"master": f"{stage.cluster.host}:{stage.cluster.port}",
                      "frameworkName": "Singularity", "frameworkId": "Singularity",
                      "frameworkFailoverTimeout": 600, **mesos},
            "zookeeper": {"quorum": f"{HERE}:{ZK_PORT}", "zkNamespace": "singularity"},
            "ui": {"baseUrl": self.url}, "hostname": "localhost",
            # These only shorten its waits.
            "checkDeploysEverySeconds": 1, "checkSchedulerEverySeconds": 1,
            "cleanupEverySeconds": 1, "considerTaskHealthyAfterRunningForSeconds": 0,
            "healthcheckIntervalSeconds": 1, "startupIntervalSeconds": 1,
            "checkUsageEveryMillis": 2000}))
        config.chmod(0o644)
        home = stage.clients / "singularity"
        self.process = stage.spawn(home / "bin/java", *QUICK_JVM, "-Xmx512m", "-jar",
                                   next(home.glob("*.jar")), "server", config)

    def call(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}/api/{path}", data, {"Content-Type": "application/json"},
                          method=method)
        with OPENER.open(request, timeout=60) as response:
            return json.loads(response.read() or "null")

    def wait_for(self, path, pick=lambda answer: answer):
        """Until it knows, it answers with an error or with nothing."""
        def probe():
            assert self.process.popen.poll() is None, self.process.stdout[-4000:]
            with suppress(URLError):
                return pick(self.call(path))
        return wait_for(probe, path, patience=120)

    def deploy(self, request, **deploy):
        self.call("requests", request)
        self.call("deploys", {"deploy": {"requestId": request["id"], "id": "1", **deploy}})
        result = self.wait_for(f"history/request/{request['id']}/deploy/1",
                               lambda history: history.get("deployResult"))
        assert result["deployState"] == "SUCCEEDED", result

    def read(self, task, name):
        return self.wait_for(f"sandbox/{task}/read?path={name}&offset=0&length=1000",
                             lambda chunk: chunk["data"])


def on_one_host(stage, undo):
    """It names root, as it does by default, which then means the user who runs it."""
    stage.cluster.start_master(root_submissions="false")
    stage.cluster.start_agent(hostname="localhost", port=5051, root_submissions="false")
    return Singularity(stage)


def on_four_hosts(stage, undo):
    """It has no credentials for an agent's files, so it must be anonymous to the master too."""
    cluster = stage.cluster
    cluster.host = "10.98.0.20"
    master = cluster.new_master(ip=cluster.host, hostname=cluster.host, root_submissions="false",
                                plain_http_from=f"{HERE}/32")
    give_machine(master, 20, undo).start()
    for number in 21, 22:
        host = f"10.98.0.{number}"
        agent = cluster.new_agent(hostname=host, ip=host, port=5051, root_submissions="false")
        give_machine(agent, number, undo).start()
    return Singularity(stage, frameworkUser="alice")


@pytest.mark.parametrize("start", [on_one_host, on_four_hosts])
def test_a_service_and_an_on_demand_task_with_sandboxes_and_statistics(stage, undo, start):
    make_lan(undo)
    ZooKeeper(stage.cluster).launch()
    cluster, singularity = stage.cluster, start(stage, undo)
    hosts = [agent.options["hostname"] for agent in cluster.agents]
    singularity.wait_for("agents", lambda agents: len(agents) == len(hosts))

    singularity.deploy(
        {"id": "web", "requestType": "SERVICE", "instances": len(hosts),
         "agentPlacement": "SEPARATE"},
        command="id -un | tee index.html; exec python3 -m http.server $PORT0",
        healthcheck={"uri": "/index.html"},
        resources={**RESOURCES, "numPorts": 1})
    tasks = {task["id"]: task for task in cluster.list("tasks")}
    assert sorted((task["hostname"], task["user"], task["state"]) for task in tasks.values()) == [
        (host, "alice", "TASK_RUNNING") for host in hosts]
    for task in tasks:
        assert singularity.read(task, "index.html") == "alice\n"
        files = singularity.call(f"sandbox/{task}/browse?path=")["files"]
        assert {"index.html", "stdout", "stderr"} <= {file["name"] for file in files}
        statistics = singularity.wait_for(f"tasks/task/{task}/statistics")
        assert (statistics["cpusLimit"], statistics["memLimitBytes"]) == (1, 64 << 20)
        assert statistics["memRssBytes"] > 0

    # It ends at once, so its sandbox must be found after its end.
    singularity.deploy({"id": "sum", "requestType": "ON_DEMAND"}, command="/usr/bin/expr",
                       arguments=["expr", "6", "*"], shell=False, resources=RESOURCES)
    singularity.call("requests/request/sum/run", {"runId": "first", "commandLineArgs": ["7"]})
    run = singularity.wait_for("history/request/sum/run/first")
    assert run["lastTaskState"] == "TASK_FINISHED"
    assert singularity.read(run["taskId"]["id"], "stdout") == "42\n"
    assert "Couldn't find matching executor" not in singularity.process.stdout

    singularity.call("requests/request/web", {}, "DELETE")
    cluster.wait_until_idle()
    assert sorted(task["state"] for task in cluster.list("tasks")) == [
        "TASK_FINISHED", *["TASK_KILLED"] * len(hosts)]
