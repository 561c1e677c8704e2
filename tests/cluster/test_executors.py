"""Custom executors, and the v1 executor API."""
import json
import os
import random
import signal

import pytest

from harness import is_alive, wait_for
from web import (JSON, PROTOBUF, Executor, Http, Scheduler, dial, executor, executor_info,
                 on_socket, status_of)
from wire import Event, amounts, make_task, mesos, ports, scalar

Status = mesos.TaskStatus
MIB = 1 << 20


class Job:
    """A framework with one executor, `worker`, whose process is a Hold."""

    def __init__(self, cluster, *tasks, media=JSON, framework=None, **info):
        self.cluster, self.hold = cluster, cluster.hold()
        self.scheduler = Scheduler(cluster, media, **(framework or {}))
        self.info = executor_info(self.hold.script, **info)
        self.agent_id = self.scheduler.launch_in(self.info, *tasks).agent_id
        self.names = {"agent_id": self.agent_id, "executor_id": self.info.executor_id}
        assert self.hold.pid

    def subscribe(self, **more):
        self.executor = Executor(self.scheduler, media=self.scheduler.media, **more)
        return self.executor

    def running(self, *tasks):
        self.subscribe()
        for task in tasks:
            assert self.executor.next("LAUNCH").launch.task.task_id.value == task
            self.executor.report(task, "TASK_RUNNING")
            assert self.scheduler.update(task).state == mesos.TASK_RUNNING
        return self

    def ends(self, task, state, reason):
        status = self.scheduler.until(task, state)
        assert (status.reason, status.source) == (Status.Reason.Value(reason), Status.SOURCE_AGENT)
        return status.message

    def failure(self):
        failure = self.scheduler.event(Event.FAILURE).failure
        assert (failure.agent_id, failure.executor_id) == (self.agent_id, self.info.executor_id)
        return failure.status


def start(cluster, master=None, **agent):
    cluster.start_master(**(master or {}))
    cluster.start_agent(**agent)
    return cluster


def quick_to_lose():
    return {"agent_ping_timeout": "200ms", "max_agent_ping_timeouts": 3}


@pytest.mark.parametrize("media", [JSON, PROTOBUF])
def test_one_executor_runs_many_tasks(cluster, media):
    job = Job(cluster, "a", "b", media=media, data=b"\0\xff")
    subscribed = job.subscribe().next("SUBSCRIBED").subscribed
    assert subscribed.executor_info.data == b"\0\xff"
    assert subscribed.executor_info.framework_id == subscribed.framework_info.id == job.scheduler.id
    assert (subscribed.agent_info.id, subscribed.agent_info.hostname) == (job.agent_id, "node1")
    offer = job.scheduler.launch_in(job.info, "c")
    assert amounts(offer)["cpus"] == 1.5 and list(offer.executor_ids) == [job.info.executor_id]

    for name in "abc":
        task = job.executor.next("LAUNCH").launch.task
        assert (task.task_id.value, task.executor) == (name, subscribed.executor_info)
        sent = status_of(name, "TASK_FINISHED", data=b"\1", message="é", timestamp=7,
                         labels={"labels": [{"key": "wallTime", "value": "1"}]})
        job.executor.send(sent)
        got = job.scheduler.update(name)
        assert got.container_status.container_id == subscribed.container_id
        got.ClearField("container_status")
        sent.MergeFrom(Status(**job.names))
        assert got == sent
    assert len(job.hold.pids) == 1
    assert {task["executor_id"] for task in cluster.list("tasks")} == {"worker"}
    assert "worker" in cluster.ok("executors")
    wait_for(lambda: cluster.list("agents")[0]["used"]["cpus"] == 0.5, "only the executor's share")

    job.hold.release(3)
    assert job.failure() == 3 << 8
    assert cluster.ok("logs", "a") == "released\n"
    cluster.wait_until_idle()


