"""Real daemons and masterctl, as processes that a test can start, kill and question."""
import json
import os
import pwd
import random
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

PATIENCE = 40
ME = pwd.getpwuid(os.geteuid()).pw_name
RESOURCES = "cpus:4;mem:1024;disk:1000;ports:[31000-31009]"


def wait_for(probe, what="a condition", patience=PATIENCE):
    """Returns the first true result of `probe`."""
    deadline = time.monotonic() + patience
    while not (result := probe()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def free_port():
    """Below the ephemeral range, so that it is still free when a daemon restarts."""
    while True:
        port = random.SystemRandom().randrange(10000, 30000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def as_user(user):
    if not user:
        return {}
    entry = pwd.getpwnam(user)
    return {"user": entry.pw_uid, "group": entry.pw_gid, "cwd": "/",
            "extra_groups": os.getgrouplist(user, entry.pw_gid)}


def process_fields(pid):
    """State, parent, group, session and so on; None if there is no such process."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def is_alive(pid):
    fields = process_fields(pid)
    return fields is not None and fields[0] not in "ZX"


def parent_of(pid):
    return int(process_fields(pid)[1])


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def ip(*words):
    subprocess.run(["ip", *words], check=True)


def flags(options):
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


class Process:
    """A program in the background, with its output in files."""

    def __init__(self, stem, argv, user=None, **options):
        self.out_path, self.err_path = Path(f"{stem}.out"), Path(f"{stem}.err")
        with open(self.out_path, "w") as out, open(self.err_path, "w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **options,
                       **as_user(user)}
            self.popen = subprocess.Popen(argv, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self.out_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self.err_path.read_text(errors="replace")

    def says(self, text, times=1, patience=PATIENCE):
        def said():
            ended = self.popen.poll() is not None
            found = (self.stdout + self.stderr).count(text) >= times
            assert found or not ended, f"ended without saying {text!r}: {self.stderr}"
            return found
        wait_for(said, repr(text), patience)
        return self

    @property
    def peak_memory(self):
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    @property
    def is_sanitized(self):
        return "libasan" in Path(f"/proc/{self.pid}/maps").read_text()

    def send(self, number):
        self.popen.send_signal(number)
        return self

    def wait(self, patience=PATIENCE):
        return self.popen.wait(patience)


class Daemon:
    """One master or agent, over all of its lives."""

    def __init__(self, cluster, program, name, options, prefix=()):
        self.cluster, self.program, self.prefix = cluster, program, list(prefix)
        self.work_dir = cluster.path / name
        self.options = {"work_dir": self.work_dir, "config": "/dev/null", "ip": "127.0.0.1",
                        "port": free_port(), "root_submissions": "true", **options}
        self.process = None

    def launch(self, **changes):
        self.options.update(changes)
        self.process = self.cluster.spawn(*self.prefix, self.program, *flags(self.options))
        return self.process

    def start(self, **changes):
        ready = "master started" if self.program == "mezzo-master" else "registered with"
        self.launch(**changes).says(ready)
        return self

    def kill(self):
        self.process.send(signal.SIGKILL).wait()

    def stop(self, number=signal.SIGTERM):
        assert self.process.send(number).wait() == 0, self.process.stderr

    @property
    def is_running(self):
        return self.process is not None and self.process.popen.poll() is None

    def query(self, sql, mode="ro"):
        path = next(self.work_dir.glob("*.db"))
        with closing(sqlite3.connect(f"file:{path}?mode={mode}", PATIENCE, uri=True)) as db, db:
            return db.execute(sql).fetchall()


class Hold:
    """A shell script that notes each of its executions, and ends when the test says so."""

    def __init__(self, stem):
        self.notes, self.fifo = Path(f"{stem}.pids"), Path(f"{stem}.fifo")
        self.code = Path(f"{stem}.code")
        self.notes.touch()
        self.code.touch()
        os.mkfifo(self.fifo)
        for path in (self.notes, self.fifo, self.code):
            path.chmod(0o666)
        self.fd = os.open(self.fifo, os.O_RDWR)
        self.script = (f"echo $$ >>{self.notes}; read go <{self.fifo}; read code <{self.code}; "
                       "echo released; exit $code")

    @property
    def pids(self):
        return [int(pid) for pid in self.notes.read_text().split()]

    @property
    def pid(self):
        return wait_for(lambda: self.pids, "the task to start")[0]

    def release(self, code=0):
        """One byte wakes one script. Shells read a byte at a time, so two would share a line."""
        with self.code.open("r+") as file:
            file.write(f"{code:<3}\n")
        os.write(self.fd, b"\n")


class Cluster:
    def __init__(self, path):
        self.path = path
        self.socket = path / "master.sock"
        self.master = None
        self.masters = []  # that take part in an election
        self.agents = []
        self.processes = []
        self.holds = []
        self.frameworks = []  # so that garbage collection does not disconnect them
        self.host = "127.0.0.1"
        self.namespace = None

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        try:
            for daemon in (*self.agents, self.master, *self.masters):
                if daemon and daemon.is_running:
                    daemon.process.send(signal.SIGCONT)
                    daemon.stop(signal.SIGUSR1 if daemon in self.agents else signal.SIGTERM)
        finally:
            for process in self.processes:
                process.send(signal.SIGKILL).wait()
                print(f"--- {process.popen.args}\n{process.stderr[-4000:]}")
            for hold in self.holds:
                os.close(hold.fd)
            if self.namespace:
                ip("link", "delete", "near")
                ip("netns", "delete", self.namespace)

    def spawn(self, *argv, **options):
        stem = self.path / f"process{len(self.processes)}"
        self.processes.append(Process(stem, [str(word) for word in argv], **options))
        return self.processes[-1]

    def hold(self):
        self.holds.append(Hold(self.path / f"hold{len(self.holds)}"))
        return self.holds[-1]

    def new_master(self, **options):
        self.master = Daemon(self, "mezzo-master", "master",
                             {"socket": self.socket, "hostname": "localhost", **options})
        return self.master

    def start_master(self, **options):
        return self.new_master(**options).start()

    def start_remote_master(self, **options):
        """In a network namespace of its own, which the test reaches from 10.99.0.1."""
        self.namespace, self.host = "far", "10.99.0.2"
        ip("netns", "add", "far")
        ip("link", "add", "near", "type", "veth", "peer", "eth0", "netns", "far")
        for inside, device, address in (((), "near", 1), (("-n", "far"), "eth0", 2)):
            ip(*inside, "address", "add", f"10.99.0.{address}/24", "dev", device)
            ip(*inside, "link", "set", device, "up")
        ip("-n", "far", "link", "set", "lo", "up")
        self.new_master(hostname=self.host, ip=self.host, **options)
        self.master.prefix = ["nsenter", "--net=/run/netns/far"]
        return self.master.start()

    def start_proxy(self, user, *options):
        """`masterctl proxy` with that user's certificate. The result also has `port`."""
        pem, port = self.issue(user, *options), free_port()
        os.chown(pem, pwd.getpwnam(user).pw_uid, -1)
        proxy = self.start_ctl("proxy", f"--port={port}", client_file=pem, user=user)
        proxy.port = port
        return proxy.says("can use 127.0.0.1")

    @property
    def port(self):
        return self.master.options["port"]

    def token(self, *options):
        return self.ok("token", "create", *options).strip()

    def new_agent(self, prefix=(), **options):
        name = f"node{len(self.agents) + 1}"
        if "join_token" not in options:
            options["join_token"] = self.token()
        master = options.pop("master") if "master" in options else f"{self.host}:{self.port}"
        options = {"master": master, "hostname": name, "resources": RESOURCES,
                   "isolation": "none", "podman": "none", "max_reconnect_backoff": "100ms",
                   **options}
        self.agents.append(Daemon(self, "mezzo-agent", name, options, prefix))
        return self.agents[-1]

    def start_agent(self, **options):
        return self.new_agent(**options).start()

    def start_ctl(self, *words, client_file=None, **options):
        target = f"--client_file={client_file}" if client_file else f"--master=unix:{self.socket}"
        return self.spawn("masterctl", target, *words, **options)

    def start_shell(self, script, **options):
        """bash with pipefail, in which `masterctl` reaches this cluster."""
        return self.spawn("env", f"MEZZO_MASTER=unix:{self.socket}", "bash", "-o", "pipefail", "-c",
                          script, **options)

    def shell(self, script, **options):
        process = self.start_shell(script, **options)
        process.code = process.wait()
        return process

    def ctl(self, *words, **options):
        """Runs masterctl to its end. The result also has `code`."""
        process = self.start_ctl(*words, **options)
        process.code = process.wait()
        return process

    def ok(self, *words, **options):
        result = self.ctl(*words, **options)
        assert result.code == 0, result.stderr
        return result.stdout

    def fails(self, *words, code=1, **options):
        result = self.ctl(*words, **options)
        assert result.code == code, result.stderr
        return result.stderr

    def list(self, *words, **options):
        return json.loads(self.ok(*words, "--json", **options))

    def run_held(self, *options, **how):
        """`masterctl run` of a Hold, once the master knows that it runs."""
        hold = self.hold()
        run = self.start_ctl("run", *options, "--", "sh", "-c", hold.script, **how)
        hold.task = wait_for(lambda: [task for task in self.list("tasks") if
                                      task["state"] == "TASK_RUNNING" and
                                      hold.fifo.name in task["command"]], "the task")[0]
        assert hold.pid
        return run, hold

    def issue(self, user, *options):
        path = self.path / f"{user}-{len(self.processes)}.pem"
        self.ok("cert", "issue", user, f"--out={path}", *options)
        return path

    def used(self):
        return sum(agent["used"]["cpus"] + agent["used"]["mem"] for agent in self.list("agents"))

    def wait_until_idle(self):
        wait_for(lambda: self.used() == 0, "every resource to be free")
