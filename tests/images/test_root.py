"""Root in a container: the host's where the operator allows it, and otherwise the task's user."""
import os
import shutil
import signal
import subprocess
import tarfile
import time

import pytest

from harness import as_user, children_of, is_alive, parent_of, wait_for
from registry import entry, podman
from stock_image import debian_entries, lend_ids
from test_lives import HEALTH
from test_rights import directory, parameters, volume
from web import Executor, Http, dial, executor_info
from wire import mesos, scalar

ALICE, ALICE_S_DB, CAROL, DAVE = 61001, 200998, 61004, 61005
POWERS = "grep -E '^Cap(Eff|Bnd)' /proc/self/status | cut -f2 | uniq"
ALL, NO_CHOWN, JUST_CHOWN, NONE = (f"{mask:016x}\n" for mask in (0x405fb, 0x405fa, 1, 0))
AS_DB = "/bin/setpriv --reuid=db --regid=db --init-groups"
JOB = "useradd -u 5000 joe && su joe -c 'id -un' && touch $HOME/out && chown joe $HOME/out"
LABEL = {"labels": [{"key": "mezzo.image_root", "value": "true"}]}


@pytest.fixture
def ids(dock, undo):
    dock.image = dock.registry.push("stock", debian_entries())
    return lend_ids(dock.cluster.path, undo)


def as_root(dock, *volumes, **values):
    return dock.docker(volumes, parameters=parameters(user="root", **values))


def owners(top):
    return {(path.lstat().st_uid, path.lstat().st_gid) for path in (top, *top.rglob("*"))}


def read_as(user, path):
    return subprocess.run(["cat", path], stdout=subprocess.PIPE, text=True, **as_user(user)).stdout


def test_the_root_that_the_operator_allows_makes_accounts_and_gives_files_away(dock, ids):
    dock.start(container_allow="user=root")
    script = f"export HOME=$MESOS_SANDBOX; {JOB} && mkdir -m 700 $HOME/own && touch $HOME/own/file"
    assert dock.output(f"{script}; {POWERS}", as_root(dock)) == "joe\n" + ALL
    sandbox = dock.sandbox()
    assert (sandbox / "out").stat().st_uid == 5000 and (sandbox / "own").owner() == "root"
    assert dock.output("head -1 /proc/self/uid_map | xargs", as_root(dock),
                       labels=LABEL) == f"0 {ALICE} 1\n"
    dock.agent.stop()
    dock.agent.start(gc_delay="50ms", disk_watch_interval="50ms")
    wait_for(lambda: not sandbox.exists(), "the removal of root's files")


def test_a_framework_of_root_s_has_those_capabilities_unless_it_drops_them(dock, ids):
    dock.start(user="root")
    assert dock.output(f"{JOB}; {POWERS}", dock.mesos()) == "joe\n" + ALL
    only = {"linux_info": {"effective_capabilities": {"capabilities": ["CHOWN"]}}}
    assert dock.output(POWERS, dock.mesos(more=only)) == JUST_CHOWN
    assert dock.output(POWERS, as_root(dock, cap_drop="ALL")) == NONE


def test_an_ordinary_user_is_root_of_her_image_and_of_nothing_else(dock, ids):
    path = dock.cluster.path
    team, bob_s = directory(path / "team", mode=0o770), directory(path / "bob", "bob")
    shutil.chown(team, group="red")
    for owner in ("root", "bob"):
        (bob_s / owner).touch(0o600)
        shutil.chown(bob_s / owner, owner)
    dock.image = dock.registry.push("sly", [
        *debian_entries(), entry("zero", type=tarfile.CHRTYPE, devmajor=1, devminor=5, mode=0o666)])
    container = as_root(dock, volume(team, "/team"), volume(bob_s, "/var/db/bob"))
    assert dock.start().output(
        f"{JOB}; echo $USER; stat -c %U /etc/shadow /var/db /mnt; touch /team/new; {POWERS};"
        f"grep -c {ALICE} /etc/passwd /etc/group; true", container
    ) == "joe\nroot\nroot\ndb\nroot\n" + ALL + "/etc/passwd:0\n/etc/group:0\n"
    assert (team / "new").owner() == "alice"
    attempts = ("cat /var/db/bob/root", "cat /var/db/bob/bob", "touch /var/db/bob/new",
                "chown root /var/db/bob", "head -c1 /zero", "mknod /tmp/null c 1 3",
                "mount -t tmpfs none /tmp", "hostname other", "httpd -p 80")
    script = "; ".join(f"{attempt} && echo {attempt}" for attempt in attempts)
    assert dock.output(f"{script}; true", container) == ""
    assert len(dock.log("stderr").splitlines()) == len(attempts)
    assert "not found" not in dock.log("stderr")


