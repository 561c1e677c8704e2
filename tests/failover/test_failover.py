"""`make check-failover`: the leader is lost in each way, while tasks record their executions."""
import shutil
import signal
import time
from collections import Counter

import pytest

from harness import is_alive, wait_for
from lan import dropping, full_disk, give_small_disk
from trio import TIMEOUT, ZK_PORT

KILLS = 20


class Load:
    """Two arrays of tasks, slow until `finish`, one for each way of finding the leader.
    Each task notes its own execution."""

    def __init__(self, trio):
        self.cluster, self.gate = trio.cluster, trio.cluster.path / "gate"
        self.trio, self.notes, self.runs = trio, trio.cluster.path / "notes", []
        self.notes.touch()
        self.ways = {"zk": trio.url, "list": trio.addresses}

    def start(self, tasks):
        self.tasks = tasks
        for name, master in self.ways.items():
            script = (f"echo {name} $MEZZO_TASK_INDEX >>{self.notes}; "
                      f"test -e {self.gate} || sleep 0.$((MEZZO_TASK_INDEX % 3 + 1))")
            self.runs.append(self.cluster.start_ctl(
                "run", f"--master={master}", "-n", tasks, "--", "sh", "-c", script,
                client_file=self.trio.pem))
        return self

    def finish(self):
        self.gate.touch()
        for run in self.runs:
            assert run.wait(120) == 0, run.stderr
        assert Counter(self.notes.read_text().splitlines()) == Counter(
            f"{name} {index}" for name in self.ways for index in range(self.tasks))


def has_launched(master):
    """In its latest term, for both arrays and on both agents."""
    term = master.process.stderr.rpartition("elected the leader")[2]
    launches = [line.split() for line in term.splitlines() if "task launched" in line]
    return all(len({word for words in launches for word in words if word.startswith(key)}) >= 2
               for key in ("framework=", "host="))


@pytest.fixture
def busy(trio):
    trio.start(logging_level="debug").start_agents()
    trio.load = Load(trio).start(1000)
    wait_for(lambda: has_launched(trio.leader()))
    return trio


def replace_leader(trio, action):
    """Returns the old leader, and the time until a new one had made an offer that was taken."""
    old = trio.leader()
    before = {master: master.process.stderr.count("task launched") for master in trio.standbys()}
    taken = trio.time_to(lambda: any(master.process.stderr.count("task launched") > count
                                     for master, count in before.items()), lambda: action(old))
    wait_for(lambda: has_launched(trio.leader(besides=old)), "everyone to follow")
    return old, taken


def test_twenty_leaders_are_killed(trio):
    trio.start(logging_level="debug").start_agents()
    load = Load(trio).start(1500)
    cluster, times = trio.cluster, []
    for number in range(KILLS):
        wait_for(lambda: has_launched(trio.leader()))
        cluster.ok("blacklist", "add", f"bad{number}", "--for=forever")
        cluster.ok("quota", "set", f"role{number}", f"--limit=cpus:{number + 1}")
        old, taken = replace_leader(trio, lambda leader: leader.kill())
        times.append(taken)
        old.start()
        trio.settle()
        assert {entry["hostname"] for entry in cluster.list("blacklist", "list")} == {
            f"bad{n}" for n in range(number + 1)}
        assert {role["name"]: role["limits"]["cpus"] for role in cluster.list("roles")
                if role["name"] != "*"} == {f"role{n}": n + 1 for n in range(number + 1)}
    print(f"offers resumed after {min(times):.2f} to {max(times):.2f} s")
    load.finish()
    assert max(times) < TIMEOUT + 1


def test_a_clean_stop_hands_over_at_once(busy):
    for _ in range(3):
        old, taken = replace_leader(busy, lambda leader: leader.process.send(signal.SIGTERM))
        print(f"offers resumed after {taken:.2f} s")
        assert old.process.wait() == 0 and taken < 1
        old.start()
        busy.settle()
    busy.load.finish()


def times_of(master, words):
    return [line.split()[0] for line in master.process.stderr.splitlines() if words in line]


def never_acted_together(old, new):
    last = max(times_of(old, "task launched"))
    return last < min(times_of(new, "elected the leader") + times_of(new, "task launched"))


