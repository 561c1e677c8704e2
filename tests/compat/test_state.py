"""libmesos's state package, called as Chronos calls it, on a real ZooKeeper."""
import base64
import select
import socket
import subprocess
import threading
import uuid
from contextlib import suppress

import pytest
from kazoo.security import OPEN_ACL_UNSAFE, READ_ACL_UNSAFE, make_digest_acl

from harness import wait_for
from lan import HERE, make_lan
from trio import ZK_PORT, ZooKeeper

SERVER = f"{HERE}:{ZK_PORT}"
ROOT = "/chronos/state/state"
JOB = b'{"name":"nightly","command":"backup","schedule":"R/2020-01-01T00:00:00Z/P1D"}'
VERSION = bytes.fromhex("0f8e2b6c41d34a7e9b5500c1d2e3f4a5")


def entry(name, version, value):
    """Mesos's format: the protobuf fields 1, 2 and 3, each with its length as a varint."""
    def varint(number):
        rest, low = divmod(number, 128)
        return bytes([low + 128]) + varint(rest) if rest else bytes([low])
    return b"".join(tag + varint(len(data)) + data for tag, data in (
        (b"\x0a", name.encode()), (b"\x12", version), (b"\x1a", value)))


def version_in(zk, name, value):
    """Checks every other byte of the znode. Mesos aborts on a UUID of no known kind."""
    data = zk.get(f"{ROOT}/{name}")[0]
    version = data[len(name.encode()) + 4:][:16]
    assert data == entry(name, version, value) and uuid.UUID(bytes=version).version == 4
    return version


class Shell:
    def __init__(self, process):
        self.process, self.answers = process, open(process.out_path, "rb")

    def __call__(self, *words):
        """Returns a Variable as its value, and any other answer as text."""
        words = [base64.b64encode(w).decode() if isinstance(w, bytes) else str(w) for w in words]
        self.process.popen.stdin.write("\t".join(words).encode() + b"\n")
        self.process.popen.stdin.flush()
        line = bytearray()
        wait_for(lambda: line.extend(self.answers.readline()) or line.endswith(b"\n"), words[0])
        return base64.b64decode(line[1:]) if line.startswith(b"=") else line.decode().strip()

    def get(self, *words):
        return self("get", self(*words))

    def persist(self, name, value):
        """As Chronos saves a job."""
        return self.get("store", self("fetch", name), value)

    def has_a_store(self):
        """Each store has an event loop, and the JVM has none of its own."""
        files = subprocess.run(["ls", "-l", f"/proc/{self.process.pid}/fd"], capture_output=True)
        return b"eventpoll" in files.stdout


@pytest.fixture
def zookeeper(private_machine, undo, bare):
    make_lan(undo)
    return ZooKeeper(bare).launch()


@pytest.fixture
def shell(zookeeper, java):
    shell = Shell(java("StateShell", stdin=subprocess.PIPE))
    wait_for(zookeeper.serves, "ZooKeeper")
    yield shell
    shell.process.popen.stdin.close()
    shell.answers.close()
    assert shell.process.wait() == 0


def test_a_sites_jobs_carry_over_and_back(zookeeper, shell):
    with zookeeper.client() as zk:
        zk.create(f"{ROOT}/J_nightly", entry("J_nightly", VERSION, JOB), makepath=True)
        zk.create(f"{ROOT}/frameworkId", b"\x0a\x0bframeworkId\x12\x10" + VERSION +
                  b"\x1a\x06\x0a\x04id-7")
        shell("open", SERVER, ROOT, "", "")
        assert shell.get("names") == "[J_nightly, frameworkId]"
        assert shell("get", shell("fetch", "frameworkId"), 2000) == b"\x0a\x04id-7"
        old = shell("fetch", "J_nightly")
        new = shell("store", old, JOB * 2)
        assert (shell("get", old), shell("get", new)) == (JOB, JOB * 2)
        assert version_in(zk, "J_nightly", JOB * 2) != VERSION
        assert (shell("cancel", new), shell("status", new)) == ("false", "true false")

        assert shell.get("store", old, b"stale") == "null"
        assert shell.get("expunge", old) == "false"
        assert shell.get("fetch", "J_nightly") == JOB * 2
        assert [shell.get("expunge", new) for _ in range(2)] == ["true", "false"]

        first, second = shell("fetch", "J_été"), shell("fetch", "J_été")
        assert shell("get", first) == b"" and zk.get_children(ROOT) == ["frameworkId"]
        assert shell.get("store", first, b"") == b""
        assert shell.get("store", second, b"late") == "null"
        assert version_in(zk, "J_été", b"") and zk.get_acls(f"{ROOT}/J_été")[0] == OPEN_ACL_UNSAFE
        assert shell.get("names") == "[J_été, frameworkId]"

        zk.delete(f"{ROOT}/J_été")  # Chronos removes a job with its own client
        assert shell.persist("J_été", bytes(range(256))) == bytes(range(256))
        zk.create(f"{ROOT}/J_copy", zk.get(f"{ROOT}/J_été")[0])
        assert shell.persist("J_copy", JOB) == JOB and version_in(zk, "J_copy", JOB)

        # Around the limit, a value is either stored or refused, and never costs the connection.
        for size in range((1 << 20) - 200, (1 << 20) + 1, 40):
            stored = shell.persist(f"J_{size}", bytes(size))
            fits = size <= (1 << 20) - 200
            assert stored == bytes(size) if fits else "too big (> 1 MB)" in stored
        assert "trying again" not in shell.process.stderr

        for number in range(200):
            zk.create(f"/many/{number:03}", makepath=True)
        shell("open", f"{SERVER}/many", "/")
        assert shell.get("names") == f"[{', '.join(f'{n:03}' for n in range(200))}]"
        assert "ExecutionException" in (failure := shell.get("fetch", "007"))
        assert "'/many/007'" in failure and "holds no variable" in failure


