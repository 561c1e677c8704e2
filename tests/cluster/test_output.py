"""`masterctl run` as a pipe: every byte of output arrives once and in order, or it fails."""
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import pytest

from forwarder import Forwarder
from harness import ME, is_alive, parent_of, wait_for
from lan import full_disk, give_small_disk
from test_logs import numbers
from test_run import sh
from wire import Connection, Frame, Framework, Refusal, dial_unix, framed, make_task

MIB = 1 << 20


def digest_of(script):
    return subprocess.check_output(["sh", "-c", f"({script}) | cksum"], text=True)


def spools(cluster):
    return list((cluster.agents[0].work_dir / "spool").iterdir())


def spooled(cluster):
    listing = subprocess.run(["du", "-sb", cluster.agents[0].work_dir / "spool"], text=True,
                             capture_output=True)
    return int(listing.stdout.split()[0])


def is_held_up(*pids):
    """Their pipes are full, and nothing leaves those for a while."""
    def look(name):
        return [Path(f"/proc/{pid}/{name}").read_text() for pid in pids]
    with suppress(FileNotFoundError, ProcessLookupError):
        before = look("io")
        time.sleep(0.3)
        return before == look("io") and all("pipe_w" in place for place in look("wchan"))


def start_writer(cluster, script, **options):
    """Returns the run, whose output nobody reads yet, and the pid of what writes it."""
    hold = cluster.hold()
    run = cluster.start_ctl(*sh(f"echo $$ >{hold.notes}; exec {script}", "-q"),
                            stdout=subprocess.PIPE, **options)
    return run, hold.pid


def test_a_long_output_reaches_a_slow_filter_whole(cluster):
    result = cluster.shell("masterctl run -q -- seq 10000000 | gzip -1 | zcat | cksum")
    assert (result.code, result.stdout, result.stderr) == (0, digest_of("seq 10000000"), "")
    wait_for(lambda: not spools(cluster))


def test_two_gigabytes_pass_through_a_disk_of_one(private_machine, bare, undo):
    bare.start_master()
    give_small_disk(bare.new_agent(), undo, "1g").start()
    bare.ok("run", "--", "echo", "a small result")
    # The pattern's length is odd, so a piece that is lost, repeated or misplaced shows.
    (bare.path / "pattern").write_bytes(random.Random(1).randbytes(8 * MIB + 1))
    script = "cat " + f"{bare.path}/pattern " * 256
    result = bare.start_shell(f"masterctl run -q -- sh -c '{script}' | cksum")
    assert (result.wait(200), result.stdout, result.stderr) == (0, digest_of(script), "")
    small, large = [bare.ctl("logs", task["id"], stdout=subprocess.DEVNULL)
                    for task in bare.list("tasks")]
    assert (small.code, large.code) == (0, 1) and "to make room on the disk" in large.stderr


def test_an_array_waits_for_its_reader_rather_than_fill_the_disk(private_machine, bare, undo):
    bare.start_master()
    agent = give_small_disk(bare.new_agent(resources="cpus:16;mem:4096"), undo, "256m").start()
    hold = bare.hold()
    run = bare.start_ctl(*sh(f"echo $$ >>{hold.notes}; exec seq 2500000", "-q", "-n", 16),
                         stdout=subprocess.PIPE)
    wait_for(lambda: len(hold.pids) == 16 and is_held_up(*filter(is_alive, hold.pids)))
    assert shutil.disk_usage(agent.work_dir).free > 16 * MIB
    assert (run.popen.stdout.read().count(b"\n"), run.wait(), run.stderr) == (16 * 2500000, 0, "")


def test_a_pipe_takes_no_room_from_another_user(private_machine, bare, undo):
    bare.start_master()
    agent = give_small_disk(bare.new_agent(), undo, "512m").start()
    hold = bare.hold()
    large = bare.start_ctl(*sh(f"fallocate -l 471M f; {hold.script}"), user="alice")
    assert hold.pid
    result = bare.shell("masterctl run -q -- head -c 100M /dev/zero | wc -c", user="bob")
    assert (result.code, result.stdout) == (0, f"{100 * MIB}\n")
    hold.release()
    assert large.wait() == 0 and "full disk" not in agent.process.stderr


def test_a_deleted_spool_is_replaced_by_the_log(cluster):
    run, writer = start_writer(cluster, "seq 4000000")
    wait_for(lambda: is_held_up(writer))
    shutil.rmtree(spools(cluster)[0])
    assert (run.popen.stdout.read().decode(), run.wait()) == (numbers(1, 4000000), 0)