def test_a_leader_that_wakes_up_replaced_does_nothing(busy):
    old, taken = replace_leader(busy, lambda leader: leader.process.send(signal.SIGSTOP))
    old.process.send(signal.SIGCONT).says("no longer the leader")
    busy.settle()
    busy.load.finish()
    assert taken < TIMEOUT + 1 and never_acted_together(old, busy.leader())


def test_a_leader_cut_off_from_zookeeper_alone_steps_down_first(busy):
    old = busy.leader()
    with dropping(old, outgoing=f"tcp dport {ZK_PORT}"):
        wait_for(lambda: has_launched(busy.leader(besides=old)))
        assert max(times_of(old, "no longer the leader")) < min(times_of(busy.leader(), "elected"))
        old.process.says("cannot reach ZooKeeper")
        assert "ZooKeeper" in busy.cluster.spawn(
            "masterctl", f"--master=unix:{old.socket}", "agents").says("no leader").stderr
    busy.settle()
    busy.load.finish()
    assert never_acted_together(old, busy.leader())


def test_the_leaders_machine_vanishes_with_its_disk(busy):
    cluster, old = busy.cluster, busy.leader()
    token = cluster.token()
    revoked = cluster.issue("bob")
    cluster.ok("cert", "revoke", "bob")
    with dropping(old, 'iifname "eth0"', 'oifname "eth0"'):
        old.kill()
        wait_for(lambda: has_launched(busy.leader(besides=old)))
    shutil.rmtree(old.work_dir)
    busy.share_ca(old)
    old.start()
    busy.settle()
    while busy.leader() is not old:
        replace_leader(busy, lambda leader: leader.stop())[0].start()
        busy.settle()
    busy.load.finish()
    assert "was revoked" in cluster.fails("agents", client_file=revoked)
    cluster.start_agent(master=busy.url, join_token=token)
    assert len(cluster.list("agents")) == 3


@pytest.mark.parametrize("outage", ["short", "long"])
def test_tasks_run_on_while_zookeeper_is_down(trio, outage):
    trio.start(zk_session_timeout="20s" if outage == "short" else f"{TIMEOUT}s").start_agents()
    cluster, leader = trio.cluster, trio.leader()
    run, hold = cluster.run_held(f"--master={trio.url}", client_file=trio.pem)
    trio.zookeeper.kill()
    if outage == "short":
        waiting = cluster.start_ctl("blacklist", "add", "bad").says("cannot reach ZooKeeper")
    else:
        leader.process.says("no longer the leader")
        for master in (trio.url, trio.addresses, f"unix:{leader.socket}"):
            assert "cannot reach ZooKeeper" in cluster.fails("agents", f"--master={master}",
                                                             client_file=trio.pem)
        time.sleep(2 * TIMEOUT)  # so that the masters give their sessions up
    trio.zookeeper.start()
    trio.settle()
    if outage == "short":
        assert waiting.wait() == 0 and "no longer the leader" not in leader.process.stderr
    assert is_alive(hold.pid)
    hold.release()
    assert run.wait() == 0
    assert all(daemon.is_running for daemon in (*trio.masters, *cluster.agents))
    cluster.ok("run", "-n", 8, "--", "true")


def test_an_ensemble_loses_its_own_leader_and_then_ours_is_lost(trio):
    servers = trio.use_ensemble()
    trio.start(logging_level="debug", zk_session_timeout="10s").start_agents()
    load, leader = Load(trio).start(1000), trio.leader()
    wait_for(lambda: has_launched(leader))
    next(server for server in servers if server.serves("leader")).kill()
    trio.cluster.ok("blacklist", "add", "bad")
    assert "no longer the leader" not in leader.process.stderr
    replace_leader(trio, lambda old: old.kill())[0].start()
    trio.settle()
    load.finish()
    assert [entry["hostname"] for entry in trio.cluster.list("blacklist", "list")] == ["bad"]


def test_a_leaders_full_disk_stops_nothing(trio, undo):
    give_small_disk(trio.masters[0], undo)
    trio.start().start_agents()
    leader = trio.leader()
    with full_disk(leader):
        wait_for(lambda: trio.cluster.ok("run", "-n", 8, "--", "true") == "" and
                 "database failing" in leader.process.stderr)
        trio.cluster.ok("blacklist", "add", "bad")
    wait_for(lambda: leader.query("SELECT hostname FROM blacklist") == [("bad",)])
