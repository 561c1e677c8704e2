"""Failures whose plain error would mislead: of an exec, of a work directory, of a kill, and of
memory that no process holds."""
import os
import re
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from harness import flags, is_alive, parent_of, wait_for
from test_executors import Job
from web import Scheduler, dial
from wire import Framework, make_task, mesos

TRUE = Path("/bin/true").read_bytes()
SCRIPT = b"#!/bin/sh\necho ran\n"
FOREIGN = TRUE[:18] + struct.pack("<H", 22) + TRUE[20:]
UNRUNNABLE = {
    "crlf": (SCRIPT.replace(b"\n", b"\r\n"), "carriage return, as Windows (CRLF)"),
    "crlf-env": (b"#!/usr/bin/env sh\r\necho ran\r\n", "carriage return, as Windows (CRLF)"),
    "interpreter": (b"#!/opt/python9 -u\n", "its interpreter '/opt/python9' does not exist"),
    "nested": (b"#!/etc\n", "its interpreter '/etc' cannot be executed: it is a directory"),
    "loader": (TRUE.replace(b"/ld-linux", b"/ld-other", 1), "its ELF loader '/lib"),
    "foreign": (FOREIGN, "it is a program for s390, and this host is"),
    "cut": (TRUE[:100], "cut short"),
    "bom": (b"\xef\xbb\xbf" + SCRIPT, "byte-order mark (BOM)"),
    "utf16": (SCRIPT.decode().encode("utf-16"), "UTF-16"),
    "jar": (b"PK\3\4\0\0", "java -jar"),
    "data": (b"\1\0\2", "neither a Linux program nor a script"),
    "nothing": (b"#!\n", "names no interpreter"),
}


def program(path, content, mode=0o755):
    path.write_bytes(content)
    path.chmod(mode)
    return path


def mount_tmpfs(undo, path, options):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=755,{options}", "test", path], check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", path], check=True)
    return path


def failure(cluster, *command):
    result = cluster.ctl("run", "--", *command, user="carol")
    assert result.code in (126, 127) and "ran" not in result.stdout, result.stderr
    return result.stderr


def test_a_failed_exec_names_its_true_cause(private_machine, cluster, scratch, undo):
    cases = {program(scratch / name, content): said for name, (content, said) in UNRUNNABLE.items()}
    (scratch / "closed").mkdir(0o700)
    (scratch / "dangling").symlink_to("/no/where")
    os.mkfifo(scratch / "fifo", 0o777)
    cases.update({
        program(mount_tmpfs(undo, scratch / "mount", "noexec") / "x", SCRIPT): "mounted noexec",
        program(scratch / "plain", SCRIPT, 0o644): "mode 0644 and belongs to uid 0; use chmod +x",
        program(scratch / "closed/x", SCRIPT): f"may not pass through '{scratch}/closed'",
        scratch / "dangling": "it is a link to '/no/where': No such file",
        scratch / "fifo": "not a regular file", "/etc": "it is a directory",
        "echo hello": "give the arguments separately", "true\r": "its name has a carriage return"})
    for path, said in cases.items():
        assert said in failure(cluster, path), path
    with (scratch / "crlf-env").open("ab"):
        assert "open for writing" in failure(cluster, scratch / "crlf-env")


def test_the_cause_is_found_through_path_and_through_a_shell(private_machine, cluster, scratch):
    crlf = program(scratch / "job", UNRUNNABLE["crlf"][0])
    scheduler = Scheduler(cluster, connect=lambda: dial(cluster.port, user="carol"))
    status = scheduler.run(f'. /dev/null; cp {crlf} job && A="/etc" exec ./job --flag', "shell")
    assert "status 127; './job' cannot be executed: its #! line ends in a" in status.message
    status = scheduler.run(f"ls {crlf} /etc; nope", "typo")
    assert status.message == "Command exited with status 127"

    def direct(name, *arguments):
        variables = [{"name": "PATH", "value": f"/nowhere:{scratch}:/bin"}]
        return scheduler.run(None, name, command={"shell": False, "value": name,
                                                  "arguments": [name, *arguments],
                                                  "environment": {"variables": variables}})

    assert "CRLF" in direct("job").message
    program(scratch / "strict", b"#!/bin/sh -e\r\necho ran\r\n")
    assert "CRLF" in direct("strict").message
    program(scratch / "usage", b"#!/bin/sh -e\nexit 2\n")
    assert direct("usage").message == "Command exited with status 2"
    assert "at most 128K" in direct("echo", "x" * 140000).message
    program(scratch / "bare", b'exit "$1"\n\0')
    assert direct("bare", "5").message == "Command exited with status 5"
    program(scratch / "true", SCRIPT, 0o644)
    assert direct("true").state == mesos.TASK_FINISHED


def test_the_agent_s_own_health_check_names_it_too(bare, scratch):
    bare.start_master()
    check = program(scratch / "check", UNRUNNABLE["crlf"][0])
    bare.start_agent(health_check_program=check).process.says("CRLF")


