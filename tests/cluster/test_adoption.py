"""Running tasks outlast a lost or old database, a copied agent, and a master that is cut off."""
import shutil
import signal
import time

import pytest

from harness import Daemon, free_port, is_alive, wait_for
from wire import Framework, Refusal, make_task, mesos

SETBACKS = ["deleted", "restored", "copied back"]
QUICK_PINGS = {"agent_ping_timeout": "200ms", "max_agent_ping_timeouts": 4}


def back_up(cluster):
    cluster.ok("backup", cluster.path / "backup.db")


def set_back(cluster, how):
    master, backup = cluster.master, cluster.path / "backup.db"
    master.kill()
    if how == "restored":
        cluster.ok("restore", f"--work_dir={master.work_dir}", backup)
    else:
        for path in master.work_dir.glob("master.db*"):
            path.unlink()
    if how == "copied back":
        shutil.copy(backup, master.work_dir / "master.db")
    master.start()


def troubles(cluster):
    return "\n".join(cluster.list("status").get("troubles", []))


def reconcile(framework, status):
    framework.call("RECONCILE", reconcile={
        "tasks": [{"task_id": status.task_id, "agent_id": status.agent_id}]})


@pytest.mark.parametrize("first", ["run", "agent"])
@pytest.mark.parametrize("how", SETBACKS)
def test_run_carries_on_with_a_database_older_than_the_agent(bare, how, first):
    bare.start_master()
    back_up(bare)
    agent, hold = bare.start_agent(), bare.hold()
    run = bare.start_ctl("run", "-q", "sh", "-c",
                         f"seq 1000; ({hold.script}); code=$?; seq 100000; exit $code")
    run.says("1000\n")
    assert hold.pid
    late = agent.process if first == "run" else run
    late.send(signal.SIGSTOP)
    set_back(bare, how)
    bare.master.process.says("framework subscribed" if first == "run" else "agent registered")
    hold.release(7)
    late.send(signal.SIGCONT)
    assert run.wait() == 7, run.stderr
    lines = [*range(1, 1001), "released", *range(1, 100001)]
    assert run.stdout == "".join(f"{line}\n" for line in lines)
    assert len(hold.pids) == 1
    assert not (bare.master.work_dir / "restored").exists()


@pytest.mark.parametrize("how", SETBACKS[1:])
def test_a_task_that_ran_after_the_backup_is_not_called_never_started(cluster, how):
    framework, agent = Framework(cluster), cluster.agents[0]
    offer = framework.offer()
    agent.process.send(signal.SIGSTOP)
    framework.launch(offer, make_task(offer, "staging"))
    back_up(cluster)
    agent.process.send(signal.SIGCONT)
    statuses = [framework.until("staging", "TASK_FINISHED")]
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "later"))
    statuses.append(framework.until("later", "TASK_FINISHED"))
    wait_for(lambda: not agent.query("SELECT * FROM runs"))

    set_back(cluster, how)
    cluster.master.process.says("agent registered")
    framework = Framework(cluster, id=framework.id)
    for status in statuses:
        reconcile(framework, status)
        framework.until(status.task_id.value, "TASK_LOST")
        assert not framework.outcome.never_started
    assert cluster.master.query("SELECT * FROM tasks WHERE never_started") == []


def test_nobody_gets_anothers_tasks_by_claiming_a_lost_framework_id(cluster):
    owner, hold, agent = Framework(cluster), cluster.hold(), cluster.agents[0]
    owner.run_held(hold)
    pem = cluster.issue("nobody")
    agent.process.send(signal.SIGSTOP)
    set_back(cluster, "deleted")
    claimant = Framework(cluster, pem, id=owner.id)
    agent.process.send(signal.SIGCONT)
    assert "belongs to" in claimant.take(
        lambda frame: frame.event.event.HasField("error")).event.event.error.message
    owner = Framework(cluster, id=owner.id)
    hold.release()
    owner.until("held", "TASK_FINISHED")


def wait_until_id_is_stored(cluster, agent):
    [view] = cluster.list("agents")
    wait_for(lambda: (view["id"],) in agent.query("SELECT value FROM settings"), "the agent's id")


def copy_of(cluster, agent):
    copy = Daemon(cluster, "mezzo-agent", "copy", {}, agent.prefix)
    shutil.copytree(agent.work_dir, copy.work_dir, symlinks=True,
                    ignore=shutil.ignore_patterns("sandboxes"))
    copy.options = {**agent.options, "work_dir": copy.work_dir, "port": free_port()}
    return copy


@pytest.mark.parametrize("master_restarts", [False, True])
def test_an_agent_on_a_copied_work_directory_is_refused(cluster, master_restarts):
    run, hold = cluster.run_held()
    agent = cluster.agents[0]
    agent.process.send(signal.SIGSTOP)
    copy = copy_of(cluster, agent)
    if master_restarts:
        cluster.master.kill()
        copy.launch().says("no master")
        cluster.master.start().process.says("registration waits")
        agent.process.send(signal.SIGCONT)
    else:
        agent.process.send(signal.SIGCONT)
        copy.launch()
    assert copy.process.wait() == 1 and "Its work directory is a copy" in copy.process.stderr
    for daemon in (agent, copy):
        assert f"127.0.0.1:{daemon.options['port']}" in troubles(cluster)
    assert is_alive(hold.pid)
    hold.release(3)
    assert (run.wait(), len(hold.pids)) == (3, 1)


