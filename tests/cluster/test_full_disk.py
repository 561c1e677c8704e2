"""Who gives way when an agent's disk is short of room. The flags are the default ones."""
import os
import subprocess

import pytest

from harness import is_alive, wait_for
from test_output import is_held_up
from web import Scheduler, dial
from wire import make_task, mesos


class Disk:
    """The work directory of the one agent: 256 MiB, of which the last 16 are its reserve."""

    def __init__(self, cluster):
        self.cluster, self.path = cluster, cluster.agents[0].work_dir
        self.log = cluster.agents[0].process

    def finish(self, user, script, *options):
        """The sandbox of a task that has run."""
        return self.path / "sandboxes" / self.cluster.ok(
            "run", "-q", *options, "--", "sh", "-c", f"{script}; basename $PWD", user=user).strip()

    def start(self, user, script, *options):
        """A `masterctl run` of a task that waits afterwards. The result also has `hold`."""
        hold = self.cluster.hold()
        run = self.cluster.start_ctl("run", "--cpus=0.1", "--mem=32M", *options, "--", "sh", "-c",
                                     f"({hold.script}) & {script}; wait", user=user)
        run.hold = hold
        return run

    def scheduler(self, user):
        return Scheduler(self.cluster, connect=lambda: dial(self.cluster.port, user=user))

    def used(self):
        disk = os.statvfs(self.path)
        return 1 - disk.f_bavail / disk.f_blocks

    def says(self, text):
        wait_for(lambda: text in self.cluster.ctl("status").stdout, text, patience=10)


@pytest.fixture
def disk(private_machine, bare, undo):
    bare.start_master()
    agent = bare.new_agent()
    agent.work_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m,nr_inodes=3000,mode=755", "small",
                    agent.work_dir], check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", agent.work_dir], check=True)
    agent.start()
    return Disk(bare)


SMALL = "head -c 8K /dev/zero >result"


def test_caches_and_the_largest_user_give_way_and_nobody_is_killed_at_92_percent(disk):
    source = disk.cluster.path / "source"
    source.write_bytes(bytes(1 << 20))
    scheduler = disk.scheduler("bob")
    scheduler.run("", command={"value": "true", "uris": [{"value": str(source), "cache": True}]})
    scheduler.close()
    [cache] = (disk.path / "cache").iterdir()
    assert list(cache.iterdir())
    bobs = disk.finish("bob", "fallocate -l 5M result")
    alices = disk.finish("alice", "fallocate -l 5M result")
    hog = disk.start("alice", "fallocate -l 227M f")
    wait_for(lambda: not alices.exists(), patience=10)
    assert disk.used() > 0.9 and not list(cache.iterdir())
    [task] = [task for task in disk.cluster.list("tasks") if task["run_id"] == alices.name]
    assert "deleted" in disk.cluster.fails("logs", task["id"])
    hog.hold.release()
    assert hog.wait() == 0 and (bobs / "result").exists()


@pytest.mark.parametrize("script", [
    "cat /dev/zero >f",
    "exec 3>f; rm f; cat /dev/zero >&3",
    "mkdir d; exec 3>d/f; chmod 0 d .; cat /dev/zero >&3",
    "for i in $(seq 30); do d=$(printf 'deep/%.0s' $(seq 30)); mkdir -p $d; cd -P $d; done; "
    "cat /dev/zero >f",
    "seq 4000 | xargs touch 2>/dev/null"], ids=["plain", "unlinked", "locked", "deep", "inodes"])
def test_the_filler_is_killed_and_told_and_another_s_output_is_whole(disk, script):
    result = disk.finish("bob", SMALL)
    go = disk.cluster.hold()
    counting = disk.cluster.start_ctl("run", "-q", "--", "sh", "-c",
                                      f"({go.script}) >/dev/null; seq 200000", user="bob")
    assert go.pid
    filler = disk.start("alice", f"{script}; echo 0 >{go.code}; echo >{go.fifo}")
    assert filler.wait(15) != 0
    assert "the disk of node1 was full, and alice held" in filler.stderr
    go.release()
    whole = "".join(f"{number}\n" for number in range(1, 200001))
    assert counting.wait() == 0 and counting.stdout == whole
    assert disk.cluster.ok("run", "-q", "--", "seq", "200000", user="bob") == whole
    wait_for(lambda: all(path.owner() == "bob" for path in (disk.path / "sandboxes").iterdir()))
    assert (result / "result").exists()
    disk.says("No trouble")


