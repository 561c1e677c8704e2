"""`make chaos`: real daemons, each in a network namespace and on a small disk of its own, run tasks
while they are killed, stopped, cut off and left without room. The test restarts a killed daemon,
as systemd would, and does nothing else to help. Input and output must be exact all the same.

CHAOS_TASKS is how many tasks, and CHAOS_SEED repeats a choice of faults.
"""
import hashlib
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager

import pytest

from harness import ME, children_of, is_alive, wait_for
from lan import dropping, full_disk, give_machine, give_small_disk, make_lan

TASKS = int(os.environ.get("CHAOS_TASKS", 10000))
SEED = int(os.environ.get("CHAOS_SEED", random.SystemRandom().randrange(1 << 30)))
AGENTS, TASKS_PER_FAULT, LONGEST_FAULT, LINES = 3, 100, 2.0, 200


@pytest.fixture
def machines(private_machine, undo, bare):
    make_lan(undo)
    bare.host = "10.98.0.2"

    def start(**options):
        master = bare.new_master(hostname=bare.host, ip=bare.host, **options)
        give_small_disk(give_machine(master, 2, undo), undo).start()
        for number in range(AGENTS):
            agent = bare.new_agent(resources="cpus:8;mem:1024")
            give_small_disk(give_machine(agent, 10 + number, undo), undo).start()
        return bare
    return start


@contextmanager
def killed(daemon, rng):
    daemon.kill()
    yield
    daemon.launch()
    if daemon.program == "mezzo-master":
        daemon.process.says("master started")


@contextmanager
def stopped(daemon, rng):
    daemon.process.send(signal.SIGSTOP)
    yield
    daemon.process.send(signal.SIGCONT)


def cut_off(daemon, rng):
    ways = rng.choice([["in"], ["out"], ["in", "out"]])
    return dropping(daemon, "in" in ways and 'iifname "eth0"', "out" in ways and 'oifname "eth0"')


def disk_full(daemon, rng):
    return full_disk(daemon)


def rounds_of_faults(daemons, rng):
    """Every fault meets the master and an agent before any pair is repeated."""
    master, *agents = daemons
    while True:
        pairs = [(fault, victim) for fault in (killed, stopped, cut_off, disk_full)
                 for victim in (master, rng.choice(agents))]
        for fault, victim in rng.sample(pairs, len(pairs)):
            other = rng.choice([daemon for daemon in daemons if daemon is not victim])
            yield [(fault, victim), (rng.choice(pairs)[0], other)][:rng.randint(1, 2)]


def strays(agent):
    """The processes of its machine, other than itself and its launcher."""
    listing = subprocess.check_output(["ip", "netns", "pids", agent.work_dir.name], text=True)
    return set(map(int, listing.split())) - {agent.process.pid, *children_of(agent.process.pid)}


class Pipe:
    """Random bytes flow through `masterctl run -- cat` for as long as the faults last."""

    def __init__(self, cluster, rng):
        self.run = cluster.start_ctl("run", "-q", "--", "cat", client_file=cluster.issue(ME),
                                     stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.sent, self.received = hashlib.sha256(), hashlib.sha256()
        self.length, self.is_over = 0, threading.Event()
        self.threads = [threading.Thread(target=target, args=args, daemon=True) for target, args in
                        ((self.send, [random.Random(rng.random())]), (self.receive, []))]
        for thread in self.threads:
            thread.start()
        wait_for(lambda: self.length, "the pipe to flow")

    def send(self, rng):
        with self.run.popen.stdin as stdin:
            while not self.is_over.wait(0.05):
                data = rng.randbytes(rng.randrange(1, 200000))
                self.sent.update(data)
                stdin.write(data)

    def receive(self):
        while data := self.run.popen.stdout.read1():
            self.received.update(data)
            self.length += len(data)

    def finish(self):
        self.is_over.set()
        assert self.run.wait(120) == 0, self.run.stderr
        for thread in self.threads:
            thread.join()
        print(f"{self.length} bytes went through the pipe")
        assert self.received.digest() == self.sent.digest()


def test_every_task_runs_once_whatever_happens(machines):
    print(f"CHAOS_SEED={SEED}")
    rng = random.Random(SEED)
    cluster = machines(max_completed_tasks=5 * TASKS)
    notes = cluster.path / "notes"
    notes.touch()
    pipe = Pipe(cluster, rng)
    # A task that a full disk kept from starting is tried again. One that ran must not be.
    run = cluster.start_ctl(
        "run", "-n", TASKS, "--retries=20", "--", "sh", "-c",
        f"echo $MEZZO_TASK_INDEX $MEZZO_TASK_ID >>{notes}; seq -f $MEZZO_TASK_INDEX:%g {LINES}; "
        "sleep 0.$((MEZZO_TASK_INDEX % 2)); echo $MEZZO_TASK_INDEX:end",
        client_file=cluster.issue(ME))

    def executions():
        return [line.split() for line in notes.read_text().splitlines()]

    faults = rounds_of_faults([cluster.master, *cluster.agents], rng)
    for progress in range(TASKS_PER_FAULT // 2, TASKS, TASKS_PER_FAULT):
        wait_for(lambda: notes.read_bytes().count(b"\n") >= progress, "work to resume", 120)
        with ExitStack() as stack:
            for fault, victim in next(faults):
                print(f"after {progress} tasks: {victim.work_dir.name} {fault.__name__}")
                stack.enter_context(fault(victim, rng))
            time.sleep(rng.uniform(0, LONGEST_FAULT))

    pipe.finish()
    assert run.wait(120) == 0, run.stderr
    assert Counter(int(index) for index, _ in executions()) == Counter(range(TASKS))
    printed = defaultdict(list)
    for line in run.stdout.splitlines():
        index, text = line.split(":")
        printed[int(index)].append(text)
    assert printed == {index: [*map(str, range(1, LINES + 1)), "end"] for index in range(TASKS)}
    finished = "SELECT task_id FROM tasks WHERE state = 'TASK_FINISHED' AND task_id LIKE 'sh-%'"
    wait_for(lambda: {row[0] for row in cluster.master.query(finished)} ==
             {task for _, task in executions()}, "every result to be stored")
    cluster.wait_until_idle()
    for agent in cluster.agents:
        wait_for(lambda: not (strays(agent) or agent.query("SELECT * FROM runs") or
                              any((agent.work_dir / "runs").iterdir()) or
                              any((agent.work_dir / "spool").iterdir())), "nothing to be left")
    cluster.ok("run", "--", "true")


def test_a_master_paused_beyond_the_agent_timeout_loses_no_agent(machines):
    cluster = machines(agent_ping_timeout="1s", max_agent_ping_timeouts=3)
    run, hold = cluster.run_held()
    with stopped(cluster.master, None):
        time.sleep(6)
    cluster.ok("run", "--", "true")
    assert is_alive(hold.pid)
    hold.release()
    assert run.wait() == 0
    assert "unreachable" not in cluster.master.process.stderr
