"""A task's logs: rotation, what the task may do to them, and `masterctl logs`."""
from test_disk import sandboxes
from test_executors import start
from web import Scheduler
from wire import mesos


def numbers(first, last):
    return "".join(f"{number}\n" for number in range(first, last + 1))


def test_output_is_followed_across_rotations(bare):
    start(bare, max_output_size="1K", max_output_files=1000)
    hold = bare.hold()
    script = f"seq 1 3000; ({hold.script}) >/dev/null; seq 3001 20000; seq 999 >/dev/stderr"
    run = bare.start_ctl("run", "--", "sh", "-c", script).says("\n3000\n")
    follower = bare.start_ctl("logs", "-f", bare.list("tasks")[0]["id"]).says("\n3000\n")
    hold.release()
    for reader in (run, follower):
        assert (reader.wait(), reader.stdout, reader.stderr) == (0, numbers(1, 20000),
                                                                 numbers(1, 999))


def test_a_follower_at_the_very_end_of_a_file_sees_the_next(bare):
    start(bare, max_output_size="1K")
    first, second = bare.hold(), bare.hold()
    script = f"printf '%1023s\\n' full; ({first.script}); ({second.script})"
    run = bare.start_ctl("run", "--", "sh", "-c", script).says("full")
    first.release()
    run.says("released")
    second.release()
    assert run.wait() == 0


def test_output_is_capped_and_the_gap_is_named(bare):
    start(bare, max_output_size="1K", max_output_files=2)
    assert Scheduler(bare).run("seq 20000").state == mesos.TASK_FINISHED
    kept = [path.stat().st_size for path in sandboxes(bare)[0].glob("stdout*")]
    assert len(kept) == 3 and max(kept) == 1024
    logs = bare.ctl("logs", "task")
    assert logs.stdout == numbers(1, 20000)[-sum(kept):] and "rotated away" in logs.stderr
    assert logs.code == 1


def test_output_survives_a_task_that_tidies_its_sandbox(cluster):
    first, second = cluster.hold(), cluster.hold()
    script = f"echo a; ({first.script}); rm ./*; echo b; echo e >&2; ({second.script}); rm ./*"
    run = cluster.start_ctl("run", "--", "sh", "-c", script).says("a\n")
    first.release()
    run.says("b\n")
    second.release()
    assert (run.wait(), run.stdout, run.stderr) == (0, "a\nreleased\nb\nreleased\n", "e\n")
    assert cluster.ok("logs", cluster.list("tasks")[0]["id"]) == run.stdout


def test_a_task_that_replaces_its_output_is_told_what_is_lost(cluster):
    script = "echo a; until [ -s stdout ]; do :; done; echo own >x; mv x stdout; echo b"
    assert "2B of its stdout could not be written: it replaced" in Scheduler(cluster).run(
        script).message
    logs = cluster.ctl("logs", "task")
    assert (logs.code, logs.stdout) == (1, "own\n") and "removed or replaced" in logs.stderr
