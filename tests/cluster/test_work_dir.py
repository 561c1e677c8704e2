"""The agent's work directory, damaged while it runs."""
import shutil
import signal
import subprocess

import pytest

from harness import is_alive, wait_for
from wire import Framework


@pytest.mark.parametrize("damage", [
    "rm -rf sandboxes", "rm -rf runs spool", "mv runs old", "chmod 0 sandboxes runs spool tls .",
    "rm -rf sandboxes; echo text >sandboxes", "chown bob sandboxes; chmod 777 sandboxes"])
def test_directories_heal(private_machine, cluster, damage):
    work_dir = cluster.agents[0].work_dir
    cluster.ok("run", "--", "true", user="alice")
    cluster.agents[0].process.send(signal.SIGSTOP)
    subprocess.run(damage, shell=True, cwd=work_dir, check=True)
    cluster.agents[0].process.send(signal.SIGCONT)
    wait_for(lambda: work_dir.stat().st_mode & 1)
    assert cluster.ok("run", "-q", "--", "sh", "-c", "echo hello >$MESOS_SANDBOX/f; cat f",
                      user="alice") == "hello\n"
    sandboxes = (work_dir / "sandboxes").stat()
    assert (sandboxes.st_uid, sandboxes.st_mode & 0o777) == (0, 0o711)
    assert "No trouble" in cluster.ok("status")


def test_running_tasks_outlast_their_run_files(cluster):
    framework, ending, killed = Framework(cluster), cluster.hold(), cluster.hold()
    framework.run_held(ending, "ending")
    framework.run_held(killed, "killed")
    runs = cluster.agents[0].work_dir / "runs"
    for damage in ("rm runs/*", "mv runs old", "rm -rf runs"):
        subprocess.run(damage, shell=True, cwd=runs.parent)
        wait_for(lambda: len(list(runs.glob("*"))) == 2, "the run files to be back")
    framework.call("KILL", kill={"task_id": {"value": "killed"}})
    framework.until("killed", "TASK_KILLED")
    assert not is_alive(killed.pid) and is_alive(ending.pid)
    ending.release(7)
    assert "status 7" in framework.until("ending", "TASK_FAILED").message
    wait_for(lambda: not list(runs.iterdir()))


def test_the_credential_is_put_back(cluster):
    agent = cluster.agents[0]
    agent.stop()
    agent.start(join_token=None)
    cluster.ok("run", "--", "true")
    shutil.rmtree(agent.work_dir / "tls")
    wait_for((agent.work_dir / "tls/agent.pem").exists)
    agent.stop()
    agent.start()


def test_what_cannot_heal_is_named(private_machine, cluster):
    work_dir = cluster.agents[0].work_dir
    cluster.ok("run", "--", "true")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "ro", work_dir / "sandboxes"], check=True)
    try:
        run = cluster.start_ctl("run", "--", "true")
        wait_for(lambda: "sandboxes: Read-only file system" in cluster.ctl("status").stdout)
    finally:
        subprocess.run(["umount", "--lazy", work_dir / "sandboxes"], check=True)
    assert run.wait() == 0
    (work_dir / "agent.db").unlink()
    wait_for(lambda: "agent.db was deleted" in cluster.ctl("status").stdout)
