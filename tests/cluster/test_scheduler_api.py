"""The v1 scheduler API: what differs from the native transport, which shares its handlers."""
import json
import uuid

import pytest

from harness import ME, wait_for
from web import JSON, PROTOBUF, SCHEDULER, Http, Scheduler, dial, on_socket
from wire import Event, Framework, make_task, mesos


def capabilities(*names):
    return [{"type": name} for name in names]


@pytest.mark.parametrize("media", [JSON, PROTOBUF])
@pytest.mark.parametrize("way", ["tcp", "tls", "socket"])
def test_a_command_runs(cluster, media, way):
    connect = (on_socket(cluster) if way == "socket" else
               lambda: dial(cluster.port, tls=way == "tls"))
    scheduler = Scheduler(cluster, media, connect, name="naïve / [x] 😀")
    assert uuid.UUID(scheduler.stream.headers["Mesos-Stream-Id"]).version == 4
    assert scheduler.first.subscribed.master_info.version == "1.11.0"
    assert scheduler.run("echo é", "1:2+é").state == mesos.TASK_FINISHED
    assert cluster.ok("logs", "1:2+é") == "é\n"
    (framework,) = cluster.list("frameworks")
    assert (framework["name"], framework["user"]) == ("naïve / [x] 😀", ME)


def test_a_heartbeat_follows_each_burst_and_comes_every_five_seconds(bare):
    bare.start_master()
    scheduler = Scheduler(bare)
    assert scheduler.first.subscribed.heartbeat_interval_seconds == 5
    assert scheduler.stream.event(Event).type == Event.HEARTBEAT
    scheduler.call("RECONCILE", reconcile={"tasks": [{"task_id": {"value": n}} for n in "ab"]})
    assert [scheduler.stream.event(Event).type for _ in range(4)] == [
        Event.UPDATE, Event.UPDATE, Event.HEARTBEAT, Event.HEARTBEAT]


@pytest.mark.parametrize("info, resource", [
    ({"role": "web"}, {"role": "web"}),
    ({"roles": ["web"], "capabilities": capabilities("MULTI_ROLE")},
     {"role": "web", "allocation_info": {"role": "web"}}),
    ({"role": "web", "capabilities": capabilities("MULTI_ROLE")},
     {"role": "web", "allocation_info": {"role": "web"}}),
    ({"role": "web", "capabilities": capabilities("RESERVATION_REFINEMENT")},
     {"reservations": [{"type": "STATIC", "role": "web"}]})])
def test_capabilities_choose_the_format_of_resources(bare, info, resource):
    bare.start_master()
    bare.start_agent(resources="cpus(web):2;mem:64;ports:[31000-31001]")
    scheduler = Scheduler(bare, **info)
    scheduler.offer()
    (offer,) = json.loads(scheduler.stream.raw)["offers"]["offers"]
    offered = {item["name"]: item for item in offer["resources"]}
    assert offered["cpus"] == {"name": "cpus", "type": "SCALAR", "scalar": {"value": 2}, **resource}
    assert offered["ports"]["ranges"] == {"range": [{"begin": 31000, "end": 31001}]}
    assert offer.get("allocation_info") == resource.get("allocation_info")
    assert offer["url"]["address"]["ip"] == "127.0.0.1"


