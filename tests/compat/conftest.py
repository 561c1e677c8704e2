"""Fixtures for running real Mesos clients, unmodified, as the user alice."""
import ctypes
import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

CLIENTS = Path(os.environ["COMPAT_CACHE"])
RESOURCES = "cpus:2;mem:4096;disk:4096;ports:[31000-31009]"
CLONE_NEWUTS = 0x4000000


class Stage:
    """A cluster of two agents, and the means to run a client against it."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.clients = CLIENTS
        self.libmesos = Path(shutil.which("masterctl")).parents[1] / "lib/libmesos.so"
        self.jobs = shutil.copytree(Path(__file__).parent / "jobs", cluster.path / "jobs")
        for path in (self.jobs, *self.jobs.iterdir()):
            path.chmod(0o755)

    def start(self, remote=False, master=None, path=None, **agent):
        master = {"root_submissions": "false", **(master or {})}
        (self.cluster.start_remote_master if remote else self.cluster.start_master)(**master)
        if path:
            agent["executor_environment_variables"] = json.dumps({"PATH": f"{path}:/usr/bin:/bin"})
        # Frameworks bind to the hostname in an offer, and dial it.
        for hostname in ("localhost", "127.0.0.2"):
            own = {name: value(hostname) if callable(value) else value
                   for name, value in agent.items()}
            self.cluster.start_agent(**{"hostname": hostname, "resources": RESOURCES, **own})
        return self.cluster

    def spawn(self, *argv, stdin=subprocess.DEVNULL, **variables):
        environment = {"PATH": "/usr/bin:/bin", "HOME": self.cluster.path, "USER": "alice",
                       "TMPDIR": self.cluster.path, "PYTHONUNBUFFERED": "1", **variables}
        return self.cluster.spawn(*argv, user="alice", stdin=stdin,
                                  env={name: str(value) for name, value in environment.items()})

    def run(self, *argv, **variables):
        process = self.spawn(*argv, **variables)
        assert process.wait(120) == 0, process.stderr
        return process


@pytest.fixture
def stage(private_machine, bare):
    # Clients look up the machine's own name, whose address is not in the private network.
    assert ctypes.CDLL(None).unshare(CLONE_NEWUTS) == 0
    socket.sethostname("localhost")
    yield Stage(bare)
    for output in bare.path.glob("node*/sandboxes/*/stderr"):
        text = re.sub(r"\n\tat .*", "", output.read_text(errors="replace"))
        print(f"--- {output}\n{text[-3000:]}")


@pytest.fixture
def java(stage):
    """Starts a class of jobs/ on Mesos's 1.11.0 jar, with the JVM checking every use of JNI."""
    classes = stage.cluster.path / "classes"
    classes.mkdir()
    classes.chmod(0o755)
    path = f"{classes}:{stage.clients}/jars/*"
    subprocess.run(["javac", "-Xlint:all", "-Werror", "-cp", path, "-d", classes,
                    *stage.jobs.glob("*.java")], check=True, umask=0o022)
    stage.java = ["java", "-Xcheck:jni", "-cp", path]
    started = []

    def start(*arguments, **variables):
        started.append(stage.spawn(*stage.java, *arguments, **variables,
                                   MESOS_NATIVE_JAVA_LIBRARY=stage.libmesos))
        return started[-1]
    yield start
    outputs = [path.read_text() for path in stage.cluster.path.glob("node*/sandboxes/*/stdout")]
    for output in outputs + [process.stdout for process in started]:
        assert "WARNING" not in output and "Warning" not in output
