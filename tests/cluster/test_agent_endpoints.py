"""The agent's endpoints and its operator API: their shapes, and who may see what."""
import base64
import ctypes
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

import agent_pb2 as api
import pytest
from google.protobuf import json_format

from harness import ME, wait_for
from test_limits import MIB, holding
from test_task_groups import launch_group
from web import (JSON, PROTOBUF, Executor, Http, Response, Scheduler, dial, encode, executor_info,
                 request_bytes)
from wire import Connection, dial_tls, make_task, mesos, ports, scalar

MARKER = "marker-5ec7e7"


class Reply(Response):
    """With its body as bytes, however that was framed."""

    def __init__(self, reader, whole=True):
        self.reader = reader
        self.status = int(reader.readline().split()[1])
        self.headers = dict(line.decode().rstrip().split(": ", 1)
                            for line in iter(reader.readline, b"\r\n"))
        self.body = reader.read(int(self.headers.get("Content-Length", 0)))
        if whole and "Transfer-Encoding" in self.headers:
            self.body = b"".join(self.chunks())
        self.text = self.body.decode(errors="replace")

    def chunks(self):
        while size := int(self.reader.readline(), 16):
            yield self.reader.read(size + 2)[:-2]


class Reader:
    """One caller of one agent, with a new connection for each request."""

    def __init__(self, agent, headers=(), connect=dial, **how):
        self.connect, self.headers = lambda: connect(agent.options["port"], **how), dict(headers)

    def send(self, target, body=b"", method="GET", headers=()):
        http = Http(self.connect())
        http.sock.sendall(request_bytes(target, body, method, {**self.headers, **dict(headers)}))
        return http

    def ask(self, *request):
        http = self.send(*request)
        try:
            return Reply(http.reader)
        finally:
            http.close()

    def get(self, route, **query):
        return self.ask(f"{route}?{urlencode(query)}")

    def json(self, route, **query):
        reply = self.get(route, **query)
        assert (reply.status, reply.headers["Content-Type"]) == (200, JSON), reply
        return json.loads(reply.body)

    def post(self, kind, media=PROTOBUF, **body):
        return self.ask("/api/v1", encode(api.Call(type=kind, **body), media), "POST",
                        {"Content-Type": media, "Accept": media})

    def call(self, kind, media=PROTOBUF, **body):
        reply = self.post(kind, media, **body)
        assert (reply.status, reply.headers["Content-Type"]) == (200, media), reply
        response = api.Response.FromString(reply.body) if media == PROTOBUF else \
            json_format.Parse(reply.body, api.Response())
        assert response.IsInitialized() and api.Response.Type.Name(response.type) == kind
        assert response.HasField(kind.lower())
        return getattr(response, kind.lower())

    def executors(self):
        state = self.json("/state")
        return {executor["id"]: executor
                for framework in state["frameworks"] + state["completed_frameworks"]
                for executor in framework["completed_executors"] + framework["executors"]}


def scheduler_of(cluster, user):
    pem = cluster.issue(user)
    return Scheduler(cluster, connect=lambda: dial(cluster.port, cluster.host, pem=pem))


def start_task(scheduler, name="task", prelude="", **more):
    """Returns once it has got past `prelude`."""
    hold, offer = scheduler.cluster.hold(), scheduler.offer()
    task = make_task(offer, name, **more)
    task.command.value = prelude + hold.script
    scheduler.launch(offer, task)
    hold.run_id = scheduler.until(name, "TASK_RUNNING").container_status.container_id.value
    hold.sandbox = scheduler.cluster.agents[0].work_dir / "sandboxes" / hold.run_id
    assert hold.pid
    return hold


def dial_from_afar(port, **how):
    """From the master's network namespace, where a socket stays once it has been made."""
    setns = ctypes.CDLL(None).setns
    with open("/proc/thread-self/ns/net") as near, open("/run/netns/far") as far:
        assert setns(far.fileno(), 0) == 0
        try:
            return dial(port, "10.99.0.1", **how)
        finally:
            assert setns(near.fileno(), 0) == 0


