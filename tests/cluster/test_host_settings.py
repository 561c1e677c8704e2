"""What a ContainerInfo without an image can ask for: host volumes, rlimits and fewer
capabilities."""
import os
import shutil
from pathlib import Path

import pytest

from harness import wait_for
from web import Scheduler, dial, executor_info
from wire import Connection, dial_tls, make_task, mesos, scalar

Status = mesos.TaskStatus
CAROL, LAB = 61004, 61100


def volume(host_path, container_path, mode="RW"):
    """In the form that Marathon sends."""
    return {"host_path": str(host_path), "container_path": str(container_path), "mode": mode}


def container(*volumes, **more):
    return {"type": "MESOS", "mesos": {}, "volumes": volumes, **more}


def rlimits(*limits):
    return container(rlimit_info={"rlimits": limits})


def directory(path, mode=0o700, **files):
    """One of carol's."""
    path.mkdir()
    for name, text in files.items():
        (path / name).write_text(text)
    for item in (path, *path.iterdir()):
        os.chown(item, CAROL, LAB)
    path.chmod(mode)
    return path


class User:
    def __init__(self, cluster, name):
        self.cluster, self.name, self.launched = cluster, name, 0
        self.scheduler = Scheduler(cluster, connect=lambda: dial(cluster.port, user=name))

    def run(self, script, asked, **more):
        self.launched += 1
        self.task = f"{self.name}{self.launched}"
        return self.scheduler.run(script, self.task, container=asked, **more)

    def output(self, script, asked, **more):
        status = self.run(script, asked, **more)
        logs = self.cluster.ctl("logs", self.task)
        assert status.state == mesos.TASK_FINISHED, (status.message, logs.stderr)
        return logs.stdout

    def refusal(self, asked):
        status = self.run("true", asked)
        assert (status.state, status.reason) == (mesos.TASK_FAILED, Status.REASON_TASK_INVALID)
        return status.message


@pytest.fixture
def carol(private_machine, cluster):
    return User(cluster, "carol")


def test_volumes_appear_for_the_task_alone(carol, scratch):
    data = directory(scratch / "data", input="read\n")
    point, file_point = directory(scratch / "point", 0o755), scratch / "file-point"
    file_point.touch()
    mounts = Path("/proc/self/mounts").read_text()
    asked = container(
        volume(data / "input", "in/deep/conf", "RO"), volume("made/here", point),
        volume(data, "rw"), volume(data, "in", "RW"), volume(data, "ro", "RO"),
        {"container_path": str(file_point), "mode": "RO",
         "source": {"type": "HOST_PATH", "host_path": {"path": str(data / "input")}}})
    script = (f"cat ro/input in/deep/conf {file_point}; echo written >rw/output; "
              f"echo kept >{point}/note; cat made/here/note; touch ro/no 2>&1; "
              f"echo no >{file_point} || echo refused")
    assert carol.output(script, asked) == (
        "read\nread\nread\nkept\ntouch: cannot touch 'ro/no': Read-only file system\nrefused\n")
    assert (data / "output").read_text() == "written\n" and (data / "output").stat().st_uid == CAROL
    assert (data / "deep").stat().st_uid == CAROL
    assert not list(point.iterdir()) and Path("/proc/self/mounts").read_text() == mounts


def test_a_volume_gives_no_right_that_the_user_lacks(private_machine, cluster, scratch):
    private = directory(scratch / "private")
    inner = directory(private / "inner", 0o777)
    shared = directory(scratch / "shared", 0o750, notes="for the lab\n")
    (scratch / "link").symlink_to(inner)
    dave = User(cluster, "dave")
    for source in (inner, scratch / "link"):
        assert f"{source} as 'dave': Permission denied" in dave.refusal(
            container(volume(source, "v")))
    assert "Permission denied" in dave.refusal(container(volume(shared, inner)))
    assert "mount point v/new as 'dave': Permission denied" in dave.refusal(
        container(volume(shared, "v"), volume("own", "v/new")))
    assert "symbolic links" in dave.refusal(container(volume("/proc/self/fd/1", "v")))
    assert dave.output("cat v/notes; touch v/new || echo refused",
                       container(volume(shared, "v"))) == "for the lab\nrefused\n"

    setuid = Path(shutil.copy("/usr/bin/id", scratch))
    setuid.chmod(0o4755)
    assert dave.output(f"{setuid} -u; grep NoNewPrivs /proc/self/status",
                       container(volume(shared, "v"))).split() == ["61005", "NoNewPrivs:", "1"]


def test_a_volume_that_cannot_be_mounted_is_named(carol, scratch):
    missing = scratch / "missing"
    assert f"{missing} as 'carol': No such file" in carol.refusal(container(volume(missing, "v")))
    assert "must exist on the host" in carol.refusal(container(volume(scratch, missing)))
    assert "only one of it" in carol.refusal(container(volume("/etc/passwd", scratch)))
    assert not missing.exists() and carol.cluster.list("blacklist", "history") == []


def test_fetched_files_stay_out_of_a_volume(carol, scratch):
    data, source = directory(scratch / "data"), directory(scratch / "source", app="fetched\n")
    command = {"value": "ls v; cat conf", "uris": [{"value": str(source / "app"),
                                                    "output_file": "v/app"}]}
    asked = container(volume(data, "v"), volume("v/app", "conf", "RO"))
    assert carol.output(None, asked, command=command) == "fetched\n"
    assert not list(data.iterdir())
    assert "cannot die" not in carol.cluster.agents[0].process.stderr


