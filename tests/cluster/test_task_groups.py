"""LAUNCH_GROUP, with the default executor and with a custom one."""
import os
import signal

import pytest

from harness import is_alive, wait_for
from test_limits import HOG, MIB, cgroup_of, holding, knob, limits
from web import Executor, Scheduler, executor_info
from wire import Event, amounts, make_task, mesos, scalar

Status = mesos.TaskStatus
SIZE = [scalar("cpus", 0.1), scalar("mem", 32), scalar("disk", 10)]
POD = {"type": "DEFAULT", "executor_id": {"value": "pod"}, "resources": SIZE}
APART = {"type": "MESOS", "linux_info": {"share_cgroups": False}}
SHARED = {"type": "MESOS", "volumes": [{
    "container_path": "in/common", "mode": "RW",
    "source": {"type": "SANDBOX_PATH", "sandbox_path": {"type": "PARENT", "path": "data"}}}]}


def launch_group(scheduler, tasks, executor=POD, **more):
    """`tasks` maps each name to its script, or to the arguments of make_task."""
    offer = scheduler.offer()
    infos = [make_task(offer, name, **{**more, **(task if isinstance(task, dict) else
                                                  {"script": task})})
             for name, task in tasks.items()]
    scheduler.call("ACCEPT", accept={
        "offer_ids": [offer.id], "filters": {"refuse_seconds": 0},
        "operations": [{"type": "LAUNCH_GROUP", "launch_group": {
            "executor": executor, "task_group": {"tasks": infos}}}]})
    return offer


def test_a_group_shares_a_volume_and_its_executor_ends_with_its_last_task(cluster):
    scheduler, hold = Scheduler(cluster), cluster.hold()
    launch_group(scheduler, {"a": "echo hello >in/common/note; echo $MESOS_EXECUTOR_ID",
                             "b": f"({hold.script}); cat in/common/note"}, container=SHARED)
    done = scheduler.until("a", "TASK_FINISHED")
    assert done.executor_id.value == "pod" and cluster.ok("logs", "a") == "pod\n"
    running = scheduler.until("b", "TASK_RUNNING").container_status.container_id
    assert running.parent == done.container_status.container_id.parent
    assert (cluster.agents[0].work_dir / "sandboxes" / running.parent.value /
            "tasks/a/stdout").read_text() == "pod\n"
    assert cluster.list("agents")[0]["used"]["cpus"] == 1.1
    cluster.agents[0].kill()
    cluster.agents[0].start()
    hold.release()
    scheduler.until("b", "TASK_FINISHED")
    assert cluster.ok("logs", "b") == "released\nhello\n"
    failure = scheduler.event(Event.FAILURE).failure
    assert (failure.executor_id.value, failure.status) == ("pod", 0)
    cluster.wait_until_idle()


@pytest.mark.parametrize("how", ["TASK_FAILED", "TASK_KILLED"])
def test_one_task_s_fall_takes_its_group_and_no_other(cluster, how):
    scheduler = Scheduler(cluster)
    first, second, other = (cluster.hold() for _ in range(3))
    launch_group(scheduler, {"a": first.script, "b": second.script})
    offer = launch_group(scheduler, {"c": other.script})
    assert amounts(offer)["cpus"] == 1.9 and first.pid and second.pid and other.pid
    if how == "TASK_FAILED":
        first.release(3)
    else:
        scheduler.call("KILL", kill={"task_id": {"value": "a"}})
    scheduler.until("a", how)
    assert f"'a' of its group ended as {how}" in scheduler.until("b", "TASK_KILLED").message
    assert is_alive(other.pid) and len(cluster.list("executors")) == 1
    scheduler.call("SHUTDOWN", shutdown={"agent_id": offer.agent_id,
                                         "executor_id": {"value": "pod"}})
    assert "by its framework" in scheduler.until("c", "TASK_KILLED").message
    cluster.wait_until_idle()


def test_a_group_survives_both_daemons_and_dies_with_its_framework(cluster):
    scheduler, hold = Scheduler(cluster, failover_timeout=3600), cluster.hold()
    launch_group(scheduler, {"a": f"echo here; {hold.script}"})
    scheduler.until("a", "TASK_RUNNING")
    for daemon in (cluster.master, cluster.agents[0]):
        daemon.kill()
    for daemon in (cluster.master, cluster.agents[0]):
        daemon.start()
    assert cluster.ok("logs", "a") == "here\n" and is_alive(hold.pid)
    Scheduler(cluster, id=scheduler.id).call("TEARDOWN")
    cluster.wait_until_idle()
    assert not is_alive(hold.pid)
    wait_for(lambda: cluster.agents[0].query("SELECT * FROM runs") == [])


