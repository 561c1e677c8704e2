"""A cluster that starts on a release, and is upgraded to this tree as the manual says."""
import enum
import os
import shutil
from pathlib import Path

from conftest import SCRATCH
from harness import wait_for

RELEASES = {version: Path(os.environ["UPGRADE_CACHE"]).resolve() / commit for version, commit in
            map(str.split, (Path(__file__).parent / "releases").read_text().splitlines())}
RESOURCES = "cpus:32;mem:8192;disk:4096;ports:[31000-31009]"
SMALL_FILE = 64 << 10


class Stage(enum.IntEnum):
    FILLED = enum.auto()  # every scenario has made its state with the release
    MASTER_DOWN = enum.auto()
    MASTER_BACK = enum.auto()  # with ZooKeeper, as a standby
    MASTER_UPGRADED = enum.auto()
    AGENTS_UNPACKED = enum.auto()  # the released agents still run, but their files are the new ones
    AGENTS_DOWN = enum.auto()
    AGENTS_UPGRADED = enum.auto()
    END = enum.auto()


def programs_in(prefix):
    return {path.relative_to(prefix) for pattern in ("bin/*", "libexec/*/*", "lib/*.so.*")
            for path in prefix.glob(pattern)}


def unpack(source, prefix):
    """Replaces each file by a rename and removes the obsolete ones, as dpkg does."""
    for name in programs_in(source):
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        os.rename(shutil.copy(source / name, prefix / "unpacking"), prefix / name)
    for name in programs_in(prefix) - programs_in(source):
        (prefix / name).unlink()


class Upgrade:
    """Each daemon has an installation of its own. So has the test, whose `masterctl` is upgraded
    with the master; `old` and `new` are options for `Cluster.ctl` that choose one."""

    def __init__(self, cluster, trio, site, release, monkeypatch):
        self.cluster, self.trio, self.site, self.release = cluster, trio, site, release
        self.old = {"executable": release / "usr/bin/masterctl"}
        self.new = {"executable": SCRATCH / "bin/masterctl"}
        self.prefix = cluster.path / "usr"
        unpack(release / "usr", self.prefix)
        monkeypatch.setenv("PATH", f"{self.prefix}/bin:{os.environ['PATH']}")
        # The ids of the runs and frameworks that a scenario has ended, whose records must change.
        self.ended = set()
        self.unacknowledged = set()  # the ids of the runs whose statuses wait for a framework

        self.masters = trio.masters if trio else [cluster.new_master()]
        for master in self.masters:
            self.install(master)
        if trio:
            trio.start(zk_session_timeout=None)
        else:
            cluster.master.start()
        # node1 rotates output often and keeps it all, node2 has the default flags, and node3 keeps
        # only the end.
        self.agents = [
            self.start_agent(max_output_size=f"{SMALL_FILE}B", max_output_files=1000),
            self.start_agent(isolation=None, **({"master": trio.addresses} if trio else {})),
            self.start_agent(max_output_size=f"{SMALL_FILE}B", max_output_files=2)]

    def prefix_of(self, daemon):
        return self.cluster.path / f"usr-{daemon.work_dir.name}"

    def install(self, daemon):
        prefix = self.prefix_of(daemon)
        unpack(self.release / "usr", prefix)
        daemon.prefix = [*daemon.prefix, "env", f"PATH={prefix}/bin:{os.environ['PATH']}"]
        return daemon

    def start_agent(self, **options):
        """Starts one of the release."""
        master = {"master": self.trio.url} if self.trio else {}
        options = {"resources": RESOURCES, **master, **options}
        return self.install(self.cluster.new_agent(**options)).start()

    def wait_until_running(self, name):
        return wait_for(lambda: [task for task in self.cluster.list("tasks") if
                                 (task["name"], task["state"]) == (name, "TASK_RUNNING")], name)[0]

    def expect_end(self, task):
        self.ended |= {task["run_id"], task["framework_id"]}

    def is_running_from(self, daemon, source):
        running = Path(f"/proc/{daemon.process.pid}/exe")
        return running.read_bytes() == (source / "bin" / daemon.program).read_bytes()

    def take_down(self, daemon):
        assert self.is_running_from(daemon, self.release / "usr")
        unpack(SCRATCH, self.prefix_of(daemon))
        daemon.stop()

    def bring_up(self, daemon):
        assert self.is_running_from(daemon.start(), SCRATCH)

    def settle(self):
        if self.trio:
            self.trio.settle()
        wanted = {agent.options["hostname"] for agent in self.agents}
        wait_for(lambda: wanted <= {agent["hostname"] for agent in self.cluster.list("agents")
                                    if agent["state"] == "connected"}, "every agent")

    def stages(self):
        """Yields each stage once the cluster is in it."""
        yield Stage.FILLED
        first, *standbys = self.masters
        for standby in standbys:
            self.take_down(standby)
            self.bring_up(standby)
            self.settle()
        unpack(SCRATCH, self.prefix)
        self.take_down(first)
        yield Stage.MASTER_DOWN
        self.bring_up(first)
        self.settle()
        yield Stage.MASTER_BACK
        # Only the master that led when a task ended lists it, so the first has to lead again.
        while self.trio and (leader := self.trio.leader()) is not first:
            leader.stop()
            leader.start()
            self.settle()
        yield Stage.MASTER_UPGRADED
        for agent in self.agents:
            assert self.is_running_from(agent, self.release / "usr")
            unpack(SCRATCH, self.prefix_of(agent))
        yield Stage.AGENTS_UNPACKED
        for agent in self.agents:
            agent.stop()
        yield Stage.AGENTS_DOWN
        for agent in self.agents:
            self.bring_up(agent)
        self.settle()
        yield Stage.AGENTS_UPGRADED
        yield Stage.END

    def play(self, scenarios):
        """A scenario is a generator, which yields the stage at which it wants to go on."""
        waiting = {scenario: next(scenario) for scenario in scenarios}
        for stage in self.stages():
            print(f"=== {stage.name}")
            for scenario in waiting:
                if waiting[scenario] == stage:
                    waiting[scenario] = next(scenario, None)
        assert not any(waiting.values()), f"these waited for a stage that had passed: {waiting}"