def dial_without_account(port):
    os.seteuid(61999)
    return dial(port)


def foreign_certificate(cluster):
    path = cluster.path / "foreign.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=olga",
                    "-addext", "subjectAltName=URI:mezzo:operator:olga", "-keyout", path,
                    "-out", path], check=True, capture_output=True)
    return path


# ---- Who may call what. The task is alice's.

ANYONE, USERS, OWNER, OPERATORS = range(4)
AFAR = {"connect": dial_from_afar}

# What each caller counts as, how it calls, and what it is told if it is not let in.
CALLERS = {
    "the owner": (OWNER, lambda cluster: {"user": "alice"}),
    "the owner over TLS": (OWNER, lambda cluster: {"user": "alice", "tls": True}),
    "the owner's certificate": (OWNER, lambda cluster: {"pem": cluster.issue("alice"), **AFAR}),
    "another user": (USERS, lambda cluster: {"user": "bob"}),
    "root": (USERS, lambda cluster: {}),
    "another's certificate on the owner's socket": (
        USERS, lambda cluster: {"pem": cluster.issue("bob"), "user": "alice"}),
    "an operator": (
        OPERATORS, lambda cluster: {"pem": cluster.issue("olga", "--operator"), **AFAR}),
    "an operator's proxy": (USERS, lambda cluster: {
        "pem": cluster.issue("olga", "--operator"), "headers": {"Via": "1.1 proxy"}}),
    "a stranger": (ANYONE, lambda cluster: AFAR, "masterctl cert issue"),
    "a stranger over TLS": (ANYONE, lambda cluster: {"tls": True, **AFAR}, "its own host"),
    "a uid without an account": (
        ANYONE, lambda cluster: {"connect": dial_without_account}, "uid 61999 has no name"),
    "an agent": (ANYONE, lambda cluster: {"pem": cluster.agents[0].work_dir / "tls/agent.pem"},
                 "an agent's certificate"),
    "another CA's operator": (ANYONE, lambda cluster: {
        "pem": foreign_certificate(cluster), "user": "alice"}, "this cluster's CA"),
    "a web page": (ANYONE, lambda cluster: {
        "user": "alice", "headers": {"Origin": "http://evil.example"}}, "web page"),
    "a rebound name": (ANYONE, lambda cluster: {
        "user": "alice", "headers": {"Host": "evil.example"}}, "not a name of this host"),
    "a local proxy": (ANYONE, lambda cluster: {
        "user": "alice", "headers": {"X-Forwarded-For": "10.0.0.1"}}, "proxy"),
}

# Who is the least that may make each request, and the status that it then gets.
REQUESTS = {
    **dict.fromkeys(["/health", "/version"], (ANYONE, 200)),
    **dict.fromkeys(["/state", "/state.json", "/flags", "/monitor/statistics", "/containers",
                     "/monitor/statistics.json", "/metrics", "/metrics/snapshot", "/files/debug",
                     "/files/debug.json"], (USERS, 200)),
    **dict.fromkeys(["/files/browse", "/files/browse.json", "/files/read", "/files/read.json",
                     "/files/download", "/files/download.json", "LIST_FILES", "READ_FILE"],
                    (OWNER, 200)),
    **dict.fromkeys(["GET_HEALTH", "GET_FLAGS", "GET_VERSION", "GET_METRICS", "GET_LOGGING_LEVEL",
                     "GET_STATE", "GET_CONTAINERS", "GET_FRAMEWORKS", "GET_EXECUTORS", "GET_TASKS",
                     "GET_OPERATIONS", "GET_AGENT", "GET_RESOURCE_PROVIDERS"], (USERS, 200)),
    "SET_LOGGING_LEVEL": (OPERATORS, 200),
    "UNKNOWN": (USERS, 400),
    **dict.fromkeys([
        *(f"{verb}_{kind}CONTAINER" for verb in ("LAUNCH", "WAIT", "KILL", "REMOVE")
          for kind in ("", "NESTED_")),
        *(f"{verb}_RESOURCE_PROVIDER_CONFIG" for verb in ("ADD", "UPDATE", "REMOVE")),
        "LAUNCH_NESTED_CONTAINER_SESSION", "ATTACH_CONTAINER_INPUT", "ATTACH_CONTAINER_OUTPUT",
        "MARK_RESOURCE_PROVIDER_GONE", "PRUNE_IMAGES"], (USERS, 501)),
}


