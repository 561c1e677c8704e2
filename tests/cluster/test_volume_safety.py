"""Volumes and reservations outlive an agent's id, and no user can destroy another's."""
import json
import os
import pwd
import signal
import subprocess

import pytest

from harness import free_port, wait_for
from test_adoption import troubles
from test_volumes import CAPABLE, create, dynamic, feedback, operate, reserve, use, volume
from web import Scheduler
from wire import dial_unix, make_task, mesos, scalar

CAROL, DAVE = 61004, 61005


def dial_as(user, path):
    os.seteuid(pwd.getpwnam(user).pw_uid)
    try:
        return dial_unix(path)
    finally:
        os.seteuid(os.getuid())


def scheduler_of(cluster, user, **info):
    return Scheduler(cluster, connect=lambda: dial_as(user, cluster.socket), user=user,
                     **{**CAPABLE, **info})


def attempt(scheduler, operation):
    """Returns the operation's error, or None."""
    operate(scheduler, {**operation, "id": {"value": os.urandom(4).hex()}})
    status = feedback(scheduler)
    return None if status.state == mesos.OPERATION_FINISHED else status.message


def once(cluster, user, *operations, **info):
    """By a framework that is gone afterwards. Returns the first error, or None."""
    scheduler = scheduler_of(cluster, user, **info)
    errors = [attempt(scheduler, operation) for operation in operations]
    scheduler.call("TEARDOWN")
    return next(filter(None, errors), None)


def unreserve(*resources):
    return {"type": "UNRESERVE", "unreserve": {"resources": resources}}


def destroy(*volumes):
    return {"type": "DESTROY", "destroy": {"volumes": volumes}}


def by(principal, resource):
    resource.reservations[-1].principal = principal
    return resource


def volumes(cluster):
    return [(row["id"], row["owner"], row["state"]) for row in cluster.list("volume", "list")]


def restart_master(cluster, **options):
    cluster.master.kill()
    cluster.master.start(**options)


def await_agents(cluster, count=1):
    wait_for(lambda: [row["state"] for row in cluster.list("agents")] == ["connected"] * count)


def remove_database(daemon):
    for path in daemon.work_dir.glob("*.db*"):
        path.unlink()


@pytest.fixture
def carols(private_machine, cluster):
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100", "--user=carol")
    assert use(cluster, "echo precious >data/file", user="carol").code == 0
    cluster.file = cluster.agents[0].work_dir / "volumes/roles/db/v/file"
    return cluster


def maintain(cluster, agent):
    cluster.ok("maintenance", "schedule", "node1", "--start=1d")
    cluster.ok("maintenance", "down", "node1")
    agent.process.wait()
    cluster.ok("maintenance", "up", "node1")


def shut_down(cluster, agent):
    agent.stop(signal.SIGUSR1)


def mark_gone(cluster, agent):
    cluster.ok("agent", "gone", "node1")
    agent.process.wait()


def age(cluster, agent):
    agent.kill()
    restart_master(cluster, agent_reregister_timeout="100ms", registry_max_agent_age="100ms")
    await_agents(cluster, 0)
    cluster.master.options.update(agent_reregister_timeout=None, registry_max_agent_age=None)


@pytest.mark.parametrize("remove", [maintain, shut_down, mark_gone, age])
def test_volumes_and_reservations_outlive_their_agent(carols, remove):
    agent = carols.agents[0]
    carols.ok("quota", "set", "db", "--guarantee=cpus:1")
    remove(carols, agent)
    restart_master(carols)
    assert volumes(carols) == [("v", "carol", "away")]
    assert [(row["kind"], row["resources"]["disk"], row["makers"])
            for row in carols.list("reservations")] == [("away", 500, ["root"])]
    assert "whose agent is away" in use(carols, "true", user="carol").stderr
    agent.start()
    restart_master(carols)
    await_agents(carols)
    assert volumes(carols) == [("v", "carol", "free")]
    assert "exists already" in once(carols, "dave", create(volume()))
    assert "only its owner" in once(carols, "dave", destroy(volume()))
    assert use(carols, "cat data/file", user="carol").stdout == "precious\n"
    carols.ok("volume", "destroy", "node1", "db", "v", user="carol")
    wait_for(lambda: volumes(carols) == [])
    assert not carols.file.parent.exists()
    carols.ok("unreserve", "node1", "db")
    assert carols.master.query("SELECT * FROM reservations") == []