def test_a_reader_that_leaves_is_like_sigpipe(cluster):
    result = cluster.shell("masterctl run -- yes | head -n 1")
    assert (result.code, result.stdout, result.stderr) == (128 + signal.SIGPIPE, "y\n", "")


def test_a_slow_reader_slows_the_task(cluster):
    run, writer = start_writer(cluster, "seq 8000000")
    wait_for(lambda: is_held_up(writer))
    assert spooled(cluster) < 20 * MIB
    assert (run.popen.stdout.read().decode(), run.wait()) == (numbers(1, 8000000), 0)


@pytest.mark.parametrize("fault", ["master killed", "master stopped", "agent killed"])
def test_an_absent_daemon_stalls_nothing(cluster, fault):
    run, writer = start_writer(cluster, "seq 6000000")
    wait_for(lambda: is_held_up(writer))
    daemon = cluster.master if "master" in fault else cluster.agents[0]
    daemon.process.send(signal.SIGKILL if "killed" in fault else signal.SIGSTOP)
    wait_for(lambda: not is_alive(writer))
    if "killed" in fault:
        daemon.start()
    else:
        daemon.process.send(signal.SIGCONT)
    assert (run.popen.stdout.read().decode(), run.wait()) == (numbers(1, 6000000), 0)
    wait_for(lambda: not spools(cluster))


def test_a_task_waits_for_a_full_disk(private_machine, bare, undo):
    bare.start_master()
    agent = give_small_disk(bare.new_agent(host_check_interval="50ms"), undo).start()
    hold = bare.hold()
    run = bare.start_ctl(*sh(f"({hold.script}) >/dev/null; seq 200000", "-q"))
    wait_for(lambda: [task["state"] for task in bare.list("tasks")] == ["TASK_RUNNING"])
    with full_disk(agent):
        hold.release()
        run.says("disk is full, so the task waits")
        assert is_alive(hold.pid)
    assert (run.wait(), run.stdout) == (0, numbers(1, 200000))
    assert bare.ok("logs", bare.list("tasks")[0]["id"]) == run.stdout


def test_a_task_that_waits_for_a_full_disk_can_be_killed(private_machine, bare, undo):
    bare.start_master()
    agent = give_small_disk(bare.new_agent(), undo).start()
    run, hold = bare.run_held()
    shim = parent_of(hold.pid)
    with full_disk(agent):
        hold.release()
        wait_for(lambda: not is_alive(hold.pid))
        assert is_alive(shim)
        bare.ok("kill", hold.task["id"])
        wait_for(lambda: not is_alive(shim))
    assert run.wait() != 0
    assert "could not be written: No space" in run.stderr and "is missing" in run.stderr


@pytest.mark.parametrize("meddling", [
    "mkdir .r; mv * .r", "rm stdout.*", "rm -rf * .[a-z]*", ": >stdout", "echo own >>stdout",
    "echo own >x; mv x stdout", "rm stdout; mkfifo stdout", "rm stdout; ln -s /dev/zero stdout",
    "truncate -s 9 stdout.*", "chmod 0 * .",
])
def test_nothing_that_a_task_does_to_its_sandbox_changes_its_output(bare, meddling):
    bare.start_master()
    bare.start_agent(max_output_size="1K")
    wait = "until tail -n 1 stdout | grep -qx 1000; do :; done 2>/dev/null"
    result = bare.ctl(*sh(f"seq 1000; {wait}; {meddling}; seq 1001 5000", "-q"))
    assert (result.code, result.stdout, result.stderr) == (0, numbers(1, 5000), "")
    logs = bare.ctl("logs", bare.list("tasks")[0]["id"])
    if logs.code == 0:
        assert logs.stdout.replace("own\n", "") == result.stdout
    else:
        assert "cannot show all of the output" in logs.stderr
        assert max(Counter(logs.stdout.split()).values(), default=0) <= 2  # a line may be cut


def test_output_that_is_missing_all_the_same_fails_even_a_quiet_run(cluster):
    run, writer = start_writer(cluster, "seq 1000000")
    wait_for(lambda: cluster.list("tasks")[0]["state"] == "TASK_FINISHED")
    for part in ("spool", "sandboxes"):
        for directory in (cluster.agents[0].work_dir / part).iterdir():
            shutil.rmtree(directory)
    assert len(run.popen.stdout.read()) < len(numbers(1, 1000000))
    assert run.wait() == 1 and "is missing" in run.stderr