def test_splitting_over_many_tasks_shields_nobody(disk):
    bobs = disk.start("bob", "fallocate -l 64M f")
    wait_for(lambda: disk.used() > 0.25)
    run = disk.start("alice", "fallocate -l 15M f", "-n", "12")
    disk.log.says("sandbox removed to make room")
    disk.says("No trouble")
    assert is_alive(bobs.hold.pid) and disk.log.stderr.count("killed to make room") == 1
    for _ in range(12):
        run.hold.release()
    assert run.wait() != 0 and "1 x Disk limit exceeded: killed because the disk" in run.stderr


@pytest.mark.parametrize("holder", ["files outside", "the volume 'v' of alice"])
def test_what_cannot_be_deleted_is_named_and_costs_small_users_nothing(disk, holder):
    cluster = disk.cluster
    cluster.ok("reserve", "node1", "db", "disk:1")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=1")
    results = [disk.finish("bob", SMALL), disk.finish("alice", SMALL, "--role=db", "--volume=v")]
    small = disk.start("bob", SMALL)
    assert small.hold.pid
    filler = disk.path / ("volumes/roles/db/v/f" if "volume" in holder else "f")
    subprocess.run(["cp", "/dev/zero", filler], capture_output=True)
    waiting = cluster.start_ctl("run", "-q", "--", "echo", "hello", user="bob")
    disk.says(f"full disk, with most of it taken by {holder}")
    assert is_alive(small.hold.pid) and all(path.exists() for path in results)
    filler.unlink()
    assert (waiting.wait(5), waiting.stdout) == (0, "hello\n")


def test_a_volume_that_grows_past_its_size_costs_others_nothing(disk):
    cluster = disk.cluster
    cluster.ok("reserve", "node1", "db", "disk:1")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=1")
    result = disk.finish("bob", "fallocate -l 20M result")
    bobs = disk.start("bob", "fallocate -l 20M f")
    wait_for(lambda: disk.used() > 0.15)
    disk.start("alice", "fallocate -l 204M v/f", "--role=db", "--volume=v")
    disk.says("taken by the volume 'v' of alice")
    assert result.exists() and is_alive(bobs.hold.pid)


def test_a_task_that_has_only_printed_outlasts_a_full_disk(disk):
    run = disk.start("bob", "head -c 12M /dev/zero", "-q")
    wait_for(lambda: run.out_path.stat().st_size == 12 << 20)
    free = os.statvfs(disk.path)
    subprocess.run(["fallocate", "-l", str(free.f_bavail * free.f_frsize - (10 << 20)),
                    disk.path / "foreign"], check=True)
    disk.says("taken by files outside")
    (disk.path / "foreign").unlink()
    run.hold.release()
    assert run.wait() == 0


def test_what_a_task_leaves_behind_cannot_fill_the_disk_for_a_slow_reader(disk):
    hold = disk.cluster.hold()
    run = disk.cluster.start_ctl("run", "-q", "--", "sh", "-c", f"yes & echo $! >{hold.notes}",
                                 user="alice", stdout=subprocess.PIPE)
    wait_for(lambda: disk.used() > 0.8 or not is_alive(hold.pid))
    wait_for(lambda: not is_alive(hold.pid) or is_held_up(hold.pid))
    assert disk.used() < 0.93
    run.popen.stdout.close()


def test_a_task_that_arrives_on_a_full_disk_waits(disk):
    scheduler = Scheduler(disk.cluster)
    offer = scheduler.offer()
    subprocess.run("seq 3000 | xargs touch", shell=True, cwd=disk.path, capture_output=True)
    scheduler.launch(offer, make_task(offer, "late"))
    disk.says("taken by files outside")
    for path in disk.path.glob("[0-9]*"):
        path.unlink()
    scheduler.until("late", "TASK_FINISHED")


def test_a_framework_s_task_may_log_more_than_the_disk_holds(disk):
    result = disk.finish("bob", SMALL)
    status = disk.scheduler("alice").run("head -c 600M /dev/zero; echo last")
    assert status.state == mesos.TASK_FINISHED, status.message
    sandbox = disk.path / "sandboxes" / status.container_status.container_id.value
    wait_for(lambda: disk.used() <= 0.9)
    assert (sandbox / "stdout").read_bytes().endswith(b"\0last\n") and result.exists()
    kept = sorted(int(path.suffix[1:]) for path in sandbox.glob("stdout.*"))
    assert len(kept) >= 12 and kept == list(range(38 - len(kept), 38))
