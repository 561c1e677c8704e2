"""The blacklist, with real daemons. tests/sim/scenarios/blacklist.c tries the policy's corners."""
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ME, is_alive, wait_for
from web import Executor, Scheduler, executor as api, executor_info
from wire import Event, Framework, Refusal, make_task, mesos

WORK = (api.Event.LAUNCH, api.Event.SHUTDOWN)


def entries(cluster, what="list", **options):
    return cluster.list("blacklist", what, **options)


def holds(cluster, hostname="node1"):
    return [hold for agent in cluster.list("agents") if agent["hostname"] == hostname
            for hold in agent["holds"]]


def start(cluster, hosts, bad=None, **master):
    """Tasks and executors on node1 find BAD set to `bad`."""
    cluster.start_master(**master)
    token = cluster.token()
    agents = [cluster.new_agent(join_token=token) for _ in range(hosts)]
    if bad:
        agents[0].options["executor_environment_variables"] = f'{{"BAD": "{bad}"}}'
    for process in [agent.launch() for agent in agents]:
        process.says("registered with")
    return cluster


# ---- By hand

def test_an_entry_rescinds_offers_and_spares_tasks(cluster):
    run, hold = cluster.run_held()
    framework = Framework(cluster)
    offer = framework.offer()
    cluster.ok("blacklist", "add", "NODE1.", "--reason=bad \x1b[31mfan")
    assert framework.event(Event.RESCIND).rescind.offer_id == offer.id
    [entry] = entries(cluster)
    assert (entry["hostname"], entry["scope"], entry["origin"]) == ("node1", "cluster", "operator")
    assert entry["expires_time"] - entry["listed_time"] == pytest.approx(3600)
    assert "\x1b" not in cluster.ok("blacklist", "list") + cluster.master.process.stderr
    assert "fan" in holds(cluster)[0] and "blacklisted" in cluster.ok("agents")
    assert is_alive(hold.pid) and framework.pending(Event.OFFERS) == []

    cluster.ok("blacklist", "remove", "Node1")
    assert framework.pending(Event.OFFERS) and entries(cluster) == []
    assert entries(cluster, "history")[0]["ending"] == f"removed by {ME}"
    hold.release()
    assert run.wait() == 0
    log = cluster.master.process.stderr
    assert log.count("host blacklisted") == log.count("host off the blacklist") == 1


def test_a_waiting_run_is_told_of_the_entry_and_goes_on_when_it_expires(cluster):
    cluster.ok("blacklist", "add", "node1", "--for=forever", "--reason=new disk")
    assert "expires_time" not in {k for k, v in entries(cluster)[0].items() if v is not None}
    run = cluster.start_ctl("run", "--", "true").says("new disk")
    cluster.ok("blacklist", "add", "node1", "--for=200ms")
    assert run.wait() == 0
    assert [entry["ending"] for entry in entries(cluster, "history")] == ["replaced", "expired"]


def test_an_entry_outlives_the_master_and_a_wiped_agent_and_covers_every_agent(cluster):
    cluster.ok("blacklist", "add", "node1", "--for=2h")
    before, first_id = entries(cluster), cluster.list("agents")[0]["id"]
    cluster.master.kill()
    agent = cluster.agents[0]
    agent.kill()
    shutil.rmtree(agent.work_dir)
    cluster.master.start()
    agent.start()
    cluster.start_agent(hostname="NODE1.")
    assert entries(cluster) == before
    assert cluster.master.query("SELECT hostname, origin FROM blacklist") == [("node1", "operator")]
    agents = [agent for agent in cluster.list("agents") if agent["state"] == "connected"]
    assert len(agents) == 2 and all(a["holds"] and a["id"] != first_id for a in agents)
    assert Framework(cluster).pending(Event.OFFERS) == []


