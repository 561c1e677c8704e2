"""What Mesos's tools read from an agent: its state around a task's end, and its figures."""
import re

from harness import wait_for
from test_agent_endpoints import Reader, start_task
from test_task_groups import launch_group
from web import Scheduler
from wire import mesos

THROTTLING = ("cpus_nr_periods", "cpus_nr_throttled", "cpus_throttled_time_secs")


def test_a_framework_is_active_until_its_last_update_is_acknowledged(cluster):
    """Singularity looks for the sandbox only under `frameworks`, before it acknowledges."""
    scheduler, reader = Scheduler(cluster), Reader(cluster.agents[0])
    hold = start_task(scheduler)
    hold.release()
    last = scheduler.update("task", acknowledge=False)
    assert last.state == mesos.TASK_FINISHED

    state = reader.json("/state")
    (framework,) = state["frameworks"]
    (executor,) = framework["executors"]
    assert state["completed_frameworks"] == framework["completed_executors"] == []
    assert executor["directory"] == str(hold.sandbox) and executor["tasks"] == []
    assert [task["state"] for task in executor["completed_tasks"]] == ["TASK_FINISHED"]
    state = reader.call("GET_STATE")
    assert len(state.get_frameworks.frameworks) == len(state.get_executors.executors) == 1
    assert len(state.get_tasks.terminated_tasks) == 1
    assert reader.json("/metrics/snapshot")["slave/frameworks_active"] == 1
    assert reader.json("/monitor/statistics") == []

    scheduler.acknowledge(last)
    (framework,) = wait_for(lambda: reader.json("/state")["completed_frameworks"])
    assert (len(framework["executors"]), len(framework["completed_executors"])) == (0, 1)
    state = reader.call("GET_STATE")
    assert not state.get_frameworks.frameworks and not state.get_executors.executors
    assert len(state.get_tasks.completed_tasks) == 1


def test_parameters_are_read_as_mesos_reads_them(cluster):
    reader = Reader(cluster.agents[0])
    note = start_task(Scheduler(cluster), prelude="printf abcdef >note; ").sandbox / "note"
    for query, data, offset in [
        (f"path=file://{note}&offset=4", "ef", 4), (f"path={note};offset=1;length=2", "bc", 1),
        (f"path={note}&offset=0&offset=5", "f", 5), (f"p%61th={note}&offset=9", "", 9),
        (f"path={note}&offset=-1&length=3", "", 6), (f"path={note}&offset=3&length=-1", "def", 3),
    ]:
        assert reader.ask(f"/files/read?{query}").text == f'{{"data":"{data}","offset":{offset}}}'
    assert reader.get("/files/download", path=f"file://{note}").body == b"abcdef"
    assert str(note) in reader.get("/files/browse", path=f"file://{note.parent}/").text
    assert [reader.get("/metrics/snapshot", timeout=timeout).status
            for timeout in ("5secs", "10ns", "1.5mins", "soon")] == [200, 200, 200, 400]
    assert reader.get("/version", jsonp="show").text.startswith("show({")


def test_no_metric_vanishes_at_zero(cluster):
    def names():
        lines = reader.get("/metrics").text.splitlines()
        return {*reader.json("/metrics/snapshot"),
                *(line.rpartition(" ")[0] for line in lines if not line.startswith("#"))}
    reader, scheduler = Reader(cluster.agents[0]), Scheduler(cluster)
    idle = names()
    assert idle >= {"slave/recovery_errors", "slave/executors_preempted", "slave/gpus_used"}
    hold = start_task(scheduler)
    assert names() == idle
    hold.release()
    scheduler.until("task", "TASK_FINISHED")
    assert names() == idle


def test_throttling_is_shown_while_a_task_runs_and_after(confined):
    reader = Reader(confined.start_agent(isolation=None, cgroups_enable_cfs="true"))
    scheduler, stop = Scheduler(confined), confined.path / "stop"
    hold = start_task(scheduler, prelude=f"until [ -e {stop} ]; do :; done & ", cpus=0.02)

    def statistics():
        return reader.json("/monitor/statistics")[0]["statistics"]
    wait_for(lambda: statistics()["cpus_throttled_time_secs"] > 0.1, "throttling")
    stop.touch()
    before = statistics()
    assert before["cpus_nr_periods"] >= before["cpus_nr_throttled"] >= 1
    (container,) = reader.call("GET_CONTAINERS").containers
    assert all(getattr(container.resource_statistics, name) >= before[name] for name in THROTTLING)
    assert re.search(r"Throttled +\S+ by its cpu cap, in [1-9]\d* of \d+ periods",
                     confined.ok("task", "task"))
    assert confined.list("task", "task")[0]["throttled_seconds"] > 0.1

    hold.release()
    scheduler.until("task", "TASK_FINISHED")
    assert re.search(r"Throttled +\S+ by its cpu cap\n", confined.ok("task", "task"))


def test_the_throttling_of_a_shared_cap_is_counted_once(confined):
    reader = Reader(confined.start_agent(isolation=None, cgroups_enable_cfs="true"))
    scheduler, hold = Scheduler(confined), confined.hold()
    launch_group(scheduler, {"a": hold.script, "b": hold.script})
    wait_for(lambda: len(hold.pids) == 2)

    def periods():
        containers = reader.call("GET_CONTAINERS", get_containers={"show_nested": True}).containers
        return [container.resource_statistics.cpus_nr_periods for container in containers]
    wait_for(lambda: len(counts := periods()) == 3 and min(counts) == max(counts) > 0)


def test_a_task_without_a_cap_is_not_throttled(confined):
    reader = Reader(confined.start_agent(isolation=None))
    start_task(Scheduler(confined))
    (entry,) = reader.json("/monitor/statistics")
    assert [entry["statistics"][name] for name in THROTTLING] == [0, 0, 0]
    assert "Throttled" not in confined.ok("task", "task")
