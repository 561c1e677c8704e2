"""Containers that are refused before podman is asked. Those that run are in tests/images."""
from conftest import SCRATCH
from web import Scheduler
from wire import mesos, ports, scalar

SIZE = [scalar("cpus", 1), scalar("mem", 32), ports((31000, 31000))]


def docker(more=None, **fields):
    return {"type": "DOCKER", "docker": {"image": "box", **fields}, **(more or {})}


def mapped(host=31000, inside=80, protocol=None, network="BRIDGE"):
    return docker(network=network, port_mappings=[
        {"host_port": host, "container_port": inside, "protocol": protocol}])


def mounted(**volume):
    return docker({"volumes": [{"mode": "RW", "container_path": "/x", **volume}]})


def named(**volume):
    return mounted(source={"type": "DOCKER_VOLUME", "docker_volume": volume})


INVALID = [
    *((docker(image=name), "not the name of an image") for name in (
        "", "--privileged", "a b", "box\n", "Box", "oci-archive:/etc/x", "docker://box", "../box")),
    (mapped(31001), "31001 is not among the task's `ports`"), (mapped(inside=70000), "not a port"),
    (mapped(protocol="tcp,udp"), "neither tcp nor udp"),
    (mapped(network="HOST"), "need a bridged network"),
    (docker(network="USER"), "needs a name"),
    (docker(parameters=[{"key": "net", "value": "ns:/proc/1/ns/net"}]), "not the name of a net"),
    (docker({"hostname": "a"}), "cannot have a hostname"),
    (docker({"hostname": "a\nb"}, network="BRIDGE"), "not a hostname"),
    (docker(parameters=[{"key": "label=a --privileged", "value": ""}]), "not the name of a Docker"),
    (docker(parameters=[{"key": "name", "value": "x"}]), "'name' is refused"),
    (mounted(host_path="/a", container_path="/"), "nothing can be mounted"),
    (mounted(host_path="a", container_path="b"), "both be relative"),
    (mounted(source={"type": "SECRET"}), "only host paths"),
    (mounted(source={"sandbox_path": {"type": "PARENT", "path": "a"},
                     "docker_volume": {"name": "../../x"}}), "more than one kind"),
    ({**docker(privileged=True), "type": "MESOS"}, "both DOCKER and MESOS"),
    (named(name="../x"), "neither an absolute path"), (named(name="x", driver="nfs"), "'nfs'"),
    (docker({"linux_info": {"effective_capabilities": {}, "capability_info": {}}}), "has both"),
    (docker({"tty_info": {}}), "tty_info"),
    ({**named(name="x"), "type": "MESOS", "docker": None}, "volumes without an image, except"),
    ({**mounted(host_path=""), "type": "MESOS", "docker": None}, "its host path is empty"),
    ({"type": "MESOS", "mesos": {"image": {"type": "APPC"}}}, "other than Docker's"),
]


def test_what_no_agent_would_run_is_an_error(cluster):
    scheduler = Scheduler(cluster)
    for container, said in INVALID:
        status = scheduler.run("true", container=container, resources=SIZE)
        assert status.state == mesos.TASK_ERROR and said in status.message, (container, status)
    assert "make `shell` false" in scheduler.run("", container=docker(), command={}).message


def test_an_unset_variable_does_not_run_the_task_on_the_host_or_as_the_caller(cluster):
    for flag in ("--image", "--user"):
        assert f"{flag}: it is empty" in cluster.fails("run", f"{flag}=", "--", "true", code=2)


def test_an_agent_without_podman_says_so(bare):
    bare.start_master()
    agent = bare.new_agent(podman=None, prefix=["env", f"PATH={SCRATCH}/bin"]).start()
    assert bare.list("agents")[0]["attributes"] == {"images": "none"}
    assert "runs no images, because podman was not installed" in bare.fails(
        "run", "--image=box", "--", "true")
    assert bare.ok("run", "--", "echo", "plain") == "plain\n"
    agent.stop()
    for options, said in (({"podman": "/no/podman"}, "--podman: /no/podman: No such file"),
                          ({"container_allow": "--privileged"}, "not the name of a Docker")):
        process = bare.new_agent(**options).launch()
        assert process.wait() == 2 and said in process.stderr
