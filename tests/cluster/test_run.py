"""masterctl run, and what a task finds when it starts."""
import hashlib
import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from harness import ME, is_alive, wait_for


def sh(script, *options):
    return ("run", *options, "--", "sh", "-c", script)


def test_output_and_exit_code_are_the_tasks(cluster):
    result = cluster.ctl(*sh("echo out; printf err >&2; exit 7"))
    assert (result.code, result.stdout, result.stderr) == (7, "out\n", "err")


def test_death_by_signal_is_said_and_gives_128_plus_signal(cluster):
    said = cluster.fails(*sh("kill -SEGV $$"), code=128 + signal.SIGSEGV)
    assert "terminated with signal Segmentation fault" in said and "node1" in said


@pytest.mark.parametrize("program, code, cause", [
    ("no-such-program", 127, "No such file"),
    ("/etc/passwd", 126, "Permission denied"),
    ("./here", 127, "relative to the task's empty sandbox"),
])
def test_a_program_that_cannot_start_is_named(cluster, program, code, cause):
    said = cluster.fails("run", "--", program, code=code)
    assert program in said and cause in said and "node1" in said


def test_arguments_reach_the_task_untouched(cluster):
    words = ["a b", "", "$HOME;`id`", "--cpus=9", "line\nbreak", "naïve"]
    assert cluster.ok("run", "printf", "[%s]", *words) == "".join(f"[{word}]" for word in words)


def test_output_arrives_while_the_task_runs(cluster):
    first, second = cluster.hold(), cluster.hold()
    run = cluster.start_ctl(*sh(f"echo early; ({first.script}); {second.script}"))
    run.says("early")
    first.release()
    run.says("released")
    second.release(3)
    assert (run.wait(), run.stdout) == (3, "early\nreleased\nreleased\n")


def test_large_binary_output_is_whole(cluster):
    data = os.urandom(5_000_000)
    (cluster.path / "data").write_bytes(data)
    result = cluster.ctl("run", "--", "cat", cluster.path / "data")
    assert result.code == 0
    assert hashlib.sha256(result.out_path.read_bytes()).digest() == hashlib.sha256(data).digest()


def test_the_environment_is_clean(bare, monkeypatch):
    monkeypatch.setenv("AGENTS_SECRET", "x")
    monkeypatch.setenv("PASSED", "on")
    bare.start_master()
    bare.start_agent()
    lines = bare.ok("run", "--ports=2", "--env=A=b=c", "--env", "PASSED", "--", "env")
    env = dict(line.split("=", 1) for line in lines.splitlines())
    own = {name for name in env if not name.startswith(("MESOS_", "MEZZO_", "LIBPROCESS_"))}
    assert own == {"HOME", "USER", "LOGNAME", "PATH", "PORT0", "PORT1", "A", "PASSED",
                   "CUDA_VISIBLE_DEVICES"}
    assert (env["USER"], env["A"], env["PASSED"]) == (ME, "b=c", "on")
    assert (env["PORT0"], env["PORT1"]) == ("31000", "31001")
    assert env["MEZZO_TASK_ID"] == bare.list("tasks")[0]["id"]


def test_no_descriptor_or_signal_setting_leaks(bare):
    bare.start_master()
    bare.start_agent(prefix=["sh", "-c", 'trap "" QUIT; exec "$@" 7</dev/null 9>/dev/null', "-"])
    assert bare.ok(*sh("ls /proc/$$/fd; readlink /proc/$$/fd/0")).split() == [
        "0", "1", "2", "/dev/null"]
    for line in bare.ok("run", "--", "grep", "^Sig[BI]", "/proc/self/status").splitlines():
        assert int(line.split()[1], 16) & 0x7fffffff == 0, line


def test_each_task_has_its_own_sandbox_and_process_group(cluster):
    script = 'echo $PWD $MESOS_SANDBOX $(stat -c %a .) $$ $(cut -d" " -f5,6 /proc/$$/stat)'
    rows = [line.split() for line in cluster.ok(*sh(script, "-n", "2")).splitlines()]
    assert len({row[0] for row in rows}) == 2
    for cwd, sandbox, mode, pid, group, session in rows:
        assert (cwd, mode, group, session) == (sandbox, "700", pid, pid)


def test_ctrl_c_kills_the_task(cluster):
    run, hold = cluster.run_held()
    assert run.send(signal.SIGINT).wait() == 128 + signal.SIGTERM
    assert not is_alive(hold.pid)
    assert cluster.list("tasks")[0]["state"] == "TASK_KILLED"
    assert cluster.used() == 0


def test_a_task_ends_when_masterctl_is_killed(cluster):
    run, hold = cluster.run_held()
    run.send(signal.SIGKILL)
    cluster.wait_until_idle()
    assert not is_alive(hold.pid)


def test_sigkill_follows_sigterm_after_the_grace_period(cluster):
    script = "trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done 2>/dev/null"
    run = cluster.start_ctl(*sh(script, "--grace=700ms")).says("ready")
    task = cluster.list("tasks")[0]
    cluster.ok("kill", task["id"])
    assert run.wait() == 128 + signal.SIGKILL
    assert run.stdout == "ready\nterm\n"
    assert f"killed by operator {ME}" in run.stderr
    ended = cluster.list("tasks")[0]
    assert ended["ended_time"] - ended["launched_time"] >= 0.7


