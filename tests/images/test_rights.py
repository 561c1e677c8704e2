"""An image gives no more rights than its user has."""
import json
import os
import shutil
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

from registry import entry, podman
from wire import mesos, scalar

CAPABILITIES = "grep -E '^(Cap|NoNew)' /proc/self/status | cut -f2 | xargs"
POWERLESS = "0000000000000000 " * 5 + "1\n"


def volume(host, inside, mode="RW"):
    return {"host_path": str(host), "container_path": inside, "mode": mode}


def parameters(**values):
    return [{"key": key.replace("_", "-"), "value": value} for key, value in values.items()]


def directory(path, user="root", mode=0o755):
    path.mkdir()
    shutil.chown(path, user, user)
    path.chmod(mode)
    return path


def test_whatever_the_image_says_it_runs_as_its_user(dock):
    dock.image = dock.registry.push("sly", [
        entry("setuid/id", Path("/bin/busybox").read_bytes(), mode=0o6755),
        entry("zero", type=tarfile.CHRTYPE, devmajor=1, devminor=5, mode=0o666)],
        User="root", Labels={"io.containers.capabilities": "CHOWN,SETUID"}, Volumes={"/v": {}})
    dock.start()
    assert dock.output("/setuid/id -u; id -g; id -G | xargs -n1 | sort -u | xargs") == (
        "61001\n61001\n61001 61101 61102 61103\n")
    assert dock.output(CAPABILITIES) == POWERLESS
    assert "Permission denied" in dock.output("head -c1 /zero 2>&1; true")
    steering = dock.registry.push("steering", annotations={"run.oci.keep_original_groups": "1"})
    assert "run.oci.keep_original_groups" in dock.refusal("true", dock.docker(image=steering))


