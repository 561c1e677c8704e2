"""The master's endpoints and operator API, as dashboards and scripts written for Mesos use them."""
import re
import signal

import pytest

from harness import ME, children_of, wait_for
from operators import Api, EventStream, decode, master, reserved, seed_tasks
from web import JSON, PROTOBUF, Scheduler, dial, executor_info, on_socket
from wire import Framework, amounts, make_task, mesos, ports, scalar

BOTH = pytest.mark.parametrize("media", [JSON, PROTOBUF])
WINDOW = {"start": {"nanoseconds": 2 * 10 ** 18}, "duration": {"nanoseconds": 10 ** 12}}


@pytest.fixture
def api(cluster):
    api = Api(cluster)
    api.agent_id = cluster.list("agents")[0]["id"]
    return api


@pytest.fixture
def busy(cluster):
    """One task that has failed, and one that runs."""
    framework = Framework(cluster, name="shop", roles=["web"],
                          capabilities=[{"type": "MULTI_ROLE"}])
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "bad", "exit 3"))
    framework.until("bad", "TASK_FAILED")
    framework.hold = cluster.hold()
    while amounts(offer := framework.offer()).get("cpus") != 4:
        framework.decline(offer, 0)
    framework.launch(offer, make_task(
        offer, "good", framework.hold.script, labels={"labels": [{"key": "a", "value": "b"}]},
        resources=[scalar("cpus", 1), scalar("mem", 32), ports((31000, 31001), (31005, 31005))],
        discovery={"visibility": "CLUSTER", "name": "shop"}), refuse=1000)
    framework.until("good", "TASK_RUNNING")
    return framework


@pytest.mark.parametrize("path", ["/state", "/state.json", "/master/state"])
def test_state_has_what_mesos_dns_and_the_exporter_read(cluster, api, busy, path):
    state = api.get(path)
    assert state["leader"] == state["pid"] == f"master@127.0.0.1:{cluster.port}"
    assert (state["version"], state["activated_slaves"]) == ("1.11.0", 1)
    assert state["flags"]["offer_timeout"] == "10secs"
    assert state["orphan_tasks"] == state["unregistered_frameworks"] == []
    [agent], [framework] = state["slaves"], state["frameworks"]
    assert agent["pid"] == f"slave(1)@127.0.0.1:{cluster.agents[0].options['port']}"
    assert agent["resources"] == agent["unreserved_resources"] == {
        "cpus": 4, "gpus": 0, "mem": 1024, "disk": 1000, "ports": "[31000-31009]"}
    assert agent["used_resources"]["ports"] == "[31000-31001, 31005-31005]"
    assert (framework["name"], framework["roles"], framework["active"]) == ("shop", ["web"], True)
    [task], [failed] = framework["tasks"], framework["completed_tasks"]
    assert (task["state"], task["slave_id"], task["role"], task["executor_id"]) == (
        "TASK_RUNNING", agent["id"], "web", "")
    assert (task["labels"], task["discovery"]["name"]) == ([{"key": "a", "value": "b"}], "shop")
    network = task["statuses"][-1]["container_status"]["network_infos"][0]
    assert network["ip_addresses"][0]["ip_address"] == "127.0.0.1"
    assert [status["state"] for status in failed["statuses"]][-1] == "TASK_FAILED"


def test_the_parts_of_state(api, busy):
    summary = api.get("/state-summary")
    for side, others, id in (("slaves", "framework_ids", busy.id.value),
                             ("frameworks", "slave_ids", api.agent_id)):
        [item] = summary[side]
        assert (item[others], item["TASK_RUNNING"], item["TASK_FAILED"], item["TASK_LOST"]) == (
            [id], 1, 1, 0)
    [agent] = api.get(f"/slaves?slave_id={api.agent_id}")["slaves"]
    assert {item["name"] for item in agent["used_resources_full"]} == {"cpus", "mem", "ports"}
    assert api.get("/slaves?slave_id=other")["slaves"] == []
    assert len(api.send("POST", f"/slaves/{api.agent_id}").json()["slaves"]) == 1
    assert api.get("/frameworks?framework_id=other")["frameworks"] == []
    assert api.get("/frameworks")["frameworks"][0]["id"] == busy.id.value
    [role] = [role for role in api.get("/roles")["roles"] if role["name"] == "web"]
    assert (role["frameworks"], role["allocated"]) == ([busy.id.value], {"cpus": 1, "mem": 32})