def test_a_database_s_files_are_its_user_s_between_its_runs(dock, ids):
    """The entrypoint gives the directory away only when it is new."""
    entrypoint = f"""#!/bin/sh -e
        [ -e /var/db/data/base ] || chown db:db /var/db/data
        exec {AS_DB} sh -ec 'ls >/dev/null; cd /var/db/data; umask 077
            mkdir -p base; ln -sfn base link
            test -O . -a -O base -a -G base; echo row >>base/table; cat base/table'"""
    image = dock.registry.push("db", [*debian_entries(), entry("entry", entrypoint.encode())],
                               Entrypoint=["/entry"])
    data = directory(dock.cluster.path / "data", "alice", 0o700)
    run = ("run", "--quiet", f"--image={image}", f"--volume={data}:/var/db/data")
    cluster = dock.start().cluster
    for rows in ("row\n", "row\nrow\n"):
        assert cluster.ok(*run, "--image_root", user="alice") == rows
        assert owners(data) == {(ALICE, ALICE)} and read_as("alice", data / "base/table") == rows
    assert cluster.ok(*run[:2], f"--image={dock.image}", f"--volume={data}:/v:ro", "--image_root",
                      "--", "su", "db", "-c", "cat /v/base/table", user="alice") == "row\nrow\n"
    assert owners(data) == {(ALICE, ALICE)}
    assert list((dock.agent.work_dir / f"loans/{ALICE}").iterdir()) == []
    assert "--image_root needs --image" in cluster.fails("run", "--image_root", "true", code=2)


def test_a_volume_is_handed_back_when_its_last_container_has_ended(dock, ids):
    data = directory(dock.cluster.path / "data", "alice")
    inner = directory(data / "inner", "alice")
    # This stands for a file of her own rootless podman, made before the containers start.
    (data / "untouched").touch()
    os.chown(data / "untouched", 200005, 200005)
    wait_for(lambda: time.time() > (data / "untouched").stat().st_ctime + 1, "the next second")
    dock.start().running("touch /v/a; chown db /v /v/a", as_root(dock, volume(inner, "/v")))
    first = dock.name
    dock.output("touch /v/b; chown db /v/b", as_root(dock, volume(data, "/v")))
    assert (inner / "a").stat().st_uid == ALICE_S_DB
    dock.kill(first)
    assert owners(inner) == owners(data / "b") == {(ALICE, ALICE)}
    assert owners(data / "untouched") == {(200005, 200005)}


def test_a_team_s_volume_is_handed_back_to_the_team_wherever_it_has_moved(dock, ids):
    project = directory(dock.cluster.path / "project", "alice")
    team = directory(directory(project / "deep", "alice") / "team", "alice")
    shutil.chown(team, group="red")
    team.chmod(0o2770)
    red = team.stat().st_gid
    dock.start().running("touch /v/file; chown -R db:db /v", as_root(dock, volume(team, "/v")))
    team = project.rename(project.with_name("renamed")) / "deep/team"
    dock.kill()
    assert owners(team) == {(ALICE, red)}
    assert dock.output("stat -c %U:%G /v/file", as_root(dock, volume(team, "/v"))) == "db:db\n"
    assert owners(team) == {(ALICE, red)}


def test_her_own_podman_s_store_and_others_private_directories_are_left(dock, ids):
    home = directory(dock.cluster.path / "home", "alice")
    store, bob_s = directory(home / "storage", "alice"), directory(home / "bob", "bob", 0o700)
    (store / "storage.lock").touch()
    dock.start().running("true", as_root(dock, volume(home, "/v")))
    files = [home / "own", store / "layer", bob_s / "hidden"]
    for path in files:
        path.touch()
        os.chown(path, ALICE_S_DB, ALICE_S_DB)
    dock.kill()
    assert [path.stat().st_uid for path in files] == [ALICE, ALICE_S_DB, ALICE_S_DB]


def test_a_shared_volume_admits_its_user_while_a_database_has_it(dock, ids):
    cluster = dock.start().cluster
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100", "--user=alice", "--shared")
    run = (f"masterctl run --quiet --no-stdin --role=db --image={dock.image} --volume=v:data "
           "--image_root -- sh -c")
    result = cluster.shell(
        f"{run} 'cd; chown db data/; echo; until test -e data/done; do usleep 10000; done' | "
        f"{{ read ready; {run} 'cd; stat -c %U data/; touch data/done'; }}", user="alice")
    assert (result.code, result.stdout) == (0, "db\n"), result.stderr


