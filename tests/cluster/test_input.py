"""The standard input of `masterctl run`."""
import fcntl
import os
import pty
import random
import signal
import subprocess
import termios

import pytest

from harness import ME, wait_for
from test_run import sh


@pytest.mark.parametrize("script, output", [
    ("seq 5 | masterctl run -- wc -l", "5\n"),
    ("seq 9 >~/file; masterctl run -- wc -c <~/file", "18\n"),
    ("echo a | masterctl run -- cat /dev/stdin", "a\n"),
    (": | masterctl run -- wc -c", "0\n"),
    ("masterctl run -- wc -c <&-", "0\n"),
    ("masterctl run -- wc -c 0>/dev/zero", "0\n"),
    ("seq 3 | { masterctl run --no-stdin -- wc -l; cat; }", "0\n1\n2\n3\n"),
    ("seq 2 | while read n; do masterctl run --no-stdin -- echo $n; done", "1\n2\n"),
    ("{ yes || true; } | masterctl run -- head -n 2", "y\ny\n"),
    ("seq 3000000 | masterctl run -- cat | masterctl run -- tail -n 1", "3000000\n"),
])
def test_one_task_gets_the_input(cluster, script, output):
    result = cluster.shell(script)
    assert (result.code, result.stdout, result.stderr) == (0, output, "")


def test_an_ordinary_user_may_open_the_input_again(private_machine, cluster):
    assert cluster.shell("echo a | masterctl run -- cat /dev/stdin", user="alice").stdout == "a\n"


def test_a_conversation_works_and_an_open_input_does_not_hold_up_the_end(cluster):
    run = cluster.start_ctl(*sh("read a; echo got $a; read b; echo got $b"), stdin=subprocess.PIPE)
    for word in ("one", "two"):
        os.write(run.popen.stdin.fileno(), f"{word}\n".encode())
        run.says(f"got {word}")
    assert run.wait() == 0


def test_input_is_exact_across_restarts_of_master_and_agent(cluster):
    data = random.Random(1).randbytes(24 << 20)
    run = cluster.start_ctl("run", "-q", "--", "cat", stdin=subprocess.PIPE,
                            client_file=cluster.issue(ME))
    step = len(data) // 6
    for number, daemon in enumerate([cluster.master, cluster.agents[0]] * 3):
        run.popen.stdin.write(data[number * step:(number + 1) * step])
        daemon.kill()
        daemon.start()
    run.popen.stdin.close()
    assert run.wait() == 0
    assert run.out_path.read_bytes() == data


def test_a_task_that_does_not_read_slows_the_writer(cluster):
    hold = cluster.hold()
    with open(cluster.path / "input", "w+b") as source:
        source.truncate(64 << 20)
        run = cluster.start_ctl(*sh(f"({hold.script}) >/dev/null; wc -c"), stdin=source)
        assert hold.pid
        wait_for(lambda: source.seek(0, os.SEEK_CUR) >= 256 << 10)
        cluster.ok("run", "--", "true")
        assert source.seek(0, os.SEEK_CUR) < 2 << 20
        hold.release()
        assert (run.wait(), run.stdout) == (0, f"{64 << 20}\n")


def test_input_that_cannot_be_read_is_not_passed_off_as_empty(cluster):
    result = cluster.shell("masterctl run -- wc -c </")
    assert result.code != 0 and result.stdout == ""
    assert "cannot read the input: Is a directory" in result.stderr


@pytest.mark.parametrize("script, is_said", [
    ("masterctl run -q -n 2 -- wc -c <<<waiting", True),
    ("masterctl run -q -n 2 -- wc -c </etc/passwd", True),
    ("masterctl run -q -n 2 --no-stdin -- wc -c </etc/passwd", False),
    (": | masterctl run -q -n 2 -- wc -c", False),
])
def test_an_array_gets_none(cluster, script, is_said):
    result = cluster.shell(script)
    assert (result.code, result.stdout) == (0, "0\n0\n")
    assert result.stderr.count("the tasks of an array get none") == is_said


def test_an_attempt_that_has_read_is_not_retried_on_the_rest(cluster):
    result = cluster.shell("seq 5 | masterctl run --retries=3 -- sh -c 'read n; echo $n; exit 4'")
    assert (result.code, result.stdout) == (4, "1\n") and "is not retried" in result.stderr


def test_an_attempt_that_has_not_read_leaves_all_of_it_to_the_next(cluster):
    hold, mark = cluster.hold(), cluster.path / "tried"
    with open(cluster.path / "input", "w+b") as source:
        source.truncate(5 << 20)
        script = f"[ -e {mark} ] && exec wc -c; touch {mark}; {hold.script}"
        run = cluster.start_ctl(*sh(script, "--retries=1"), stdin=source)
        wait_for(lambda: source.seek(0, os.SEEK_CUR) >= 256 << 10)
        hold.release(1)
        assert (run.wait(), run.stdout) == (0, f"released\n{5 << 20}\n")


class Terminal:
    """An interactive bash with job control."""

    def __init__(self, cluster, undo):
        self.keyboard, terminal = pty.openpty()
        undo.callback(os.close, self.keyboard)
        self.shell = cluster.spawn(
            "env", f"MEZZO_MASTER=unix:{cluster.socket}", "bash", "--norc", "--noediting", "-i",
            stdin=terminal, stderr=terminal, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(terminal)

    def type(self, text, answer=None):
        os.write(self.keyboard, text.encode())
        if answer:
            self.shell.says(answer)

    def is_in_charge(self):
        return os.tcgetpgrp(self.keyboard) == self.shell.pid


def test_a_job_in_the_foreground_reads_the_terminal_and_no_other_does(cluster, undo):
    terminal = Terminal(cluster, undo)
    terminal.type("masterctl run -- wc -c & wait $!; echo status $?\n", "0\nstatus 0\n")
    terminal.type("masterctl run -- sed -u s/^/task:/\n")
    wait_for(lambda: not terminal.is_in_charge())
    terminal.type("one\n", "task:one")
    terminal.type("\x1a")
    wait_for(terminal.is_in_charge)
    terminal.type("bg\n")
    for number in range(20):
        terminal.type(f"echo shell-$(({number}+100))\n", f"shell-{number + 100}")
    terminal.type("jobs\n", "Running")
    terminal.type("fg; echo status $? again\n")
    wait_for(lambda: not terminal.is_in_charge())
    terminal.type("two\n", "task:two")
    terminal.type("\x04", "status 0 again")
    assert "task:echo" not in terminal.shell.stdout
    terminal.shell.send(signal.SIGHUP)