@pytest.mark.parametrize("query, ids", [
    ("", ["good", "bad"]), ("order=asc", ["bad", "good"]), ("limit=1", ["good"]),
    ("offset=1", ["bad"]), ("task_id=bad", ["bad"]), ("framework_id=other", []), ("limit=0", [])])
def test_tasks_are_paged(api, busy, query, ids):
    assert [task["id"] for task in api.get(f"/tasks/?{query}")["tasks"]] == ids


@pytest.mark.parametrize("method, path, body, status, words", [
    ("GET", "/tasks?limit=many", b"", 400, "limit"),
    ("DELETE", "/state", b"", 405, "takes GET"),
    ("GET", "/teardown", b"", 405, "takes POST"),
    ("POST", "/teardown", b"", 400, "frameworkId"),
    ("POST", "/teardown", b"frameworkId=none", 400, "no framework"),
    ("POST", "/reserve", b"slaveId=x&resources=[", 400, "cannot read"),
    ("POST", "/reserve", b"slaveId=x&resources=[]", 400, "agent"),
    ("PUT", "/weights", b"", 400, "needs JSON"),
    ("PUT", "/weights", [{"role": "a", "weight": 0}], 400, "weight of 'a'"),
    ("DELETE", "/quota/eng", b"", 400, "no quota"),
    ("POST", "/quota", {"role": "eng"}, 400, "`guarantee`"),
    ("POST", "/machine/down", [], 400, "empty"),
    ("POST", "/machine/down", [{"hostname": "node1"}], 400, "no maintenance window"),
    ("POST", "/api/v1", {}, 400, "`type`"),
    ("POST", "/api/v1", {"type": "TEARDOWN"}, 400, "`teardown`"),
    ("POST", "/api/v1", {"type": "MARK_AGENT_GONE",
                         "mark_agent_gone": {"agent_id": {"value": "x"}}}, 404, "agent"),
    ("POST", "/api/v1", {"type": "DRAIN_AGENT", "drain_agent": {"agent_id": {"value": "node1"}}},
     400, "no agent"),
    ("POST", "/api/v1", {"type": "GROW_VOLUME", "grow_volume": {
        "volume": reserved("disk", 1), "addition": reserved("disk", 1)}}, 501, "resource provider"),
    ("POST", "/api/v1/resource_provider", {}, 501, "resource providers"),
    ("POST", "/api/mezzo", {"call": {"call": {"type": "SUBSCRIBE"}}}, 400, "/api/v1/scheduler"),
    ("POST", "/api/mezzo", {"list": {"kind": "TASKS", "where": [{"field": "x", "value": ""}]}},
     400, "filtered by x"),
    ("GET", "/files/read?path=/master/log", b"", 404, "masterctl logs"),
    ("GET", "/state?jsonp=f", b"", 403, "any web page")])
def test_a_mistake_is_named(api, method, path, body, status, words):
    answer = api.send(method, path, body)
    assert answer.status == status and words in answer.text, answer


@BOTH
def test_every_read_of_the_operator_api(cluster, api, busy, media):
    scheduler = Scheduler(cluster, connect=on_socket(cluster))
    scheduler.launch_in(executor_info("exec sleep 1000"), "inner")
    wait_for(lambda: cluster.list("executors"))
    kinds = [kind for kind in master.Response.Type.keys() if kind.startswith("GET_")]
    got = {kind: api.read(kind, media) for kind in kinds}
    state = got["GET_STATE"]
    assert [task.task_id.value for task in state.get_tasks.tasks] == ["good", "inner"]
    assert state.get_tasks.completed_tasks == got["GET_TASKS"].completed_tasks
    assert state.get_tasks.completed_tasks[0].statuses[-1].message
    assert state.get_tasks.tasks[0].resources[0].allocation_info.role == "web"
    assert got["GET_EXECUTORS"].executors[0].executor_info.command.value == "exec sleep 1000"
    assert got["GET_AGENTS"].agents[0].agent_info.id.value == api.agent_id
    assert [item.framework_info.name for item in got["GET_FRAMEWORKS"].frameworks] == [
        "shop", "test"]
    assert got["GET_MASTER"].master_info.port == cluster.port
    assert got["GET_VERSION"].version_info.version == "1.11.0" and got["GET_HEALTH"].healthy
    assert mesos.Flag(name="hostname", value="localhost") in got["GET_FLAGS"].flags
    assert mesos.Metric(name="master/elected", value=1) in got["GET_METRICS"].metrics
    assert "web" in [role.name for role in got["GET_ROLES"].roles]