def test_resources_return_only_when_every_process_is_gone(cluster):
    stubborn, main = cluster.hold(), cluster.hold()
    script = f"setsid sh -c 'trap \"\" TERM; {stubborn.script}' & {main.script}"
    run = cluster.start_ctl(*sh(script, "--grace=1h"))
    assert stubborn.pid and main.pid
    cluster.ok("kill", cluster.list("tasks")[0]["id"])
    wait_for(lambda: not is_alive(main.pid))
    assert is_alive(stubborn.pid) and cluster.used() > 0
    stubborn.release()
    assert run.wait() == 128 + signal.SIGTERM
    assert cluster.used() == 0


def test_what_a_task_leaves_behind_is_killed(cluster):
    daemon, main = cluster.hold(), cluster.hold()
    run = cluster.start_ctl(*sh(f"(setsid env -i sh -c '{daemon.script}' &); {main.script}"))
    assert is_alive(daemon.pid)
    main.release()
    assert run.wait() == 0
    assert not is_alive(daemon.pid)


def test_a_closed_pipe_ends_the_run(cluster):
    run = cluster.start_ctl(*sh("while echo y; do sleep 0.01; done"), stdout=subprocess.PIPE)
    assert run.popen.stdout.readline() == b"y\n"
    run.popen.stdout.close()
    assert run.wait() != 0
    assert cluster.used() == 0


def test_an_array_runs_each_index_once(cluster):
    cluster.start_agent()
    result = cluster.ctl(*sh('printf "$MEZZO_TASK_INDEX/$MEZZO_TASK_COUNT"', "-n", "200"))
    assert result.code == 0
    assert sorted(result.stdout.splitlines()) == sorted(f"{i}/200" for i in range(200))
    assert "200 of 200 tasks finished" in result.stderr
    assert {task["hostname"] for task in cluster.list("tasks")} == {"node1", "node2"}


def test_an_array_sums_up_its_failures(cluster):
    script = "case $MEZZO_TASK_INDEX in 2|3|4|8) exit 3;; 6) kill -9 $$;; esac"
    said = cluster.fails(*sh(script, "-n", "10", "--quiet"))
    assert "5 of 10 tasks finished" in said and "5 failed" in said
    assert "4 x Command exited with status 3 (index 2-4,8; such as sh-" in said
    assert "1 x Command terminated with signal Killed (index 6; sh-" in said


def test_an_array_shows_progress_on_a_terminal(cluster):
    hold = cluster.hold()
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    run = cluster.start_ctl(*sh(hold.script, "-n", "3", "--cpus=2"), stderr=terminal)
    seen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            seen.extend(os.read(screen, 4096))
        return text in seen
    wait_for(lambda: shows(b"\r0/3 done, 0 failed, 2 running, 1 waiting"))
    hold.release(1)
    wait_for(lambda: shows(b"\r1/3 done, 1 failed, 2 running, 0 waiting"))
    assert run.send(signal.SIGINT).wait() == 128 + signal.SIGINT
    assert not any(map(is_alive, hold.pids))
    os.close(screen)
    os.close(terminal)


def test_a_wait_is_explained(cluster):
    _, hold = cluster.run_held("--cpus=4")
    cluster.start_agent(resources="cpus:1;mem:1024")
    run = cluster.start_ctl("run", "--cpus=2", "--", "echo", "at last")
    run.says("waiting for 2 cpus, 128M mem: of 2 agents, 1 is busy with other tasks, "
             "1 is too small")
    hold.release()
    assert (run.wait(), run.stdout) == (0, "at last\n")


def test_a_run_waits_for_the_first_agent(bare):
    bare.start_master()
    run = bare.start_ctl("run", "--", "true").says("no agent has joined")
    bare.start_agent()
    assert run.wait() == 0


@pytest.mark.parametrize("size", ["--cpus=9", "--mem=3G", "--gpus=2", "--resources=licences:3"])
def test_a_task_that_can_never_fit_fails_naming_the_largest_agent(cluster, size):
    cluster.start_agent(hostname="big", resources="cpus:8;mem:2048;gpus:1;licences:2")
    cluster.start_agent(resources="cpus:1;mem:512")
    said = cluster.fails("run", size, "--", "true")
    assert "no agent could ever fit" in said and "the largest is big, with 8 cpus, 2G mem" in said


def test_a_reservation_serves_only_its_role(bare):
    bare.start_master()
    bare.start_agent(resources="cpus:1;cpus(web):2;mem:512")
    assert "reserved for other roles" in bare.fails("run", "--cpus=3", "--", "true")
    bare.ok("run", "--cpus=3", "--role=web/shop", "--", "true")


@pytest.mark.parametrize("words, cause", [
    ([], "needs COMMAND"),
    (["--cpus=two", "true"], "'two' is not a number"),
    (["--cpu=2", "true"], "did you mean --cpus"),
    (["--gpus=0.5", "true"], "not a whole number"),
    (["--mem=4X", "true"], "not a size"),
    (["--cpus=0", "--mem=0", "true"], "must ask for some resource"),
    (["-n", "0", "true"], "too small"),
    (["--env=NOT_SET_HERE", "true"], "expected NAME=VALUE"),
    (["--role=a b", "true"], "may not hold ' '"),
    (["echo", os.fsdecode(b"\xff")], "not valid UTF-8"),
])
def test_a_wrong_command_line_is_a_usage_error(bare, words, cause):
    assert cause in bare.fails("run", *words, code=2)


def test_no_master_is_an_error_not_a_wait(bare):
    assert f"cannot reach the master at unix:{bare.socket}" in bare.fails("run", "--", "true")
