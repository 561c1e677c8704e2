"""Old sandboxes, the limit on disk, and damaged records."""
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import is_alive, wait_for
from test_executors import start
from web import Scheduler
from wire import Framework, mesos, scalar


def sandboxes(cluster):
    return sorted((cluster.agents[0].work_dir / "sandboxes").iterdir())


def test_old_sandboxes_go_whatever_they_hold_and_nothing_else_does(private_machine, bare):
    start(bare, gc_delay="50ms", disk_watch_interval="50ms")
    outside = bare.path / "outside"
    outside.mkdir(mode=0o777)
    (outside / "kept").touch()
    outside.chmod(0o777)
    _, hold = bare.run_held(user="alice")
    [live] = sandboxes(bare)
    script = (f"ln -s {outside} link; mkdir -p locked/in; touch locked/in/f; chmod 0 locked/in "
              "locked; mkdir -p $(printf 'deep/%.0s' $(seq 500)); touch -d 2099-01-01 .; chmod 0 .")
    bare.ctl("run", "--", "sh", "-c", script, user="alice")
    wait_for(lambda: sandboxes(bare) == [live])
    assert (outside / "kept").exists() and is_alive(hold.pid)
    assert "deleted" in bare.fails("logs", bare.list("tasks")[1]["id"])


def test_a_full_disk_is_cleared_and_offers_return(private_machine, bare):
    bare.start_master()
    agent = bare.new_agent(disk_watch_interval="100ms", host_check_interval="50ms",
                           min_free_disk="8M", gc_disk_headroom=0.3)
    agent.work_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "small", agent.work_dir], check=True)
    try:
        agent.start()
        bare.ok("run", "--", "sh", "-c", "head -c 18M /dev/zero >f")
        [oldest] = sandboxes(bare)
        bare.ok("run", "--", "sh", "-c", "head -c 16M /dev/zero >f")
        wait_for(lambda: not oldest.exists())
        bare.ok("run", "--", "true")
        assert len(sandboxes(bare)) == 2
        flood = bare.ctl("run", "--", "head", "-c", "60M", "/dev/zero", stdout=subprocess.DEVNULL)
        assert flood.code == 0
        bare.ok("run", "--", "true")
        agent.stop()
    finally:
        subprocess.run(["umount", "--lazy", agent.work_dir], check=True)


def test_disk_is_enforced_on_request(bare):
    start(bare, enforce_container_disk_quota="true", container_disk_watch_interval="20ms")
    _, modest = bare.run_held("--disk=1M")
    status = Scheduler(bare).run("mkdir d; head -c 3M /dev/urandom >d/f; sleep 99",
                                 resources=[scalar("cpus", 1), scalar("disk", 2)])
    assert (status.state, status.reason) == (mesos.TASK_FAILED,
                                             mesos.TaskStatus.REASON_CONTAINER_LIMITATION_DISK)
    assert "asked for 2M" in status.message and status.limitation.resources[0].name == "disk"
    assert is_alive(modest.pid)


def test_an_agent_that_is_not_root_measures_locked_directories(private_machine, bare):
    bare.start_master()
    bare.start_agent(prefix=["setpriv", "--reuid=alice"], enforce_container_disk_quota="true",
                     container_disk_watch_interval="20ms")
    script = "mkdir d; exec 3>d/f; chmod 0 d; head -c 3M /dev/zero >&3; sleep 99"
    assert "asked for 1M" in bare.ctl("run", "--disk=1M", "--", "sh", "-c", script,
                                      user="alice").stderr


@pytest.mark.parametrize("damage, survives", [
    ("UPDATE runs SET launch = x'ff00ff'", False), ("UPDATE runs SET launch = NULL", False),
    ("UPDATE progress SET latest = x'ff'", True), ("DELETE FROM progress", True),
    ("UPDATE progress SET unacknowledged = 3", True),
    ("UPDATE progress SET kill_reason = 'WHIM'", True)])
def test_a_damaged_record_is_set_aside_and_named(cluster, damage, survives):
    framework, sound, hurt = Framework(cluster), cluster.hold(), cluster.hold()
    framework.run_held(sound, "sound")
    run_id = framework.run_held(hurt, "hurt").container_status.container_id.value
    agent = cluster.agents[0]
    agent.stop()
    with closing(sqlite3.connect(agent.work_dir / "agent.db")) as db, db:
        db.execute(f"{damage} WHERE run_id = ?", (run_id,))
    agent.start()
    assert any("damaged" in line and run_id in line for line in agent.process.stderr.splitlines())
    if survives:
        hurt.release()
        framework.until("hurt", "TASK_FINISHED")
    else:
        framework.until("hurt", "TASK_LOST")
        wait_for(lambda: not is_alive(hurt.pid))
        assert agent.query("SELECT run_id FROM damaged_runs") == [(run_id,)]
    agent.stop()
    assert "damaged" not in agent.start().process.stderr
    sound.release()
    framework.until("sound", "TASK_FINISHED")
    assert len(hurt.pids) == 1


def test_a_damaged_run_file_ends_only_its_task(cluster):
    framework, hold = Framework(cluster), cluster.hold()
    run_id = framework.run_held(hold).container_status.container_id.value
    agent = cluster.agents[0]
    agent.stop()
    hold.release()
    record = agent.work_dir / "runs" / run_id
    wait_for(lambda: "ended" in record.read_text())
    record.write_bytes(bytes(range(256)) * 40)
    agent.start()
    assert "was lost" in framework.until("held", "TASK_FAILED").message