# ---- The work directory

def check_config(cluster, work_dir):
    agent = cluster.new_agent(work_dir=work_dir)
    process = cluster.spawn("mezzo-agent", "--check_config", *flags(agent.options))
    return process.wait(), process.stderr


def work_dir_problem(cluster, *options):
    result = cluster.ctl("doctor", *options)
    found = re.search("PROBLEM work_dirs +(.*)", result.stdout)
    return found and found[1]


@pytest.mark.parametrize("closed", ["parent", "parent/work"])
def test_a_closed_work_directory_is_named(private_machine, bare, scratch, closed):
    work_dir, closed = scratch / "parent/work", scratch / closed
    work_dir.mkdir(parents=True)
    closed.chmod(0o700)
    said = f"{closed} has mode 0700, so users' tasks cannot reach their sandboxes; run `chmod a+x`"
    bare.start_master()
    code, complaint = check_config(bare, work_dir)
    assert code == 2 and said in complaint and not list(work_dir.iterdir())
    bare.start_agent(work_dir=work_dir, hostname="node").process.says(said)
    assert f"on node, {said}" in work_dir_problem(bare)
    script = ("run", "--", "sh", "-c", "echo >$MESOS_SANDBOX/file")
    assert f"may not pass through '{closed}', which has mode 0700" in bare.fails(
        *script, user="carol", code=2)

    os.chown(closed, 0, 61100)
    closed.chmod(0o710)
    assert check_config(bare, work_dir)[0] == 0
    assert not work_dir_problem(bare) and not work_dir_problem(bare, "--user=carol")
    assert "only tasks of the group 61100" in work_dir_problem(bare, "--user=alice")
    bare.ok(*script, user="dave")


def test_an_unfit_file_system_is_named(private_machine, bare, scratch, undo):
    bare.start_master()
    for option, said in (("ro", "Read-only file system"), ("noexec", "is mounted noexec"),
                         ("nosymfollow", "is mounted nosymfollow")):
        code, complaint = check_config(bare, mount_tmpfs(undo, scratch / option, option) / "new")
        assert code == 2 and said in complaint
    work_dir = mount_tmpfs(undo, scratch / "work", "noexec")
    bare.start_agent(work_dir=work_dir).process.says("is mounted noexec")
    assert "cannot run the programs that they fetch" in work_dir_problem(bare)
    subprocess.run(["mount", "-o", "remount,exec", work_dir], check=True)
    assert not work_dir_problem(bare)

    # Without the capability, chown fails as it does on NFS with root_squash.
    squashed = bare.start_agent(prefix=["setpriv", "--bounding-set=-chown"])
    squashed.process.says("cannot give files in")
    assert "Operation not permitted" in work_dir_problem(bare)


def test_a_read_only_disk_of_sandboxes_is_named(private_machine, cluster, scratch, undo):
    sandboxes = cluster.agents[0].work_dir / "sandboxes"
    wait_for(sandboxes.exists)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro,mode=711", "ro", sandboxes], check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", sandboxes], check=True)
    assert f"{sandboxes} is mounted read-only" in work_dir_problem(cluster)


# ---- Tasks that cannot die

class Freezer:
    """A cgroup of version 1 beneath the test's own, in which even SIGKILL waits."""

    def __init__(self, undo):
        own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
        parent = Path(f"/sys/fs/cgroup/freezer{own.get('freezer', '/none')}")
        if not os.access(parent, os.W_OK):
            pytest.skip("needs to write to its own version 1 freezer cgroup")
        self.path = parent / f"mezzo-test-{os.getpid()}"
        self.path.mkdir()
        undo.callback(self.remove)

    def freeze(self, *pids):
        for pid in pids:
            (self.path / "cgroup.procs").write_text(str(pid))
        (self.path / "freezer.state").write_text("FROZEN")
        wait_for(lambda: (self.path / "freezer.state").read_text() == "FROZEN\n")

    def thaw(self):
        (self.path / "freezer.state").write_text("THAWED")

    def remove(self):
        wait_for(lambda: not (self.path / "tasks").read_text())
        self.path.rmdir()


@pytest.fixture
def freezer(private_machine, undo, cluster):
    """It thaws before the cluster stops."""
    freezer = Freezer(undo)
    yield freezer
    freezer.thaw()


def kill_at_once(scheduler, task):
    scheduler.call("KILL", kill={"task_id": {"value": task},
                                 "kill_policy": {"grace_period": {"nanoseconds": 0}}})