def test_an_image_chooses_no_group_and_reads_none_of_the_agent_s_variables(dock, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://operator:hush@127.0.0.1:1")
    dock.start().image = dock.registry.push("curious", Env=["https_proxy"])
    assert "hush" not in dock.output("env")
    for index, line in enumerate((b"61101:x:61002:\n", b"61001:x:0:\n")):
        dock.image = dock.registry.push(f"grouped{index}", [entry("etc/group", line)])
        assert f"would give it the group {line.split(b':')[2].decode()}," in dock.refusal()


def test_no_hook_is_run(dock, monkeypatch):
    hooks, mark = directory(dock.cluster.path / "hooks"), dock.cluster.path / "hooked"
    (hooks / "conf").write_text(f'[engine]\nhooks_dir = ["{hooks}"]\n')
    monkeypatch.setenv("CONTAINERS_CONF", str(hooks / "conf"))
    (hooks / "always.json").write_text(json.dumps({
        "version": "1.0.0", "hook": {"path": "/bin/touch", "args": ["touch", str(mark)]},
        "when": {"always": True}, "stages": ["prestart"]}))
    dock.start().output()
    assert not mark.exists()


def test_volumes_are_read_only_or_not(dock):
    own = directory(dock.cluster.path / "own,ro=false:x", "alice")
    team = directory(dock.cluster.path / "team", mode=0o750)
    shutil.chown(team, group="red")
    (team / "file").write_text("team\n")
    named = {"container_path": "/named", "mode": "RW", "source": {
        "type": "DOCKER_VOLUME", "docker_volume": {"name": "cache", "driver": "local"}}}
    container = dock.docker([
        volume(team / "file", "/rw/deep/file", "RO"), volume(own, "/rw"), volume(own, "ro", "RO"),
        volume("made", "/made"), named])
    script = ("echo a >/rw/a; cat $HOME/ro/a /rw/deep/file; touch $HOME/ro/b 2>&1; echo m >/made/m;"
              "echo n >>/named/n; cat /named/n")
    assert dock.start().output(script, container) == (
        "a\nteam\ntouch: /mnt/mesos/sandbox/ro/b: Read-only file system\nn\n")
    assert dock.log("made/m") == "m\n" and (own / "deep").owner() == "alice"
    assert dock.output(script, container).endswith("n\nn\n")


def test_volumes_where_the_image_has_something_of_its_own(dock):
    zone = dock.cluster.path / "zone"
    zone.write_text("zone\n")
    dock.image = dock.registry.push(
        "odd", [entry("etc/localtime", type=tarfile.SYMTYPE, linkname="../usr/share/zoneinfo/UTC")],
        WorkingDir="/mnt/mesos/sandbox/app")
    container = dock.docker([volume(zone, "/etc/localtime", "RO"), volume("/dev", "/dev")])
    assert dock.start().output("cat /etc/localtime; pwd", container) == (
        "zone\n/mnt/mesos/sandbox/app\n")


def test_a_volume_reaches_nothing_that_its_user_could_not(dock):
    hidden = directory(directory(dock.cluster.path / "bob", "bob", 0o700) / "open", mode=0o777)
    own, roots = directory(dock.cluster.path / "own", "alice"), directory(dock.cluster.path / "etc")
    (own / "link").symlink_to(hidden)
    dock.image = dock.registry.push("linked", [entry("trap", type=tarfile.SYMTYPE, linkname="/a")])
    dock.start()
    for path in (hidden, own / "link", f"/proc/self/root{hidden}", "/proc/self/cwd"):
        assert f"open the volume {path} as 'alice'" in dock.refusal(
            "true", dock.docker([volume(path, "/x")]))
    for inside in ("/a/nologin", "/trap/nologin"):
        assert f"make the mount point {inside} as 'alice': Permission denied" in dock.refusal(
            "true", dock.docker([volume(roots, "/a"), volume(own, inside)]))
    assert "Permission denied" in dock.refusal("true", dock.docker([volume(roots / "new", "/a")]))
    assert "Permission denied" in dock.output("touch /a/x 2>&1; true",
                                              dock.docker([volume(roots, "/a")]))
    assert list(roots.iterdir()) == []


def test_a_persistent_volume(dock):
    cluster = dock.start().cluster
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100")
    run = ("run", "--user=alice", "--role=db", f"--image={dock.image}")
    cluster.ok(*run, "--volume=v:data", "--", "sh", "-c", "echo kept >data/file")
    result = cluster.ctl(*run, "--volume=v:in:ro", "--", "sh", "-c", "cat in/file; touch in/more")
    assert result.stdout == "kept\n" and "Read-only file system" in result.stderr


def test_more_is_refused_by_name_unless_the_operator_allows_it(dock):
    dock.start()
    for container, said in (
            (dock.docker(privileged=True), "'privileged'"),
            (dock.docker(parameters=parameters(pid="host", user="bob")),
             "'pid=host', 'user=bob'"),
            (dock.docker(parameters=parameters(net="other")), "'network=other'"),
            (dock.mesos(more={"linux_info": {"share_pid_namespace": True}}), "'pid=host'"),
            (dock.mesos(more={"linux_info": {"ipc_mode": "SHARE_PARENT"}}), "'ipc=host'")):
        assert f"asks for {said}, which the agent's --container_allow" in dock.refusal(
            "true", container)
    assert dock.output("id -u", dock.docker(
        parameters=parameters(user="alice", volume_driver="local"))) == "61001\n"
    dock.agent.stop()
    dock.agent.start(container_allow="privileged, ipc=host,user=root,env,entrypoint")
    assert "'user=bob'" in dock.refusal("true", dock.docker(parameters=parameters(user="bob")))
    allowed = parameters(ipc="host", user="root", env="A=1 --privileged")
    assert dock.output("echo $A; id -u; readlink /proc/self/ns/ipc",
                       dock.docker(parameters=allowed)) == (
        f"1 --privileged\n0\n{os.readlink('/proc/self/ns/ipc')}\n")
    assert dock.output(container=dock.docker(parameters=parameters(entrypoint="echo")),
                       command={"shell": False, "value": "word"}) == "word\n"
    assert dock.output(CAPABILITIES, dock.docker(privileged=True)).endswith(" 0\n")


def test_podman_is_told_nothing_of_the_command_or_the_environment(dock):
    secret = {"variables": [{"name": "KEY", "value": "hush"}]}
    dock.start().running(command={"value": "echo ready hush; sleep 300", "environment": secret})
    told = podman(f"--storage-opt=.imagestore={dock.agent.work_dir}/images/61001/store", "inspect",
                  "--latest")
    assert dock.sandbox().name in told and "hush" not in told


@pytest.fixture
def gpus(dock):
    """Stand-ins that answer as /dev/zero and /dev/full do."""
    nodes = directory(dock.cluster.path / "dev")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "dev,mode=755", "nodes", nodes], check=True)
    for index, minor in enumerate((5, 7)):
        os.mknod(nodes / f"gpu{index}", stat.S_IFCHR, os.makedev(1, minor))
        (nodes / f"gpu{index}").chmod(0o666)
    dock.start(gpu_devices=f"{nodes}/gpu0,{nodes}/gpu1")
    yield nodes
    subprocess.run(["umount", nodes], check=True)


