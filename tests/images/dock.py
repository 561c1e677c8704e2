"""A cluster that runs images, and a framework of alice's that launches them."""
from harness import wait_for
from web import Scheduler, dial
from wire import UNDER_WAY, Event, Framework, make_task, mesos


class Dock:
    def __init__(self, cluster, registry):
        self.cluster, self.registry = cluster, registry
        self.image = registry.push("box")
        self.launched = 0

    def start(self, user="alice", **options):
        if not self.cluster.master:
            self.cluster.start_master()
        self.agent = self.cluster.start_agent(**{"podman": None, **options})
        self.user = user
        return self

    @property
    def scheduler(self):
        """Made when it is first needed, so that it holds no offer that masterctl waits for."""
        if not hasattr(self, "framework"):
            self.framework = Framework(self.cluster, **self.framework_info)
        return self.framework

    @property
    def framework_info(self):
        return {"user": self.user, "capabilities": [{"type": "GPU_RESOURCES"}]}

    def over_http(self):
        return Scheduler(self.cluster, connect=lambda: dial(self.cluster.port, user=self.user))

    def docker(self, volumes=(), more=None, **docker):
        return {"type": "DOCKER", "docker": {"image": self.image, **docker}, "volumes": volumes,
                **(more or {})}

    def mesos(self, name=None, more=None, **image):
        return {"type": "MESOS", **(more or {}), "mesos": {"image": {
            "type": "DOCKER", "docker": {"name": name or self.image, **image}}}}

    def launch(self, script="true", container=None, **more):
        self.launched += 1
        self.name = f"task{self.launched}"
        rescinded = [event.rescind.offer_id for event in self.scheduler.pending(Event.RESCIND)]
        while (offer := self.scheduler.offer()).id in rescinded:
            pass
        self.scheduler.launch(offer, make_task(offer, self.name, script,
                                               container=container or self.docker(), **more))
        return self.name

    def end(self, name=None):
        while (status := self.scheduler.update(name or self.name)).state in UNDER_WAY:
            pass
        return status

    def output(self, *arguments, **more):
        status = self.end(self.launch(*arguments, **more))
        assert status.state == mesos.TASK_FINISHED, (status.message, self.log("stderr"))
        return self.log()

    def refusal(self, *arguments, **more):
        status = self.end(self.launch(*arguments, **more))
        assert status.state == mesos.TASK_FAILED, status
        assert status.reason == status.REASON_TASK_INVALID, status
        return status.message

    def sandbox(self, name=None):
        [task] = [task for task in self.cluster.list("tasks") if task["id"] == (name or self.name)]
        return self.agent.work_dir / "sandboxes" / task["run_id"]

    def log(self, file="stdout"):
        return (self.sandbox() / file).read_text()

    def running(self, script="", *arguments, **more):
        """Returns once the script has run, and the task has gone on to wait."""
        name = self.launch(f"{script}\necho ready; sleep 300 & wait", *arguments, **more)
        status = self.scheduler.until(name, "TASK_RUNNING")
        output = self.sandbox() / "stdout"
        wait_for(lambda: "ready" in output.read_text(), "the script")
        return status

    def kill(self, name=None):
        self.scheduler.call("KILL", kill={"task_id": {"value": name or self.name}})
        return self.end(name)
