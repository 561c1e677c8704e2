"""The scheduler calls, over real connections. Timing rules are tested in tests/sim."""
import socket
import struct

import pytest

from harness import ME, is_alive, wait_for
from wire import Event, Framework, Refusal, amounts, make_task, mesos, ports, scalar

FOREVER = 3600
ALL = {"cpus": 4, "mem": 1024, "disk": 1000}


def test_a_task_lives_through_its_states_over_tls(cluster):
    framework = Framework(cluster, cluster.issue(ME))
    offer = framework.offer()
    assert (amounts(offer), offer.hostname, offer.url.address.ip) == (ALL, "node1", "127.0.0.1")
    assert all(item.HasField("role") and not item.HasField("allocation_info")
               for item in offer.resources)
    framework.launch(offer, make_task(offer, "a b:c", "exit 3"))
    statuses = [framework.update() for _ in range(3)]
    assert [status.state for status in statuses] == [
        mesos.TASK_STARTING, mesos.TASK_RUNNING, mesos.TASK_FAILED]
    assert len({status.uuid for status in statuses}) == 3
    last = statuses[-1]
    assert (last.message, framework.outcome.exit_code) == ("Command exited with status 3", 3)
    assert (last.source, last.executor_id.value) == (last.SOURCE_EXECUTOR, "a b:c")
    assert last.agent_id == offer.agent_id and not last.HasField("reason")


def test_an_update_waits_for_the_one_before_but_resources_do_not(cluster):
    framework = Framework(cluster)
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t", cpus=4), refuse=FOREVER)
    starting = framework.update(acknowledge=False)
    assert amounts(framework.offer()) == ALL
    assert framework.pending(Event.UPDATE) == []
    framework.acknowledge(starting)
    assert framework.update().state == mesos.TASK_RUNNING


def test_the_smaller_dominant_share_is_offered_first(bare):
    bare.start_master()
    bare.start_agent(resources="cpus:9;mem:18432")
    sizes = {Framework(bare): (1, 4096), Framework(bare): (3, 1024)}
    launched = {framework: 0 for framework in sizes}
    hold, finished = bare.hold(), set()
    while len(finished) < len(sizes):
        framework = wait_for(lambda: [f for f in sizes if f.pending(Event.OFFERS)])[0]
        offer, (cpus, mem) = framework.offer(), sizes[framework]
        if amounts(offer).get("cpus", 0) < cpus or amounts(offer).get("mem", 0) < mem:
            framework.decline(offer, FOREVER)
            finished.add(framework)
        else:
            launched[framework] += 1
            task = make_task(offer, str(launched[framework]), hold.script, cpus, mem)
            framework.launch(offer, task)
    assert list(launched.values()) == [3, 2]