def test_an_executor_runs_as_its_user_with_the_environment_of_mesos(private_machine, bare):
    variables = {"PATH": "/opt/toil:/usr/bin:/bin", "SITE": "a b", "OWN": "site's",
                 "MESOS_SANDBOX": "ignored"}
    cluster = start(bare, executor_environment_variables=json.dumps(variables),
                    recovery_timeout="90s", advertise_ip="192.0.2.1")
    port = cluster.agents[0].options["port"]
    hold = cluster.hold()
    scheduler = Scheduler(cluster, connect=lambda: dial(cluster.port, user="alice"),
                          checkpoint=True)
    command = {"value": hold.script,
               "environment": {"variables": [{"name": "OWN", "value": "mine"}]}}
    scheduler.launch_in(executor_info("", command=command,
                                      shutdown_grace_period={"nanoseconds": 1500 * 10 ** 6}), "a")
    pid = hold.pid
    environment = dict(item.split("=", 1)
                       for item in open(f"/proc/{pid}/environ").read().split("\0") if item)
    wanted = {**variables, "OWN": "mine", "USER": "alice", "MESOS_EXECUTOR_ID": "worker",
              "MESOS_FRAMEWORK_ID": scheduler.id.value, "MESOS_CHECKPOINT": "1",
              "MESOS_SANDBOX": os.readlink(f"/proc/{pid}/cwd"), "MESOS_RECOVERY_TIMEOUT": "90secs",
              "MESOS_AGENT_ENDPOINT": f"127.77.{port // 256}.{port % 256}:305",
              "MESOS_SUBSCRIPTION_BACKOFF_MAX": "2secs",
              "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": "1500ms"}
    assert {name: environment[name] for name in wanted} == wanted
    assert os.stat(f"/proc/{pid}").st_uid == 61001 and os.getsid(pid) == pid

    genuine = Executor(scheduler, user="alice")
    for impostor in (Executor(scheduler, user="bob"), Executor(scheduler)):
        assert impostor.stream.status == 403 and "runs as alice" in impostor.stream.text
        assert impostor.attempt("UPDATE",
                                update={"status": status_of("a", "TASK_FAILED")}).status == 403
    genuine.next("LAUNCH")
    genuine.report("a", "TASK_FINISHED")
    scheduler.until("a", "TASK_FINISHED")
    scheduler.call("TEARDOWN")
    hold.release()


def test_a_user_with_two_names_is_one_user(private_machine, cluster):
    job = Job(cluster, "a", framework={"connect": on_socket(cluster), "user": "toor"}).running("a")
    job.hold.release()


