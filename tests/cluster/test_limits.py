"""Limits on cgroups of version 1, and what a task is told when it meets one."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import is_alive, parent_of, wait_for
from test_executors import MIB, Job
from web import Executor, Scheduler, executor_info
from wire import Framework, make_task, mesos, scalar

Status = mesos.TaskStatus
HOG = "/usr/bin/python3 -c 'x = bytearray(400 << 20)'"


@pytest.fixture
def node(confined):
    confined.start_agent(isolation=None).process.says("limits are enforced")
    return confined


def cgroup_of(pid, controller="memory"):
    for line in Path(f"/proc/{pid}/cgroup").read_text().split():
        _, names, path = line.split(":", 2)
        if controller in names.split(","):
            return Path(f"/sys/fs/cgroup/{names}{path}")


def knob(pid, name):
    return int((cgroup_of(pid, name.partition(".")[0]) / name).read_text())


def holding(megabytes, ready):
    """A command that takes memory, writes its pid to `ready`, and waits."""
    return (f"/usr/bin/python3 -c \"import os, signal; x = bytearray({megabytes} << 20); "
            f"open('{ready}', 'w').write(str(os.getpid())); signal.pause()\"")


def limits(**values):
    return {name: mesos.Value.Scalar(value=value) for name, value in values.items()}


def test_a_task_gets_a_cgroup_beneath_the_agent_s_that_goes_with_it(node):
    run, hold = node.run_held("--cpus=1.5", "--mem=100M")
    cgroup = cgroup_of(hold.pid)
    assert cgroup.parents[1] == cgroup_of(node.agents[0].process.pid)
    assert cgroup_of(parent_of(hold.pid)) != cgroup, "the shim is charged to the task"
    assert [knob(hold.pid, name) for name in (
        "memory.limit_in_bytes", "cpu.shares", "cpu.cfs_quota_us", "pids.max")] == [
        100 * MIB, 1536, -1, 4096]
    hold.release()
    assert run.wait() == 0 and not cgroup.exists()
    node.agents[0].stop()
    assert not cgroup.parent.exists()


def test_hard_caps_and_bursts_are_on_request(confined):
    confined.start_agent(isolation="cgroups/cpu,cgroups/mem", cgroups_enable_cfs="true")
    _, plain = confined.run_held("--cpus=0.5")
    _, bursting = confined.run_held("--cpus=0.5", "--cpu_limit=2", "--mem_limit=1G")
    assert knob(plain.pid, "cpu.cfs_quota_us") == 50000
    assert knob(bursting.pid, "cpu.cfs_quota_us") == 200000
    assert knob(bursting.pid, "memory.limit_in_bytes") == 1024 * MIB
    soft = "memory.soft_limit_in_bytes"  # which newer kernels take and ignore
    (cgroup_of(plain.pid) / soft).write_text(str(128 * MIB))
    assert knob(bursting.pid, soft) == knob(plain.pid, soft)
    assert Path(f"/proc/{bursting.pid}/oom_score_adj").read_text() == "500\n"
    endless = confined.hold()
    Framework(confined).run_held(endless, limits=limits(cpus=float("inf"), mem=float("inf")))
    assert knob(endless.pid, "cpu.cfs_quota_us") == -1
    assert knob(endless.pid, "memory.limit_in_bytes") > 1 << 60


@pytest.mark.parametrize("script", [f"exec {HOG}", f"sleep 99 & {HOG}; exit 0", f"{HOG}; sleep 99"])
def test_a_memory_kill_explains_itself(node, script):
    status = Scheduler(node).run(f"printf unfinished >&2; {script}", mem=64)
    assert (status.state, status.reason) == (mesos.TASK_FAILED,
                                             Status.REASON_CONTAINER_LIMITATION_MEMORY)
    assert [(r.name, r.scalar.value) for r in status.limitation.resources] == [("mem", 64)]
    assert re.fullmatch(
        r"Memory limit exceeded: the limit is 64M, and the peak was 6\d[.\d]*M. "
        r"The kernel killed python3 \(pid \d+, [\d.]+M\). "
        r"The largest processes were python3 .*--mem=128M.*", status.message), status.message
    first, *lines = node.ctl("logs", "task").stderr.splitlines()
    assert first.startswith("unfinished") and " ".join(lines[-4:]) == status.message
    assert 60 * MIB < node.list("task", "task")[0]["peak_memory_bytes"] < 70 * MIB


def test_run_fails_for_a_memory_kill_though_the_command_exits_with_0(node):
    result = node.ctl("run", "--mem=64M", "--", "sh", "-c", f"{HOG}; exit 0")
    assert result.code != 0 and "Memory limit exceeded" in result.stderr


def test_memory_kills_list_no_host_and_outlast_the_agent(node):
    node.start_agent(isolation=None)
    node.master.stop()
    node.master.start(blacklist_failures=1, blacklist_running_time="1ms")
    framework, witness, hold = Framework(node), node.hold(), node.hold()
    framework.run_held(witness, "witness", cpus=4)
    offer = next(o for o in iter(framework.offer, None)
                 if any(r.name == "cpus" for r in o.resources))
    framework.launch(offer, make_task(offer, "hog", f"({hold.script}); {HOG}"))
    agent = next(a for a in node.agents if a.options["hostname"] == offer.hostname)
    assert hold.pid
    agent.kill()
    hold.release()
    wait_for(lambda: not is_alive(hold.pid))
    agent.start()
    assert "Memory limit exceeded" in framework.until("hog", "TASK_FAILED").message
    assert node.list("blacklist", "history") == []


def test_a_fork_bomb_is_contained_and_named(confined):
    confined.start_agent(isolation=None, max_task_processes=30)
    _, bystander = confined.run_held()
    bomb = "for i in $(seq 200); do setsid sleep 99 & done"
    assert "limit of 30 processes" in confined.fails("run", "--", "sh", "-c", bomb, code=2)
    assert is_alive(bystander.pid)


def test_a_daemon_that_hides_dies_with_its_shim(node):
    hold = node.hold()
    script = f"env -i setsid sh -c '{hold.script}' & sleep 99"
    run = node.start_ctl("run", "--", "sh", "-c", script)
    cgroup = cgroup_of(hold.pid)
    os.kill(parent_of(parent_of(hold.pid)), signal.SIGKILL)
    assert run.wait() == 1 and not is_alive(hold.pid) and not cgroup.exists()


def test_an_executor_s_limits_follow_its_tasks(node):
    job = Job(node, "a").running("a")

    def size():
        return knob(job.hold.pid, "memory.limit_in_bytes") // MIB, knob(job.hold.pid, "cpu.shares")
    assert size() == (64 + 32, 1536)
    node.agents[0].kill()
    node.agents[0].start()
    job.subscribe()
    job.scheduler.offers.clear()
    job.scheduler.unread.clear()
    job.scheduler.launch_in(job.info, "b", mem=500)
    job.executor.next("LAUNCH")
    assert size() == (64 + 32 + 500, 2560), "the task came before its memory"
    job.executor.report("b", "TASK_FINISHED")
    wait_for(lambda: size() == (64 + 32, 1536))


def test_an_executor_s_memory_kill_is_told_to_its_tasks(node):
    scheduler = Scheduler(node)
    scheduler.launch_in(mesos.ExecutorInfo(executor_id={"value": "e"}, command={"value": HOG},
                                           resources=[scalar("mem", 32)]), "a")
    status = scheduler.until("a", "TASK_FAILED")
    assert status.reason == Status.REASON_CONTAINER_LIMITATION_MEMORY
    assert status.message.startswith("Memory limit exceeded: the limit is 64M")


def test_without_cgroups_the_agent_says_so_once_unless_they_are_required(private_machine, bare):
    bare.start_master()
    hidden = ["unshare", "--mount", "sh", "-c", 'umount -R /sys/fs/cgroup; exec "$@"', "sh"]
    agent = bare.start_agent(prefix=hidden, isolation=None)
    bare.ok("run", "--mem=32M", "--", "sh", "-c", HOG)
    assert agent.process.stderr.count("limits are not enforced") == 1
    assert bare.list("tasks")[0]["peak_memory_bytes"] > 400 * MIB
    strict = bare.new_agent(prefix=hidden, isolation="cgroups/mem").launch()
    assert strict.wait() == 1 and "cannot be used" in strict.stderr


def test_broken_cgroups_list_the_host_and_missing_ones_are_made_again(private_machine, confined):
    confined.start_agent(isolation=None, host_check_interval="50ms")
    run, hold = confined.run_held()
    root = cgroup_of(hold.pid).parent
    hold.release()
    run.wait()
    wait_for(lambda: subprocess.run(["rmdir", root], capture_output=True).returncode == 0)
    wait_for(root.exists)
    confined.start_agent()
    subprocess.run(["mount", "--bind", "-o", "ro", root, root], check=True)
    try:
        [entry] = wait_for(lambda: confined.list("blacklist", "list"))
    finally:
        subprocess.run(["umount", root], check=True)
    assert "has broken cgroups" in entry["reason"] and entry["scope"] == "cluster"


def test_a_busy_node_does_not_look_dead(confined):
    confined.master.stop()
    confined.master.start(agent_ping_timeout="500ms", max_agent_ping_timeouts=4)
    confined.start_agent(isolation=None)
    script = ("for i in 1 2 3 4 5 6; do timeout 4 sh -c 'while :; do :; done' & done; "
              "timeout 4 sh -c 'while :; do dd if=/dev/zero of=f bs=1M count=32 conv=fsync; done';"
              "wait")
    confined.ok("run", "-n", "4", "--", "sh", "-c", script)
    assert "agent unreachable" not in confined.master.process.stderr
    assert "agent disconnected" not in confined.master.process.stderr


@pytest.mark.parametrize("isolation", [None, "none"])
def test_top_and_task_show_what_is_used(confined, isolation):
    confined.start_agent(isolation=isolation)
    ready = confined.path / "ready"
    busy = f"x = bytearray(50 << 20); open('{ready}', 'w')\nwhile True: pass"
    run = confined.start_ctl("run", "--name=busy", "--cpus=2", "--", "/usr/bin/python3", "-c", busy)
    confined.run_held()
    wait_for(ready.exists)
    first, second = confined.list("top", "--interval=300ms")
    assert first["id"].startswith("busy") and first["resources"]["cpus"] == 2
    assert 0 < first["cpus_used"] < 1.5 and 50 * MIB < first["memory_bytes"] < 80 * MIB
    assert (second["cpus_used"], second["processes"]) == (0, 1)
    assert re.search(r"busy\S+ .* [\d.]+/2 +[\d.]+M/128M", confined.ok("top", "--interval=10ms"))

    confined.ok("kill", first["id"])
    run.wait()
    [task] = confined.list("task", first["id"])
    assert task["launched_time"] <= task["started_time"] <= task["kill_time"] <= task["ended_time"]
    assert task["cpu_seconds"] >= first["cpu_seconds"] and task["peak_memory_bytes"] > 50 * MIB
    shown = confined.ok("task", first["id"])
    assert all(word in shown for word in ("Peak memory", "CPU time", "Started", "by operator"))


def test_a_time_limit_kills_at_once_and_says_so(cluster):
    scheduler = Scheduler(cluster, capabilities=[{"type": "TASK_KILLING_STATE"}])
    status = scheduler.run("trap '' TERM; sleep 99", max_completion_time={"nanoseconds": 10 ** 8})
    assert (status.state, status.reason) == (mesos.TASK_FAILED,
                                             Status.REASON_MAX_COMPLETION_TIME_REACHED)
    assert "max_completion_time of 100ms" in status.message
    assert "of 50ms" in cluster.fails("run", "--time_limit=50ms", "--", "sleep", "99", code=137)
    cluster.ok("run", "--time_limit=1h", "--", "true")


def test_ports_in_the_ephemeral_range_draw_a_warning(cluster):
    first = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    risky = cluster.start_agent(resources=f"ports:[{first - 5}-{first}]")
    safe = cluster.start_agent(resources=f"ports:[{first - 5}-{first - 1}]")
    assert "ephemeral" in risky.process.stderr and "ephemeral" not in safe.process.stderr


def test_an_executor_s_limit_shrinks_once_its_memory_is_free(node):
    scheduler, hold, ready = Scheduler(node), node.hold(), node.path / "ready"
    scheduler.launch_in(executor_info(f"({hold.script}); {holding(200, ready)}; sleep 99"), "a",
                        mem=500)
    assert hold.pid
    executor = Executor(scheduler)
    executor.next("LAUNCH")
    hold.release()
    user = int(wait_for(lambda: ready.exists() and ready.read_text()))
    executor.report("a", "TASK_FINISHED")
    wait_for(lambda: 200 * MIB < knob(hold.pid, "memory.limit_in_bytes") < 400 * MIB)
    os.kill(user, signal.SIGTERM)
    wait_for(lambda: knob(hold.pid, "memory.limit_in_bytes") == 64 * MIB)


def test_an_executor_that_has_limits_still_grows_once_they_are_turned_off(node):
    job = Job(node, "a").running("a")
    node.agents[0].kill()
    node.agents[0].start(isolation="none")
    job.subscribe()
    job.scheduler.offers.clear()
    job.scheduler.unread.clear()
    job.scheduler.launch_in(job.info, "b", mem=500)
    job.executor.next("LAUNCH")
    assert knob(job.hold.pid, "memory.limit_in_bytes") == (64 + 32 + 500) * MIB
    node.agents[0].kill()
    node.agents[0].start(isolation=None)


def test_a_task_whose_executor_cannot_grow_fails_with_the_cause(private_machine, node):
    job = Job(node, "a").running("a")
    cgroup = cgroup_of(job.hold.pid)
    subprocess.run(["mount", "--bind", "-o", "ro", cgroup, cgroup], check=True)
    try:
        job.scheduler.launch_in(job.info, "b", mem=500)
        status = job.scheduler.until("b", "TASK_FAILED")
    finally:
        subprocess.run(["umount", cgroup], check=True)
    assert status.reason == Status.REASON_CONTAINER_UPDATE_FAILED and "Read-only" in status.message
    assert is_alive(job.hold.pid)


def test_a_kill_from_a_limit_above_the_task_s_is_not_blamed_on_it(confined):
    above = cgroup_of(os.getpid()) / f"above-{os.getpid()}"
    above.mkdir()
    try:
        agent = confined.start_agent(isolation=None, prefix=[
            "sh", "-c", f'echo $$ >{above}/cgroup.procs; exec "$@"', "-"])
        hold = confined.hold()
        script = (f"head -c 150M /dev/zero >f; sync f; rm f; ({hold.script}); "
                  "/usr/bin/python3 -c 'x = bytearray(110 << 20)'")
        run = confined.start_ctl("run", "--mem=128M", "--", "sh", "-c", script)
        assert hold.pid
        (above / "memory.limit_in_bytes").write_text(str(100 * MIB))
        hold.release()
        assert run.wait() != 0 and "The host ran out of memory" in run.stderr
        agent.stop(signal.SIGUSR1)
    finally:
        wait_for(lambda: subprocess.run(["find", above, "-type", "d", "-delete"]).returncode == 0)


def test_a_memory_kill_in_the_grace_period_is_explained(node):
    scheduler, hold = Scheduler(node), node.hold()
    offer = scheduler.offer()
    script = f'trap "{HOG}; sleep 99" TERM; ({hold.script}) & wait'
    scheduler.launch(offer, make_task(offer, "a", script,
                                      kill_policy={"grace_period": {"nanoseconds": 10 ** 11}}))
    assert hold.pid
    scheduler.call("KILL", kill={"task_id": {"value": "a"}})
    assert "killed by its framework; Memory limit exceeded" in scheduler.until(
        "a", "TASK_KILLED").message


@pytest.mark.parametrize("megabytes, fits", [(100, True), (200, False)])
def test_the_fetcher_has_an_allowance_of_its_own(confined, megabytes, fits):
    hadoop = confined.path / "bin/hadoop"
    hadoop.parent.mkdir()
    hadoop.write_text(f"#!/usr/bin/python3\nimport sys\nheld = b'x' * ({megabytes} << 20)\n"
                      "open(sys.argv[-1], 'w').write(open('/proc/self/cgroup').read())\n")
    hadoop.chmod(0o755)
    confined.start_agent(isolation=None, hadoop_home=confined.path)
    result = confined.ctl("run", "--mem=32M", "--retries=2", "--uri=hdfs://store/data",
                          "--", "cat", "data")
    [task] = confined.list("tasks")
    if fits:
        assert result.code == 0 and f"{task['run_id']}.fetch" in result.stdout
        assert task["peak_memory_bytes"] < 32 << 20
    else:
        assert result.code == 1 and "took more than 160M of memory" in result.stderr
        assert "hdfs://store/data" in result.stderr
    assert not list(Path("/sys/fs/cgroup/memory").glob(f"**/{task['run_id']}*"))
