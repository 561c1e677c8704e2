"""Fixtures for the tests that drive real daemons.

As root, each test process moves into mount and network namespaces of its own, where it has test
users and an empty /run. Nothing of that is visible outside.
"""
import atexit
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

# These hold assertions, which pytest explains only in test modules unless it is told.
pytest.register_assert_rewrite("scenarios_output", "scenarios_state", "scenarios_tasks")

SOURCE = Path(__file__).resolve().parents[1]
BUILD = SOURCE / os.environ.get("MEZZO_TEST_BUILD", "build")
CLONE_NEWNS, CLONE_NEWNET = 0x20000, 0x40000000

PASSWD = """alice:x:61001:61001::/home/alice:/bin/sh
bob:x:61002:61002::/home/bob:/bin/sh
olga:x:61003:61003::/home/olga:/bin/sh
carol:x:61004:61100::/home/carol:/bin/sh
dave:x:61005:61100::/home/dave:/bin/sh
svc:x:961:961::/nonexistent:/usr/sbin/nologin
toor:x:0:0::/root:/bin/sh
"""
GROUP = """alice:x:61001:
bob:x:61002:
olga:x:61003:
svc:x:961:
lab:x:61100:
red:x:61101:alice
green:x:61102:alice,bob
blue:x:61103:alice
ops:x:61104:olga
"""

# Other users must be able to reach everything that they run.
SCRATCH = Path(tempfile.mkdtemp(prefix="mezzo-test-"))
SCRATCH.chmod(0o755)
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)
for part in ("bin", "libexec", "lib"):
    shutil.copytree(BUILD / part, SCRATCH / part)
subprocess.run(["chmod", "-R", "a+rX", SCRATCH], check=True)
subprocess.run(["protoc", f"-I{SOURCE}/proto", f"--python_out={SCRATCH}",
                *SOURCE.glob("proto/*.proto")], check=True)
sys.path.insert(0, str(SCRATCH))
# The processes that share the tests inherit this environment, and must find the same build.
for name in [name for name in os.environ if name.startswith(("MEZZO_", "MESOS_", "XDG_"))]:
    if name != "MEZZO_TEST_BUILD":
        del os.environ[name]
os.environ["PATH"] = f"{SCRATCH}/bin:{os.environ['PATH']}:/usr/sbin:/sbin"


def add_accounts(path, lines):
    """Leaves out real accounts of the same names."""
    names = {line.split(":")[0] for line in lines.splitlines()}
    kept = [line for line in Path(path).read_text().splitlines() if line.split(":")[0] not in names]
    copy = SCRATCH / Path(path).name
    copy.write_text("\n".join(kept) + "\n" + lines)
    copy.chmod(0o644)
    subprocess.run(["mount", "--bind", copy, path], check=True)


@pytest.fixture(scope="session", autouse=True)
def is_private():
    if os.geteuid() != 0 or ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWNET) != 0:
        return False
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    add_accounts("/etc/passwd", PASSWD)
    add_accounts("/etc/group", GROUP)
    return True


@pytest.fixture
def private_machine(is_private):
    """For a test that needs other users, mounts or network namespaces."""
    if not is_private:
        reason = "needs root, to make users and namespaces of its own: try `sudo make check`"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def scratch(monkeypatch):
    """A directory that every user can write to. Sanitizers report there, from any process."""
    path = Path(tempfile.mkdtemp(dir=SCRATCH))
    path.chmod(0o1777)
    for variable in ("HOME", "TMPDIR"):
        monkeypatch.setenv(variable, str(path))
    for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        monkeypatch.setenv(variable, f"log_path={path}/sanitizer")
    yield path
    reports = "".join(report.read_text() for report in path.glob("sanitizer.*"))
    shutil.rmtree(path, ignore_errors=True)
    assert not reports, reports


@pytest.fixture
def undo(scratch):
    """Outlasts the cluster."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def bare(scratch, undo):
    """A cluster in which nothing has been started."""
    from harness import Cluster
    with Cluster(scratch) as cluster:
        yield cluster


@pytest.fixture
def cluster(bare):
    """A master and one agent, node1."""
    bare.start_master()
    bare.start_agent()
    return bare


@pytest.fixture
def confined(bare):
    """A master, and the promise that `start_agent(isolation=None)` can enforce limits."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if not os.access(f"/sys/fs/cgroup/memory{own.get('memory', '/none')}", os.W_OK):
        reason = "needs to write to its own version 1 cgroups; `make check-vm` tries version 2"
        (pytest.fail if os.environ.get("CI") and "memory" in own else pytest.skip)(reason)
    bare.start_master()
    return bare


@pytest.fixture
def trio(private_machine, undo, bare):
    """ZooKeeper, and three masters on machines of their own that have not been started."""
    from trio import Trio
    return Trio(bare, undo)


@pytest.fixture(scope="session")
def podman_directory(is_private):
    from registry import make_podman_private
    directory = Path(tempfile.mkdtemp(dir=SCRATCH))
    if is_private:
        make_podman_private(directory)
    yield directory
    if is_private:
        subprocess.run(["umount", "--lazy", "/var/lib/containers"], check=True)


@pytest.fixture
def registry(private_machine, podman_directory, scratch, undo):
    """One that anybody may pull from, and a podman for `start_agent(podman=None)` to find."""
    from registry import Registry
    server = Registry(scratch / "registry")
    undo.callback(server.close)
    return server


@pytest.fixture
def dock(registry, bare):
    """Whatever a test does, it leaves nothing of a container behind."""
    from dock import Dock
    from registry import leftovers
    dock = Dock(bare, registry)
    yield dock
    dock.agent.stop(signal.SIGUSR1)
    assert leftovers(dock.agent) == []