def test_credentials_and_mistakes(zookeeper, shell):
    assert "no LevelDBState; keep the state in ZooKeeper, with ZooKeeperState" in shell("leveldb")
    assert "no LogState; keep the state in ZooKeeper, with ZooKeeperState" in shell("log", SERVER)
    shell("open", SERVER, ROOT + "/", "digest", "chronos:s3cret")
    assert shell.get("names") == "[]"
    assert shell.persist("J_a", JOB) == JOB
    with zookeeper.client("chronos:s3cret") as zk:
        for node in ("/chronos", ROOT, f"{ROOT}/J_a"):
            assert sorted(zk.get_acls(node)[0]) == sorted(
                READ_ACL_UNSAFE + [make_digest_acl("chronos", "s3cret", all=True)])
    for name, cause in ("a/b", "without '/'"), ("", "not a valid path"), ("x" * 2**20, "too big"):
        assert cause in shell.persist(name, JOB)

    for words, cause in (
            (["fetch"], "name cannot be null"), (["fetch", "a\0b"], "hold a NUL"),
            (["store", shell("fetch", "J_a")], "value cannot be null"),
            (["foreign"], "must come from a ZooKeeperState"),
            (["open", SERVER, "chronos"], "must begin with '/'"),
            (["open", "", ROOT], "ZooKeeper's servers"),
            (["open", f"zk://chronos:s3cret@{SERVER}", ROOT], "not as a URL"),
            (["open", SERVER, ROOT, "sasl", "x"], "only the scheme 'digest'")):
        assert cause in shell(*words)

    for credentials in [], ["digest", "chronos:guess"]:
        shell("open", SERVER, ROOT, *credentials)
        assert shell.get("fetch", "J_a") == JOB
        for failure in (shell.persist("J_a", b"x"), shell.persist("J_b", b"x"),
                        shell.get("expunge", shell("fetch", "J_a"))):
            assert failure.startswith("ExecutionException") and "digest credentials" in failure
    shell("open", SERVER, "/chronos/other/state")
    assert "digest credentials" in shell.persist("J_a", JOB)

    assert shell.has_a_store()
    wait_for(lambda: shell("forget") and not shell.has_a_store(), "the finalizers")


class Relay:
    """Carries connections to ZooKeeper, and cuts one whose request holds `marker`."""

    def __init__(self):
        self.listener = socket.create_server((HERE, 0))
        self.address = f"{HERE}:{self.listener.getsockname()[1]}"
        self.marker, self.lets_it_through, self.cuts = None, False, 0
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with suppress(OSError):
            while True:
                with self.listener.accept()[0] as client:
                    with suppress(OSError), socket.create_connection((HERE, ZK_PORT)) as server:
                        self.carry(client, server)

    def carry(self, client, server):
        while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
            if source is client and self.marker and self.marker in data:
                self.cuts += 1
                if self.lets_it_through:
                    server.sendall(data)
                    server.recv(65536)
                return
            (server if source is client else client).sendall(data)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


def test_outages(zookeeper, shell, undo):
    relay = Relay()
    undo.callback(relay.close)
    shell("open", relay.address, ROOT)
    stored = shell("store", shell("fetch", "J_a"), JOB)
    other = shell("fetch", "J_b")
    assert (shell("get", stored), shell("get", other)) == (JOB, b"")

    zookeeper.kill()
    shell.process.says(f"state cannot reach ZooKeeper at {relay.address}; trying again")
    cancelled, waiting = shell("store", other, b"never"), shell("store", stored, b"later")
    read = shell("fetch", "J_a")
    assert shell("get", waiting, 150).startswith("TimeoutException")
    shell("interrupt")
    assert shell("get", waiting).startswith("InterruptedException")
    assert shell("status", waiting) == "false false"
    assert (shell("cancel", cancelled), shell("status", cancelled)) == ("true", "true true")
    assert shell("get", cancelled).startswith("CancellationException")
    zookeeper.start()
    assert (shell("get", waiting), shell("get", read)) == (b"later", b"later")
    assert shell.get("names") == "[J_a]"

    # A change whose reply is lost is reported as made, and is made once.
    relay.marker, relay.lets_it_through = b"unanswered", True
    unanswered = shell("store", read, b"unanswered")
    assert shell("get", unanswered) == b"unanswered" and relay.cuts == 1
    with zookeeper.client() as zk:
        assert zk.get(f"{ROOT}/J_a")[1].version == 2
    relay.marker, relay.lets_it_through = b"refused", False
    assert "check its jute.maxbuffer" in shell.persist("J_a", b"refused")
    relay.marker, relay.lets_it_through = b"\0\0\0\x0d\0\xff\xff\xff\xff", True  # a batch's check
    assert shell.get("expunge", unanswered) == "true" and relay.cuts == 7
    assert shell.get("names") == "[]"