def every_request(reader, path):
    """Each row of the table in both of its forms, with the reply."""
    arguments = {"list_files": {"path": path}, "read_file": {"path": path, "offset": 0},
                 "get_containers": {"show_nested": True},
                 "set_logging_level": {"level": 1, "duration": {"nanoseconds": 10 ** 11}}}
    for name in REQUESTS:
        if name.startswith("/"):
            for prefix in ("", "/slave(1)"):
                yield name, reader.get(prefix + name, path=path, offset=0)
            continue
        body = {key: value for key, value in arguments.items() if key == name.lower()}
        for media in (JSON, PROTOBUF):
            yield name, reader.post(name, media, **body)


def test_the_table_has_every_route_and_call(cluster):
    routes = Reader(cluster.agents[0]).get("/nothing").text.strip().partition("it serves ")[2]
    assert {*REQUESTS, "/api/v1", "/api/v1/executor"} == {*routes.split(", "),
                                                          *api.Call.Type.keys()}


@pytest.mark.parametrize("caller", CALLERS)
def test_each_caller_gets_what_the_table_says(private_machine, bare, caller):
    rank, how, *refusal = CALLERS[caller]
    bare.start_remote_master()
    agent = bare.start_agent(ip="10.99.0.1")
    hold = start_task(scheduler_of(bare, "alice"), prelude="echo private >note; ")
    reader = Reader(agent, **how(bare))
    for name, reply in every_request(reader, f"{hold.sandbox}/note"):
        needed, status = REQUESTS[name]
        assert reply.status == (status if rank >= needed else 403), (name, reply)
        if rank < needed and refusal:
            assert refusal[0] in reply.text, name
        if reply.status == 501:
            assert any(feature in reply.text for feature in (
                "nested containers", "attaching to", "resource providers", "pruning images"))
    if rank >= USERS:
        assert bool(reader.json("/files/debug")) == (rank >= OWNER)


def test_an_executor_cannot_be_spoken_for_with_a_certificate(cluster):
    reply = Reader(cluster.agents[0], pem=cluster.issue(ME)).ask("/api/v1/executor", b"{}", "POST")
    assert reply.status == 403 and "without a certificate" in reply.text


def test_frames_are_refused_with_the_way_forward(cluster):
    caller = Connection(dial_tls(cluster.agents[0].options["port"]), greet=False)
    assert "call the master" in caller.last_words().message


def test_a_certificate_that_expires_ends_its_connections_rights(cluster):
    http = Http(dial(cluster.agents[0].options["port"], pem=cluster.issue(ME, "--for=4s")))
    assert http.get("/flags").status == 200
    wait_for(lambda: "expired" in http.get("/flags").text, "the refusal")