def test_json_is_read_as_leniently_as_real_clients_write_it(cluster):
    scheduler = Scheduler(cluster)
    offer = scheduler.offer()
    task = {"name": "t", "task_id": {"value": "t"}, "agent_id": {"value": offer.agent_id.value},
            "slave_id": {"value": "x"}, "executor": None, "labels": None,
            "command": {"value": "echo $PORT0", "shell": "true", "uris": None},
            "resources": [{"name": "mem", "type": "SCALAR", "scalar": {"value": 95.367431640625}},
                          {"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}},
                          {"name": "gpus", "type": "SCALAR", "scalar": {"value": 0}},
                          {"name": "ports", "type": "RANGES",
                           "ranges": {"range": {"begin": "31001", "end": 31001.0}}}]}
    assert scheduler.calling.post(SCHEDULER, {
        "type": "ACCEPT", "framework_id": {"value": scheduler.id.value},
        "accept": {"offer_ids": {"value": offer.id.value},
                   "filters": {"refuse_seconds": 4294967295},
                   "operations": [{"type": "LAUNCH", "launch": {"task_infos": task}}]},
    }).status == 202
    scheduler.until("t", "TASK_FINISHED")
    assert cluster.ok("logs", "t") == "31001\n"


def test_calls_are_checked_in_the_order_of_mesos(cluster):
    scheduler, other = Scheduler(cluster), Scheduler(cluster, failover_timeout=60)
    native = Framework(cluster)
    ack = {"agent_id": {"value": "a"}, "task_id": {"value": "t"}, "uuid": b"short"}
    subscribe = {"framework_info": {"user": "", "name": "t"}}
    for answer, status, words in [
        (scheduler.attempt("ACKNOWLEDGE", acknowledge=ack, framework_id=native.id), 400, "uuid"),
        (scheduler.attempt("SUBSCRIBE", subscribe=subscribe, framework_id=None), 400, "not carry"),
        (scheduler.attempt("SUBSCRIBE", {"Mesos-Stream-Id": None}, subscribe=subscribe), 400,
         "framework_id differs"),
        (scheduler.attempt("REVIVE", framework_id={"value": "nobody"}), 400, "is unknown"),
        (scheduler.attempt("REVIVE", framework_id=native.id), 403, "not subscribed over HTTP"),
        (scheduler.attempt("REVIVE", {"Mesos-Stream-Id": None}), 400, "is missing"),
        (scheduler.attempt("REVIVE", framework_id=other.id), 400, "current stream"),
        (scheduler.attempt("UNKNOWN"), 501, "UNKNOWN"),
    ]:
        assert answer.status == status and words in answer.text, answer
    other.streaming.close()
    wait_for(lambda: other.attempt("REVIVE").status == 403, "the stream's end to be noticed")


def test_calls_about_what_is_gone_are_accepted(cluster):
    scheduler = Scheduler(cluster)
    offer = scheduler.offer()
    hold, gone = cluster.hold(), {"value": "gone"}
    scheduler.launch(offer, make_task(offer, "held", hold.script))
    scheduler.call("DECLINE", decline={"offer_ids": [gone]})
    scheduler.call("DECLINE", decline={})
    scheduler.call("ACKNOWLEDGE", acknowledge={"agent_id": gone, "task_id": gone,
                                               "uuid": uuid.uuid4().bytes})
    scheduler.call("KILL", kill={"task_id": {"value": "held"}, "agent_id": gone})
    scheduler.call("SUPPRESS", suppress={"roles": ["other"]})
    scheduler.call("SHUTDOWN", shutdown={"agent_id": gone, "executor_id": gone})
    scheduler.call("MESSAGE", message={"agent_id": gone, "executor_id": gone, "data": b""})
    scheduler.call("REQUEST", request={})
    cluster.master.process.says("has no custom executor 'gone'", 2)
    scheduler.call("RECONCILE_OPERATIONS",
                   reconcile_operations={"operations": [{"operation_id": gone}]})
    status = scheduler.event(Event.UPDATE_OPERATION_STATUS).update_operation_status.status
    assert status.state == mesos.OPERATION_UNKNOWN
    scheduler.launch(offer, make_task(offer, "late"))
    assert scheduler.until("late", "TASK_LOST").reason == mesos.TaskStatus.REASON_INVALID_OFFERS
    hold.release()
    scheduler.until("held", "TASK_FINISHED")


def test_update_framework_changes_roles_but_not_the_user(cluster):
    info = {"user": ME, "name": "t", "capabilities": capabilities("MULTI_ROLE")}
    scheduler = Scheduler(cluster, **info, roles=["a"])
    first = scheduler.offer()

    def update(**changes):
        return scheduler.attempt("UPDATE_FRAMEWORK", update_framework={
            "framework_info": {**info, "id": scheduler.id, **changes}})
    assert update(roles=["b"]).status == 200
    assert scheduler.event(Event.RESCIND).rescind.offer_id == first.id
    assert scheduler.offer().allocation_info.role == "b"
    refused = update(user="nobody")
    assert refused.status == 400 and "user cannot change" in refused.text


def test_a_bad_subscription_is_one_error_event(cluster):
    scheduler = Scheduler(cluster, roles=["a"])
    assert "MULTI_ROLE" in scheduler.error and scheduler.rest() == []


def test_the_newcomer_takes_over(cluster):
    older = Scheduler(cluster, failover_timeout=60)
    offer, hold = older.offer(), cluster.hold()
    older.launch(offer, make_task(offer, "held", hold.script))
    older.until("held", "TASK_RUNNING")
    newer = Scheduler(cluster, id=older.id)
    assert older.rest()[-1].error.message == "Framework failed over"
    assert older.attempt("REVIVE").status == 400
    hold.release()
    newer.until("held", "TASK_FINISHED")


@pytest.mark.parametrize("ending", ["teardown", "disconnect"])
def test_the_end_of_a_framework_kills_its_tasks_at_once(cluster, ending):
    scheduler = Scheduler(cluster, failover_timeout=600 if ending == "teardown" else 0)
    offer, hold = scheduler.offer(), cluster.hold()
    scheduler.launch(offer, make_task(offer, "held", hold.script))
    scheduler.until("held", "TASK_RUNNING")
    if ending == "teardown":
        scheduler.call("TEARDOWN")
        assert cluster.master.query("SELECT removed_ms > 0 FROM frameworks") == [(1,)]
        assert Event.ERROR not in [event.type for event in scheduler.rest()]
    scheduler.close()
    cluster.wait_until_idle()
    assert "removed_in" not in cluster.master.process.stderr
    assert Scheduler(cluster, id=scheduler.id).error == "Framework has been removed"


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_a_framework_outlives_the_master(cluster, how):
    scheduler = Scheduler(cluster)
    offer, hold = scheduler.offer(), cluster.hold()
    scheduler.launch(offer, make_task(offer, "held", hold.script))
    scheduler.until("held", "TASK_RUNNING")
    getattr(cluster.master, how)()
    hold.release()
    cluster.master.start()
    assert Http(dial(cluster.port)).post(SCHEDULER, {
        "type": "REVIVE", "framework_id": {"value": scheduler.id.value}}).status == 403
    Scheduler(cluster, id=scheduler.id).until("held", "TASK_FINISHED")