def test_checks_executors_and_groups_have_the_same_settings(carol, scratch):
    data, scheduler = directory(scratch / "data"), carol.scheduler
    asked = container(volume(data, "v"),
                      rlimit_info={"rlimits": [{"type": "RLMT_NOFILE", "soft": 77, "hard": 88}]})
    check = {"type": "COMMAND", "command": {"value": "ulimit -n >v/check"}, "delay_seconds": 0}
    offer = scheduler.offer()
    scheduler.launch(offer, make_task(offer, "checked", "sleep 300", container=asked,
                                      health_check=check))
    scheduler.launch_in(executor_info("ulimit -n >v/executor; sleep 300", container=asked), "in")
    offer = scheduler.offer()
    executor = {"type": "DEFAULT", "executor_id": {"value": "pod"}, "framework_id": scheduler.id,
                "resources": [scalar("cpus", 0.1), scalar("mem", 32), scalar("disk", 10)]}
    member = make_task(offer, "member", "ulimit -n >v/member", container=asked)
    scheduler.call("ACCEPT", accept={"offer_ids": [offer.id], "operations": [{
        "type": "LAUNCH_GROUP",
        "launch_group": {"executor": executor, "task_group": {"tasks": [member]}}}]})
    wait_for(lambda: {file.name: file.read_text() for file in data.iterdir()} ==
             dict.fromkeys(("check", "executor", "member"), "77\n"))


def test_an_agent_that_is_not_root_mounts_volumes_too(private_machine, bare, scratch):
    data = directory(scratch / "data", input="read\n")
    bare.start_master()
    bare.start_agent(prefix=["setpriv", f"--reuid={CAROL}", f"--regid={LAB}", "--clear-groups"])
    asked = container(volume(data, "ro", "RO"), linux_info={"bounding_capabilities": {}})
    assert User(bare, "carol").output("cat ro/input; id -u; touch ro/no || echo refused",
                                      asked) == f"read\n{CAROL}\nrefused\n"


def test_rlimits_hold_within_the_agent_s(private_machine, bare):
    bare.start_master()
    bare.start_agent(prefix=["prlimit", "--nofile=1024:3000", "--core=0:5000"])
    carol = User(bare, "carol")
    asked = rlimits({"type": "RLMT_NOFILE", "soft": 10, "hard": 10}, {"type": "RLMT_FSIZE"},
                    {"type": "RLMT_NOFILE", "soft": 2000, "hard": 3000},
                    {"type": "RLMT_CORE", "soft": 4096, "hard": 4096})
    assert carol.output("ulimit -Sn; ulimit -Hn; ulimit -c; ulimit -f", asked).split() == [
        "2000", "3000", "8", "unlimited"]
    for limit, said in (
            ({"type": "RLMT_NOFILE", "soft": 1, "hard": 3001}, "hard limit is 3000; ask for no"),
            ({"type": "RLMT_CORE"}, "core=unlimited, and the agent's own hard limit is 5000"),
            ({"type": "RLMT_NOFILE", "soft": 9, "hard": 8}, "is above its hard limit"),
            ({"type": "RLMT_NOFILE", "soft": 9}, "both `soft` and `hard`"),
            ({"soft": 1, "hard": 1}, "needs a `type`")):
        assert said in carol.refusal(rlimits(limit))
    status = carol.run("while :; do :; done", rlimits({"type": "RLMT_CPU", "soft": 1, "hard": 1}))
    assert "the 1s of cpu time that its rlimit_info allows" in status.message


def test_capabilities_can_be_dropped_and_never_gained(private_machine, cluster):
    def sets(user, **linux_info):
        text = user.output("grep -E 'Cap(Eff|Bnd)' /proc/self/status",
                           container(linux_info=linux_info))
        return [int(word, 16) for word in text.split()[1::2]]

    chown, kill = {"capabilities": ["CHOWN"]}, {"capabilities": ["KILL"]}
    carol = User(cluster, "carol")
    assert sets(carol, effective_capabilities={}) == [0, 0]
    assert sets(carol, bounding_capabilities=chown) == [0, 1]
    assert "'carol' does not have" in carol.refusal(container(linux_info={"capability_info": kill}))
    carol.scheduler.call("TEARDOWN")
    root = User(cluster, "root")
    assert sets(root, capability_info={}) == [0, 0]
    assert sets(root, effective_capabilities=chown) == [1, 1]
    assert "not all among" in root.refusal(container(linux_info={
        "effective_capabilities": kill, "bounding_capabilities": chown}))


def test_an_agent_that_would_ignore_them_is_not_asked(cluster):
    real = cluster.agents[0]
    real.kill()
    old = Connection(dial_tls(cluster.port, real.work_dir / "tls/agent.pem"))
    old.ask(registration={"software": "mezzo 0.1.0", "agent": {
        "hostname": "node1", "port": real.options["port"],
        "resources": [scalar("cpus", 1), scalar("mem", 64)]}})
    image = {"type": "DOCKER", "docker": {"image": "busybox"}}
    scheduler = Scheduler(cluster)
    for number, asked in enumerate([
            {"container": container(volume("/etc", "v", "RO"))},
            {"container": {**image, "rlimit_info": {}}},
            {"container": {**image, "linux_info": {
                "bounding_capabilities": {"capabilities": ["CHOWN"]}}}},
            {"container": image,
             "labels": {"labels": [{"key": "mezzo.image_root", "value": "true"}]}}]):
        status = scheduler.run("true", f"t{number}", **asked)
        assert status.state == mesos.TASK_ERROR and "node1 is too old" in status.message