def test_secrets_reach_no_log_and_no_reply_and_commands_only_their_user(private_machine, bare):
    bare.start_master(logging_level="DEBUG")
    agent = bare.start_agent(logging_level="DEBUG",
                             executor_environment_variables=json.dumps({"KEY": MARKER}))
    scheduler, waiting = scheduler_of(bare, "alice"), bare.hold()
    environment = {"variables": [{"name": "SECRET", "value": MARKER}]}
    hold = start_task(
        scheduler, prelude=": own-words; cat $MEZZO_TASK_CREDENTIAL >note; ", data=MARKER.encode(),
        command={"environment": environment},
        health_check={"command": {"value": ": own-words", "environment": environment}})
    scheduler.launch_in(executor_info("", data=MARKER.encode(), command={
        "value": f": own-words; {waiting.script}", "environment": environment}), "guest",
        data=MARKER.encode())
    executor = Executor(scheduler, user="alice")
    executor.next("LAUNCH")
    executor.report("guest", "TASK_RUNNING", data=MARKER.encode(), message=MARKER)
    credential = (hold.sandbox / "note").read_text().partition(":")[2].partition("@")[0]
    secrets = [MARKER, base64.b64encode(MARKER.encode()).decode()[:16], credential,
               agent.options["join_token"]]

    def everything(user, file):
        return "".join(reply.text for _, reply in
                       every_request(Reader(agent, user=user), f"{hold.sandbox}/{file}"))
    own, others = everything("alice", "stdout"), everything("bob", "note")
    assert "own-words" in own and "own-words" not in others and "guest" in others
    for text in (own, others, agent.process.stderr, bare.master.process.stderr):
        assert not [secret for secret in secrets if secret in text]


def test_an_operator_turns_debugging_on_for_a_while(cluster):
    reader = Reader(cluster.agents[0], pem=cluster.issue("olga", "--operator"))
    assert "needs `set_logging_level`" in reader.post("SET_LOGGING_LEVEL").text
    for level, seconds, expected in ((1, 100, 1), (0, 100, 0), (1, 100, 1), (3, 0, 0)):
        reader.post("SET_LOGGING_LEVEL", set_logging_level={
            "level": level, "duration": {"nanoseconds": seconds * 10 ** 9}})
        assert reader.call("GET_LOGGING_LEVEL").level == expected
    cluster.agents[0].process.says("by=olga")


# ---- Shapes

def test_state_names_the_host_of_a_master_given_as_a_mesos_pid(bare):
    bare.start_master()
    agent = bare.start_agent(master=f"master@127.0.0.1:{bare.port}")
    assert Reader(agent).json("/state")["master_hostname"] == "127.0.0.1"


def test_state_has_the_shape_that_exporters_and_log_viewers_read(bare):
    bare.start_master()
    agent = bare.start_agent(resources="cpus:4;cpus(web):2;mem:1024;disk:9;ports:[31000-31009]",
                             attributes="rack:a;level:2")
    scheduler, reader = Scheduler(bare, name="shop"), Reader(agent)
    labels = [{"key": "team", "value": "red"}]
    hold = start_task(scheduler, labels={"labels": labels},
                      resources=[scalar("cpus", 1.5), scalar("mem", 32), ports((31001, 31002))])
    state = reader.json("/slave(1)/state")
    held = {"cpus": 1.5, "gpus": 0, "mem": 32, "disk": 0, "ports": "[31001-31002]"}
    assert state.items() >= {
        "id": bare.list("agents")[0]["id"], "hostname": "node1", "version": "1.11.0",
        "pid": f"slave(1)@127.0.0.1:{agent.options['port']}", "master_hostname": "127.0.0.1",
        "attributes": {"rack": "a", "level": 2, "images": "none"}, "resource_providers": [],
        "resources": {"cpus": 6, "gpus": 0, "mem": 1024, "disk": 9, "ports": "[31000-31009]"},
        "unreserved_resources_allocated": held, "reserved_resources_allocated": {},
        "completed_frameworks": [], "flags": reader.json("/flags")["flags"]}.items()
    assert state["reserved_resources"]["web"]["cpus"] == 2
    assert state["reserved_resources_full"]["web"][0]["reservations"][0]["role"] == "web"
    assert state["flags"]["hostname"] == "node1" and abs(state["start_time"] - time.time()) < 300
    (framework,) = state["frameworks"]
    assert framework.items() >= {"id": scheduler.id.value, "name": "shop", "role": "*"}.items()
    (executor,) = framework["executors"]
    assert executor.items() >= {
        "id": "task", "source": "task", "container": hold.run_id, "directory": str(hold.sandbox),
        "resources": held, "queued_tasks": [], "completed_tasks": []}.items()
    (task,) = executor["tasks"]
    assert task.items() >= {"id": "task", "slave_id": state["id"], "state": "TASK_RUNNING",
                            "labels": labels, "resources": held, "user": ME}.items()
    assert [status["state"] for status in task["statuses"]] == ["TASK_STARTING", "TASK_RUNNING"]

    hold.release()
    ended = scheduler.update("task", acknowledge=False)
    assert len(reader.call("GET_TASKS").terminated_tasks) == 1
    scheduler.acknowledge(ended)
    wait_for(lambda: reader.call("GET_TASKS").completed_tasks, "the acknowledgement")
    state = reader.json("/state")
    assert state["frameworks"] == [] and state["unreserved_resources_allocated"]["cpus"] == 0
    (executor,) = state["completed_frameworks"][0]["completed_executors"]
    assert [task["state"] for task in executor["completed_tasks"]] == ["TASK_FINISHED"]