def test_an_agent_without_its_database_inherits_from_the_one_that_it_replaces(carols):
    before = carols.list("agents")[0]["id"]
    carols.agents[0].kill()
    remove_database(carols.agents[0])
    carols.agents[0].start()
    assert carols.list("agents")[0]["id"] != before
    assert use(carols, "cat data/file", user="carol").stdout == "precious\n"


def test_each_agent_of_a_host_gets_its_own_back_even_on_another_port(cluster):
    first, second = cluster.agents[0], cluster.start_agent(hostname="node1")
    for agent, role in ((first, "a"), (second, "b")):
        cluster.ok("reserve", f"node1:{agent.options['port']}", role, "cpus:1")
        agent.stop(signal.SIGUSR1)
    cluster.start_agent(hostname="node1")
    assert [row["kind"] for row in cluster.list("reservations")] == ["away", "away"]
    second.start(port=free_port())
    first.start()
    assert {row["role"]: (row["kind"], row["port"]) for row in cluster.list("reservations")} == {
        "a": ("dynamic", first.options["port"]), "b": ("dynamic", second.options["port"])}


def test_a_volume_that_is_destroyed_as_its_agent_leaves_is_deleted_by_the_next(carols):
    agent = carols.agents[0]
    agent.process.send(signal.SIGSTOP)
    carols.ok("volume", "destroy", "node1", "db", "v", user="carol")
    carols.ok("unreserve", "node1", "db")
    agent.kill()
    carols.ok("agent", "gone", "node1")
    restart_master(carols)
    assert volumes(carols) == [("v", "carol", "deleting")] and carols.file.exists()
    remove_database(agent)
    agent.start()
    wait_for(lambda: volumes(carols) == [])
    assert not carols.file.exists()


def test_an_operator_drops_what_a_host_has_left(carols):
    assert "is still an agent" in carols.fails("agent", "forget", "node1")
    assert "no agent 'node9' has left" in carols.fails("agent", "forget", "node9")
    mark_gone(carols, carols.agents[0])
    assert "agent forget" in carols.fails("volume", "destroy", "node1", "db", "v")
    assert "for operators" in carols.fails("agent", "forget", "node1", user="carol")
    carols.ok("agent", "forget", "node1")
    restart_master(carols)
    assert volumes(carols) == carols.list("reservations") == [] and carols.file.exists()
    assert "forget_agent" in [event["action"] for event in carols.list("events")]


def assert_dave_cannot_destroy(cluster, file, disk):
    assert once(cluster, "dave", create(disk)) is None
    assert use(cluster, "rm data/file || cat data/file", user="dave").code == 1
    assert once(cluster, "dave", destroy(disk)) is None
    wait_for(lambda: volumes(cluster) == [])
    assert (file.read_text(), file.stat().st_uid) == ("precious\n", CAROL)
    assert "volume_data_kept" in [event["action"] for event in cluster.list("events")]


def test_data_that_the_master_has_forgotten_is_wiped_only_for_an_operator(carols):
    carols.master.kill()
    remove_database(carols.master)
    carols.master.start()
    await_agents(carols)
    carols.ok("reserve", "node1", "db", "disk:100")
    assert_dave_cannot_destroy(carols, carols.file, volume())
    carols.ok("volume", "create", "node1", "db", "v", "--size=100", "--user=dave")
    assert "belongs to uid 61004" in use(carols, "true", user="dave").stderr
    assert use(carols, "cat data/file", user="carol").stdout == "precious\n"
    carols.ok("volume", "destroy", "node1", "db", "v")
    wait_for(lambda: not carols.file.exists())