def test_an_executor_can_be_root_of_its_image(dock, ids):
    scheduler = dock.start().over_http()
    scheduler.launch_in(executor_info("id -un; sleep 300", container=as_root(dock)), "a")
    wait_for(lambda: dock.cluster.ctl("logs", "a").stdout == "root\n", "the executor's output")
    executor = Executor(scheduler, user="alice")
    assert executor.next("LAUNCH").launch.task.task_id.value == "a"
    executor.report("a", "TASK_FINISHED")
    scheduler.until("a", "TASK_FINISHED")


def test_what_a_user_namespace_would_take_away_is_refused(dock, ids):
    dock.start(container_allow="cap-add=IPC_LOCK,privileged")
    for container in (as_root(dock, cap_add="IPC_LOCK"),
                      dock.docker(parameters=parameters(user="root"), privileged=True)):
        assert "cannot work for the root of a user namespace" in dock.refusal("true", container)


def test_the_operator_s_image_a_persistent_volume_and_input(dock, ids, undo):
    podman("pull", "--quiet", dock.image)
    undo.callback(podman, "rmi", dock.image)
    cluster = dock.start().cluster
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100", "--user=alice")
    run = f"masterctl run --quiet --role=db --image={dock.image} --volume=v:data"
    result = cluster.shell(
        f"echo kept | {run} --image_root -- sh -c 'umask 077; cd; cat >data/in; chown -R db data/'"
        f" && {run} --no-stdin cat data/in", user="alice")
    assert (result.code, result.stdout) == (0, "kept\n"), result.stderr
    assert dock.registry.pulls("stock") == 1


def test_the_sandbox_is_read_counted_and_removed_whoever_has_its_files(dock, ids):
    script = ("cd $MESOS_SANDBOX; umask 077; mkdir logs; echo kept >logs/log;"
              "head -c 3000000 /dev/zero >logs/big; chown -R db:db logs; chown db .")
    dock.start(disk_watch_interval="50ms").running(script, as_root(dock))
    sandbox, port = dock.sandbox(), dock.agent.options["port"]
    assert (sandbox / "logs/log").stat().st_uid == ALICE_S_DB

    def ask(user, call, path):
        return Http(dial(port, user=user)).get(f"/files/{call}?offset=0&path={sandbox}/{path}")
    assert ask("alice", "read", "logs/log").json()["data"] == "kept\n"
    assert len(ask("alice", "browse", "logs").json()) == 2
    assert dock.cluster.ok("logs", dock.name, user="alice") == "ready\n"
    (sandbox / "logs/bob").touch(0o600)
    shutil.chown(sandbox / "logs/bob", "bob")
    assert ask("bob", "read", "logs/log").status == ask("alice", "read", "logs/bob").status == 403
    (sandbox / "logs/bob").unlink()
    dock.kill()
    assert owners(sandbox) == {(ALICE, ALICE)}
    assert read_as("alice", sandbox / "logs/log") == "kept\n"
    # The GC copes too with what was never handed back.
    os.chown(sandbox / "logs", ALICE_S_DB, ALICE_S_DB)
    dock.agent.stop()
    dock.agent.start(gc_delay="50ms", enforce_container_disk_quota="true",
                     container_disk_watch_interval="50ms")
    wait_for(lambda: not sandbox.exists(), "the sandbox's removal")
    status = dock.end(dock.launch(f"{script}; sleep 300", as_root(dock), resources=[
        scalar("cpus", 1), scalar("mem", 32), scalar("disk", 1)]))
    assert status.reason == status.REASON_CONTAINER_LIMITATION_DISK


@pytest.mark.parametrize("allowed", [None, "user=root"])
def test_a_check_is_root_as_the_task_is_and_a_kill_reaches_every_user(dock, ids, allowed):
    check = {**HEALTH, "type": "COMMAND", "command": {
        "value": f"test $(id -u) = 0 -a $({POWERS}) = {NO_CHOWN.strip()} && su db -c 'ls ~/up'"}}
    dock.start(container_allow=allowed).launch(
        f"exec {AS_DB} sh -c 'trap \"echo bye; exit 3\" TERM; touch /var/db/up; sleep 300 & wait'",
        as_root(dock, cap_drop="chown"), health_check=check)
    while not dock.scheduler.until(dock.name, "TASK_RUNNING").healthy:
        pass
    assert "exited with status 3; killed" in dock.kill().message and dock.log() == "bye\n"