def test_a_spool_that_ends_early_is_noticed(cluster):
    run, writer = start_writer(cluster, "seq 1000000")
    wait_for(lambda: cluster.list("tasks")[0]["state"] == "TASK_FINISHED")
    (spools(cluster)[0] / "stdout.6").unlink()
    assert len(run.popen.stdout.read()) == 6 * MIB
    assert run.wait() == 1 and "did not reach us" in run.stderr


def test_a_filter_of_the_output_may_drain(cluster):
    result = cluster.ctl("run", "-q", "-n", 30, "--", "bash", "-c",
                         "exec > >(sleep .1; tee log) 2>&1; echo last")
    assert (result.code, result.stdout) == (0, "last\n" * 30)


def test_a_filter_drains_though_the_reader_is_slow(cluster):
    hold = cluster.hold()
    script = f"exec > >(echo $BASHPID >{hold.notes}; exec tac); seq 4000000 -1 1"
    run = cluster.start_ctl("run", "--mem=256M", "--", "bash", "-c", script, stdout=subprocess.PIPE)
    wait_for(lambda: not is_alive(hold.pid))
    assert (run.popen.stdout.read().decode(), run.wait()) == (numbers(1, 4000000), 0)


@pytest.mark.parametrize("script, is_cut", [
    ("exec > >(while read l; do echo $l; sleep .01; done); seq 500", True),
    ("exec > >(cat >/dev/null; while sleep .1; do echo more; done); echo", True),
    ("while sleep .1; do echo tick; done | cat & :", False),
])
def test_a_filter_that_is_cut_off_fails_the_run(cluster, script, is_cut):
    result = cluster.ctl("run", "-q", "--", "bash", "-c", script)
    assert (result.code, "a filter that had not finished" in result.stderr) == (is_cut, is_cut)


def test_what_is_still_there_after_two_seconds_is_killed_and_named(cluster):
    result = cluster.ctl(*sh("sleep 999 & echo $!"))
    assert result.code == 0 and "left behind were killed after 2s" in result.stderr
    assert not is_alive(int(result.stdout))
    cluster.ok("run", "--", "true")
    lingering, prompt = [task["ended_time"] - task["launched_time"]
                         for task in cluster.list("tasks")]
    assert 1.9 < lingering < 10 and prompt < 1.9


def test_long_lines_of_an_array_do_not_mix(cluster):
    script = ("for line in 1 2 3; do head -c 3000000 /dev/zero | tr '\\0' $MEZZO_TASK_INDEX; "
              "echo; done; printf unfinished")
    lines = cluster.ok(*sh(script, "-n", 4)).splitlines()
    assert Counter(lines) == {**{digit * 3000000: 3 for digit in "0123"}, "unfinished": 4}


def test_an_unfinished_line_pauses_no_other_task_and_is_not_held_in_memory(cluster):
    long, other = cluster.hold(), cluster.hold()
    script = (f"if [ $MEZZO_TASK_INDEX = 0 ]; then head -c 100M /dev/zero; {long.script}; "
              f"else {other.script}; fi")
    run = cluster.start_ctl(*sh(script, "-q", "-n", 2))
    assert long.pid
    wait_for(lambda: spooled(cluster) < MIB)
    other.release()
    run.says("released")
    assert run.is_sanitized or run.peak_memory < 40 * MIB
    long.release()
    assert run.wait() == 0
    assert run.out_path.read_bytes() == b"released\n" + bytes(100 * MIB) + b"released\n"


def test_a_broken_connection_is_waited_for(cluster):
    with closing(Forwarder(cluster.port)) as network:
        hold = cluster.hold()
        run = cluster.spawn("masterctl", f"--master=127.0.0.1:{network.port}",
                            f"--client_file={cluster.issue(ME)}",
                            *sh(f"seq 100000; {hold.script}")).says("\n100000\n")
        network.cut()
        cluster.master.process.says("removed_in=10m")
        run.says("tasks keep running")
        hold.release(3)
        wait_for(lambda: cluster.list("tasks")[0]["state"] == "TASK_FAILED")
        network.mend()
        assert (run.wait(), run.stdout) == (3, numbers(1, 100000) + "released\n")


def test_a_run_that_dies_with_the_task_it_was_in_is_not_waited_for(cluster):
    inner, client = cluster.hold(), cluster.hold()
    outer = cluster.start_ctl(*sh(f'echo $$ >{client.notes}; exec "$@"'), "sh",
                              shutil.which("masterctl"), *sh(inner.script))
    assert inner.pid
    os.kill(client.pid, signal.SIGKILL)
    assert outer.wait() == 128 + signal.SIGKILL
    wait_for(lambda: not is_alive(inner.pid))