def test_a_rejected_launch_is_counted(cluster, api):
    assert Scheduler(cluster).run("true", cpus=1000).state == mesos.TASK_ERROR
    assert api.get("/metrics/snapshot")["master/task_error/source_master/reason_task_invalid"] == 1


def test_large_labels_make_an_answer_large_and_an_environment_is_in_none(cluster, api):
    framework = Framework(cluster)
    offer = framework.offer()
    check = {"type": "COMMAND", "command": {
        "value": "probe", "environment": {"variables": [{"name": "KEY", "value": "hush"}]}}}
    framework.launch(offer, *(
        make_task(offer, f"t{i}", cpus=0.1, health_check=check,
                  labels={"labels": [{"key": "k", "value": "v" * 60000}]}) for i in range(5)))
    answer = api.send("GET", "/state")
    assert answer.headers["Transfer-Encoding"] == "chunked"
    assert b"probe" in (body := answer.body()) and b"hush" not in body


def test_users_cannot_push_operators_out_of_the_audit_trail(bare):
    bare.start_master(max_events=2)
    bare.ok("weight", "eng", "2")
    for _ in range(3):
        Api(bare, lambda: dial(bare.port)).form("/teardown", frameworkId=Scheduler(bare).id.value)
    assert [event["action"] for event in bare.list("events", "--audit")] == [
        "set_roles", "teardown", "teardown"]


def test_metrics_count_what_has_happened(api, busy):
    metrics = api.get("/metrics/snapshot?timeout=100ms")
    assert all(isinstance(value, float) for value in metrics.values())
    expected = {"elected": 1, "cpus_total": 4, "cpus_used": 1, "cpus_percent": 0.25,
                "slaves_active": 1, "frameworks_active": 1, "tasks_running": 1, "tasks_failed": 1,
                "tasks_staging": 0, "messages_launch_tasks": 2}
    assert {name: metrics[f"master/{name}"] for name in expected} == expected
    text = api.send("GET", "/metrics").text
    for line in ('mezzo_resources_used{resource="cpus"} 1', 'mezzo_agents{state="ready"} 1',
                 'mezzo_tasks{state="TASK_RUNNING"} 1'):
        assert line in text.splitlines()
    assert re.search(r'^mezzo_task_outcomes_total\{state="TASK_FAILED".*\} 1$', text, re.M)
    for name in ("offer_latency", "launch_latency", "loop_lag", "commit_duration"):
        assert re.search(f"^mezzo_{name}_seconds_count [1-9]", text, re.M), name


def test_reservations_and_volumes(cluster, api):
    disk = {"persistence": {"id": "v"}, "volume": {"container_path": "v", "mode": "RW"}}
    volume = reserved("disk", 10, disk=disk)
    old_form = {"name": "disk", "type": "SCALAR", "scalar": {"value": 50}, "role": "eng",
                "reservation": {}}
    agent_id = {"value": api.agent_id}
    assert api.form("/reserve", slaveId=api.agent_id, resources=[reserved("cpus", 5)]).status == 409
    assert api.form("/reserve", slaveId=api.agent_id, resources=[old_form]).status == 202
    assert api.form("/create-volumes", slaveId=api.agent_id, volumes=[volume]).status == 202
    assert api.get("/slaves")["slaves"][0]["reserved_resources"]["eng"]["disk"] == 50
    assert api.call("GROW_VOLUME", agent_id=agent_id, volume=volume,
                    addition=reserved("disk", 5)).status == 202
    assert cluster.list("volume", "list")[0]["resources"]["disk"] == 15
    assert api.call("SHRINK_VOLUME", agent_id=agent_id, volume=reserved("disk", 15, disk=disk),
                    subtract={"value": 5}).status == 202
    assert api.call("DESTROY_VOLUMES", agent_id=agent_id, volumes=[volume]).status == 202
    assert api.form("/unreserve", slaveId=api.agent_id, resources=[old_form]).status == 202
    assert cluster.list("reservations") == []


