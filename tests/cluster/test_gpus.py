"""GPUs, with a stand-in for NVML and stand-in device nodes."""
import os
import stat
import subprocess
from pathlib import Path

import pytest

from conftest import SCRATCH
from test_executors import Job
from web import Scheduler
from wire import make_task, mesos, scalar

SMALL = "cpus:4;mem:1024"


@pytest.fixture
def nvml(monkeypatch):
    library = SCRATCH / "nvml/libnvidia-ml.so.1"
    if not library.exists():
        library.parent.mkdir()
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library,
                        Path(__file__).with_name("nvml.c")], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))


@pytest.fixture
def no_nvml(nvml, monkeypatch):
    """Even on a machine that has GPUs."""
    monkeypatch.setenv("NVML_FAILS", "init")


def visible(pid):
    variables = Path(f"/proc/{pid}/environ").read_text().split("\0")
    return next(v for v in variables if v.startswith("CUDA_VISIBLE_DEVICES=")).partition("=")[2]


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


@pytest.fixture
def nodes(private_machine, confined):
    """Those of the stand-in's GPUs, by index. No driver has their numbers."""
    directory = confined.path / "dev"
    directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "dev", "nodes", directory], check=True)
    for index in range(3):
        os.mknod(directory / f"gpu{index}", stat.S_IFCHR | 0o666, os.makedev(195, 202 - index))
    yield directory
    subprocess.run(["umount", directory], check=True)


def denied(nodes):
    return f"for i in 0 1 2; do cat {nodes}/gpu$i 2>&1 | grep -q 'not permitted' && echo $i; done"


@pytest.mark.parametrize("by_path", [False, True])
def test_a_task_cannot_open_the_gpus_of_others(nvml, confined, nodes, monkeypatch, by_path):
    monkeypatch.setenv("NVML_FAILS", "init" if by_path else "")
    paths = ",".join(f"{nodes}/gpu{index}" for index in range(3))
    confined.start_agent(isolation=None, gpu_devices=paths if by_path else None)
    confined.run_held("--gpus=1")
    script = denied(nodes) + "; head -c1 /dev/zero >/dev/null"
    assert confined.ok("run", "--gpus=1", "--", "sh", "-c", script) == "0\n2\n"
    assert confined.ok("run", "--", "sh", "-c", script) == "0\n1\n2\n"


def test_an_executor_may_open_the_gpus_of_its_tasks(nvml, confined, nodes):
    confined.start_agent(isolation=None)
    job = Job(confined, "a").running("a")
    offer = job.scheduler.offer()
    job.scheduler.launch(offer, make_task(offer, "b", command=None, executor=job.info,
                                          resources=[scalar("gpus", 2)]))
    job.executor.next("LAUNCH")
    line = next(line for line in open(f"/proc/{job.hold.pid}/cgroup") if ":devices:" in line)
    joined = f"echo $$ >/sys/fs/cgroup/devices{line.strip().split(':')[2]}/tasks; {denied(nodes)}"
    assert subprocess.run(["sh", "-c", joined], capture_output=True).stdout == b"2\n"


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