def test_a_suspended_run_is_never_cut_off(bare):
    bare.start_master(stall_timeout="100ms")
    bare.start_agent(resources="cpus:60;mem:8192")
    hold = bare.hold()
    script = f"({hold.script}) >/dev/null; seq $((MEZZO_TASK_INDEX + 1))00000 | tail -n 20000"
    run = bare.start_ctl(*sh(script, "-q", "-n", 60))
    wait_for(lambda: len(hold.pids) == 60 and
             {task["state"] for task in bare.list("tasks", "--all")} == {"TASK_RUNNING"})
    run.send(signal.SIGSTOP)
    for _ in hold.pids:
        hold.release()
    bare.wait_until_idle()
    assert bare.list("frameworks")[0]["state"] != "disconnected"
    run.send(signal.SIGCONT)
    assert (run.wait(), run.stderr) == (0, "")
    assert sorted(map(int, run.stdout.split())) == [
        number for last in range(100000, 6000001, 100000)
        for number in range(last - 19999, last + 1)]


def test_an_attached_scheduler_may_stall_where_another_may_not(bare):
    bare.start_master(stall_timeout="100ms")
    attached, ordinary = Framework(bare, attachment={}), Framework(bare)
    for framework in (attached, ordinary):
        framework.sock.sendall(framed(Frame(request=1, read_status={}).SerializeToString()) * 10000)
    bare.master.process.says("is not reading")
    assert [framework["state"] for framework in bare.list("frameworks")] == ["connected",
                                                                             "disconnected"]


def test_a_killed_run_leaves_no_spool(cluster):
    run, writer = start_writer(cluster, "yes")
    wait_for(lambda: is_held_up(writer))
    run.send(signal.SIGKILL)
    wait_for(lambda: not is_alive(writer) and not spools(cluster))


def test_a_spool_whose_run_is_unknown_goes_at_the_start(cluster):
    agent = cluster.agents[0]
    agent.stop()
    (agent.work_dir / "spool/forgotten").mkdir()
    (agent.work_dir / "spool/forgotten/stdout.0").touch()
    agent.start()
    assert not spools(cluster)


def test_only_the_attached_scheduler_may_consume_or_send(cluster):
    _, hold = cluster.run_held()
    for asker in (Connection(dial_unix(cluster.socket)), Framework(cluster, attachment={})):
        for request in ({"range": {"consume": True}}, {"range": {}, "input": {"offset": 0}}):
            answer = asker.ask(read_output={"name": {"task": hold.task["id"]}, **request})
            assert answer.refusal.code == Refusal.FORBIDDEN


def test_a_reader_that_asks_and_does_not_read_costs_the_master_little(cluster):
    cluster.ok("run", "--", "head", "-c", "1M", "/dev/zero")
    request = {"name": {"task": cluster.list("tasks")[0]["id"]}, "range": {}}
    before = cluster.master.process.peak_memory
    reader = Connection(dial_unix(cluster.socket))
    for number in range(1, 801):
        reader.send(Frame(request=number, read_output=request))
    # The agent answers in order, so by now it has answered all of those.
    cluster.ok("logs", request["name"]["task"])
    answers = [reader.receive().output for _ in range(800)]
    assert all(answer.more and answer.stdout_offset == len(answer.stdout_data)
               for answer in answers)
    for daemon in (cluster.master, cluster.agents[0]):
        assert daemon.process.is_sanitized or daemon.process.peak_memory < before + 40 * MIB


def test_a_status_overtakes_bulk_data(bare):
    bare.start_master()
    with closing(Forwarder(bare.port, bytes_per_second=2 * MIB)) as network:
        bare.start_agent(master=f"127.0.0.1:{network.port}")
        framework = Framework(bare)
        offer = framework.offer()
        framework.launch(offer, make_task(offer, "big", "head -c 1M /dev/zero"))
        framework.until("big", "TASK_FINISHED")
        held = framework.run_held(hold := bare.hold())
        for number in range(1001, 1041):
            framework.send(Frame(
                request=number, read_output={"name": {"task": "big"}, "range": {}}))
        framework.take(lambda frame: frame.HasField("output"))
        hold.release()
        framework.until(held.task_id.value, "TASK_FINISHED")
        # The agent keeps at least eight pieces waiting, which would all have come first.
        assert sum(frame.HasField("output") for frame in framework.unread) < 7
        network.rate = None
        bare.agents[0].stop()