def test_weights_and_quota(cluster, api):
    assert api.send("PUT", "/weights", [{"role": "eng", "weight": 2.5}]).status == 200
    assert api.get("/weights") == [{"role": "eng", "weight": 2.5}]
    cpus = {"name": "cpus", "type": "SCALAR", "scalar": {"value": 5}}
    statuses = [api.send("POST", "/quota", {"role": "eng", "guarantee": [cpus], **more}).status
                for more in ({}, {"force": True}, {"force": True})]
    assert statuses == [409, 200, 400]
    assert api.get("/quota")["configs"] == [
        {"role": "eng", "guarantees": {"cpus": {"value": 5}}, "limits": {"cpus": {"value": 5}}}]
    assert api.send("DELETE", "/quota/eng").status == 200
    for amount, status in ((9, 400), (2, 200)):
        quota = {"role": "ops", "guarantees": {"cpus": mesos.Value.Scalar(value=amount)}}
        assert api.call("UPDATE_QUOTA", quota_configs=[quota]).status == status
    assert [(role["name"], role["guarantees"].get("cpus", 0), role["weight"])
            for role in cluster.list("roles")] == [("eng", 0, 2.5), ("ops", 2, 1)]


def test_maintenance(cluster, api):
    def schedule(*hosts):
        windows = [{"machine_ids": hosts, "unavailability": WINDOW}] if hosts else []
        return api.send("POST", "/maintenance/schedule", {"windows": windows}).status

    node = {"hostname": "node1", "ip": "127.0.0.1"}
    assert schedule(node, {"hostname": "NODE1"}) == 400
    assert schedule({"ip": "127.0.0.1"}, {"hostname": "other"}) == 200
    assert api.get("/maintenance/schedule") == {
        "windows": [{"machine_ids": [{"ip": "127.0.0.1"}, {"hostname": "other"}],
                     "unavailability": WINDOW}]}
    assert api.send("POST", "/machine/down", [node]).status == 200
    assert api.get("/maintenance/status") == {"down_machines": [{"ip": "127.0.0.1"}],
                                              "draining_machines": [{"id": {"hostname": "other"}}]}
    assert schedule() == 400
    assert api.call("STOP_MAINTENANCE", machines=[node]).status == 200
    assert (schedule(), cluster.list("maintenance", "list")) == (200, [])
    cluster.agents[0].process.wait()


def test_deactivating_keeps_tasks_and_draining_does_not(cluster, api, busy):
    agent = {"agent_id": {"value": api.agent_id}}
    assert api.call("REACTIVATE_AGENT", **agent).status == 400
    assert api.call("DEACTIVATE_AGENT", **agent).status == 200
    [shown] = api.read("GET_AGENTS").agents
    assert shown.deactivated and not shown.HasField("drain_info")
    assert cluster.list("tasks", "--state=running")
    assert api.call("REACTIVATE_AGENT", **agent).status == 200
    cluster.agents[0].process.send(signal.SIGSTOP)
    assert api.call("DRAIN_AGENT", max_grace_period={"seconds": 3}, mark_gone=True,
                    **agent).status == 200
    assert api.call("DEACTIVATE_AGENT", **agent).status == 200
    assert api.get("/slaves")["slaves"][0]["drain_info"] == {
        "state": "DRAINING",
        "config": {"max_grace_period": {"nanoseconds": 3 * 10 ** 9}, "mark_gone": True}}
    assert "still draining" in api.call("REACTIVATE_AGENT", **agent).text
    cluster.agents[0].process.send(signal.SIGCONT)
    busy.until("good", "TASK_KILLED")
    wait_for(lambda: not cluster.list("agents"), "the agent to be gone")
    assert api.call("MARK_AGENT_GONE", **agent).status == 200
    cluster.agents[0].process.wait()


def test_a_kill_over_http_is_granted_while_the_agent_is_away(cluster, api, busy):
    cluster.agents[0].kill()
    cluster.master.process.says("agent disconnected")
    answer = api.send("POST", "/api/mezzo", {"kill_task": {"task": "good"}},
                      **{"Content-Type": JSON})
    assert answer.status == 200, answer
    assert "will be killed when it returns" in answer.headers["Mezzo-Notice"]
    cluster.agents[0].start()
    busy.until("good", "TASK_KILLED")