def test_a_filter_holds_until_more_is_free_or_revive(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    framework.run_held(hold, refuse=FOREVER)
    assert framework.pending(Event.OFFERS) == []
    hold.release()
    offer = framework.offer()
    assert amounts(offer) == ALL
    framework.decline(offer, 4294967295)
    assert framework.pending(Event.OFFERS) == []
    framework.call("REVIVE")
    framework.decline(framework.offer(), 0.05)
    assert amounts(framework.offer()) == ALL


def test_suppress_and_revive_go_by_role(cluster):
    framework = Framework(cluster, suppressed_roles=["a", "b"], roles=["a", "b"], capabilities=[
        {"type": "MULTI_ROLE"}, {"type": "RESERVATION_REFINEMENT"}])
    assert "not one of the framework's" in framework.call(
        "REVIVE", revive={"roles": ["b", "c"]}).refusal.message
    assert framework.pending(Event.OFFERS) == []
    framework.call("REVIVE", revive={"roles": ["b"]})
    offer = framework.offer()
    assert {item.allocation_info.role for item in (offer, *offer.resources)} == {"b"}
    assert not any(item.HasField("role") for item in offer.resources)
    framework.call("SUPPRESS")
    framework.decline(offer, 0)
    assert amounts(Framework(cluster).offer()) == ALL
    assert framework.pending(Event.OFFERS) == []


def test_an_unanswered_offer_goes_to_whoever_waits(bare):
    bare.start_master(offer_timeout="200ms")
    bare.start_agent()
    hoarder = Framework(bare)
    offer = hoarder.offer()
    bare.ok("run", "--", "true")
    assert hoarder.event(Event.RESCIND).rescind.offer_id == offer.id
    hoarder.launch(offer, make_task(offer, "late"))
    status = hoarder.update()
    assert (status.state, status.reason) == (mesos.TASK_LOST, status.REASON_INVALID_OFFERS)
    assert status.message.startswith("Task launched with invalid offers: ")
    assert hoarder.outcome.never_started


def test_less_than_the_minimum_is_not_offered(bare):
    bare.start_master(min_allocatable_resources="cpus:2;mem:64")
    bare.start_agent()
    framework = Framework(bare)
    framework.run_held(bare.hold(), cpus=3)
    assert framework.pending(Event.OFFERS) == []
    modest = Framework(bare, offer_filters={"*": mesos.OfferFilters(min_allocatable_resources={})})
    assert amounts(modest.offer())["cpus"] == 1


def variable(**fields):
    return {"command": {"value": "true", "environment": {"variables": [fields]}}}


INVALID_TASKS = {
    "aimed at another agent": ({"agent_id": {"value": "elsewhere"}},
                               "aimed at the agent elsewhere, but its offer is for the agent"),
    "too many cpus": ({"cpus": 4.001}, "more than its offer holds: it wants cpus:4.001"),
    "a port not offered": ({"resources": [ports((31009, 31010))]}, "more than its offer holds"),
    "a resource not offered": ({"resources": [scalar("fpgas", 1)]}, "more than its offer holds"),
    "reserved cpus": ({"resources": [scalar("cpus", 1, role="web")]}, "more than its offer holds"),
    "no resources": ({"resources": []}, "asks for no resources"),
    "negative": ({"cpus": -1}, "negative"),
    "not a number": ({"cpus": float("nan")}, "resource 'cpus'"),
    "half a gpu": ({"resources": [scalar("gpus", 0.5)]}, "GPUs come whole"),
    "reversed ports": ({"resources": [ports((9, 1))]}, "reversed"),
    "a path as id": ({"task_id": {"value": "../x"}}, "may not hold '/'"),
    "a long id": ({"task_id": {"value": "é" * 200}}, "longer than 255 bytes"),
    "negative grace": ({"kill_policy": {"grace_period": {"nanoseconds": -1}}}, "negative"),
    "no command": ({"command": None}, "exactly one of `command` and `executor`"),
    "a variable without value": (variable(name="A"), "a VALUE needs `value`"),
    "a limit below the request": ({"limits": {"mem": mesos.Value.Scalar(value=1)}}, "below"),
    "docker without docker": ({"container": {"type": "DOCKER"}}, "needs `docker`"),
    "an image": ({"container": {"type": "DOCKER", "docker": {"image": "-x"}}},
                 "not the name of an image"),
}


@pytest.mark.parametrize("fields, cause", INVALID_TASKS.values(), ids=INVALID_TASKS)
def test_an_invalid_task_is_refused_and_nothing_leaks(cluster, fields, cause):
    framework = Framework(cluster)
    offer = framework.offer()
    task = make_task(offer, "t", f"touch {cluster.path}/ran", **fields)
    framework.launch(offer, task)
    status = framework.update()
    assert (status.state, status.source, status.reason, status.uuid) == (
        mesos.TASK_ERROR, status.SOURCE_MASTER, status.REASON_TASK_INVALID, b"")
    assert cause in status.message
    assert framework.offer().resources == offer.resources
    assert [task["state"] for task in cluster.list("tasks")] == ["TASK_ERROR"]
    assert cluster.agents[0].query("SELECT * FROM runs") == []
    assert not (cluster.path / "ran").exists()


def test_a_task_aimed_at_another_real_agent_runs_on_neither(cluster):
    cluster.start_agent()
    framework = Framework(cluster)
    first, second = framework.offer(), framework.offer()
    framework.launch(first, make_task(second, "t"))
    status = framework.update()
    assert status.state == mesos.TASK_ERROR
    assert first.agent_id.value in status.message and second.agent_id.value in status.message
    assert framework.offer().resources == first.resources
    assert cluster.used() == 0 and not list(cluster.path.glob("node*/sandboxes/*"))


def test_tasks_of_one_accept_share_the_offer(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    offer = framework.offer()
    framework.launch(offer, *(make_task(offer, name, hold.script, cpus) for name, cpus in
                              [("fits", 3), ("left out", 2), ("fits", 1), ("fits too", 1)]))
    assert "what is left of the offer is cpus:1;" in framework.update("left out").message
    assert "is in use" in framework.update("fits").message
    framework.until("fits too", "TASK_RUNNING")


def test_offers_for_two_agents_cannot_be_pooled(cluster):
    cluster.start_agent()
    framework = Framework(cluster, capabilities=[{"type": "PARTITION_AWARE"}])
    offers = [framework.offer(), framework.offer()]
    framework.call("ACCEPT", accept={"offer_ids": [offer.id for offer in offers], "operations": [
        {"type": "LAUNCH", "launch": {"task_infos": [make_task(offers[0], "t")]}}]})
    status = framework.update()
    assert status.state == mesos.TASK_DROPPED and "one agent" in status.message
    assert {framework.offer().hostname for _ in offers} == {"node1", "node2"}


def test_a_kill_passes_through_killing_and_a_second_shortens_its_grace(cluster):
    framework = Framework(cluster, capabilities=[{"type": "TASK_KILLING_STATE"}])
    hold = cluster.hold()
    framework.run_held(hold, prelude="trap '' TERM; ")
    for grace in (FOREVER, 0):
        assert is_alive(hold.pid)
        framework.call("KILL", kill={"task_id": {"value": "held"}, "kill_policy": {
            "grace_period": {"nanoseconds": grace * 10 ** 9}}})
        assert framework.update().state == (mesos.TASK_KILLING if grace else mesos.TASK_KILLED)
    assert not is_alive(hold.pid)


def test_reconciliation(cluster):
    framework = Framework(cluster, capabilities=[{"type": "PARTITION_AWARE"}])
    agent_id = framework.run_held(cluster.hold()).agent_id
    framework.call("RECONCILE", reconcile={})
    framework.call("RECONCILE", reconcile={"tasks": [
        {"task_id": {"value": "held"}}, {"task_id": {"value": "x"}, "agent_id": agent_id},
        {"task_id": {"value": "y"}, "agent_id": {"value": "invented"}}]})
    framework.call("KILL", kill={"task_id": {"value": "z"}})
    answers = [framework.update() for _ in range(5)]
    assert all(s.reason == s.REASON_RECONCILIATION and not s.uuid for s in answers)
    assert [(s.task_id.value, mesos.TaskState.Name(s.state), s.message[16:]) for s in answers] == [
        ("held", "TASK_RUNNING", "Latest task state"),
        ("held", "TASK_RUNNING", "Latest task state"),
        ("x", "TASK_GONE", "Task is unknown to the agent"),
        ("y", "TASK_UNKNOWN", "Task is unknown"),
        ("z", "TASK_UNKNOWN", "Task is unknown")]


def test_teardown_kills_the_tasks_and_the_id(cluster):
    framework, hold = Framework(cluster, failover_timeout=FOREVER), cluster.hold()
    framework.run_held(hold)
    assert framework.call("TEARDOWN").HasField("done")
    cluster.master.kill()
    cluster.master.start()
    assert Framework(cluster, id=framework.id).error == "Framework has been removed"
    cluster.wait_until_idle()
    [task] = cluster.list("tasks")
    assert (task["state"], task["reason"]) == ("TASK_KILLED", "REASON_FRAMEWORK_REMOVED")
    assert not is_alive(hold.pid)


def test_a_successor_takes_over_and_hears_what_was_missed(cluster):
    first, hold = Framework(cluster, failover_timeout=FOREVER), cluster.hold()
    first.run_held(hold)
    second = Framework(cluster, id=first.id, failover_timeout=FOREVER)
    assert first.event(Event.ERROR).error.message == "Framework failed over"
    second.close()
    hold.release()
    cluster.wait_until_idle()
    Framework(cluster, id=first.id).until("held", "TASK_FINISHED")


def test_the_failover_timeout_ends_a_framework(cluster):
    framework, hold = Framework(cluster, failover_timeout=0.3), cluster.hold()
    framework.run_held(hold)
    framework.close()
    wait_for(lambda: not is_alive(hold.pid))
    assert "failover timeout" in cluster.list("tasks")[0]["message"]


def test_a_broken_connection_does_not_end_a_framework_but_goodbye_does(cluster):
    pem, hold = cluster.issue(ME), cluster.hold()
    broken = Framework(cluster, pem)
    broken.run_held(hold)
    broken.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    broken.close()
    cluster.master.process.says("removed_in=10s")
    back = Framework(cluster, pem, id=broken.id)
    assert not back.error and is_alive(hold.pid)
    back.ask(goodbye={})
    assert cluster.list("frameworks") == []


@pytest.mark.parametrize("info, cause", [
    ({"roles": ["a"]}, "needs the MULTI_ROLE"),
    ({"role": "a", "roles": ["b"], "capabilities": [{"type": "MULTI_ROLE"}]},
     "sets `roles`, not `role`"),
    ({"roles": ["a", "a"], "capabilities": [{"type": "MULTI_ROLE"}]}, "listed twice"),
    ({"role": "a//b"}, "malformed"),
    ({"suppressed_roles": ["other"]}, "not one of the framework's"),
    ({"id": {"value": ".."}}, "framework id"),
    ({"failover_timeout": 1e10}, "failover_timeout"),
])
def test_a_faulty_subscription_gets_one_error(bare, info, cause):
    bare.start_master()
    framework = Framework(bare, **info)
    assert cause in framework.error
    assert framework.receive() is None and bare.list("frameworks", "--all") == []


def test_a_faulty_call_is_refused_and_the_subscription_lasts(cluster):
    framework = Framework(cluster)
    ack = {"agent_id": {"value": "a"}, "task_id": {"value": "t"}, "uuid": b"short"}
    for answer, code, cause in [
        (framework.call("KILL"), Refusal.INVALID, "needs `kill`"),
        (framework.call(None), Refusal.INVALID, "no `type`"),
        (framework.call("ACKNOWLEDGE", acknowledge=ack), Refusal.INVALID, "uuid"),
        (framework.ask(call={"call": {"type": "TEARDOWN", "framework_id": {"value": "other"}}}),
         Refusal.FORBIDDEN, "not subscribed as"),
    ]:
        assert answer.refusal.code == code and cause in answer.refusal.message
    assert amounts(framework.offer()) == ALL