@pytest.mark.parametrize("media", [JSON, PROTOBUF])
def test_the_calls_show_executors_groups_and_their_tasks(cluster, media):
    scheduler, reader = Scheduler(cluster, name="shop"), Reader(cluster.agents[0])
    worker, member = cluster.hold(), cluster.hold()
    scheduler.launch_in(executor_info(worker.script), "guest")
    launch_group(scheduler, {"a": f"echo member; {member.script}"})
    nested = scheduler.until("a", "TASK_RUNNING").container_status.container_id
    assert worker.pid and member.pid
    state = reader.call("GET_STATE", media)
    assert (state.get_tasks, state.get_executors, state.get_frameworks) == tuple(
        reader.call(kind, media) for kind in ("GET_TASKS", "GET_EXECUTORS", "GET_FRAMEWORKS"))
    assert [[(task.task_id.value, task.executor_id.value) for task in tasks] for tasks in (
        state.get_tasks.queued_tasks, state.get_tasks.launched_tasks)] == [
        [("guest", "worker")], [("a", "pod")]]
    assert [one.executor_info.executor_id.value for one in state.get_executors.executors] == [
        "worker", "pod"]
    assert [one.framework_info.name for one in state.get_frameworks.frameworks] == ["shop"]
    assert reader.call("GET_AGENT", media).agent_info.id.value == cluster.list("agents")[0]["id"]
    assert reader.call("GET_VERSION", media).version_info.version == "1.11.0"
    assert mesos.Flag(name="hostname", value="node1") in reader.call("GET_FLAGS", media).flags
    assert mesos.Metric(name="slave/cpus_used", value=2.6) in reader.call("GET_METRICS",
                                                                          media).metrics
    assert len(reader.call("GET_CONTAINERS", media).containers) == 2
    containers = reader.call("GET_CONTAINERS", media, get_containers={"show_nested": True})
    assert [(one.resource_statistics.cpus_limit, one.resource_statistics.processes)
            for one in containers.containers] == [(1.5, 1), (1.1, 1), (1, 1)]
    assert containers.containers[2].container_id == nested
    pod = reader.executors()["pod"]
    assert pod["type"] == "DEFAULT" and reader.executors()["worker"]["queued_tasks"]
    for top in (pod["directory"], f"/frameworks/{scheduler.id.value}/executors/pod/runs/latest"):
        wait_for(lambda: reader.call("READ_FILE", media, read_file={
            "path": f"{top}/tasks/a/stdout", "offset": 1, "length": 3}).data == b"emb")
    files = reader.call("LIST_FILES", media, list_files={"path": pod["directory"]}).file_infos
    assert [(file.path, file.uid) for file in files] == [(pod["directory"] + "/tasks", ME)]