@pytest.mark.parametrize("uid", [0, CAROL])
def test_what_was_on_a_mount_disk_is_not_wiped_for_a_user(private_machine, bare, uid):
    root = bare.path / "disk"
    root.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"mode=755,uid={uid}", "disk", root], check=True)
    try:
        file = root / "file"
        file.write_text("precious\n")
        file.chmod(0o600)
        os.chown(file, CAROL, -1)
        source = {"type": "MOUNT", "mount": {"root": str(root)}}
        bare.start_master()
        bare.start_agent(resources=json.dumps([{
            "name": "disk", "type": "SCALAR", "scalar": {"value": 100},
            "disk": {"source": source}}]))
        disk = volume()
        disk.disk.source.CopyFrom(mesos.Resource.DiskInfo.Source(**source))
        assert once(bare, "dave", reserve(dynamic("disk", 100, disk={"source": source}))) is None
        assert_dave_cannot_destroy(bare, file, disk)
        assert (root.stat().st_uid, root.stat().st_mode & 0o777) == (uid, 0o755)
    finally:
        subprocess.run(["umount", "--lazy", root], check=True)


def test_a_guest_s_files_are_not_wiped_for_the_owner(carols):
    assert use(carols, "chmod 770 data/", user="carol").code == 0
    assert use(carols, "mkdir data/a; touch data/a/mine", user="dave").code == 0
    carols.ok("volume", "destroy", "node1", "db", "v", user="carol")
    wait_for(lambda: volumes(carols) == [])
    assert (carols.file.parent / "a/mine").stat().st_uid == DAVE


def test_a_new_volume_is_kept_for_its_owner(private_machine, cluster):
    cluster.ok("reserve", "node1", "db", "disk:500")
    words = ("volume", "create", "node1", "db", "v", "--size=100")
    assert "another user" in cluster.fails(*words, "--user=carol", user="dave")
    assert "user name" in cluster.fails(*words, "--user=a:b")
    cluster.ok(*words, "--user=carol")
    assert once(cluster, "carol", create(volume(name="w"))) is None
    for name in "vw":
        assert "kept for its owner" in use(cluster, "true", volume=name, user="dave").stderr
        assert use(cluster, f"touch {name}/file", volume=name, user="carol").code == 0


def test_a_framework_destroys_what_it_has_written_as_another_user(private_machine, bare):
    bare.start_master(acls=json.dumps({"run_tasks": [
        {"principals": {"values": ["carol"]}, "users": {"values": ["dave"]}}]}))
    file = bare.start_agent().work_dir / "volumes/roles/db/v/file"
    scheduler = scheduler_of(bare, "carol")
    offer = scheduler.offer()
    scheduler.offers.append(offer)
    task = make_task(offer, "t", "touch data/file",
                     resources=[dynamic("cpus", 1), volume()])
    task.command.user = "dave"
    operate(scheduler, reserve(dynamic("cpus", 1), dynamic("disk", 100)), create(volume()),
            {"type": "LAUNCH", "launch": {"task_infos": [task]}})
    scheduler.until("t", "TASK_FINISHED")
    assert file.stat().st_uid == DAVE
    bare.ok("volume", "destroy", "node1", "db", "v", user="carol")
    wait_for(lambda: not file.exists())


def test_only_its_maker_or_an_operator_undoes_a_reservation(private_machine, cluster):
    refusal = "only its maker or an operator may"
    cluster.ok("reserve", "node1", "db", "cpus:2")
    assert refusal in once(cluster, "dave", unreserve(dynamic("cpus", 1)))
    # These merge with the operator's.
    assert once(cluster, "dave", reserve(dynamic("cpus", 1))) is None
    named = by("carol", dynamic("mem", 64))
    assert once(cluster, "carol", reserve(named), principal="carol") is None
    restart_master(cluster)
    await_agents(cluster)
    assert refusal in once(cluster, "dave", unreserve(named), principal="carol")
    assert refusal in once(cluster, "dave", unreserve(dynamic("cpus", 2)))
    assert once(cluster, "dave", unreserve(dynamic("cpus", 1))) is None
    refined = dynamic("cpus", 2, "db", "db/x")
    assert once(cluster, "dave", reserve(refined), roles=["db/x"]) is None
    assert refusal in once(cluster, "carol", unreserve(refined), roles=["db/x"])
    assert once(cluster, "dave", unreserve(refined), roles=["db/x"]) is None
    assert refusal in once(cluster, "dave", unreserve(dynamic("cpus", 1)))
    cluster.ok("unreserve", "node1", "db")
    assert [(event["user"], json.loads(event["detail"])["operation"]["type"])
            for event in cluster.list("events") if event["action"] == "operate"] == [
        ("root", "RESERVE"), ("dave", "RESERVE"), ("carol", "RESERVE"), ("dave", "UNRESERVE"),
        ("dave", "RESERVE"), ("dave", "UNRESERVE"), ("root", "UNRESERVE")]


