"""Tasks outlive daemons."""
import os
import shutil
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing

import pytest

from harness import ME, children_of, is_alive, parent_of, wait_for
from wire import Event, Framework, mesos

VICTIMS = ["master", "agent", "both"]


def daemons(cluster, victim):
    return {"master": [cluster.master], "agent": cluster.agents,
            "both": [cluster.master, *cluster.agents]}[victim]


@pytest.mark.parametrize("over_tls", [False, True])
@pytest.mark.parametrize("victim", VICTIMS)
def test_kill_9_loses_nothing(cluster, victim, over_tls):
    how = {"client_file": cluster.issue(ME, "--operator")} if over_tls else {}
    lasting_run, lasting = cluster.run_held(**how)
    ending_run, ending = cluster.run_held(**how)
    for daemon in daemons(cluster, victim):
        daemon.kill()
    ending.release(42)
    wait_for(lambda: not is_alive(ending.pid))
    for daemon in daemons(cluster, victim):
        daemon.start()

    assert (ending_run.wait(), ending_run.stdout) == (42, "released\n")
    assert is_alive(lasting.pid)
    lasting.release(5)
    assert (lasting_run.wait(), lasting_run.stdout) == (5, "released\n")
    assert len(lasting.pids) == len(ending.pids) == 1
    assert sorted(task["exit_code"] for task in cluster.list("tasks")) == [5, 42]
    assert cluster.used() == 0 and len(cluster.list("agents")) == 1


@pytest.mark.parametrize("victim", VICTIMS)
def test_no_task_of_a_busy_array_runs_twice_or_is_lost(cluster, victim):
    count, notes = 600, cluster.path / "notes"
    notes.touch()
    script = f"echo $MEZZO_TASK_INDEX | tee -a {notes}"
    run = cluster.start_ctl("run", "-n", count, "--cpus=0.25", "--mem=32", "sh", "-c", script)
    for progress in range(50, count, 100):
        wait_for(lambda: len(notes.read_text().split()) >= progress)
        for daemon in daemons(cluster, victim):
            daemon.kill()
        for daemon in daemons(cluster, victim):
            daemon.start()
    assert run.wait() == 0
    once_each = Counter(str(index) for index in range(count))
    assert Counter(notes.read_text().split()) == Counter(run.stdout.split()) == once_each
    cluster.wait_until_idle()


def test_a_restarted_master_answers_from_its_file(cluster):
    _, hold = cluster.run_held()
    token = cluster.token()
    before = cluster.list("agents")[0]
    cluster.master.kill()
    cluster.agents[0].kill()
    cluster.master.start()
    after = cluster.list("agents")[0]
    assert after["state"] == "disconnected"
    assert [after[key] for key in ("id", "resources", "used")] == [
        before[key] for key in ("id", "resources", "used")]
    assert cluster.list("tasks")[0]["state"] == "TASK_RUNNING"
    cluster.start_agent(join_token=token)
    hold.release()


def test_an_agent_keeps_its_tasks_when_its_resources_change(cluster):
    run, hold = cluster.run_held("--cpus=3", "--ports=1")
    agent, agent_id = cluster.agents[0], cluster.list("agents")[0]["id"]
    agent.stop()
    agent.start(resources="cpus:2;mem:4096;gpus:1;ports:[31000-31001]", attributes="rack:b")
    [view] = cluster.list("agents")
    assert (view["id"], view["attributes"]["rack"], view["tasks"]) == (agent_id, "b", 1)
    assert (view["resources"]["cpus"], view["used"]["cpus"], view["free"]["cpus"]) == (2, 3, 0)
    assert view["free"]["ports"] == "[31001-31001]"
    assert is_alive(hold.pid)
    hold.release()
    assert run.wait() == 0
    cluster.ok("run", "--cpus=2", "--gpus=1", "--", "true")


def test_a_kill_waits_for_an_agent_that_is_away(cluster):
    run, hold = cluster.run_held()
    cluster.agents[0].kill()
    cluster.master.process.says("agent disconnected")
    assert "will be killed when it returns" in cluster.ctl("kill", hold.task["id"]).stderr
    cluster.master.kill()
    cluster.master.start()
    cluster.agents[0].start()
    assert run.wait() == 128 + signal.SIGTERM


def test_ctrl_c_during_an_outage_takes_effect_afterwards(cluster):
    run, hold = cluster.run_held()
    cluster.master.kill()
    run.says("lost the connection to the master").send(signal.SIGINT).says("killing 1 task")
    cluster.master.start()
    assert run.wait() == 128 + signal.SIGTERM and not is_alive(hold.pid)


def test_a_dead_launcher_is_replaced(cluster):
    run, hold = cluster.run_held()
    [launcher] = children_of(cluster.agents[0].process.pid)
    os.kill(launcher, signal.SIGKILL)
    hold.release(9)
    assert run.wait() == 9
    cluster.ok("run", "--", "true")


