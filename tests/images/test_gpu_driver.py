"""NVIDIA's driver in a container, from CDI or from the host."""
import shutil
from pathlib import Path

import pytest

from harness import wait_for
from stock_image import lend_ids
from test_gpus import NODES, dev, gpu_trouble, make_node, nvml  # noqa: F401
from web import executor_info
from wire import make_task, mesos, scalar

ONE_GPU = [scalar("cpus", 1), scalar("mem", 32), scalar("gpus", 1)]
HOST_S = "the host's driver"


@pytest.fixture
def driver(dock, dev, nvml, undo, monkeypatch):  # noqa: F811
    make_node("nvidiactl", 255)
    make_node("nvidia-uvm", 250)
    make_node("nvidia-uvm-tools", 251)
    (nvml / "nvidia-smi").write_text("#!/bin/sh\necho smi\n")
    (nvml / "nvidia-smi").chmod(0o755)
    (nvml / "from-cdi").write_text("CDI's driver\n")
    monkeypatch.setenv("PATH", str(nvml), prepend=":")
    Path("/run/cdi").mkdir()
    undo.callback(shutil.rmtree, "/run/cdi")
    return nvml


def write_cdi(library, version="0.5.0", name="GPU-fake-0", more=""):
    """In the shape that nvidia-ctk writes, at a boot when /dev/nvidia-uvm is not there yet."""
    Path("/run/cdi/nvidia.yaml").write_text(f"""---
cdiVersion: {version}
kind: nvidia.com/gpu
devices:
    - name: "{name}"
      containerEdits:
        deviceNodes:
            - path: {NODES[0]}
        {more}
containerEdits:
    deviceNodes:
        - path: /dev/nvidiactl
    mounts:
        - hostPath: {library}
          containerPath: /usr/lib/libcuda.so.1
          options: [ro, nosuid, nodev, bind]
""")


def test_without_cdi_the_host_s_driver_is_brought_in(dock, driver):
    dock.start()
    script = ("cat /usr/lib/libcuda.so.1 /usr/lib64/libcuda.so.550.1; nvidia-smi; "
              "echo $(ls /usr/local/nvidia/lib64); grep -c 'libcuda.* ro,' /proc/mounts")
    assert dock.output(script, resources=ONE_GPU).splitlines() == [
        HOST_S, HOST_S, "smi", "libcuda.so.1 libcuda.so.550.1 libnvidia-ml.so.1", "6"]
    assert dock.output("grep -c libcuda /proc/mounts; true") == "0\n"
    assert gpu_trouble(dock.cluster) == ""


def test_the_root_of_a_user_namespace_has_its_gpu_and_the_driver(dock, driver, undo):
    lend_ids(dock.cluster.path, undo)
    script = ("id -u; cat /usr/lib/libcuda.so.1; "
              f"test -r {NODES[0]} -a -w {NODES[0]} && echo /dev/nvidia2*")
    labels = {"labels": [{"key": "mezzo.image_root", "value": "true"}]}
    assert dock.start().output(script, resources=ONE_GPU, labels=labels).splitlines() == [
        "0", HOST_S, NODES[0]]


def test_any_cdi_specification_leaves_a_container_with_a_driver(dock, driver):
    dock.start()
    devices = f"/dev/nvidia-uvm /dev/nvidia-uvm-tools {NODES[0]} /dev/nvidiactl"
    for library, options, wanted in (
            ("from-cdi", {}, "CDI's driver"),
            ("from-cdi", {"name": "0"}, HOST_S),
            ("from-cdi", {"version": "99.0.0", "more": "additionalGids: [44]"}, HOST_S),
            ("of-a-driver-since-upgraded", {}, HOST_S)):
        write_cdi(driver / library, **options)
        assert dock.output("cat /usr/lib/libcuda.so.1; echo /dev/nvidia*",
                           resources=ONE_GPU).splitlines() == [wanted, devices], options


def test_a_container_that_would_have_no_driver_is_refused(dock, driver):
    (driver / "libcuda.so.1").unlink()
    dock.start()
    said = "tasks in images cannot have GPUs"
    assert said in gpu_trouble(dock.cluster) and said in dock.agent.process.stderr
    assert "would have no driver" in dock.refusal(resources=ONE_GPU)
    write_cdi(driver / "from-cdi", version="99.0.0")
    assert "a cdiVersion that podman knows" in dock.end(dock.launch(resources=ONE_GPU)).message


def test_an_executor_in_an_image_keeps_to_the_gpus_that_it_began_with(dock, driver):
    dock.start(isolation=None, executor_shutdown_grace_period="10ms")
    info = executor_info("echo $CUDA_VISIBLE_DEVICES /dev/nvidia2*; sleep 300",
                         container=dock.docker())

    def launch(name):
        offer = dock.scheduler.offer()
        dock.scheduler.launch(offer, make_task(offer, name, command=None, executor=info,
                                               resources=ONE_GPU))
    launch("a")
    wait_for(lambda: dock.cluster.ctl("logs", "a").stdout == f"GPU-fake-0 {NODES[0]}\n",
             "the executor's output")
    launch("b")
    status = dock.end("b")
    assert status.state == mesos.TASK_ERROR and "cannot be given more GPUs" in status.message
