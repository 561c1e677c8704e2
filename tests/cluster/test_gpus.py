"""GPUs, with a stand-in for NVML and stand-in device nodes."""
import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from conftest import SCRATCH
from web import Scheduler
from wire import mesos, scalar

SMALL = "cpus:4;mem:1024"
MINORS = (202, 201, 200)  # of the stand-in's GPUs, by index
NODES = [f"/dev/nvidia{minor}" for minor in MINORS]
DENIED = "; ".join(f"cat {node} 2>&1 | grep -q 'not permitted' && echo {index}"
                   for index, node in enumerate(NODES))


@pytest.fixture
def nvml(scratch, monkeypatch):
    """Returns the directory of the driver's libraries."""
    built = SCRATCH / "libnvidia-ml.so.1"
    if not built.exists():
        subprocess.run(["cc", "-shared", "-fPIC", "-o", built,
                        Path(__file__).with_name("nvml.c")], check=True)
    directory = scratch / "driver"
    directory.mkdir()
    shutil.copy(built, directory)
    (directory / "libcuda.so.550.1").write_text("the host's driver\n")
    (directory / "libcuda.so.1").symlink_to("libcuda.so.550.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(directory))
    return directory


@pytest.fixture
def no_nvml(nvml, monkeypatch):
    """Even on a machine that has GPUs."""
    monkeypatch.setenv("NVML_FAILS", "init")


def visible(pid):
    variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return dict(v.split("=", 1) for v in variables if v).get("CUDA_VISIBLE_DEVICES")


def test_each_task_has_its_own_gpus_across_a_restart(no_nvml, bare):
    bare.start_master()
    agent = bare.start_agent(resources=f"{SMALL};gpus:3")
    first_run, first = bare.run_held("--gpus=1")
    _, second = bare.run_held("--gpus=1")
    _, none = bare.run_held()
    first.release()
    first_run.wait()
    agent.kill()
    agent.start()
    _, third = bare.run_held("--gpus=2")
    assert [visible(hold.pid) for hold in (second, none, third)] == ["1", "", "0,2"]


@pytest.mark.parametrize("options, fails, wanted", [
    ({}, "", "GPU-fake-0,GPU-fake-1,GPU-fake-2"),
    ({}, "1", "GPU-fake-0,GPU-fake-2"),
    ({"resources": f"{SMALL};gpus:1"}, "", "GPU-fake-0"),
    ({"gpu_devices": "2, GPU-fake-0"}, "", "GPU-fake-2,GPU-fake-0"),
    ({"nvidia_gpu_devices": "1", "resources": f"{SMALL};gpus:1"}, "", "GPU-fake-1")])
def test_nvml_finds_gpus_and_their_model(nvml, bare, monkeypatch, options, fails, wanted):
    monkeypatch.setenv("NVML_FAILS", fails)
    bare.start_master()
    bare.start_agent(**options)
    [agent] = bare.list("agents")
    assert agent["attributes"] == {"gpu_model": "Fake-T1000--8GB-", "images": "none"}
    assert bare.ok("run", f"--gpus={agent['resources']['gpus']}", "--",
                   "printenv", "CUDA_VISIBLE_DEVICES") == wanted + "\n"


@pytest.mark.parametrize("options, said", [
    ({"resources": "gpus:4"}, "finds only 3"), ({"gpu_devices": "3"}, "no working GPU '3'"),
    ({"gpu_devices": "0,GPU-fake-0"}, "named twice"),
    ({"gpu_devices": "0,1", "resources": "gpus:1"}, "names 2"),
    ({"gpu_devices": "/etc/passwd"}, "not a character device"),
    ({"gpu_devices": "/dev/none"}, "No such file"),
    ({"resources": "gpu:1"}, "called 'gpus'"), ({"resources": "gpus:0.5"}, "come whole")])
def test_an_agent_s_mistakes_are_named(nvml, bare, options, said):
    bare.start_master()
    process = bare.new_agent(**options).launch()
    assert process.wait() != 0 and said in process.stderr


def test_a_user_s_mistakes_are_named(cluster):
    for flag, said in (("--gpu=1", "--gpus"), ("--gpus=0.5", "whole"),
                       ("--resources=gpu:1", "called 'gpus'")):
        assert said in cluster.fails("run", flag, "--", "true", code=2)
    scheduler = Scheduler(cluster)
    for name, amount, said in (("gpu", 1, "called 'gpus'"), ("gpus", 0.5, "come whole")):
        status = scheduler.run("true", resources=[scalar(name, amount)])
        assert status.state == mesos.TASK_ERROR and said in status.message


def make_node(name, minor):
    os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(195, minor))
    os.chmod(f"/dev/{name}", 0o666)


