"""What Mesos's tools read from an agent: its state around a task's end, and its figures."""
from harness import wait_for
from test_agent_endpoints import Reader, start_task
from web import Scheduler
from wire import mesos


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