@pytest.mark.parametrize("isolation", ["none", None])
def test_statistics_are_measured(request, bare, isolation):
    if isolation:
        bare.start_master()
    else:
        request.getfixturevalue("confined")
    reader = Reader(bare.start_agent(isolation=isolation))
    scheduler, hold = Scheduler(bare), bare.hold()
    offer = scheduler.offer()
    spin = "/usr/bin/python3 -c 'import os\nwhile os.times().user < 0.3: sum(range(9999))'; "
    scheduler.launch(offer, make_task(offer, "busy", spin + holding(40, hold.notes),
                                      cpus=2, mem=128))
    assert hold.pid
    (entry,) = reader.json("/monitor/statistics")
    used = entry.pop("statistics")
    assert entry == {"framework_id": scheduler.id.value, "executor_id": "busy", "source": "busy",
                     "executor_name": "Command Executor (Task: busy)"}
    assert (used["cpus_limit"], used["mem_limit_bytes"]) == (2, 128 * MIB)
    assert 40 * MIB <= used["mem_rss_bytes"] < 100 * MIB
    assert used["cpus_user_time_secs"] >= 0.15 and 0 <= used["cpus_system_time_secs"] < 30
    (container,) = reader.json("/containers/busy")
    assert container["status"]["container_id"]["value"] == container["container_id"]
    assert len(reader.json("/containers", container_id=container["container_id"])) == 1
    assert reader.json("/containers", container_id="other") == []


def test_metrics_count_what_happened(cluster):
    scheduler, reader = Scheduler(cluster), Reader(cluster.agents[0])
    for script in ("true", "true", "false"):
        scheduler.run(script, name=f"task{time.monotonic()}")
    scheduler.run("", name="absent", command={"value": "/no/such/program", "shell": False})
    start_task(scheduler)
    snapshot = reader.json("/metrics/snapshot", timeout="100ms")
    assert all(type(value) in (int, float) for value in snapshot.values())
    assert snapshot.items() >= {f"slave/{name}": value for name, value in {
        "registered": 1, "cpus_total": 4, "cpus_used": 1, "cpus_percent": 0.25, "mem_used": 32,
        "tasks_running": 1, "tasks_finished": 2, "tasks_failed": 2, "tasks_killed": 0,
        "executors_running": 1, "executors_terminated": 4, "container_launch_errors": 1,
        "frameworks_active": 1, "valid_status_updates": 13}.items()}.items()
    page = reader.get("/metrics")
    samples = {line.rpartition(" ")[0].removeprefix("mezzo_agent_"): float(line.split()[-1])
               for line in page.text.splitlines() if not line.startswith("#")}
    assert samples.items() >= {
        'resources{resource="ports"}': 10, 'resources_used{resource="cpus"}': 1,
        'tasks{state="running"}': 1, 'task_outcomes_total{state="finished",reason="none"}': 2,
        'task_outcomes_total{state="failed",reason="container_launch_failed"}': 1}.items()
    assert samples["certificate_expiry_timestamp_seconds"] > time.time()
    if shutil.which("promtool"):
        subprocess.run(["promtool", "check", "metrics"], input=page.body, check=True)
    cluster.master.stop()
    wait_for(lambda: reader.json("/metrics/snapshot")["slave/registered"] == 0)


def test_the_user_with_the_most_completed_tasks_loses_the_oldest(private_machine, cluster):
    cluster.ok("run", "--name=thesis", "--", "true", user="carol")
    cluster.ok("run", "-n", "230", "--cpus=0.1", "--mem=16", "--", "true", user="dave")
    reader = Reader(cluster.agents[0])
    wait_for(lambda: not reader.call("GET_TASKS").terminated_tasks, "the acknowledgements")
    completed = reader.call("GET_TASKS").completed_tasks
    assert len(completed) == 200 and "thesis" in [task.name for task in completed]
    assert reader.json("/metrics/snapshot")["slave/tasks_finished"] == 231