def test_a_group_shares_its_limits_unless_told_otherwise(confined):
    confined.start_agent(isolation=None)
    scheduler = Scheduler(confined)
    small, large, alone = (confined.hold() for _ in range(3))
    launch_group(scheduler, {"small": {"script": f"({small.script}); {HOG}"},
                             "large": {"script": large.script, "mem": 200}})
    shared = cgroup_of(small.pid).parent
    limit = shared / "memory.limit_in_bytes"
    assert cgroup_of(large.pid).parent == shared and int(limit.read_text()) == 264 * MIB
    launch_group(scheduler, {"alone": alone.script}, {**POD, "executor_id": {"value": "other"}},
                 container=APART, limits=limits(mem=100))
    assert knob(alone.pid, "memory.limit_in_bytes") == 100 * MIB
    large.release()
    wait_for(lambda: int(limit.read_text()) == 64 * MIB)
    small.release()
    assert "task group's limit is 64M" in scheduler.until("small", "TASK_FAILED").message
    assert not shared.exists()


def test_a_custom_executor_gets_a_group_whole(cluster):
    scheduler, hold = Scheduler(cluster), cluster.hold()
    info = executor_info(hold.script, type="CUSTOM", resources=SIZE)
    launch_group(scheduler, {"a": "x", "b": "y"}, info)
    launch_group(scheduler, {"c": "x", "d": "y"}, info, cpus=0.5)
    scheduler.call("KILL", kill={"task_id": {"value": "d"}})
    assert "'d' of its group" in scheduler.until("c", "TASK_KILLED").message
    assert hold.pid
    group = Executor(scheduler).next("LAUNCH_GROUP").launch_group.task_group
    assert [task.task_id.value for task in group.tasks] == ["a", "b"]


def test_an_invalid_group_is_refused_whole(cluster):
    scheduler = Scheduler(cluster)
    for second, executor, said in [
        ({"cpus": 3}, POD, "more than its offer holds"),
        ({"command": None}, POD, "needs a `command`"),
        ({"task_id": {"value": "a"}}, POD, "two tasks with the id"),
        ({"limits": limits(mem=99)}, POD, "share_cgroups is false"),
        ({"container": APART}, POD, "must agree"),
        ({"executor": {"executor_id": {"value": "x"}}}, POD, "another executor"),
        ({}, {**POD, "resources": SIZE[:2]}, "some disk"),
        ({}, {**POD, "command": {"value": "x"}}, "cannot have a `command`"),
        ({}, {**POD, "type": None, "command": {"value": "x"}}, "needs a `type`"),
    ]:
        launch_group(scheduler, {"a": {}, "b": second}, executor)
        for status in (scheduler.update(), scheduler.update()):
            assert (status.state, status.reason) == (mesos.TASK_ERROR,
                                                     Status.REASON_TASK_GROUP_INVALID)
            assert said in status.message
    assert {task["state"] for task in cluster.list("tasks")} == {"TASK_ERROR"}
    assert cluster.list("executors") == []


def test_a_shared_volume_counts_against_the_group_s_disk(bare):
    bare.start_master()
    bare.start_agent(enforce_container_disk_quota="true", container_disk_watch_interval="20ms")
    scheduler = Scheduler(bare)
    launch_group(scheduler, {"a": "head -c 20M /dev/zero >in/common/f; sleep 99"},
                 container=SHARED)
    status = scheduler.until("a", "TASK_FAILED")
    assert status.reason == Status.REASON_CONTAINER_LIMITATION_DISK
    assert "group's shared sandbox holds" in status.message


def test_a_group_s_sandbox_ages_from_the_group_s_end(cluster):
    scheduler, hold = Scheduler(cluster), cluster.hold()
    launch_group(scheduler, {"a": hold.script}, container=SHARED)
    ids = scheduler.until("a", "TASK_RUNNING").container_status.container_id
    hold.release()
    scheduler.until("a", "TASK_FINISHED")
    own, shared = ((cluster.agents[0].work_dir / "sandboxes" / name).stat().st_ctime_ns
                   for name in (ids.value, ids.parent.value))
    assert shared >= own


def test_a_group_s_limit_shrinks_once_its_memory_is_free(confined):
    confined.start_agent(isolation=None)
    scheduler, big, small = Scheduler(confined), confined.hold(), confined.hold()
    ready = confined.path / "ready"
    launch_group(scheduler, {"big": {"script": big.script, "mem": 500},
                             "small": f"({small.script}); {holding(200, ready)}; sleep 99"})
    limit = cgroup_of(small.pid).parent / "memory.limit_in_bytes"
    small.release()
    user = int(wait_for(lambda: ready.exists() and ready.read_text()))
    big.release()
    wait_for(lambda: 200 * MIB < int(limit.read_text()) < 400 * MIB)
    os.kill(user, signal.SIGTERM)
    wait_for(lambda: int(limit.read_text()) == 64 * MIB)
