"""Tasks that the release started keep their processes, and end with their true status."""
import os
import subprocess
from contextlib import closing
from pathlib import Path

from conftest import SCRATCH
from harness import is_alive, parent_of, wait_for
from test_fetcher import tar
from test_installation import SANITIZED
from test_task_groups import SHARED, launch_group
from upgrading import Stage
from web import Executor, Scheduler, executor_info, on_socket
from wire import Event, make_task, mesos


def subscribed(upgrade, earlier=None):
    """A Mesos framework, which leaves again so that it holds on to no offer."""
    return closing(Scheduler(upgrade.cluster, connect=on_socket(upgrade.cluster), user="alice",
                             failover_timeout=3600, id=earlier and earlier.id))


def listing_of(upgrade, task_id):
    [task] = [task for task in upgrade.cluster.list("tasks") if task["id"] == task_id]
    return task


def end(hold, code):
    """The process that the release started is still there, and nothing has run it again."""
    shim = parent_of(hold.pid)
    assert is_alive(hold.pid)
    hold.release(code)
    wait_for(lambda: not is_alive(shim), "the shim to end")
    assert len(hold.pids) == 1


def an_attached_task(upgrade, ends_at):
    run, hold = upgrade.cluster.run_held("--constraint=hostname=node2", user="alice")
    yield ends_at
    upgrade.expect_end(hold.task)
    end(hold, 10 + ends_at)
    if ends_at in (Stage.MASTER_DOWN, Stage.AGENTS_DOWN):
        yield Stage(ends_at + 1)
    assert (run.wait(), run.stdout) == (10 + ends_at, "released\n"), run.stderr


def a_framework_s_task(upgrade, ends_at):
    """The framework is away throughout, and has not acknowledged even that the task runs."""
    cluster, hold, name = upgrade.cluster, upgrade.cluster.hold(), f"ends-at-{ends_at.name}"
    with subscribed(upgrade) as first:
        offer = first.offer()
        first.launch(offer, make_task(offer, name, hold.script))
        while (running := first.update(name, acknowledge=False)).state != mesos.TASK_RUNNING:
            first.acknowledge(running)
    run_id = listing_of(upgrade, name)["run_id"]
    upgrade.unacknowledged.add(run_id)
    yield ends_at
    upgrade.ended |= {run_id, first.id.value}
    end(hold, 20 + ends_at)
    yield Stage.END
    with subscribed(upgrade, first) as second:
        assert second.take(lambda event: event.update.status.uuid).update.status == running
        second.acknowledge(running)
        second.until(name, "TASK_FAILED")
    assert listing_of(upgrade, name)["exit_code"] == 20 + ends_at
    assert cluster.ok("logs", name) == "released\n"


def a_task_that_is_killed(upgrade):
    cluster = upgrade.cluster
    run, hold = cluster.run_held("--constraint=hostname=node2", user="alice")
    yield Stage.AGENTS_UPGRADED
    upgrade.expect_end(hold.task)
    assert hold.task["run_id"] in {row["run_id"] for row in cluster.list("top", "--interval=100ms")}
    cluster.ok("kill", hold.task["id"], **upgrade.old)
    assert run.wait() == 128 + 15, run.stderr
    assert listing_of(upgrade, hold.task["id"])["state"] == "TASK_KILLED"
    assert not is_alive(hold.pid)


def a_task_that_is_still_fetching(upgrade):
    url = upgrade.site.put("slow.tar", tar(("data", b"at last\n")))
    cluster = upgrade.cluster
    run = cluster.start_ctl("run", "--name=fetching", "--constraint=hostname=node1", f"--uri={url}",
                            "--", "cat", "data", user="alice")
    wait_for(lambda: upgrade.site.hits["slow.tar"], "the download")
    [task] = [task for task in cluster.list("tasks") if task["name"] == "fetching"]
    upgrade.expect_end(task)
    yield Stage.AGENTS_UPGRADED
    upgrade.site.go_on.set()
    assert (run.wait(), run.stdout, upgrade.site.hits["slow.tar"]) == (0, "at last\n", 1)


def a_task_s_credential(upgrade):
    cluster, hold = upgrade.cluster, upgrade.cluster.hold()
    script = f"({hold.script}); {upgrade.prefix}/bin/masterctl run -- id -un"
    run = cluster.start_ctl("run", "--name=nested", "--", "sh", "-c", script, user="alice")
    task = upgrade.wait_until_running("nested")
    yield Stage.AGENTS_UPGRADED
    upgrade.expect_end(task)
    hold.release()
    assert (run.wait(), run.stdout) == (0, "released\nalice\n"), run.stderr