@pytest.mark.parametrize("agent_is_down", [False, True])
def test_a_task_whose_shim_is_killed_is_cleaned_up_and_explained(cluster, agent_is_down):
    child, main = cluster.hold(), cluster.hold()
    run = cluster.start_ctl("run", "sh", "-c", f"setsid sh -c '{child.script}' & {main.script}")
    assert child.pid
    if agent_is_down:
        cluster.agents[0].kill()
    os.kill(parent_of(main.pid), signal.SIGKILL)
    if agent_is_down:
        cluster.agents[0].start()
    assert run.wait() == 1
    assert "something killed the mezzo-shim" in run.stderr
    assert not is_alive(main.pid) and not is_alive(child.pid) and len(main.pids) == 1


def test_an_agent_without_its_database_kills_what_it_no_longer_knows(cluster):
    run, hold = cluster.run_held()
    agent = cluster.agents[0]
    agent.kill()
    for path in agent.work_dir.glob("agent.db*"):
        path.unlink()
    agent.start()
    assert run.wait() == 1 and "was replaced" in run.stderr
    wait_for(lambda: not is_alive(hold.pid))
    assert len(cluster.list("agents")) == 1


def test_a_master_without_its_database_learns_the_agents_again(cluster):
    agent_id = cluster.list("agents")[0]["id"]
    cluster.master.kill()
    for path in cluster.master.work_dir.glob("master.db*"):
        path.unlink()
    cluster.master.start().process.says("agent registered")
    assert cluster.list("agents")[0]["id"] == agent_id
    cluster.ok("run", "--", "true")


def test_an_agent_follows_its_token_to_a_master_made_anew(cluster):
    cluster.master.kill()
    shutil.rmtree(cluster.master.work_dir)
    cluster.master.start()
    cluster.agents[0].process.says("not issued by this cluster's CA")
    cluster.agents[0].stop()
    cluster.agents[0].start(join_token=cluster.token())
    cluster.ok("run", "--", "true")


def test_a_silent_agents_tasks_are_lost_and_then_killed(bare):
    bare.start_master(agent_ping_timeout="500ms", max_agent_ping_timeouts=3)
    agent = bare.start_agent()
    run, hold = bare.run_held()
    watcher = Framework(bare)
    offer = watcher.offer()
    agent.process.send(signal.SIGSTOP)
    assert run.wait() == 1 and "node1 is unreachable" in run.stderr
    assert watcher.event(Event.RESCIND).rescind.offer_id == offer.id
    assert watcher.event(Event.FAILURE).failure.agent_id == offer.agent_id
    assert bare.list("agents")[0]["state"] == "unreachable"
    agent.process.send(signal.SIGCONT)
    wait_for(lambda: not is_alive(hold.pid))
    assert watcher.offer().agent_id == offer.agent_id
    bare.wait_until_idle()


def test_a_partition_aware_frameworks_task_comes_back(bare):
    bare.start_master(agent_ping_timeout="500ms", max_agent_ping_timeouts=3)
    agent, hold = bare.start_agent(), bare.hold()
    framework = Framework(bare, capabilities=[{"type": "PARTITION_AWARE"}])
    framework.run_held(hold)
    agent.kill()
    assert framework.until("held", "TASK_UNREACHABLE").HasField("unreachable_time")
    agent.start()
    status = framework.update()
    assert (status.state, status.reason) == (mesos.TASK_RUNNING, status.REASON_AGENT_REREGISTERED)
    hold.release()
    framework.until("held", "TASK_FINISHED")


def test_sigusr1_kills_the_tasks_and_leaves_the_cluster(cluster):
    run, hold = cluster.run_held()
    cluster.agents[0].stop(signal.SIGUSR1)
    assert run.wait() == 128 + signal.SIGTERM
    assert "because its agent was shut down" in run.stderr
    assert cluster.list("agents") == [] and not is_alive(hold.pid)


@pytest.mark.parametrize("who", ["master", "agent"])
def test_a_database_that_cannot_be_written_is_explained_and_outlasted(cluster, who):
    daemon = daemons(cluster, who)[0]
    with closing(sqlite3.connect(next(daemon.work_dir.glob("*.db")), timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        run = cluster.start_ctl("run", "--", "echo", "done").says("database is locked")
        assert run.stdout == ""
    assert (run.wait(), run.stdout) == (0, "done\n")


def test_a_full_disk_is_explained_and_outlasted(bare, private_machine):
    bare.start_master()
    agent = bare.new_agent()
    agent.work_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "small", agent.work_dir], check=True)
    try:
        agent.start()
        run, hold = bare.run_held()
        subprocess.run(["cp", "/dev/zero", agent.work_dir / "filler"], capture_output=True)
        hold.release(4)
        run.says("disk is full")
        (agent.work_dir / "filler").unlink()
        assert run.wait() == 4
        bare.ok("run", "--", "true")
        agent.stop()
    finally:
        subprocess.run(["umount", "--lazy", agent.work_dir], check=True)