def test_a_rule_lets_another_user_undo_a_reservation(private_machine, bare):
    bare.start_master(acls=json.dumps({"unreserve_resources": [
        {"principals": {"values": ["dave"]}, "reserver_principals": {"type": "ANY"}}]}))
    bare.start_agent()
    assert once(bare, "carol", reserve(dynamic("cpus", 1))) is None
    assert once(bare, "dave", unreserve(dynamic("cpus", 1))) is None


def test_a_reservation_counts_once_towards_its_maker_s_share(private_machine, cluster):
    def share():
        role, = (row for row in cluster.list("roles") if row["name"] == "db")
        return role["share"], role["allocated"].get("cpus", 0), role["consumed"]["cpus"]
    assert once(cluster, "dave", reserve(dynamic("cpus", 3))) is None
    assert share() == (0.75, 0, 3)
    assert ("reservation of 3 cpus for the role db on node1" in troubles(cluster) and
            "made by dave, lies idle with no framework" in troubles(cluster))
    run, hold = cluster.run_held("--role=db", "--cpus=2", user="dave")
    wait_for(lambda: share() == (0.75, 2, 3))
    assert "lies idle" not in troubles(cluster)
    hold.release()
    assert run.wait() == 0
    restart_master(cluster)
    assert share() == (0.75, 0, 3)


def test_whoever_has_reserved_is_served_after_the_others(private_machine, cluster):
    cluster.start_agent()
    cluster.ok("drain", "node2")
    assert once(cluster, "carol", reserve(dynamic("cpus", 4))) is None
    cluster.ok("drain", "node1")
    # With equal shares, the first to subscribe, and the first by name, would be served first.
    schedulers = [scheduler_of(cluster, user) for user in ("carol", "dave")]
    cluster.ok("undrain", "node2")
    offer, = wait_for(lambda: cluster.list("offers"))
    assert offer["framework_id"] == schedulers[1].id.value


def test_a_task_destroys_only_the_volumes_that_it_created(carols):
    result = carols.ctl("run", f"--env=PATH={os.environ['PATH']}", "--",
                        "masterctl", "volume", "destroy", "node1", "db", "v", user="carol")
    assert result.code == 1 and "only the volumes that it created" in result.stderr
    assert carols.file.exists()
    carols.ok("volume", "destroy", "node1", "db", "v", user="carol")


def test_a_task_does_not_undo_its_user_s_reservation(private_machine, cluster):
    assert once(cluster, "carol", reserve(dynamic("cpus", 1))) is None
    result = cluster.ctl("run", f"--env=PATH={os.environ['PATH']}", "--",
                         "masterctl", "unreserve", "node1", "db", user="carol")
    assert result.code == 1 and "only the reservations that it made" in result.stderr
    cluster.ok("unreserve", "node1", "db", user="carol")


def test_a_task_undoes_what_it_has_made(private_machine, bare):
    rule = [{"principals": {"values": ["carol"]}, "roles": {"type": "ANY"}}]
    bare.start_master(acls=json.dumps({"reserve_resources": rule, "create_volumes": rule}))
    bare.start_agent()
    steps = ("reserve node1 db disk:10", "volume create node1 db v --size=10",
             "volume destroy node1 db v", "unreserve node1 db")
    bare.ok("run", f"--env=PATH={os.environ['PATH']}", "--", "sh", "-c",
            " && ".join(f"masterctl {step}" for step in steps), user="carol")
    assert bare.list("reservations") == []


def test_one_user_cannot_take_all_of_an_agent_s_room_for_reservations(private_machine, cluster):
    def labelled(numbers):
        return reserve(*(scalar("disk", 1, reservations=[{
            "type": "DYNAMIC", "role": "db", "labels": {"labels": [{"key": str(number)}]}}])
            for number in numbers))
    assert once(cluster, "dave", labelled(range(400))) is None
    assert "dave would have 401" in once(cluster, "dave", labelled([400]))
    assert once(cluster, "carol", labelled(range(1000, 1010))) is None
    cluster.ok("reserve", "node1", "web", "cpus:1")
