"""The GPUs of executors' tasks, which come and go while an executor's environment stays."""
import os
import stat
import subprocess

import pytest

from harness import wait_for
from test_executors import Job
from test_gpus import DENIED, SMALL, dev, nvml, visible  # noqa: F401
from test_task_groups import POD, SIZE, launch_group
from web import Scheduler, executor_info
from wire import Event, amounts, make_task, scalar

pytestmark = pytest.mark.usefixtures("nvml")
ONE_GPU = [scalar("cpus", 0.1), scalar("gpus", 1)]
NO_GRACE = {"executor_shutdown_grace_period": "10ms"}


def launch(job, name, **more):
    """A task with one GPU. An offer that is out may be from before that was given back."""
    def offer_with_room():
        offer = job.scheduler.offer()
        if amounts(offer).get("gpus") and amounts(offer).get("cpus"):
            return offer
        return job.scheduler.decline(offer, 0)
    offer = wait_for(offer_with_room, "an offer of a GPU")
    job.scheduler.launch(offer, make_task(offer, name, resources=ONE_GPU, **more))


def hand_over(job, name, **more):
    """Launches a task with a GPU, and returns its labels as the executor gets them."""
    launch(job, name, command=None, executor=job.info, **more)
    task = job.executor.next("LAUNCH").launch.task
    return {label.key: label.value for label in task.labels.labels}


def finish(job, name):
    job.executor.report(name, "TASK_FINISHED")
    job.scheduler.until(name, "TASK_FINISHED")


def refusal(job, name):
    launch(job, name, command=None, executor=job.info)
    return job.ends(name, "TASK_FAILED", "REASON_TASK_INVALID")


def other_task(job, name):
    """Starts a task with a GPU outside the executor."""
    hold = job.cluster.hold()
    launch(job, name, script=hold.script)
    assert hold.pid
    return hold


def denied_to(pid):
    line = next(line for line in open(f"/proc/{pid}/cgroup") if ":devices:" in line)
    joined = f"echo $$ >/sys/fs/cgroup/devices{line.strip().split(':')[2]}/tasks; {DENIED}"
    return subprocess.run(["sh", "-c", joined], capture_output=True, text=True).stdout.split()


@pytest.mark.usefixtures("dev")
def test_an_executor_begun_by_a_cpu_task_finds_the_gpus_of_later_tasks(confined):
    agent = confined.start_agent(isolation=None, **NO_GRACE)
    job = Job(confined, "a", framework={"checkpoint": True}).running("a")
    assert visible(job.hold.pid) is None and denied_to(job.hold.pid) == ["0", "1", "2"]
    job.scheduler.offer()
    agent.kill()
    job.scheduler.event(Event.RESCIND)
    agent.start()
    job.subscribe()
    assert hand_over(job, "b", labels={"labels": [{"key": "own", "value": "kept"}]}) == {
        "own": "kept", "mezzo.gpus": "GPU-fake-0"}
    assert hand_over(job, "c") == {"mezzo.gpus": "GPU-fake-1"}
    assert denied_to(job.hold.pid) == ["2"]
    finish(job, "b")
    wait_for(lambda: denied_to(job.hold.pid) == ["0", "2"], "the GPU to be taken back")
    assert visible(other_task(job, "other").pid) == "GPU-fake-2"
    assert hand_over(job, "d") == {"mezzo.gpus": "GPU-fake-0"}


class GpuJob(Job):
    """Its executor is begun by a task with a GPU, and first runs `script`."""

    def __init__(self, cluster, script=""):
        self.cluster, self.hold, self.scheduler = cluster, cluster.hold(), Scheduler(cluster)
        self.info = executor_info(script + self.hold.script)
        launch(self, "first", command=None, executor=self.info)
        assert self.hold.pid
        self.running("first")


def test_an_executor_that_keeps_another_s_gpu_open_takes_no_gpu_task(confined, dev):  # noqa: F811
    """These stand-ins can be opened, as /dev/full and /dev/random."""
    for name, minor in (("gpu0", 7), ("gpu1", 8)):
        os.mknod(f"/dev/{name}", stat.S_IFCHR | 0o666, os.makedev(1, minor))
    confined.start_agent(isolation=None, gpu_devices="/dev/gpu0,/dev/gpu1", **NO_GRACE)
    job = GpuJob(confined, "exec 7</dev/gpu0; ")
    second = other_task(job, "second")
    finish(job, "first")
    assert visible(other_task(job, "third").pid) == "0"
    second.release()
    job.scheduler.until("second", "TASK_FINISHED")
    assert f"process {job.hold.pid} has kept open a GPU" in refusal(job, "late")
    job.scheduler.launch_in(job.info, "plain", resources=[scalar("mem", 1)])
    assert job.executor.next("LAUNCH").launch.task.name == "plain"


def test_without_the_cgroup_a_later_gpu_task_is_refused(bare):
    bare.start_master()
    bare.start_agent(**NO_GRACE)
    job = Job(bare, "a").running("a")
    assert visible(job.hold.pid) == ""
    assert "without the devices cgroup" in refusal(job, "b")


def test_without_the_cgroup_an_executor_keeps_to_its_first_gpus(bare):
    bare.start_master()
    bare.start_agent(resources=f"{SMALL};gpus:2", **NO_GRACE)
    job = GpuJob(bare)
    assert visible(job.hold.pid) == "GPU-fake-0"
    assert "Launch the task in a new executor" in refusal(job, "beside")
    finish(job, "first")
    assert hand_over(job, "again") == {"mezzo.gpus": "GPU-fake-0"}
    finish(job, "again")
    second = other_task(job, "second")
    assert (visible(second.pid), visible(other_task(job, "third").pid)) == (
        "GPU-fake-1", "GPU-fake-0")
    second.release()
    job.scheduler.until("second", "TASK_FINISHED")
    assert "Launch the task in a new executor" in refusal(job, "late")


def test_a_default_executor_s_gpus_are_for_its_tasks(bare):
    bare.start_master()
    bare.start_agent()
    scheduler = Scheduler(bare)
    launch_group(scheduler, {"a": "echo $CUDA_VISIBLE_DEVICES"},
                 executor={**POD, "resources": [*SIZE, scalar("gpus", 2)]})
    scheduler.until("a", "TASK_FINISHED")
    assert bare.ok("logs", "a") == "GPU-fake-0,GPU-fake-1\n"
