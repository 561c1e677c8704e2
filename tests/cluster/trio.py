"""Debian's ZooKeeper server, and three masters that elect a leader through it."""
import shutil
import socket
import time
from contextlib import contextmanager, suppress

import pytest

from harness import ME, Daemon, wait_for
from lan import HERE, give_machine, make_lan

TIMEOUT = 2
ZK_PORT = 2181
QUICK_JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto", "-Xmx256m"]


class ZooKeeper:
    """With the usual tick, by which it rounds every session's end up."""

    def __init__(self, cluster, number=0, ensemble=()):
        self.cluster, self.port = cluster, ZK_PORT + number
        self.data = cluster.path / f"zookeeper{number}"
        self.config = cluster.path / f"zoo{number}.cfg"
        self.data.mkdir()
        (self.data / "myid").write_text(str(number))
        self.config.write_text(
            f"dataDir={self.data}\nclientPortAddress={HERE}\nclientPort={self.port}\n"
            "tickTime=2000\ninitLimit=10\nsyncLimit=5\nminSessionTimeout=1000\n"
            "admin.enableServer=false\nmaxClientCnxns=0\npreAllocSize=1024\n" +
            "".join(f"server.{n}={HERE}:{2880 + n}:{3880 + n}\n" for n in ensemble))

    def launch(self):
        self.process = self.cluster.spawn(
            "java", *QUICK_JVM, "-cp", "/usr/share/java/zookeeper.jar",
            "org.apache.zookeeper.server.quorum.QuorumPeerMain", self.config)
        return self

    def start(self):
        wait_for(self.launch().serves, "ZooKeeper")
        return self

    def serves(self, mode=""):
        with suppress(OSError), socket.create_connection((HERE, self.port), 1) as sock:
            sock.sendall(b"srvr")
            return f"Mode: {mode}".encode() in sock.makefile("rb").read()

    def kill(self):
        self.process.popen.kill()
        self.process.wait()

    @contextmanager
    def client(self, credentials=None):
        from kazoo.client import KazooClient
        client = KazooClient(f"{HERE}:{self.port}",
                             auth_data=[("digest", credentials)] if credentials else None)
        client.start()
        try:
            yield client
        finally:
            client.stop()
            client.close()


class Trio:
    def __init__(self, cluster, undo):
        make_lan(undo)
        self.cluster = cluster
        self.zookeeper = ZooKeeper(cluster).start()
        self.url = f"zk://{HERE}:{ZK_PORT}/site/mezzo"
        self.masters = cluster.masters
        for number in (11, 12, 13):
            name, host = f"master{number}", f"10.98.0.{number}"
            master = Daemon(cluster, "mezzo-master", name, {
                "socket": cluster.path / f"{name}.sock", "hostname": host, "ip": host, "port": 5050,
                "zk": self.url, "zk_session_timeout": f"{TIMEOUT}s"})
            master.host, master.socket = host, master.options["socket"]
            self.masters.append(give_machine(master, number, undo))
        self.addresses = ",".join(master.host for master in self.masters)

    def use_ensemble(self):
        """Before `start`: returns three servers, which replace the single one."""
        self.zookeeper.kill()
        numbers = (1, 2, 3)
        servers = [ZooKeeper(self.cluster, number, numbers).launch() for number in numbers]
        wait_for(lambda: all(server.serves() for server in servers), "the ensemble")
        self.url = "zk://" + ",".join(f"{HERE}:{server.port}" for server in servers) + "/mezzo"
        for master in self.masters:
            master.options["zk"] = self.url
        return servers

    def client(self):
        """Of ZooKeeper, with the masters' password."""
        return self.zookeeper.client(self.password())

    def password(self, master=None):
        printed = self.cluster.spawn(
            "mezzo-master", "--config=/dev/null", "--zk_password",
            f"--work_dir={master.work_dir if master else self.ca.parent}")
        assert printed.wait() == 0, printed.stderr
        return printed.stdout.strip()

    def copy_ca(self, master, name):
        """A running master may be replacing its list of masters, so that is left out."""
        self.ca = shutil.copytree(master.work_dir / "tls", self.cluster.path / name / "tls",
                                  ignore=shutil.ignore_patterns("masters*"))

    def share_ca(self, master):
        (master.work_dir / "tls").mkdir(parents=True, exist_ok=True)
        for name in ("ca.pem", "ca.key"):
            shutil.copy(self.ca / name, master.work_dir / "tls")

    def start(self, **options):
        """The first leads. `pem` is then an operator's client file, which lists all three."""
        first, *others = self.masters
        first.start(**options).process.says("elected the leader")
        self.copy_ca(first, "ca")
        for master in others:
            self.share_ca(master)
            master.start(**options)
        self.cluster.socket = first.socket
        self.settle()
        self.pem = self.cluster.issue(ME, "--operator")
        return self

    def leads(self, master):
        log = master.process.stderr
        return master.is_running and (log.count("elected the leader") >
                                      log.count("no longer the leader"))

    def leader(self, besides=None):
        return wait_for(lambda: [master for master in self.masters
                                 if master is not besides and self.leads(master)], "a leader")[0]

    def standbys(self):
        return [master for master in self.masters if master is not self.leader()]

    def settle(self):
        """Waits until one leads and two are ready to, and talks to the leader from then on."""
        def is_settled():
            self.cluster.socket = self.leader().socket
            status = self.cluster.ctl("status")
            return any(line.startswith("Standbys") and line.count(":5050") == 2
                       for line in status.stdout.splitlines())
        wait_for(is_settled, "two standbys")

    def start_agents(self, **options):
        """One finds the leader through ZooKeeper, and one from a list. Both are as patient
        as ever."""
        return [self.cluster.start_agent(master=master, max_reconnect_backoff=None, **options)
                for master in (self.url, self.addresses)]

    def time_to(self, probe, action):
        start = time.monotonic()
        action()
        wait_for(probe, "work to resume")
        return time.monotonic() - start


def nodes_beneath(zk, path):
    return [node for child in zk.get_children(path)
            for node in (f"{path}/{child}", *nodes_beneath(zk, f"{path}/{child}"))]


def assert_closed(trio, password, path="/site/mezzo"):
    """Only that password gives any right to a node, but for reading the election."""
    from kazoo.exceptions import NoAuthError
    from kazoo.security import READ_ACL_UNSAFE, make_digest_acl
    private = [make_digest_acl(*password.split(":"), all=True)]
    with trio.zookeeper.client(password) as zk:
        for node in (path, *nodes_beneath(zk, path)):
            wanted = private if "/state" in node else private + READ_ACL_UNSAFE
            assert sorted(zk.get_acls(node)[0]) == sorted(wanted), node
    with trio.zookeeper.client() as zk:
        assert zk.get(f"{path}/{min(zk.get_children(path))}")[0]
        for attempt, node in (zk.create, f"{path}/lock_0"), (zk.get, f"{path}/state"):
            with pytest.raises(NoAuthError):
                attempt(node)
