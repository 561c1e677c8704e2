"""Each manager as one node of 64 slots, with its state on disk, its tasks' output in files, and no
cgroups. Slurm and Nomad are tuned for many short tasks."""
import json
import os
import shutil
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path

SLOTS = 64
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def output_of(*words, **options):
    return subprocess.run([str(word) for word in words], stdin=subprocess.DEVNULL, text=True,
                          stdout=subprocess.PIPE, check=True, timeout=600, **options).stdout.strip()


def start_daemon(log, *words):
    with open(f"{log}.log", "w") as file:
        return subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                                stdout=file, stderr=file)


def wait_for(probe, what, pause=0.02):
    deadline = time.monotonic() + 120
    while not probe():
        assert time.monotonic() < deadline, "".join(
            [f"gave up waiting for {what}\n", *(log.read_text() for log in Path().glob("*.log"))])
        time.sleep(pause)


def listening():
    """As the kernel writes them: ADDRESS:PORT in hexadecimal."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()]
    return [row[1] for row in rows if row[3] == "0A"]


def wait_for_port(port):
    wait_for(lambda: f"0100007F:{port:04X}" in listening(), f"port {port}")


class Manager:
    def __init__(self, programs):
        self.programs = programs


class Mezzo(Manager):
    ARRAY = 5000

    def unpack(self, build):
        for part in ("bin", "libexec"):
            shutil.copytree(build / part, self.programs / part)
        output_of("chmod", "-R", "a+rX", self.programs)

    def start(self):
        socket = Path("master.sock").absolute()
        os.environ.update(PATH=f"{self.programs}/bin:{SYSTEM_PATH}", MEZZO_MASTER=f"unix:{socket}")
        start_daemon("master", "mezzo-master", "--work_dir=master", "--ip=127.0.0.1",
                     f"--socket={socket}")
        wait_for(lambda: "master started" in Path("master.log").read_text(), "the master")
        start_daemon("agent", "mezzo-agent", "--work_dir=agent", "--ip=127.0.0.1",
                     "--master=127.0.0.1:5050", "--isolation=none",
                     f"--join_token={output_of('masterctl', 'token', 'create')}",
                     f"--resources=cpus:{SLOTS};mem:{SLOTS * 128}")
        wait_for(lambda: json.loads(output_of("masterctl", "agents", "--json")), "the agent")

    def start_sleepers(self, count):
        return start_daemon("run", "masterctl", "run", "-n", count, "--", "sleep", 120).terminate

    def run_one(self):
        output_of("masterctl", "run", "--quiet", "--", "/bin/true")

    def run_array(self, count):
        output_of("masterctl", "run", "--quiet", "-n", count, "--", "/bin/sh", "-c", "true")


class Slurm(Manager):
    ARRAY = 1000
    PACKAGES = "slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge libmunge2 libhwloc15"
    # After its guide to high throughput, but with no scheduling delay: the guide's values for that
    # are slower on one node.
    SETTINGS = """
        ClusterName=peers SlurmctldHost=localhost(127.0.0.1) SlurmctldPort=6820-6823
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny SlurmUser=nobody SlurmdUser=nobody
        AuthInfo=socket={home}/munge.sock PluginDir={plugins} PlugStackConfig={home}/none.conf
        StateSaveLocation={home}/state SlurmdSpoolDir={home}/spool
        SlurmctldPidFile={home}/slurmctld.pid SlurmdPidFile={home}/slurmd.pid
        SlurmctldLogFile={home}/controller.log SlurmdLogFile={home}/node.log
        SlurmctldDebug=error SlurmdDebug=error MailProg=/bin/true
        ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none
        SchedulerType=sched/builtin SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
        SelectType=select/cons_tres SelectTypeParameters=CR_CPU PriorityType=priority/basic
        MinJobAge=5 MaxArraySize=10000 MessageTimeout=30 ReturnToService=2
        SlurmdParameters=config_overrides
    """

    def unpack(self, build):
        output_of("apt-get", "-qq", "update")
        output_of("apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download",
                  *self.PACKAGES.split(), cwd=self.programs)
        for package in self.programs.glob("*.deb"):
            output_of("dpkg-deb", "--extract", package, self.programs)
        for program in sorted(self.programs.glob("usr/*bin/*-wlm")):
            program.with_name(program.name[:-len("-wlm")]).symlink_to(program)

    def start(self):
        home, usr = Path.cwd(), self.programs / "usr"
        plugins = next(usr.glob("lib/*/slurm-wlm"))
        os.environ.update(PATH=f"{usr}/sbin:{usr}/bin:{SYSTEM_PATH}",
                          LD_LIBRARY_PATH=f"{plugins}:{plugins.parent}",
                          SLURM_CONF=f"{home}/slurm.conf")
        Path("slurm.conf").write_text("\n".join([
            *self.SETTINGS.format(home=home, plugins=plugins).split(),
            f"NodeName=localhost NodeAddr=127.0.0.1 CPUs={SLOTS} RealMemory=16000",
            "PartitionName=all Nodes=ALL Default=YES State=UP\n"]))
        # It must have one, and that of version 2 would call on systemd.
        Path("cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n")
        for directory in ("state", "spool", "output"):
            os.mkdir(directory)
        output_of("mungekey", "--create", f"--keyfile={home}/munge.key")
        start_daemon("munge", "munged", "--foreground", "--num-threads=10", "--origin=127.0.0.1",
                     f"--socket={home}/munge.sock",
                     *(f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")))
        wait_for(Path("munge.sock").exists, "munge")
        start_daemon("slurmctld", "slurmctld", "-D")
        wait_for_port(6823)
        start_daemon("slurmd", "slurmd", "-D", "-d", usr / "sbin/slurmstepd")
        wait_for(lambda: output_of("sinfo", "--noheader", "--format=%T") == "idle", "the node")

    def submit(self, count, script):
        return output_of("sbatch", "--parsable", f"--array=1-{count}", "--output=output/%j.out",
                         "--error=output/%j.err", f"--wrap={script}")

    def start_sleepers(self, count):
        job = self.submit(count, "exec sleep 120")
        return lambda: output_of("scancel", job)

    def run_one(self):
        output_of("srun", "/bin/true")

    def run_array(self, count):
        job = self.submit(count, "true")
        wait_for(lambda: not output_of("squeue", "--noheader"), "the queue to empty", 0.1)
        states = output_of("squeue", "--noheader", "--states=all", f"--jobs={job}", "--format=%T")
        assert set(states.split()) == {"COMPLETED"}, states


class Nomad(Manager):
    ARRAY = 300
    # It is to look for no update, cloud, Consul or Vault.
    BOTH = {
        "bind_addr": "127.0.0.1", "log_level": "WARN",
        "advertise": dict.fromkeys(["http", "rpc", "serf"], "127.0.0.1"),
        "disable_update_check": True, "disable_anonymous_signature": True,
        "consul": dict.fromkeys(["auto_advertise", "server_auto_join", "client_auto_join"], False),
        "vault": {"enabled": False}}
    SERVER = {"server": {"enabled": True, "bootstrap_expect": 1}}
    CLIENT = {
        "ports": {"http": 5646}, "plugin": [{"raw_exec": [{"config": [{"enabled": True}]}]}],
        "client": {
            "enabled": True, "servers": ["127.0.0.1:4647"], "network_interface": "lo",
            "cpu_total_compute": SLOTS * 100, "memory_total_mb": 65536, "gc_max_allocs": 10000,
            "gc_disk_usage_threshold": 99, "gc_inode_usage_threshold": 99,
            "options": {
                "driver.allowlist": "raw_exec",
                "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"}}}
    jobs = 0

    def unpack(self, build):
        output_of("micromamba", "create", "--quiet", "--yes", "--prefix", self.programs / "env",
                  "--override-channels", "--channel", "conda-forge", "nomad=1.11")

    def ask(self, path):
        connection = HTTPConnection("127.0.0.1", 4646, timeout=30)
        connection.request("GET", f"/v1/{path}")
        answer = connection.getresponse()
        self.index = answer.getheader("X-Nomad-Index")
        return json.load(answer) if answer.status == 200 else []

    def start_agent(self, name, settings):
        Path(f"{name}.json").write_text(
            json.dumps({**self.BOTH, **settings, "data_dir": str(Path(name).absolute())}))
        start_daemon(name, "nomad", "agent", "-config", f"{name}.json")

    def start(self):
        os.environ.update(PATH=f"{self.programs}/env/bin:{SYSTEM_PATH}", CHECKPOINT_DISABLE="1",
                          NOMAD_CLI_SHOW_HINTS="false")
        self.start_agent("server", self.SERVER)
        wait_for_port(4646)
        # A client that comes before the keys are made backs off for a long time.
        wait_for(lambda: self.ask("operator/keyring/keys"), "the server")
        self.start_agent("client", self.CLIENT)
        wait_for(lambda: any(node["Status"] == "ready" and node["Drivers"]["raw_exec"]["Healthy"]
                             for node in self.ask("nodes")), "the client")

    def submit(self, count, command, *arguments):
        self.jobs += 1
        task = {"Name": "task", "Driver": "raw_exec", "Resources": {"CPU": 100, "MemoryMB": 32},
                "Config": {"command": command, "args": arguments},
                "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}}
        group = {"Name": "group", "Count": count, "Tasks": [task], "EphemeralDisk": {"SizeMB": 10},
                 "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
                 "ReschedulePolicy": {"Attempts": 0, "Unlimited": False}}
        job = {"ID": f"job{self.jobs}", "Type": "batch", "TaskGroups": [group]}
        Path("job.json").write_text(json.dumps({"Job": job}))
        output_of("nomad", "job", "run", "-detach", "-json", "job.json")
        return job["ID"]

    def start_sleepers(self, count):
        job = self.submit(count, "/bin/sleep", "120")
        return lambda: output_of("nomad", "job", "stop", "-detach", job)

    def run_one(self):
        self.run_array(1)

    def run_array(self, count):
        job, self.index = self.submit(count, "/bin/true"), 0

        # The server holds each request until something changes, which costs it less than polling.
        def is_done():
            counts = self.ask(f"job/{job}/summary?wait=5s&index={self.index}")["Summary"]["group"]
            assert not counts["Failed"], counts
            return counts["Complete"] == count
        wait_for(is_done, job, 0)


MANAGERS = {"mezzo": Mezzo, "slurm": Slurm, "nomad": Nomad}