@pytest.fixture
def dev(private_machine, scratch, undo):
    """A /dev of this process's own, with the stand-in's GPUs. No driver has their numbers."""
    copy = scratch / "dev"
    copy.mkdir()
    # If the copy is left half made, removing the scratch directory must not reach into /dev/shm.
    undo.callback(subprocess.run, ["umount", "--lazy", "--quiet", copy])
    subprocess.run(["sh", "-ec", """mount -t tmpfs -o dev,mode=755 nodes .; cd "$PWD"
        cp -a /dev/null /dev/zero /dev/full /dev/*random /dev/tty /dev/ptmx /dev/fd /dev/std* .
        for name in pts shm; do mkdir $name; mount --bind /dev/$name $name; done
        cd /; mount --move "$OLDPWD" /dev"""], cwd=copy, check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", "/dev"], check=True)
    for minor in MINORS:
        make_node(f"nvidia{minor}", minor)


@pytest.mark.parametrize("by_path", [False, True])
def test_a_task_cannot_open_the_gpus_of_others(nvml, confined, dev, monkeypatch, by_path):
    """CUDA counts only the GPUs that it can open, so the second task's is its number 0."""
    monkeypatch.setenv("NVML_FAILS", "init" if by_path else "")
    confined.start_agent(isolation=None, gpu_devices=",".join(NODES[:2]) if by_path else None)
    confined.run_held("--gpus=1")
    script = DENIED + "; head -c1 /dev/zero >/dev/null; echo $CUDA_VISIBLE_DEVICES"
    assert confined.ok("run", "--gpus=1", "--", "sh", "-c", script).split() == [
        "0", "2", "0" if by_path else "GPU-fake-1"]
    assert confined.ok("run", "--", "sh", "-c", script).split() == ["0", "1", "2"]


def gpu_trouble(cluster):
    checks = json.loads(cluster.ctl("doctor", "--json").stdout)
    [check] = [check for check in checks if check["check"] == "gpus"]
    return "" if check["ok"] else check["message"]


def offered(cluster):
    return cluster.list("agents")[0]["resources"].get("gpus", 0)


def test_a_gpu_in_mig_mode_is_not_offered(nvml, confined, dev, monkeypatch):
    monkeypatch.setenv("NVML_MIG", "1")
    for options in ({"gpu_devices": "1"}, {"gpu_devices": NODES[1]}, {"resources": "gpus:3"}):
        process = confined.new_agent(**options).launch()
        assert process.wait() != 0 and "in MIG mode" in process.stderr
    agent = confined.start_agent(isolation=None)
    assert offered(confined) == 2 and "nvidia-smi -i 1 -mig 0" in agent.process.stderr
    assert "GPU 1 is not offered: it is in MIG mode" in gpu_trouble(confined)
    assert confined.ok("run", "--gpus=2", "--", "sh", "-c", DENIED + "; true") == "1\n"
    agent.stop()
    agent.start(gpu_devices="0,2")
    assert gpu_trouble(confined) == ""


@pytest.mark.parametrize("fails, said", [("init", "NVML says: Driver Not Loaded"),
                                         ("2", "GPU 2 is not offered: NVML says: GPU is lost")])
def test_doctor_names_what_nvml_cannot_reach(nvml, bare, monkeypatch, fails, said):
    monkeypatch.setenv("NVML_FAILS", fails)
    bare.start_master()
    agent = bare.start_agent()
    assert said in gpu_trouble(bare) and said in agent.process.stderr
    agent.stop()
    agent.start(resources=f"{SMALL};gpus:0")
    assert gpu_trouble(bare) == ""


@pytest.mark.parametrize("script, said", [
    ('[ "$*" = "-u -c 0" ] && /bin/mknod /dev/nvidia-uvm c 195 250', ""),
    ("exit 1", "see why with `modprobe nvidia-uvm`"), (None, "install nvidia-modprobe")])
def test_the_shared_device_is_made_after_a_boot(nvml, bare, dev, script, said):
    make_node("nvidiactl", 255)
    if script:
        (nvml / "nvidia-modprobe").write_text(f"#!/bin/sh\n{script}\n")
        (nvml / "nvidia-modprobe").chmod(0o755)
    bare.start_master()
    agent = bare.new_agent(prefix=["env", f"PATH={nvml}:{SCRATCH}/bin"])
    assert agent.launch(check_config="true").wait() == 0 and not os.path.exists("/dev/nvidia-uvm")
    agent.start(check_config=None)
    trouble = gpu_trouble(bare)
    if said:
        assert offered(bare) == 0 and "GPUs 0 to 2 are not offered" in trouble and said in trouble
        agent.stop()
        assert agent.launch(resources="gpus:3").wait() != 0 and said in agent.process.stderr
    else:
        assert (offered(bare), trouble) == (3, "") and os.path.exists("/dev/nvidia-uvm")


@pytest.mark.parametrize("before, after", [("", "init"), ("init", "")])
def test_no_gpu_is_given_twice_when_nvml_comes_or_goes(nvml, bare, monkeypatch, before, after):
    bare.start_master()
    monkeypatch.setenv("NVML_FAILS", before)
    agent = bare.start_agent(resources=f"{SMALL};gpus:3")
    run, hold = bare.run_held("--gpus=1")
    agent.kill()
    monkeypatch.setenv("NVML_FAILS", after)
    agent.start()
    assert "Too few GPUs are known to be free" in bare.fails("run", "--gpus=1", "--", "true")
    hold.release()
    assert run.wait() == 0
    bare.ok("run", "--gpus=3", "--", "true")