# ---- Files

def test_files_are_listed_and_read_as_in_mesos(cluster):
    scheduler, reader = Scheduler(cluster), Reader(cluster.agents[0])
    scheduler.run("echo earlier >log")
    wait_for(lambda: reader.call("GET_TASKS").completed_tasks, "the acknowledgement")
    hold = start_task(scheduler, prelude=r"mkdir -m 750 dir; printf 'a\0\42\377z' >dir/odd; "
                                         "head -c 70000 /dev/zero >dir/big; echo hello >log; ")
    latest = f"/frameworks/{scheduler.id.value}/executors/task/runs/latest"
    assert reader.json("/files/debug")[latest] == str(hold.sandbox)
    for top in (latest, hold.sandbox):
        listing = reader.json("/files/browse", path=f"{top}/./")
        assert [file["path"] for file in listing] == [
            f"{top}/{name}" for name in ("dir", "log", "stderr", "stdout")]
        assert (listing[0]["mode"], listing[1]["size"], listing[1]["uid"]) == ("drwxr-x---", 6, ME)
    for query, data, offset in [({}, "", 6), ({"offset": -1}, "", 6), ({"offset": 9}, "", 9),
                                ({"offset": 0, "length": -1}, "hello\n", 0),
                                ({"offset": 1, "length": 2}, "el", 1)]:
        assert reader.json("/files/read", path=f"{latest}/log", **query) == {
            "data": data, "offset": offset}
    assert reader.json("/files/read", path=f"{latest}/dir/odd", offset=0)["data"] == 'a\0"\ufffdz'
    assert len(reader.json("/files/read", path=f"{latest}/dir/big", offset=0)["data"]) == 65536
    odd = reader.get("/files/download", path=f"{latest}/dir/odd")
    assert (odd.body, odd.headers["Content-Disposition"]) == (
        b'a\0"\xffz', 'attachment; filename="odd"')
    assert reader.get("/files/download", path=f"{latest}/stderr").body == b""
    for query, status in [({}, 400), ({"path": f"{latest}/dir"}, 400),
                          ({"path": f"{latest}/log", "offset": -2}, 400),
                          ({"path": f"{latest}/log", "length": "x"}, 400),
                          ({"path": f"{latest}/none"}, 404), ({"path": f"{latest}/log/x"}, 404),
                          ({"path": f"{latest}log"}, 404)]:
        assert reader.get("/files/read", **query).status == status, query


def test_a_listing_has_a_bounded_size(cluster):
    deep = start_task(Scheduler(cluster)).sandbox.joinpath(*["d" * 250] * 14)
    deep.mkdir(parents=True)
    for count, status in ((1000, 200), (1300, 400)):
        for number in range(count):
            (deep / str(number)).touch()
        assert Reader(cluster.agents[0]).get("/files/browse", path=deep).status == status


