"""What runs in an image, and what it finds there."""
from pathlib import Path

import pytest

from harness import wait_for
from test_task_groups import POD, SHARED, launch_group
from web import Executor, executor_info

SANDBOX = "/mnt/mesos/sandbox"
ECHO = {"Entrypoint": ["/bin/echo", "entry"], "Cmd": ["cmd"]}
BARE = {"Cmd": ["/bin/echo", "cmd"]}


def words(value=None, *arguments):
    return {"shell": False, "value": value, "arguments": arguments}


@pytest.mark.parametrize("kind, rows", [
    ("docker", [(ECHO, words(), "entry cmd"), (ECHO, words("a", "b"), "entry a b"),
                (ECHO, words(None, "b"), "entry b"), (ECHO, {"value": "echo $0"}, "sh"),
                (BARE, words(), "cmd"), (BARE, words("echo", "b"), "b")]),
    ("mesos", [(ECHO, words(), "entry cmd"), (ECHO, words("echo", "echo", "b"), "b"),
               (ECHO, words(None, "b"), "entry b"), (ECHO, {"value": "echo $0"}, "sh"),
               (BARE, words(), "cmd"), (BARE, words(None, "b"), "b")])])
def test_entrypoint_and_command_combine_as_in_mesos(dock, kind, rows):
    dock.start()
    for config, command, wanted in rows:
        dock.image = dock.registry.push(f"n{len(config)}", **config)
        assert dock.output(container=getattr(dock, kind)(), command=command) == wanted + "\n"


def test_a_missing_program_is_named(dock):
    dock.start()
    assert "neither the task nor the image" in dock.refusal(command=words())
    assert "execute 'nope' in the image: No such file" in dock.refusal(command=words("nope"))
    assert dock.scheduler.outcome.exit_code == 127
    for name, config in (("workdir", {"WorkingDir": "/bin/busybox"}),
                         ("variable", {"Env": ["=x"]})):
        assert name in dock.refusal("true", dock.docker(image=dock.registry.push(name, **config)))


def test_the_environment_and_the_working_directory(dock):
    dock.start(executor_environment_variables='{"A": "agent", "B": "agent", "C": "agent"}')
    own = {"variables": [{"name": "C", "value": "--own\nline $x"}]}
    script = 'echo "$A $B $C"; pwd; echo $MESOS_SANDBOX $HOME $USER $(id -un); echo x >$HOME/made'
    plain, dock.image = dock.image, dock.registry.push(
        "set", Env=["PATH=/bin", "B=image", "C=image"], WorkingDir="/work")
    for container, directory in ((dock.docker(), "/work"), (dock.mesos(), "/work")):
        assert dock.output(container=container, command={"value": script, "environment": own}) == (
            f"agent image --own\nline $x\n{directory}\n{SANDBOX} {SANDBOX} alice alice\n")
        assert dock.log("made") == "x\n"
    assert dock.output("pwd", dock.docker(image=plain)) == "/\n"
    assert dock.output("pwd", dock.mesos(plain)) == SANDBOX + "\n"


def test_masterctl_runs_in_an_image(dock):
    cluster, shared = dock.start().cluster, dock.cluster.path / "shared"
    cluster.start_agent()
    assert sorted(agent["attributes"]["images"] for agent in cluster.list("agents")) == [
        "none", "podman"]
    shared.mkdir()
    (shared / "note").write_text("hello\n")
    run = ("run", "--user=alice", f"--image={dock.image}", f"--volume={shared}:/data:ro")
    result = cluster.ctl(*run, f"--uri={shared}/note", "--", "sh", "-c",
                         "cat /data/note note; echo oops >/dev/stderr; exit 7")
    assert (result.code, result.stdout) == (7, "hello\nhello\n") and "oops" in result.stderr
    assert cluster.ctl(*run, "--", "sh", "-c", "kill -SEGV $$").code == 139
    assert cluster.ok(*run, "-n", "6", "--", "echo", "x").count("x\n") == 6
    own = dock.registry.push("own", **BARE)
    assert cluster.ok("run", "--user=alice", f"--image={own}") == "cmd\n"
    for flags, said in ((["--image=--privileged"], "not the name of an image"),
                        (["--volume=/a:/b"], "needs --image"), (["--pull"], "needs --image"),
                        ([f"--image={own}", "--volume=/a:/b:z"], "HOST:CONTAINER[:ro]")):
        assert said in cluster.fails("run", *flags, "--", "true", code=2)


def test_an_executor_runs_in_an_image_only_on_the_host_s_network(dock):
    scheduler = dock.start().over_http()
    script = "test -e /bin/busybox -a ! -e /usr && echo $MESOS_AGENT_ENDPOINT; sleep 300"
    scheduler.launch_in(executor_info(script, container=dock.docker(network="BRIDGE")), "bridged")
    assert "could not tell which user" in scheduler.until("bridged", "TASK_ERROR").message
    info = executor_info(script, container=dock.docker())
    scheduler.launch_in(info, "a")
    endpoint = "127.77.{}.{}:305\n".format(*divmod(int(dock.agent.options["port"]), 256))
    wait_for(lambda: endpoint in map(Path.read_text, dock.agent.work_dir.glob("sandb*/*/stdout")))
    executor = Executor(scheduler, user="alice")
    assert executor.next("LAUNCH").launch.task.task_id.value == "a"
    executor.report("a", "TASK_FINISHED")
    scheduler.until("a", "TASK_FINISHED")


def test_the_tasks_of_a_group_can_each_have_an_image(dock):
    scheduler = dock.start().over_http()
    launch_group(scheduler, {
        "a": "test ! -e /usr && echo hello >in/common/note",
        "b": "until test -s in/common/note; do usleep 10000; done; cat in/common/note"},
        container={**dock.mesos(), **SHARED})
    scheduler.until("b", "TASK_FINISHED")
    assert dock.cluster.ok("logs", "b") == "hello\n"
    launch_group(scheduler, {"c": "true"},
                 executor={**POD, "executor_id": {"value": "x"}, "container": dock.mesos()})
    assert "no process to put in an image" in scheduler.until("c", "TASK_ERROR").message


def test_input_reaches_an_image_and_a_filter_there_may_drain(dock):
    dock.start()
    script = "mkfifo f; (exec <f; sleep .3; wc -l) & cat >f"
    result = dock.cluster.shell(f"seq 5 | masterctl run --image={dock.image} -- sh -c '{script}'",
                                user="alice")
    assert (result.code, result.stdout.strip()) == (0, "5") and "left behind" not in result.stderr