def test_files_are_handed_back_after_a_crash(dock, ids):
    data = directory(dock.cluster.path / "data", "alice")
    init = dock.start().running(f"chown db /v; {AS_DB} sleep 300 &", as_root(
        dock, volume(data, "/v"))).container_status.executor_pid
    shim = parent_of(parent_of(init))
    for pid in (dock.agent.process.pid, parent_of(shim), *children_of(shim), shim):
        if is_alive(pid):
            os.kill(pid, signal.SIGKILL)
    dock.agent.process.wait()
    dock.agent.start()
    assert dock.end().state == mesos.TASK_FAILED
    assert owners(data) == {(ALICE, ALICE)} and not is_alive(init)


def test_two_users_never_share_ids_and_what_is_missing_is_named(dock, ids):
    cluster = dock.start().cluster
    run = ("run", "--quiet", f"--image={dock.image}", "--image_root", "--", "cat",
           "/proc/self/uid_map")
    assert cluster.ok(*run, user="carol").split() == f"0 {CAROL} 1 1 400000 65536".split()
    assert cluster.ok(*run, user="dave").split() == f"0 {DAVE} 1 1 500000 65536".split()
    assert ("/etc/subuid has none for 'olga'; the operator can give some with `usermod "
            "--add-subuids 100000-165535 --add-subgids 100000-165535 olga`"
            ) in cluster.fails(*run, user="olga")
    for text, said in (
            ("carol:400000:1000\nodd\ncarol:x:y\n", "/etc/subgid has only 1000 for 'carol'"),
            ("carol:100000:65536\ndave:165535:65536\n", "overlap the ids of 'dave' in /etc/subgid"),
            ("carol:0:65536\n", "overlap the ids of 'root' in /etc/group")):
        ids[1].write_text(text)
        assert said in cluster.fails(*run, user="carol")


def test_capabilities_can_be_dropped_and_no_others_asked_for(dock, ids):
    def sets(**named):
        return {"linux_info": {f"{name}_capabilities": {"capabilities": capabilities}
                               for name, capabilities in named.items()}}
    dock.start()
    assert dock.output(POWERS, as_root(dock, cap_drop="ALL", cap_add="CAP_CHOWN")) == JUST_CHOWN
    assert dock.output(POWERS, dock.mesos(more=sets(bounding=["CHOWN", "SYS_ADMIN"])),
                       labels=LABEL) == JUST_CHOWN
    # These are what mesos-compose makes of `cap_drop: [NET_RAW]` and `cap_drop: [ALL]`.
    assert dock.output(POWERS, {**as_root(dock), **sets(effective=["NET_RAW"])}) == ALL
    assert dock.output(POWERS, {**as_root(dock), **sets(effective=["UNKNOWN"])}) == NONE
    assert dock.output(POWERS, dock.docker(parameters=parameters(cap_drop="NET_RAW"))) == NONE
    for container, said in (
            (as_root(dock, cap_drop="CHWON"), "'CHWON', which is not a capability"),
            (as_root(dock, cap_add="SYS_ADMIN"), "asks for 'cap-add=SYS_ADMIN'"),
            (dock.mesos(more=sets(effective=["CHOWN"])), "asks for 'cap-add=CHOWN'"),
            (dock.mesos(more=sets(effective=["KILL"], bounding=[])), "KILL is not among its")):
        assert said in dock.refusal("true", container)


def test_limits_within_the_agent_s(dock):
    def ulimits(*values):
        return dock.docker(parameters=[{"key": "ulimit", "value": value} for value in values])
    dock.start(prefix=["prlimit", "--nofile=4096", "--memlock=1048576"])
    script = "echo $(ulimit -Sn) $(ulimit -Hn) $(ulimit -l)"
    assert dock.output(script, ulimits("nofile=50", "nofile=100:200", "memlock=65536",
                                       "nproc=-1")) == "100 200 64\n"
    # mesos-compose puts the hard limit first.
    assert dock.output(script, ulimits("nofile=4096:2048", "memlock=-1:-1")) == "2048 4096 1024\n"
    # Podman could not work within these.
    tight = {"rlimit_info": {"rlimits": [{"type": "RLMT_NOFILE", "soft": 16, "hard": 16},
                                         {"type": "RLMT_AS", "soft": 2 ** 26, "hard": 2 ** 26}]}}
    assert dock.output("echo $(ulimit -Hn) $(ulimit -v)", dock.mesos(more=tight)) == "16 65536\n"
    for value, said in (("nofile=4097", "the agent's own hard limit is 4096"),
                        ("files=1", "not the name of a ulimit"), ("nofile", "not NAME=SOFT")):
        assert said in dock.refusal("true", ulimits(value))