@pytest.mark.parametrize("media", [JSON, PROTOBUF])
def test_data_arrives_intact_at_the_sizes_of_dpark(cluster, media):
    chance = random.Random(1)
    large, result = (chance.randbytes(size) for size in (50 * MIB * 3 // 4, 256 << 10))
    scheduler, hold = Scheduler(cluster, media), cluster.hold()
    scheduler.launch_in(executor_info(hold.script, data=large), "a", data=large[::-1])
    assert hold.pid
    worker = Executor(scheduler, media=media)
    intact = worker.next("SUBSCRIBED").subscribed.executor_info.data == large
    intact &= worker.next("LAUNCH").launch.task.data == large[::-1]
    assert intact  # not inline: pytest would compare 50 MB byte by byte to explain a failure
    worker.report("a", "TASK_FINISHED", data=result)
    assert scheduler.until("a", "TASK_FINISHED").data == result
    hold.release()


def test_messages_pass_both_ways(cluster):
    job = Job(cluster, "a")
    job.scheduler.call("MESSAGE", message={**job.names, "data": b"early"})
    cluster.agents[0].process.says("it is not subscribed")
    job.running("a").scheduler.call("MESSAGE", message={**job.names, "data": b"\0down"})
    assert job.executor.next("MESSAGE").message.data == b"\0down"
    assert job.executor.attempt("MESSAGE", message={"data": b"\xffup"}).status == 202
    assert job.scheduler.event(Event.MESSAGE).message == Event.Message(**job.names, data=b"\xffup")
    job.hold.release()


def test_an_executor_that_never_reads_costs_a_bounded_amount(cluster):
    job = Job(cluster, "a", media=PROTOBUF).running("a")
    for _ in range(10):
        job.scheduler.call("MESSAGE", message={**job.names, "data": bytes(15 * MIB)})
    cluster.agents[0].process.says("it is not reading")
    job.scheduler.call("KILL", kill={"task_id": {"value": "a"}})
    job.executor.next("KILL")
    assert 4 <= sum(event.HasField("message") for event in job.executor.unread) < 10
    job.hold.release()


def test_repeats_and_afterthoughts_are_acknowledged_and_go_no_further(cluster):
    job = Job(cluster, "a")
    job.subscribe().next("LAUNCH")
    first = status_of("a", "TASK_RUNNING")
    for status in (first, first, status_of("a", "TASK_FAILED"), status_of("a", "TASK_FINISHED"),
                   status_of("unheard of", "TASK_RUNNING")):
        job.executor.send(status)
    job.hold.release()
    assert [job.scheduler.update().state for _ in range(2)] == [mesos.TASK_RUNNING,
                                                                mesos.TASK_FAILED]
    job.failure()
    wait_for(lambda: cluster.agents[0].query("SELECT * FROM runs") == [], "the runs to be erased")
    assert not any(event.HasField("update") for event in job.scheduler.unread)


def test_updates_that_the_framework_leaves_waiting_are_bounded(cluster):
    job = Job(cluster, "a", media=PROTOBUF).running("a")
    answers = [job.executor.attempt("UPDATE", update={
        "status": status_of("a", "TASK_RUNNING", data=bytes(14 * MIB))}) for _ in range(6)]
    assert [answer.status for answer in answers] == [202] * 5 + [503]
    assert "has not acknowledged" in answers[-1].text
    assert job.executor.attempt("UPDATE",
                                update={"status": status_of("a", "TASK_FINISHED")}).status == 202
    job.scheduler.until("a", "TASK_FINISHED")
    job.hold.release()


def test_bad_calls_are_refused(cluster):
    job = Job(cluster, "a", media=PROTOBUF)
    early = executor.Call(type="MESSAGE", framework_id=job.scheduler.id, message={"data": b""},
                          executor_id=job.info.executor_id).SerializeToString()
    http = Http(dial(cluster.agents[0].options["port"]), {"Content-Type": PROTOBUF})
    assert http.post("/slave(1)/api/v1/executor", early).status == 403
    assert "no executor 'other'" in Executor(job.scheduler, "other").stream.text
    worker = job.running("a").executor
    for fields, words in [({"uuid": b"x"}, "uuid"), ({"source": "SOURCE_AGENT"}, "SOURCE_EXECUTOR"),
                          ({"state": "TASK_STAGING"}, "STAGING"),
                          ({"executor_id": {"value": "other"}}, "another executor"),
                          ({"data": bytes(17 * MIB)}, "larger than 16M")]:
        status = status_of("a", **{"state": "TASK_FAILED", **fields})
        answer = worker.attempt("UPDATE", update={"status": status})
        assert answer.status == 400 and words in answer.text
    assert [worker.attempt(kind).status for kind in ("UPDATE", "UNKNOWN", "HEARTBEAT")] == [
        400, 501, 202]
    job.hold.release()


@pytest.mark.parametrize("changes, words", [
    ({"executor_id": {"value": "a/b"}}, "may not hold '/'"), ({"command": None}, "no `command`"),
    ({"framework_id": {"value": "other"}}, "framework_id is other"),
    ({"type": "DEFAULT"}, "groups"),
    ({"shutdown_grace_period": {"nanoseconds": -1}}, "negative"),
    ({"resources": [scalar("cpus", -1)]}, "its executor"),
    ({"resources": [scalar("cpus", 3.5)]}, "its new executor cpus:3.5"),
    ({"resources": [ports((31000, 31001))]}, "its new executor ports"),
    ({"container": {"type": "DOCKER", "docker": {"image": "-x"}}}, "not the name of an image")])
def test_a_bad_executor_is_a_task_error(cluster, changes, words):
    scheduler = Scheduler(cluster)
    scheduler.launch_in(executor_info("true", **changes), "a",
                        resources=[scalar("cpus", 1), ports((31001, 31001))])
    assert words in scheduler.until("a", "TASK_ERROR").message
    assert cluster.used() == 0


def test_a_task_must_describe_its_running_executor_in_the_same_way(cluster):
    variables = [{"name": name, "value": "1"} for name in "AB"]
    hold, scheduler = cluster.hold(), Scheduler(cluster)

    def info(order, **more):
        return executor_info("", **{"command": {"value": hold.script,
                                                "environment": {"variables": order}}, **more})
    scheduler.launch_in(info(variables), "a")
    scheduler.launch_in(info(variables[::-1], type="CUSTOM", framework_id=scheduler.id), "b")
    for field, other in [("data", info(variables, data=b"x")), ("command", info(variables[:1])),
                         ("resources", info(variables, resources=[]))]:
        scheduler.launch_in(other, "c")
        assert f"a different `{field}`" in scheduler.until("c", "TASK_ERROR").message
    assert [task["id"] for task in cluster.list("tasks")
            if task["state"] != "TASK_ERROR"] == ["a", "b"]


def test_the_tasks_of_an_executor_that_exits_fail_and_a_new_one_can_start(cluster):
    job = Job(cluster, "a", "b").running("a")
    job.hold.release(0)
    for task in "ab":
        message = job.ends(task, "TASK_FAILED", "REASON_EXECUTOR_TERMINATED")
        assert message == "Executor terminated: Command exited with status 0"
    assert job.failure() == 0 and job.executor.rest()
    job.scheduler.launch_in(job.info, "c")
    wait_for(lambda: len(job.hold.pids) == 2, "a second executor")
    job.running("c").hold.release()


def test_an_executor_that_cannot_start_says_why(cluster):
    scheduler = Scheduler(cluster)
    scheduler.launch_in(executor_info("", command={"value": "_missing", "shell": False}), "a")
    status = scheduler.until("a", "TASK_FAILED")
    assert status.reason == Status.REASON_CONTAINER_LAUNCH_FAILED
    assert "Cannot start the executor on node1: execute '_missing'" in status.message
    assert scheduler.event(Event.FAILURE).failure.status == 127 << 8
    cluster.wait_until_idle()


def test_an_executor_that_never_subscribes_is_killed(bare):
    job = Job(start(bare, executor_registration_timeout="300ms"), "a")
    message = job.ends("a", "TASK_FAILED", "REASON_EXECUTOR_REGISTRATION_TIMEOUT")
    assert "within 300ms (--executor_registration_timeout)" in message
    assert job.failure() in (signal.SIGTERM, signal.SIGKILL) and not is_alive(job.hold.pid)


def test_a_kill_goes_to_the_executor(cluster):
    job = Job(cluster, "a", "b").running("a", "b")
    policy = mesos.KillPolicy(grace_period={"nanoseconds": 2 * 10 ** 9})
    job.scheduler.call("KILL", kill={"task_id": {"value": "a"}, "kill_policy": policy})
    assert job.executor.next("KILL").kill == executor.Event.Kill(task_id={"value": "a"},
                                                                 kill_policy=policy)
    cluster.ok("kill", "b")
    assert job.executor.next("KILL").kill == executor.Event.Kill(task_id={"value": "b"})
    job.executor.report("a", "TASK_KILLED")
    assert job.scheduler.until("a", "TASK_KILLED").source == Status.SOURCE_EXECUTOR
    assert is_alive(job.hold.pid)
    job.hold.release()


def test_killing_every_task_before_the_executor_has_one_ends_it_too(cluster):
    job = Job(cluster, "a", "b")
    wait_for(lambda: "waiting for the executor to subscribe" in cluster.ok("tasks"), "the reason")
    for task in "ab":
        assert is_alive(job.hold.pid)
        job.scheduler.call("KILL", kill={"task_id": {"value": task}})
        job.ends(task, "TASK_KILLED", "REASON_TASK_KILLED_DURING_LAUNCH")
    job.failure()
    cluster.wait_until_idle()


@pytest.mark.parametrize("obeys", [True, False])
def test_shutdown_gives_the_executor_its_grace_period(cluster, obeys):
    grace = {"nanoseconds": 10 ** 12 if obeys else 3 * 10 ** 8}
    job = Job(cluster, "a", shutdown_grace_period=grace).running("a")
    job.scheduler.call("SHUTDOWN", shutdown=job.names)
    job.executor.next("SHUTDOWN")
    if obeys:
        job.scheduler.launch_in(job.info, "late")
        assert "is being shut down" in job.scheduler.until("late", "TASK_LOST").message
        job.executor.report("a", "TASK_KILLED")
        job.hold.release()
        job.scheduler.until("a", "TASK_KILLED")
        assert job.failure() == 0
    else:
        message = job.ends("a", "TASK_FAILED", "REASON_EXECUTOR_TERMINATED")
        assert "killed by its framework" in message
        assert job.failure() in (signal.SIGTERM, signal.SIGKILL)
    cluster.wait_until_idle()


def test_shutdown_of_a_command_task_kills_it(cluster):
    scheduler, hold = Scheduler(cluster), cluster.hold()
    offer = scheduler.offer()
    scheduler.launch(offer, make_task(offer, "a", hold.script))
    scheduler.call("SHUTDOWN", shutdown={"agent_id": offer.agent_id, "executor_id": {"value": "a"}})
    scheduler.until("a", "TASK_KILLED")


def test_teardown_shuts_executors_down(cluster):
    job = Job(cluster, "a", shutdown_grace_period={"nanoseconds": 10 ** 12}).running("a")
    job.scheduler.call("TEARDOWN")
    job.executor.next("SHUTDOWN")
    assert cluster.used() > 0
    job.hold.release()
    assert "KILL" not in [executor.Event.Type.Name(event.type) for event in job.executor.rest()]
    cluster.wait_until_idle()


def test_a_second_subscription_replaces_the_first(cluster):
    job = Job(cluster, "a").running("a")
    first = job.executor
    job.subscribe().report("a", "TASK_FINISHED")
    assert [event.type for event in first.rest()] == [executor.Event.SUBSCRIBED]
    job.hold.release()


def test_an_executor_returns_to_a_restarted_agent(bare):
    cluster = start(bare, resources="cpus:8;mem:1024")
    job = Job(cluster, "stored", "unsent", "held", "missed").running("stored", "unsent")
    held = job.executor.next("LAUNCH").launch.task
    job.executor.next("LAUNCH")
    stored = status_of("stored", "TASK_RUNNING", message="once")
    assert job.executor.attempt("UPDATE", update={"status": stored}).status == 202
    cluster.agents[0].kill()
    job.scheduler.call("KILL", kill={"task_id": {"value": "held"}})
    cluster.agents[0].start()
    job.scheduler.event(Event.RESCIND)
    job.scheduler.unread = [event for event in job.scheduler.unread if not event.HasField("offers")]
    job.scheduler.launch_in(job.info, "new")

    updates = [{"status": status} for status in (stored, status_of("unsent", "TASK_FINISHED"))]
    worker = job.subscribe(unacknowledged_tasks=[held], unacknowledged_updates=updates)
    assert [worker.next("ACKNOWLEDGED").acknowledged.task_id.value for _ in updates] == [
        "stored", "unsent"]
    assert worker.next("KILL").kill.task_id.value == "held"
    assert worker.next("LAUNCH").launch.task.task_id.value == "new"
    job.ends("missed", "TASK_LOST", "REASON_AGENT_RESTARTED")
    job.scheduler.until("unsent", "TASK_FINISHED")
    job.scheduler.until("stored", "TASK_RUNNING")
    assert cluster.agents[0].query(
        "SELECT length(recent_uuids) / 33 FROM progress JOIN runs USING (run_id) "
        "WHERE task_id = 'stored'") == [(2,)]
    assert len(job.hold.pids) == 1
    job.hold.release()


@pytest.mark.parametrize("cause", ["restart", "closed stream"])
def test_an_executor_that_does_not_return_is_killed(bare, cause):
    job = Job(start(bare, executor_reregistration_timeout="300ms"), "a").running("a")
    if cause == "restart":
        bare.agents[0].kill()
        bare.agents[0].start()
    job.executor.close()
    message = job.ends("a", "TASK_LOST", "REASON_EXECUTOR_REREGISTRATION_TIMEOUT")
    assert "--executor_reregistration_timeout" in message and not is_alive(job.hold.pid)


def test_an_exit_while_everyone_is_away_is_still_reported(cluster):
    job = Job(cluster, "a", framework={"failover_timeout": 600}).running("a")
    cluster.master.kill()
    cluster.agents[0].kill()
    job.hold.release(5)
    cluster.master.start()
    cluster.agents[0].start()
    cluster.wait_until_idle()
    job.scheduler = Scheduler(cluster, id=job.scheduler.id)
    assert "status 5" in job.ends("a", "TASK_FAILED", "REASON_EXECUTOR_TERMINATED")
    assert job.failure() == 5 << 8


@pytest.mark.parametrize("database", ["kept", "behind", "lost"])
def test_a_restarted_master_knows_the_executor(cluster, database):
    job = Job(cluster, "a", framework={"failover_timeout": 600}).running("a")
    cluster.master.kill()
    for path in cluster.master.work_dir.glob("master.db*") if database == "lost" else ():
        path.unlink()
    if database == "behind":  # the master died between forwarding TASK_RUNNING and storing it
        cluster.master.query("UPDATE tasks SET state = 'TASK_STAGING'", "rw")
    cluster.master.start()
    cluster.agents[0].process.says("registered with", 2)
    job.scheduler = Scheduler(cluster, id=job.scheduler.id)
    offer = job.scheduler.launch_in(job.info, "b")
    assert amounts(offer)["cpus"] == 2.5 and len(offer.executor_ids) == 1
    assert job.executor.next("LAUNCH").launch.task.task_id.value == "b"
    job.scheduler.call("RECONCILE", reconcile={})
    assert job.scheduler.update("b").reason == Status.REASON_RECONCILIATION
    while (status := job.scheduler.update("a")).reason != Status.REASON_RECONCILIATION:
        assert status.state == mesos.TASK_RUNNING
    assert status.state == mesos.TASK_RUNNING
    job.hold.release()


@pytest.mark.parametrize("aware", [False, True])
def test_an_executor_shares_the_fate_of_its_tasks_in_a_partition(bare, aware):
    cluster = start(bare, quick_to_lose())
    framework = {"capabilities": [{"type": "PARTITION_AWARE"}] if aware else []}
    job = Job(cluster, "a", framework=framework).running("a")
    cluster.agents[0].process.send(signal.SIGSTOP)
    assert job.scheduler.update().state == (mesos.TASK_UNREACHABLE if aware else mesos.TASK_LOST)
    assert not job.scheduler.event(Event.FAILURE).failure.HasField("executor_id")
    cluster.agents[0].process.send(signal.SIGCONT)
    if aware:
        assert (job.scheduler.update().task_id.value, cluster.used()) == ("a", 1.5 + 96)
    else:
        job.executor.next("SHUTDOWN")
    job.hold.release()
    cluster.wait_until_idle()