def test_an_unknown_host_is_listed_with_a_warning(cluster):
    result = cluster.ctl("blacklist", "add", "node2")
    assert result.code == 0 and "warning: no agent is on a host called node2" in result.stderr
    cluster.start_agent()
    assert holds(cluster, "node2") and not holds(cluster, "node1")


@pytest.mark.parametrize("words, code, said", [
    (["add", "a b"], 1, "hostname"), (["add", ""], 1, "hostname"), (["add"], 2, "HOST"),
    (["add", "a", "--for=0"], 2, "forever"), (["add", "a", "--for=soon"], 2, "not a duration"),
    (["add", "a", "--for=99999d"], 1, "3650d"), (["add", "a", "--framework=x"], 1, "no framework"),
    (["remove", "node1"], 1, "no entry"), (["clear"], 2, "--automatic")])
def test_mistakes_are_named(cluster, words, code, said):
    assert said in cluster.fails("blacklist", *words, code=code)
    assert entries(cluster, "history") == []


def test_a_framework_cannot_push_an_operator_s_entries_out_of_the_history(bare):
    start(bare, 1, max_blacklist_history=2)
    bare.ok("blacklist", "add", "node1")
    bare.ok("blacklist", "remove", "node1")
    framework = Framework(bare)
    for _ in range(9):
        framework.ask(blacklist_add={"hostname": "node1", "framework_id": framework.id.value})
    origins = [entry["origin"] for entry in entries(bare, "history")]
    assert origins == ["operator"] + 3 * ["framework"]


def test_a_user_lists_hosts_only_for_their_own_framework(private_machine, cluster):
    alice, bob = cluster.issue("alice"), cluster.issue("bob")
    hers = Framework(cluster, alice)
    offer = hers.offer()
    his = Framework(cluster, bob)
    assert "only an operator" in cluster.fails("blacklist", "add", "node1", client_file=alice)
    assert "only an operator" in cluster.fails("blacklist", "clear", "--automatic", client_file=bob)
    listing = {"hostname": "node1", "framework_id": hers.id.value}
    assert his.ask(blacklist_add=listing).refusal.code == Refusal.FORBIDDEN
    assert hers.ask(blacklist_add=listing).listing.blacklist[0].origin == "framework"
    assert hers.event(Event.RESCIND).rescind.offer_id == offer.id
    assert his.offer().hostname == "node1"
    assert hers.id.value in cluster.list("agents")[0]["restrictions"][0]
    hers.call("TEARDOWN")
    assert entries(cluster) == []


# ---- Faults

def test_a_failing_health_check_lists_the_host_until_it_passes(bare):
    program, verdict = bare.path / "check", bare.path / "verdict"
    verdict.write_text("exit 0")
    program.write_text(f"#!/bin/sh\n. {verdict}\n")
    program.chmod(0o755)
    bare.start_master(blacklist_timeout="300ms")
    bare.start_agent(health_check_program=program, host_check_interval="50ms",
                     host_check_timeout="2s")
    bare.start_agent()
    verdict.write_text("echo no fan; exit 3")
    [entry] = wait_for(lambda: entries(bare), "an entry")
    assert (entry["hostname"], entry["scope"], entry["origin"]) == ("node1", "cluster", "automatic")
    assert "exited with 3: no fan" in entry["reason"]
    verdict.write_text("exit 0")
    wait_for(lambda: not entries(bare) and not holds(bare), "the host's return")
    verdict.write_text("sleep 100")
    bare.master.process.says("took more than 2s")


def test_clearing_automatic_entries_leaves_those_by_hand(bare):
    start(bare, 2)
    bare.ok("blacklist", "add", "node3")
    bare.start_agent(health_check_program="/bin/false")
    wait_for(lambda: len(holds(bare, "node3")) == 2, "both entries")
    bare.agents[2].stop()
    bare.ok("blacklist", "clear", "--automatic")
    assert [entry["origin"] for entry in entries(bare)] == ["operator"]