def test_changes_over_http_are_audited(cluster, api, busy):
    assert api.call("SET_LOGGING_LEVEL", level=1, duration={"nanoseconds": 10 ** 11}).status == 200
    assert api.read("GET_LOGGING_LEVEL").level == 1
    assert api.form("/teardown", frameworkId=busy.id.value).status == 200
    assert api.get("/frameworks")["completed_frameworks"][0]["id"] == busy.id.value
    assert [(event["user"], event["action"])
            for event in cluster.list("events", "--audit", "--limit=2")] == [
        (ME, "set_logging_level"), (ME, "teardown")]


@BOTH
@pytest.mark.parametrize("history", [0, 3000])
def test_the_event_stream_goes_on_from_its_state(cluster, media, history):
    if history:
        seed_tasks(cluster, history)
        cluster.agents[0].process.says("registered with", times=2)
    events = EventStream(Api(cluster), media)
    framework = Framework(cluster, name="late")
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t"))
    framework.until("t", "TASK_FINISHED")
    framework.call("TEARDOWN")
    cluster.start_agent().stop(signal.SIGUSR1)
    state = events.until("SUBSCRIBED").get_state
    assert (len(state.get_agents.agents), len(state.get_tasks.completed_tasks)) == (1, history)
    assert events.until("FRAMEWORK_ADDED").framework.framework_info.name == "late"
    assert events.until("TASK_ADDED").task.task_id.value == "t"
    events.until("TASK_UPDATED", lambda update: update.state == mesos.TASK_FINISHED)
    assert events.until("FRAMEWORK_REMOVED").framework_info.id == framework.id
    added = events.until("AGENT_ADDED").agent.agent_info
    assert (added.hostname, events.until("AGENT_REMOVED").agent_id) == ("node2", added.id)


def test_a_framework_is_removed_once_though_its_tasks_leave_the_history_later(bare):
    bare.start_master(max_completed_tasks=1)
    bare.start_agent()
    events = EventStream(Api(bare))
    framework = Framework(bare)
    framework.run_held(bare.hold())
    framework.call("TEARDOWN")
    bare.wait_until_idle()
    bare.ok("run", "--", "true")
    wait_for(lambda: not bare.master.query("SELECT 1 FROM tasks WHERE task_id = 'held'"))
    Framework(bare, name="last")
    events.until("FRAMEWORK_ADDED", lambda added: added.framework.framework_info.name == "last")
    assert sum(event.framework_removed.framework_info.id == framework.id
               for event in events.seen) == 1


def test_subscribers_are_limited(bare):
    api = Api(bare.start_master(max_operator_event_stream_subscribers=1).cluster)
    first = EventStream(api)
    assert "--max_operator_event_stream_subscribers" in api.call("SUBSCRIBE").text
    assert first.until("SUBSCRIBED").heartbeat_interval_seconds == 15
    assert first.next().type == master.Event.HEARTBEAT


def test_one_user_cannot_take_every_stream(cluster, api):
    streams = [api.call("SUBSCRIBE") for _ in range(17)]
    assert [stream.status for stream in streams] == [200] * 16 + [503]


def test_a_large_answer_is_of_one_instant_and_holds_nobody_up(cluster):
    seed_tasks(cluster, 20000)
    api = Api(cluster)
    stalled = api.send("GET", "/state")
    assert stalled.headers["Transfer-Encoding"] == "chunked"
    cluster.ok("run", "--", "true")
    assert children_of(cluster.master.process.pid), "it was buffered, and not held back"
    whole = decode(api.call("GET_TASKS", PROTOBUF).body(), PROTOBUF, master.Response)
    assert len(whole.get_tasks.completed_tasks) == 20001
    state = stalled.json()
    assert [len(item["completed_tasks"])
            for item in state["frameworks"] + state["completed_frameworks"]] == [20000]
    wait_for(lambda: not children_of(cluster.master.process.pid), "the writers to end")


def test_stalled_readers_are_dropped_and_others_wait_their_turn(cluster):
    cluster.master.options["stall_timeout"] = "2s"
    seed_tasks(cluster, 20000)
    api = Api(cluster, lambda: dial(cluster.port))
    stalled = [api.send("GET", "/state") for _ in range(9)]
    cluster.master.process.says("too slow in reading", times=9)
    with pytest.raises(ValueError):
        stalled[0].body()
    assert len(api.get("/tasks")["tasks"]) == 100
