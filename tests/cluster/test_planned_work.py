"""Drains, agents that are gone, and maintenance windows."""
import signal

import pytest

from harness import ME, is_alive, wait_for
from test_blacklist import entries, holds
from web import Scheduler
from wire import Event, Framework, make_task, mesos

AWARE = {"capabilities": [{"type": "PARTITION_AWARE"}]}


def test_a_drain_kills_tasks_says_why_and_lasts_until_it_is_lifted(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    framework.run_held(hold, prelude="trap '' TERM; ", kill_policy={
        "grace_period": {"nanoseconds": 3600 * 10 ** 9}})
    cluster.ok("drain", "NODE1", "--grace=100ms", "--wait", "--reason=new kernel")
    assert not is_alive(hold.pid)
    status = framework.until("held", "TASK_KILLED")
    assert status.reason == mesos.TaskStatus.REASON_AGENT_DRAINING
    assert f"drained by operator {ME}: new kernel" in status.message
    assert entries(cluster, "history") == []

    cluster.master.kill()
    cluster.master.start()
    run = cluster.start_ctl("run", "--", "true").says("new kernel")
    cluster.ok("undrain", "node1")
    assert run.wait() == 0


def test_lifting_one_hold_leaves_the_others(cluster):
    cluster.ok("drain", "node1")
    cluster.ok("blacklist", "add", "node1")
    assert len(holds(cluster)) == 2
    assert all(word in cluster.ok("agents") for word in ("drained", "blacklisted"))
    assert "is still blacklisted" in cluster.ctl("undrain", "node1").stderr
    assert len(holds(cluster)) == 1 and Framework(cluster).pending(Event.OFFERS) == []
    cluster.ok("drain", "node1")
    assert "is still drained" in cluster.ctl("blacklist", "remove", "node1").stderr


def test_a_drained_host_is_mentioned_though_its_agent_is_gone(cluster):
    cluster.ok("drain", "node1")
    cluster.ok("agent", "gone", "node1")
    cluster.agents[0].process.wait()
    assert "drained, and without an agent: node1" in cluster.ctl("agents").stderr


def test_a_drain_waits_for_an_agent_that_is_away(cluster):
    run, hold = cluster.run_held()
    cluster.agents[0].kill()
    drain = cluster.start_ctl("drain", "node1", "--wait").says("agent gone")
    assert is_alive(hold.pid)
    cluster.agents[0].start()
    assert drain.wait() == 0 and not is_alive(hold.pid)
    assert run.wait() != 0 and "drained by operator" in run.stderr


@pytest.mark.parametrize("words, said", [
    (["drain", "node2"], "did you mean node1"), (["undrain", "node1"], "not drained"),
    (["agent", "gone", "node2"], "no agent"), (["maintenance", "down", "node1"], "no maintenance"),
    (["maintenance", "up", "node1"], "no maintenance")])
def test_mistakes_are_named(cluster, words, said):
    assert said in cluster.fails(*words)


def test_planned_work_is_for_operators(private_machine, cluster):
    for words in (["drain"], ["undrain"], ["agent", "gone"], ["maintenance", "schedule"]):
        assert "operator" in cluster.fails(*words, "node1", user="alice")


@pytest.mark.parametrize("info, state", [({}, "TASK_LOST"), (AWARE, "TASK_GONE_BY_OPERATOR")])
def test_an_agent_that_is_gone_loses_its_tasks_and_its_id(cluster, info, state):
    framework, hold = Framework(cluster, **info), cluster.hold()
    agent_id = framework.run_held(hold).agent_id
    agent = cluster.agents[0]
    agent.kill()
    cluster.ok("agent", "gone", "node1")
    assert f"marked gone by operator {ME}" in framework.until("held", state).message
    assert framework.event(Event.FAILURE).failure.agent_id == agent_id
    cluster.master.kill()
    cluster.master.start()
    assert cluster.list("agents") == []
    agent.launch().says("marked gone")
    wait_for(lambda: not is_alive(hold.pid), "the task to be killed")
    agent.process.wait()
    agent.start()
    assert cluster.list("agents")[0]["id"] != agent_id.value


def test_a_window_shows_in_offers_and_is_put_to_frameworks_with_tasks(cluster):
    scheduler, hold = Scheduler(cluster), cluster.hold()
    offer = scheduler.offer()
    scheduler.launch(offer, make_task(offer, "held", hold.script))
    scheduler.until("held", "TASK_RUNNING")
    plain = scheduler.offer()
    cluster.ok("maintenance", "schedule", "node1", "--start=2100-01-01T00:00Z", "--for=2h")
    window = mesos.Unavailability(start={"nanoseconds": 4102444800 * 10 ** 9},
                                  duration={"nanoseconds": 7200 * 10 ** 9})
    assert scheduler.event(Event.RESCIND).rescind.offer_id == plain.id
    assert not plain.HasField("unavailability") and scheduler.offer().unavailability == window

    for verb, answer in (("DECLINE", "declined"), ("ACCEPT", "accepted")):
        [inverse] = scheduler.event(Event.INVERSE_OFFERS).inverse_offers.inverse_offers
        assert (inverse.agent_id, inverse.unavailability) == (offer.agent_id, window)
        scheduler.call(f"{verb}_INVERSE_OFFERS", **{f"{verb.lower()}_inverse_offers": {
            "inverse_offer_ids": [inverse.id], "filters": {"refuse_seconds": 0}}})
        assert cluster.list("maintenance", "list")[0]["answers"][0]["answer"] == answer
    [inverse] = scheduler.event(Event.INVERSE_OFFERS).inverse_offers.inverse_offers
    cluster.ok("maintenance", "cancel", "node1")
    rescinded = scheduler.event(Event.RESCIND_INVERSE_OFFER).rescind_inverse_offer
    assert rescinded.inverse_offer_id == inverse.id
    assert not scheduler.offer().HasField("unavailability") and is_alive(hold.pid)


def test_a_host_that_is_down_has_no_tasks_and_gets_none_until_it_is_up(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    framework.run_held(hold)
    cluster.ok("maintenance", "schedule", "node1")
    cluster.ok("maintenance", "down", "node1")
    assert "taken down for maintenance" in framework.until("held", "TASK_LOST").message
    cluster.agents[0].process.wait()
    assert not is_alive(hold.pid)
    cluster.master.process.send(signal.SIGKILL).wait()
    cluster.master.start()
    run = cluster.start_ctl("run", "--", "true").says("down for maintenance: node1")
    cluster.agents[0].start()
    run.says("down for maintenance by operator")
    cluster.ok("maintenance", "up", "node1")
    assert run.wait() == 0 and cluster.list("maintenance", "list") == []


@pytest.mark.parametrize("start", ["tomorrow", "2031-02-30 10:00", "2300-01-01 00:00", "-1h"])
def test_a_bad_start_is_refused(cluster, start):
    assert "--start" in cluster.fails("maintenance", "schedule", "a", f"--start={start}", code=2)