def runs_of(upgrade, framework):
    return {row["run_id"] for words in ("tasks", "executors")
            for row in upgrade.cluster.list(words, f"--framework={framework.id.value}")}


def a_task_group(upgrade):
    cluster = upgrade.cluster
    writer, reader = cluster.hold(), cluster.hold()
    with subscribed(upgrade) as first:
        launch_group(first, {"writer": f"echo hello >in/common/note; {writer.script}",
                             "reader": f"({reader.script}); cat in/common/note"}, container=SHARED)
        for name in ("writer", "reader"):
            first.until(name, "TASK_RUNNING")
    runs, written = runs_of(upgrade, first), listing_of(upgrade, "writer")["run_id"]
    yield Stage.AGENTS_DOWN
    upgrade.ended |= {written, first.id.value}
    end(writer, 0)
    yield Stage.AGENTS_UPGRADED
    upgrade.ended |= runs
    with subscribed(upgrade, first) as second:
        second.until("writer", "TASK_FINISHED")
        assert is_alive(reader.pid)
        reader.release()
        second.until("reader", "TASK_FINISHED")
        failure = second.event(Event.FAILURE).failure
    assert (failure.executor_id.value, failure.status) == ("pod", 0)
    assert cluster.ok("logs", "reader") == "released\nhello\n" and len(reader.pids) == 1


def a_custom_executor(upgrade):
    hold = upgrade.cluster.hold()
    info = executor_info(hold.script, data=b"\0\xff")
    with subscribed(upgrade) as first:
        host = first.launch_in(info, "before").hostname
        [agent] = [agent for agent in upgrade.agents if agent.options["hostname"] == host]
        assert hold.pid
        worker = Executor(first, user="alice", agent=agent)
        worker.next("LAUNCH")
        worker.report("before", "TASK_RUNNING")
        first.until("before", "TASK_RUNNING")
    runs = runs_of(upgrade, first)
    yield Stage.AGENTS_UPGRADED
    upgrade.ended |= {*runs, first.id.value}
    worker = Executor(first, user="alice", agent=agent)
    assert worker.next("SUBSCRIBED").subscribed.executor_info.data == info.data
    with subscribed(upgrade, first) as second:
        # The master has kept only a digest, by which it must know the executor again.
        while (offer := second.offer()).hostname != host:
            pass
        second.launch(offer, make_task(offer, "after", command=None, executor=info))
        assert worker.next("LAUNCH").launch.task.task_id.value == "after"
        for name in ("before", "after"):
            worker.report(name, "TASK_FINISHED", data=name.encode())
            assert second.until(name, "TASK_FINISHED").data == name.encode()
        end(hold, 5)
        assert second.event(Event.FAILURE).failure.status == 5 << 8


def programs_of_libmezzo(upgrade):
    cluster, usr = upgrade.cluster, upgrade.release / "usr"

    def build(source):
        program = cluster.path / source.stem
        subprocess.run(["cc", *(["-fsanitize=address"] if SANITIZED else []), "-o", program, source,
                        f"-I{usr}/include", f"-L{usr}/lib", "-lmezzo"], check=True)
        return program

    def start(prefix, *argv):
        return cluster.spawn(*argv, env={**os.environ, "LD_LIBRARY_PATH": f"{prefix}/lib",
                                         "MEZZO_CLIENT_FILE": str(pem)})
    pem, hold = cluster.issue("alice"), cluster.hold()
    waiting = build(Path(__file__).parent / "waiting_framework.c")
    example = build(upgrade.release / "source/docs/example/squares.c")
    waiter = start(upgrade.prefix, waiting, hold.script)
    task = upgrade.wait_until_running("waited-for")
    for stage in (Stage.MASTER_UPGRADED, Stage.AGENTS_UPGRADED):
        yield stage
        for prefix in (usr, SCRATCH):
            squares = start(prefix, example)
            assert squares.wait() == 0, squares.stderr
            assert sorted(squares.stdout.splitlines()) == [f"square-{n}: {n * n}" for n in range(5)]
    upgrade.expect_end(task)
    end(hold, 42)
    assert waiter.wait() == 42, waiter.stderr


def scenarios(upgrade):
    endings = (Stage.MASTER_DOWN, Stage.MASTER_UPGRADED, Stage.AGENTS_DOWN, Stage.AGENTS_UPGRADED)
    return [*(scenario(upgrade, stage) for scenario in (an_attached_task, a_framework_s_task)
              for stage in endings),
            *(scenario(upgrade) for scenario in (
                a_task_that_is_killed, a_task_that_is_still_fetching, a_task_s_credential,
                a_task_group, a_custom_executor, programs_of_libmezzo))]