def test_files_cannot_be_led_out_of_a_sandbox(private_machine, cluster):
    agent, outside = cluster.agents[0], cluster.path / "outside"
    outside.mkdir(0o755)
    (outside / "file").write_text(MARKER)
    hold = start_task(scheduler_of(cluster, "alice"), prelude=(
        f"ln -s {outside}/file file; ln -s {outside} dir; ln -s ../../../outside/file relative; "
        "ln -s /proc/self/environ magic; mkfifo fifo; "))
    top = hold.sandbox
    (top / "roots").write_text(MARKER)
    (top / "roots").chmod(0o640)
    (top / 'a"\r\nX-Injected: 1').touch(0o644)
    for reader in (Reader(agent, user="alice"),
                   Reader(agent, pem=cluster.issue("olga", "--operator"))):
        for path, status in {
            f"{top}/file": 403, f"{top}/dir": 403, f"{top}/dir/file": 403, f"{top}/relative": 403,
            f"{top}/magic": 403, f"{top}/roots": 403, f"{top}/fifo": 400, f"{top}/fifo/x": 400,
            f"{top}/../../../outside/file": 400, f"{top.parent}/../agent.db": 400,
            f"{top.parent}/./": 404, f"{top.parent}/none/x": 404, f"{outside}/file": 404,
            f"{agent.work_dir}/tls/agent.pem": 404, "/": 404, f"{top}/{'x' * 5000}": 404
        }.items():
            for reply in (*(reader.get(f"/files/{verb}", path=path, offset=0)
                            for verb in ("read", "download", "browse")),
                          reader.post("READ_FILE", read_file={"path": path, "offset": 0}),
                          reader.post("LIST_FILES", list_files={"path": path})):
                assert reply.status == status and MARKER not in reply.text, (path[:200], reply)
        reply = reader.get("/files/download", path=top / 'a"\r\nX-Injected: 1')
        assert reply.status == 200 and "X-Injected" not in reply.headers


def test_a_sandbox_stays_its_users_after_the_agent_has_forgotten_the_task(private_machine, cluster):
    agent = cluster.agents[0]
    alice, bob = Reader(agent, user="alice"), Reader(agent, user="bob")
    scheduler_of(cluster, "alice").run("echo hello")
    wait_for(lambda: alice.call("GET_TASKS").completed_tasks, "the acknowledgement")
    path = alice.executors()["task"]["directory"] + "/stdout"
    agent.stop()
    agent.start()
    assert alice.executors() == {}
    assert alice.json("/files/read", path=path, offset=0)["data"] == "hello\n"
    assert bob.get("/files/read", path=path, offset=0).status == 403


@contextmanager
def downloading(reader, path):
    http = reader.send(f"/files/download?{urlencode({'path': path})}")
    try:
        yield Reply(http.reader, whole=False)
    finally:
        http.close()


def test_a_download_goes_at_its_readers_pace(cluster):
    agent, size = cluster.agents[0], 200 * MIB
    reader = Reader(agent)
    path = start_task(Scheduler(cluster), prelude=f"truncate -s {size} big; ").sandbox / "big"

    def positions():
        return [int(Path(str(fd).replace("/fd/", "/fdinfo/")).read_text().split()[1])
                for fd in Path(f"/proc/{agent.process.pid}/fd").iterdir()
                if os.path.realpath(fd) == str(path)]
    with downloading(reader, path) as stalled:
        assert len(reader.get("/files/download", path=path).body) == size
        (position,) = positions()
        assert position < 32 * MIB
        assert sum(map(len, stalled.chunks())) == size
    with downloading(reader, path) as cut_short, pytest.raises(ValueError):
        os.truncate(path, size // 2)
        list(cut_short.chunks())
    many = [reader.send(f"/files/download?path={path}") for _ in range(17)]
    assert sorted(Reply(http.reader, whole=False).status for http in many) == [200] * 16 + [503]
    for http in many[1:]:
        http.close()
    wait_for(lambda: reader.get("/files/download", path=path.parent / "stdout").status == 200)
    agent.stop()
    agent.start()


def test_an_agent_refuses_a_revoked_certificate(cluster):
    agent = cluster.agents[0]
    reader = Reader(agent, pem=cluster.issue("alice", "--operator"))
    assert reader.get("/state").status == 200
    cluster.ok("cert", "revoke", "alice")
    wait_for(lambda: "was revoked" in reader.get("/state").body.decode())
    agent.kill()
    agent.start()
    assert reader.get("/state").status == 403


def test_the_agents_of_a_private_cluster_are_private(private_machine, bare):
    bare.start_master(private="true")
    agent = bare.start_agent()
    assert [Reader(agent, user=user).get("/state").status for user in (None, "bob")] == [200, 403]