def test_an_agent_whose_old_connection_is_silent_gets_in_from_a_new_address(cluster):
    agent = cluster.agents[0]
    wait_until_id_is_stored(cluster, agent)
    agent.process.send(signal.SIGSTOP)
    moved, began = copy_of(cluster, agent), time.monotonic()
    cluster.agents.append(moved.start())
    assert time.monotonic() - began < 15  # one ping; the old connection would last for five
    agent.kill()
    assert [view["port"] for view in cluster.list("agents")] == [moved.options["port"]]
    cluster.ok("run", "--", "true")


def test_a_master_that_hears_no_agent_suspects_itself(bare):
    bare.start_master(**QUICK_PINGS)
    agents = [bare.start_agent() for _ in range(3)]
    run, hold = bare.run_held()
    for agent in agents:
        agent.process.send(signal.SIGSTOP)
    wait_for(lambda: "suspects its own network" in troubles(bare))
    for agent in agents:
        agent.process.send(signal.SIGCONT)
    wait_for(lambda: "suspects" not in troubles(bare))
    hold.release(4)
    assert run.wait() == 4 and "agent unreachable" not in bare.master.process.stderr


def test_silent_agents_are_given_up_no_faster_than_the_rate_limit(bare):
    bare.start_master(**QUICK_PINGS, slave_removal_rate_limit="6/1hrs")
    agents = [bare.start_agent() for _ in range(2)]
    for agent in agents:
        agent.kill()
    wait_for(lambda: "delays giving up 1 silent agent" in troubles(bare))
    assert sorted(view["state"] for view in bare.list("agents")) == ["disconnected", "unreachable"]
    for agent in agents:
        agent.start()
    assert "delays" not in troubles(bare)


@pytest.mark.parametrize("rate", ["5", "0/1mins", "x/1mins", "1/soon", "1/0secs"])
def test_a_malformed_rate_limit_is_refused(bare, rate):
    process = bare.new_master(agent_removal_rate_limit=rate).launch()
    assert process.wait() != 0 and "--agent_removal_rate_limit" in process.stderr


def test_word_that_a_task_is_back_outlasts_the_master(bare):
    bare.start_master(**QUICK_PINGS)
    info = {"capabilities": [{"type": "PARTITION_AWARE"}], "failover_timeout": 600}
    agent, framework = bare.start_agent(), Framework(bare, **info)
    framework.run_held(bare.hold())
    agent.kill()
    framework.until("held", "TASK_UNREACHABLE")
    framework.close()
    agent.start()
    bare.master.kill()
    bare.master.start()
    status = Framework(bare, id=framework.id, **info).update()
    assert (status.state, status.reason) == (mesos.TASK_RUNNING, status.REASON_AGENT_REREGISTERED)


def test_a_rejected_task_is_listed_and_changes_nothing_else(cluster):
    framework = Framework(cluster, cluster.issue("nobody"))
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "bad", command={"value": "true", "user": "daemon"}))
    rejection = framework.until("bad", "TASK_ERROR")
    cluster.master.kill()
    cluster.master.start()
    [view] = cluster.list("tasks")
    assert (view["id"], view["state"], view["user"]) == ("bad", "TASK_ERROR", "nobody")
    assert rejection.message in cluster.ok("task", "bad")
    assert "the master rejected it" in cluster.fails("logs", "bad")

    framework = Framework(cluster, id=framework.id)
    reconcile(framework, rejection)
    assert "unknown to the agent" in framework.until("bad", "TASK_LOST").message
    assert framework.outcome.never_started
    assert framework.ask(kill_task={"task": "bad"}).refusal.code == Refusal.INVALID


def test_a_rejected_task_without_an_id_does_not_hide_a_run(cluster):
    framework = Framework(cluster)
    for task_id in ("bad/id", ""):
        offer = framework.offer()
        framework.launch(offer, make_task(offer, task_id))
        framework.until(task_id, "TASK_ERROR")
    [run_id] = [view["run_id"] for view in cluster.list("tasks") if view["id"] == "bad/id"]
    assert framework.ask(show_task={"task": run_id}).listing.tasks[0].run_id == run_id


def test_a_rejected_task_does_not_hide_a_real_one_of_the_same_id(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    framework.run_held(hold)
    for rival in (framework, Framework(cluster)):
        offer = rival.offer()
        rival.launch(offer, make_task(offer, "held", cpus=99), refuse=3600)
        rival.until("held", "TASK_ERROR")
    assert "RUNNING" in cluster.ok("task", "held")
    hold.release()
    framework.until("held", "TASK_FINISHED")
    assert cluster.ok("logs", "held") == "released\n"