ONE_GPU = [scalar("cpus", 1), scalar("mem", 32), scalar("gpus", 1)]


def test_a_container_has_only_its_own_gpus(dock, gpus):
    dock.running(resources=ONE_GPU)
    script = "echo $(ls /dev | grep gpu) [$CUDA_VISIBLE_DEVICES]"
    assert dock.output(f"{script}; head -c1 /dev/gpu1", resources=ONE_GPU) == "gpu1 [0]\n\0"
    assert dock.output(script) == "[]\n"


def test_cdi_brings_the_driver(dock, gpus, undo):
    (gpus / "libcuda.so").write_text("driver\n")
    directory(Path("/run/cdi"))
    undo.callback(shutil.rmtree, "/run/cdi")
    Path("/run/cdi/nvidia.json").write_text(json.dumps({
        "cdiVersion": "0.5.0", "kind": "nvidia.com/gpu",
        "devices": [{"name": str(index), "containerEdits": {"deviceNodes": [{
            "path": f"/dev/nvidia{index}", "hostPath": f"{gpus}/gpu{index}"}]}}
            for index in (0, 1)],
        "containerEdits": {"env": ["DRIVER=yes"], "mounts": [{
            "hostPath": f"{gpus}/libcuda.so", "containerPath": "/lib/libcuda.so",
            "options": ["ro", "bind"]}]}}))
    assert dock.output("ls /dev/nvidia*; cat /lib/libcuda.so; echo $DRIVER",
                       resources=ONE_GPU) == "/dev/nvidia0\ndriver\nyes\n"
    assert dock.end(dock.launch("ls /lib/libcuda.so")).state == mesos.TASK_FAILED


def test_an_image_has_a_credential_only_if_it_asks(dock):
    dock.start()
    script = "cut -d: -f1 ${MEZZO_TASK_CREDENTIAL:-/dev/null}; echo $MEZZO_RUN_ID"

    def variable(name, value):
        return {"command": {"value": script,
                            "environment": {"variables": [{"name": name, "value": value}]}}}
    run = ("run", f"--image={dock.image}", "--credential", "--", "sh", "-c", script)
    outputs = [dock.cluster.ok(*run, user="alice")] + [dock.output(script, **asking) for asking in (
        {"labels": {"labels": [{"key": "mezzo.credential", "value": "true"}]}},
        variable("MEZZO_WANTS_CREDENTIAL", "1"),
        variable("SPARK_SUBMIT_OPTS", " -Dspark.mesos.driver.frameworkId=f-driver-1"))]
    assert all(len(lines) == 2 and lines[0] == lines[1] for lines in map(str.split, outputs))
    assert len(dock.output(script).split()) == 1