@pytest.fixture
def small_disk(private_machine, bare):
    """The work directory of node1."""
    bare.start_master()
    agent = bare.new_agent(host_check_interval="50ms")
    agent.work_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "small", agent.work_dir], check=True)
    agent.start()
    bare.start_agent()
    yield agent.work_dir
    agent.kill()
    subprocess.run(["umount", "--lazy", agent.work_dir], check=True)


def test_a_full_disk_only_pauses_offers(bare, small_disk):
    (small_disk / "filler").write_bytes(bytes(20 << 20))
    assert "full disk" in wait_for(lambda: holds(bare))[0]
    (small_disk / "filler").unlink()
    wait_for(lambda: not holds(bare))
    assert entries(bare, "history") == []


def test_a_read_only_disk_lists_the_host(bare, small_disk):
    # A file system with open files cannot be remounted, so only the probe's file is.
    probe = small_disk / ".probe"
    wait_for(probe.exists)
    subprocess.run(["mount", "--bind", "-o", "ro", probe, probe], check=True)
    [entry] = wait_for(lambda: entries(bare))
    assert entry["scope"] == "cluster" and "Read-only file system" in entry["reason"]


def test_an_agent_that_keeps_dying_is_listed_but_not_one_that_is_stopped(bare):
    start(bare, 2, blacklist_flaps=3)
    for _ in range(4):
        bare.agents[0].stop()
        bare.agents[0].start()
    assert entries(bare) == []
    for _ in range(3):
        bare.agents[0].kill()
        bare.agents[0].start()
    assert "flapping" in entries(bare)[0]["reason"]


# ---- Work that fails

def test_a_black_hole_costs_few_tasks(bare):
    broken = bare.path / "broken"
    broken.touch()
    start(bare, 10, bad=broken)
    script = 'if [ -e "$BAD" ]; then sleep 0.01; exit 1; fi; sleep 0.5'
    run = bare.start_ctl("run", "-n", "1000", "--retries=5", "--", "sh", "-c", script)
    assert run.wait(150) == 0, run.stderr
    assert "node1 is blacklisted for this work for 1m" in run.stderr
    entry = entries(bare, "history")[0]
    assert entry["hostname"] == "node1" and "in a row" in entry["evidence"]
    assert 5 <= int(re.search(r"1000 of 1000 .* after (\d+) retries", run.stderr)[1]) <= 25


def test_a_repaired_host_returns_unaided(bare):
    broken, stop = bare.path / "broken", bare.path / "stop"
    broken.touch()
    start(bare, 2, bad=broken, blacklist_timeout="500ms")
    script = f'[ ! -e "$BAD" ] && {{ [ -e {stop} ] || sleep 0.1; }}'
    bare.start_ctl("run", "-n", "100000", "--retries=99", "--", "sh", "-c", script)
    bare.master.process.says("it failed again on probation")
    broken.unlink()
    bare.master.process.says("host off probation host=node1")
    assert entries(bare) == []