def test_everyone_who_waits_for_a_frozen_task_is_told(cluster, freezer):
    run, hold = cluster.run_held("--grace=0s", user="carol")
    task = hold.task["id"]
    abandoned, torn_down = cluster.hold(), Framework(cluster)
    torn_down.run_held(abandoned, "abandoned", kill_policy={"grace_period": {"nanoseconds": 0}})
    follower = cluster.start_ctl("logs", "-f", task, user="carol")
    freezer.freeze(hold.pid, abandoned.pid)
    torn_down.call("TEARDOWN")
    drain = cluster.start_ctl("drain", "node1", "--wait")
    cause = f"cannot die: sh (pid {hold.pid}) is frozen by the cgroup {freezer.path}; write THAWED"
    run.says(cause)
    follower.says(cause)
    drain.says("is frozen by the cgroup")
    cluster.agents[0].process.says("task cannot die", times=2)

    def is_shown():
        return cause in cluster.ok("status", user="carol")

    assert is_shown() and cause in cluster.ok("task", task) and cause in cluster.ok("tasks")
    assert cause in cluster.ctl("kill", task, user="carol").stderr
    wait_for(lambda: "cannot die" in cluster.ok("task", "abandoned"))
    for words in (["status"], ["tasks"]):
        said = cluster.ok(*words, user="dave")
        assert said.count("cannot die") == 2 and "frozen" not in said
    for daemon in (cluster.agents[0], cluster.master):
        daemon.kill()
    cluster.master.start()
    cluster.agents[0].start()
    wait_for(is_shown)
    freezer.thaw()
    assert drain.wait() == 0 and run.wait() != 0 and not is_alive(hold.pid)
    assert "cannot die" not in cluster.ok("status") + cluster.ok("tasks") + cluster.ok("task", task)


def test_a_task_whose_shim_was_killed_is_flagged_too(cluster, freezer):
    run, hold = cluster.run_held(user="carol")
    freezer.freeze(hold.pid)
    os.kill(parent_of(hold.pid), signal.SIGKILL)
    run.says(f"cannot die: sh (pid {hold.pid}) is frozen")
    freezer.thaw()
    assert run.wait() == 1


class HungFuse:
    """A file system that takes requests and never answers, until it is closed."""

    def __init__(self, path):
        self.path, self.fd = path, os.open("/dev/fuse", os.O_RDWR)
        path.mkdir()
        options = f"fd={self.fd},rootmode=40755,user_id=0,group_id=0,allow_other"
        subprocess.run(["mount", "-i", "-t", "fuse", "-o", options, "hung", path], check=True,
                       pass_fds=[self.fd])
        unique = struct.unpack_from("<IIQ", self.take_request())[2]
        body = struct.pack("<IIIIHHI", 7, 22, 0, 0, 0, 0, 4096)
        os.write(self.fd, struct.pack("<IiQ", 16 + len(body), 0, unique) + body)

    def take_request(self):
        return os.read(self.fd, 1 << 20)

    def close(self):
        with suppress(OSError):
            os.close(self.fd)
        self.fd = -1


def test_a_hung_file_system_and_a_deaf_executor_are_named(private_machine, cluster, scratch, undo):
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse")
    job = Job(cluster, "deaf", shutdown_grace_period={"nanoseconds": 0}).running("deaf")
    scheduler, fuse = job.scheduler, HungFuse(scratch / "hung")
    undo.callback(subprocess.run, ["umount", "--lazy", "--no-canonicalize", fuse.path], check=True)
    try:
        offer = scheduler.offer()
        scheduler.launch(offer, make_task(offer, "hung", f"cat {fuse.path}/file; true",
                                          max_completion_time={"nanoseconds": 10 ** 9}))
        scheduler.until("hung", "TASK_RUNNING")
        fuse.take_request()
        kill_at_once(scheduler, "deaf")
        status = scheduler.update("deaf")
        assert status.state == mesos.TASK_RUNNING and "was told to kill it" in status.message
        cluster.ok(*re.search("`masterctl (.*)`", status.message)[1].split())
        assert scheduler.update("deaf").state in (mesos.TASK_FAILED, mesos.TASK_KILLED)
        status = scheduler.update("hung")
        assert status.state == mesos.TASK_RUNNING and not status.uuid
        assert re.match(r"The task cannot die: cat \(pid \d+\) waits in the kernel .*for a FUSE "
                        f"file system, mounted at .*{fuse.path}", status.message), status.message
        assert cluster.list("task", "hung")[0]["cannot_die"]
    finally:
        fuse.close()
    scheduler.until("hung", "TASK_FAILED")
    assert "No trouble" in cluster.ok("status")


# ---- Memory

def test_a_memory_kill_names_tmpfs_and_shared_memory(private_machine, confined, scratch, undo):
    confined.start_agent(isolation=None)
    tmpfs = mount_tmpfs(undo, scratch / "tmpfs", "mode=1777,size=200M")
    shared = ("import mmap; m = mmap.mmap(-1, 100 << 20)\n"
              "for at in range(0, len(m), 4096): m[at] = 1")
    for command in (["dd", "if=/dev/zero", f"of={tmpfs}/file", "bs=64k", "count=1600"],
                    ["/usr/bin/python3", "-c", shared]):
        result = confined.ctl("run", "--mem=32M", "--", *command, user="carol")
        assert result.code != 0 and "keep such data on a disk" in result.stderr, result.stderr
        assert re.search(r"[23]\d[.\d]*M of that was files in tmpfs", result.stderr)