class Greedy:
    """Fills each offer with tasks in one executor for each agent, and retries wherever it can.
    The test speaks for the executors that come up."""

    def __init__(self, cluster, wanted):
        self.cluster, self.wanted = cluster, wanted
        self.scheduler = Scheduler(cluster)
        self.info = executor_info('[ -z "$BAD" ] && exec sleep 1000', resources=[],
                                  shutdown_grace_period={"nanoseconds": 0})
        self.launched, self.ends, self.served = 0, [], set()
        self.pool = ThreadPoolExecutor(64)

    @property
    def finished(self):
        return self.ends.count(mesos.TASK_FINISHED)

    def serve(self, hostname):
        agent = next(a for a in self.cluster.agents if a.options["hostname"] == hostname)
        executor = wait_for(lambda: (attempt := Executor(self.scheduler, agent=agent))
                            .stream.status == 200 and attempt)
        while (event := executor.take(lambda event: event.type in WORK)).HasField("launch"):
            executor.report(event.launch.task.task_id.value, "TASK_FINISHED")

    def use(self, offer):
        count = min(int(next(r.scalar.value for r in offer.resources if r.name == "cpus")),
                    self.wanted - self.finished - (self.launched - len(self.ends)))
        names = [f"t{self.launched + i}" for i in range(count)]
        self.launched += count
        self.scheduler.launch(offer, *(make_task(offer, name, command=None, executor=self.info)
                                       for name in names), refuse=0 if count else 120)
        if count and offer.hostname not in {"node1", *self.served}:
            self.served.add(offer.hostname)
            self.pool.submit(self.serve, offer.hostname)

    def run(self, first=()):
        for offer in first:
            self.use(offer)
        while self.finished < self.wanted:
            event = self.scheduler.event(Event.OFFERS, Event.UPDATE)
            for offer in event.offers.offers:
                if any(resource.name == "cpus" for resource in offer.resources):
                    self.use(offer)
                else:
                    self.scheduler.decline(offer, 120)
            if event.HasField("update"):
                self.ends.append(event.update.status.state)
                # A launch on a rescinded offer frees nothing, so no new offer would follow.
                if event.update.status.state == mesos.TASK_LOST:
                    self.scheduler.call("REVIVE")
                if event.update.status.uuid:
                    self.scheduler.acknowledge(event.update.status)
        return self


def test_a_host_where_executors_never_start_is_listed(bare):
    start(bare, 10, bad="yes")
    greedy = Greedy(bare, 1000).run()
    assert 4 <= len(greedy.ends) - 1000 <= 25
    assert {entry["hostname"] for entry in entries(bare, "history")} == {"node1"}


def test_a_lone_executor_soon_runs_on_another_host(bare):
    start(bare, 3, bad="yes")
    greedy = Greedy(bare, 1)
    offers = sorted((greedy.scheduler.offer() for _ in range(3)), key=lambda offer: offer.hostname)
    assert 2 <= len(greedy.run(offers).ends) <= 4


def test_work_that_fails_everywhere_lists_nothing_and_costs_others_nothing(bare):
    start(bare, 3)
    bystander = Framework(bare)
    held = bystander.offer()
    for _ in range(2):
        bystander.decline(bystander.offer(), 3600)
    assert "60 failed" in bare.fails("run", "-n", "60", "--", "false")
    assert entries(bare, "history") == [] and bystander.pending(Event.RESCIND) == []
    bystander.launch(held, make_task(held, "fine"))
    bystander.until("fine", "TASK_FINISHED")


def test_kills_and_invalid_tasks_are_never_counted(bare):
    start(bare, 2, blacklist_failures=1, blacklist_hold_failures=1, blacklist_running_time="1ms")
    framework, hold = Framework(bare), bare.hold()
    framework.run_held(hold, "witness", cpus=4)
    framework.run_held(hold, "victim")
    framework.call("KILL", kill={"task_id": {"value": "victim"}})
    framework.until("victim", "TASK_KILLED")
    for name, state, cpus in (("invalid", "TASK_ERROR", 99), ("failure", "TASK_FAILED", 1)):
        assert entries(bare) == []
        offer = framework.offer()
        framework.launch(offer, make_task(offer, name, "false", cpus=cpus))
        framework.until(name, state)
    assert len(entries(bare)) == 1


def test_a_retry_prefers_another_host(bare):
    start(bare, 2, auto_blacklist="false")
    run = bare.ctl("run", "--retries=2", "--", "sh", "-c", "exit 7")
    first, second, third = bare.list("tasks")
    assert run.code == 7 and first["hostname"] != second["hostname"]
    assert third["launched_time"] - second["ended_time"] < 9, "it waited for a third host"


def test_a_retry_settles_for_the_only_host(cluster):
    mark = cluster.path / "tried"
    cluster.ok("run", "--retries=1", "--", "sh", "-c", f"[ -e {mark} ] || ! touch {mark}")
