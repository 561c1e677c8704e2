"""Reservations, persistent volumes and the feedback of operations."""
import json
import os
import subprocess

import pytest

from harness import wait_for
from web import Executor, Scheduler, executor_info
from wire import Event, Framework, make_task, mesos, scalar

CAPABLE = {"roles": ["db"], "failover_timeout": 600, "capabilities": [
    {"type": name} for name in ("MULTI_ROLE", "RESERVATION_REFINEMENT", "SHARED_RESOURCES")]}


def dynamic(name, value, *roles, **more):
    return scalar(name, value, reservations=[{"type": "DYNAMIC", "role": role}
                                             for role in roles or ["db"]], **more)


def volume(size=100, name="v", path="data", mode="RW", **more):
    return dynamic("disk", size, disk={"persistence": {"id": name},
                                       "volume": {"mode": mode, "container_path": path}}, **more)


def operate(framework, *operations):
    framework.call("ACCEPT", accept={"offer_ids": [framework.offer().id], "operations": operations,
                                     "filters": {"refuse_seconds": 0}})


def reserve(*resources, **more):
    return {"type": "RESERVE", "reserve": {"resources": resources}, **more}


def create(*volumes, **more):
    return {"type": "CREATE", "create": {"volumes": volumes}, **more}


def feedback(framework):
    return framework.event(Event.UPDATE_OPERATION_STATUS).update_operation_status.status


def use(cluster, script, *options, volume="v:data", **how):
    return cluster.ctl("run", "--role=db", f"--volume={volume}", *options, "--", "sh", "-c", script,
                       **how)


@pytest.fixture
def stocked(cluster):
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100")
    return cluster


def test_a_reservation_is_for_its_role_and_outlasts_both_daemons(cluster):
    cluster.ok("reserve", "node1", "eng", "cpus:3;ports:[31000-31001]")
    cluster.ok("reserve", "node1", "eng/web", "cpus:2", "--from=eng")
    cluster.master.kill()
    cluster.agents[0].kill()
    cluster.master.start()
    cluster.agents[0].start()
    assert {row["role"]: row["resources"]["cpus"] for row in cluster.list("reservations")} == {
        "eng": 1, "eng/web": 2}
    assert "reserved for other roles" in cluster.fails("run", "--role=eng", "--cpus=3", "--",
                                                       "true")
    run, hold = cluster.run_held("--role=eng/web", "--cpus=4")
    assert "what no task uses" in cluster.fails("unreserve", "node1", "eng/web")
    hold.release()
    assert run.wait() == 0
    cluster.ok("unreserve", "node1", "eng/web", "cpus:2")
    cluster.ok("unreserve", "node1", "eng")
    cluster.ok("run", "--cpus=4", "--", "true")


@pytest.mark.parametrize("words, code, cause", [
    ("reserve node9 db cpus:1", 1, "node9"),
    ("reserve node1 db cpus:9", 1, "has no cpus:9 that is unreserved"),
    ("reserve node1 db cpus(db):1", 2, "plain amounts"),
    ("reserve node1 * cpus:1", 1, "other than '*'"),
    ("reserve node1 web disk:1 --from=db", 1, "cannot refine"),
    ("unreserve node1 db", 1, "must be destroyed first"),
    ("unreserve node1 web", 1, "no dynamic reservation"),
    ("volume create node1 db v --size=1", 1, "exists already"),
    ("volume create node1 db .. --size=1", 1, "volume id"),
    ("volume create node1 web w --size=1", 1, "reserved for web"),
    ("volume resize node1 db v --size=1G", 1, "it needs"),
    ("volume destroy node1 db w", 1, "has no volume 'w'"),
    ("run --role=db --volume=v:/data -- true", 1, "within the sandbox"),
    ("run --role=db --volume=v:stdout -- true", 1, "within the sandbox"),
    ("run --role=db --volume=v:d:x -- true", 1, "ID[:PATH[:ro]]")])
def test_what_cannot_be_done_is_named(stocked, words, code, cause):
    assert cause in stocked.fails(*words.split(), code=code)


def test_a_volume_s_data_outlasts_tasks_and_daemons_until_it_is_destroyed(stocked):
    assert use(stocked, "mkdir -p data/a/b; echo kept >data/a/b/file; chmod 500 data/a").code == 0
    stocked.master.kill()
    stocked.agents[0].kill()
    stocked.master.start()
    stocked.agents[0].start()
    for size in (300, 50):
        stocked.ok("volume", "resize", "node1", "db", "v", f"--size={size}")
        assert stocked.list("volume", "list")[0]["resources"]["disk"] == size
        assert use(stocked, "cat x/y/a/b/file", volume="v:x/y").stdout == "kept\n"
    run, hold = stocked.run_held("--role=db", "--volume=v")
    assert "in use by the task" in stocked.fails("volume", "destroy", "node1", "db", "v")
    hold.release()
    assert run.wait() == 0
    stocked.ok("volume", "destroy", "node1", "db", "v")
    wait_for(lambda: stocked.list("volume", "list") == [])
    assert not (stocked.agents[0].work_dir / "volumes/roles/db/v").exists()
    assert stocked.list("reservations")[0]["resources"]["disk"] == 500


def test_a_volume_is_its_first_user_s(private_machine, stocked):
    assert use(stocked, "echo secret >data/file", user="alice").code == 0
    refused = use(stocked, "cat data/file", user="bob")
    assert refused.code == 1 and "belongs to uid 61001" in refused.stderr
    assert "owner" in stocked.fails("volume", "destroy", "node1", "db", "v", user="bob")
    assert use(stocked, "chmod 755 data/", user="alice").code == 0
    assert use(stocked, "cat data/file", user="bob").stdout == "secret\n"


def test_a_shared_volume_serves_several_tasks_at_once(private_machine, stocked):
    stocked.ok("volume", "create", "node1", "db", "s", "--size=10", "--shared")
    stocked.run_held("--role=db", "--volume=s")
    assert use(stocked, "echo $MEZZO_TASK_INDEX >>s/all", "-n", "3", volume="s").code == 0
    reader = use(stocked, "sort s/all; touch s/new", volume="s:s:ro")
    assert reader.stdout == "0\n1\n2\n" and "Read-only file system" in reader.stderr


@pytest.mark.parametrize("kind", ["PATH", "MOUNT"])
def test_volumes_on_other_disks(private_machine, bare, kind):
    root, outside = bare.path / "disk", bare.path / "outside"
    root.mkdir()
    outside.mkdir()
    (outside / "file").touch()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "disk", root], check=True)
    try:
        (root / "lost+found").mkdir()
        bare.start_master()
        bare.start_agent(resources=json.dumps([{
            "name": "disk", "type": "SCALAR", "scalar": {"value": 100}, "role": "db",
            "disk": {"source": {"type": kind, kind.lower(): {"root": str(root)}}}}]))
        words = ("volume", "create", "node1", "db", "v", f"--disk_root={root}")
        assert (bare.ctl(*words, "--size=40").code == 0) == (kind == "PATH")
        if kind == "MOUNT":
            bare.ok(*words, "--size=100")
        assert use(bare, f"touch data/file; ln -s {outside} data/link", user="alice").code == 0
        assert (root / ("volumes/roles/db/v/file" if kind == "PATH" else "file")).exists()
        bare.ok("volume", "destroy", "node1", "db", "v")
        wait_for(lambda: bare.list("volume", "list") == [])
        assert list(root.rglob("file")) == [] and (outside / "file").exists()
        assert (root / "lost+found").exists() and root.stat().st_uid == 0
    finally:
        subprocess.run(["umount", "--lazy", root], check=True)


def test_a_link_on_the_way_to_a_volume_is_not_followed(stocked):
    elsewhere = stocked.path / "elsewhere"
    elsewhere.mkdir()
    os.symlink(elsewhere, stocked.agents[0].work_dir / "volumes")
    assert "open the volume" in use(stocked, "true").stderr and not list(elsewhere.iterdir())


def test_a_framework_reserves_creates_and_launches_in_one_call(cluster):
    scheduler = Scheduler(cluster, **CAPABLE)
    offer = scheduler.offer()
    scheduler.offers.append(offer)
    task = make_task(offer, "t", "echo hello >data/file", resources=[dynamic("cpus", 1), volume()])
    operate(scheduler, reserve(dynamic("cpus", 1), dynamic("disk", 100)), create(volume()),
            {"type": "LAUNCH", "launch": {"task_infos": [task]}})
    scheduler.until("t", "TASK_FINISHED")
    scheduler.call("TEARDOWN")
    assert use(cluster, "cat data/file").stdout == "hello\n"


def test_a_custom_executor_gets_the_volumes_of_its_tasks(stocked):
    assert use(stocked, "echo hello >data/file").code == 0
    scheduler = Scheduler(stocked, **CAPABLE)
    scheduler.launch_in(executor_info("exec sleep 1000"), "t",
                        resources=[scalar("cpus", 1), volume()])
    wait_for(lambda: "subscribe" in stocked.list("executors")[0].get("activity", ""))
    Executor(scheduler).next("LAUNCH")
    run_id = stocked.list("executors")[0]["run_id"]
    assert (stocked.agents[0].work_dir / f"sandboxes/{run_id}/data/file").read_text() == "hello\n"
    stocked.ok("drain", "node1", "--grace=0s", "--wait")


def test_a_group_s_tasks_reach_its_executor_s_volume(stocked):
    scheduler = Scheduler(stocked, **CAPABLE)
    offer = scheduler.offer()
    scheduler.offers.append(offer)
    shared = {"type": "MESOS", "volumes": [{"mode": "RW", "container_path": "mine", "source": {
        "type": "SANDBOX_PATH", "sandbox_path": {"type": "PARENT", "path": "data"}}}]}
    operate(scheduler, {"type": "LAUNCH_GROUP", "launch_group": {
        "executor": {"type": "DEFAULT", "executor_id": {"value": "pod"},
                     "framework_id": scheduler.id,
                     "resources": [scalar("cpus", 1), scalar("mem", 32), scalar("disk", 1),
                                   volume()]},
        "task_group": {"tasks": [make_task(offer, "t", "echo hi >mine/file", container=shared)]}}})
    scheduler.until("t", "TASK_FINISHED")
    assert (stocked.agents[0].work_dir / "volumes/roles/db/v/file").read_text() == "hi\n"


def test_feedback_is_repeated_until_it_is_acknowledged(cluster):
    first = Framework(cluster, **CAPABLE)
    operate(first, reserve(dynamic("cpus", 1), id={"value": "good"}),
            create(volume(), id={"value": "bad"}))
    good, bad = feedback(first), feedback(first)
    assert (good.state, good.converted_resources[0].reservations[0].role) == (
        mesos.OPERATION_FINISHED, "db")
    assert bad.state == mesos.OPERATION_ERROR and "what is left of the offer" in bad.message
    cluster.master.kill()
    cluster.master.start()
    second = Framework(cluster, id=first.id, **CAPABLE)
    assert feedback(second) == good
    second.call("RECONCILE_OPERATIONS", reconcile_operations={})
    assert feedback(second).operation_id.value == "good"
    second.call("ACKNOWLEDGE_OPERATION_STATUS", acknowledge_operation_status={
        "operation_id": good.operation_id, "uuid": good.uuid.value, "agent_id": good.agent_id})
    second.call("RECONCILE_OPERATIONS",
                reconcile_operations={"operations": [{"operation_id": good.operation_id}]})
    assert feedback(second).state == mesos.OPERATION_UNKNOWN


def test_a_framework_grows_shrinks_and_destroys(stocked):
    framework = Framework(stocked, **CAPABLE)
    for name, operation in {
            "GROW_VOLUME": {"volume": volume(), "addition": dynamic("disk", 50)},
            "SHRINK_VOLUME": {"volume": volume(150), "subtract": {"value": 140}},
            "DESTROY": {"volumes": [volume(10)]},
            "UNRESERVE": {"resources": [dynamic("disk", 500)]}}.items():
        operate(framework, {"type": name, name.lower(): operation, "id": {"value": name}})
        status = feedback(framework)
        assert status.state == mesos.OPERATION_FINISHED, status
    assert stocked.list("reservations") == []


def test_a_framework_of_the_old_format_sees_no_refined_reservation(cluster):
    cluster.ok("reserve", "node1", "eng", "cpus:3")
    cluster.ok("reserve", "node1", "eng/web", "cpus:1", "--from=eng")
    offer = Framework(cluster, role="eng/web").offer()
    assert {(r.role, r.HasField("reservation"), r.scalar.value) for r in offer.resources
            if r.name == "cpus"} == {("*", False, 1), ("eng", True, 2)}


def test_an_overfilled_volume_kills_its_task_and_can_be_cleaned_up(bare):
    bare.start_master()
    bare.start_agent(enforce_container_disk_quota="true", container_disk_watch_interval="20ms")
    bare.ok("reserve", "node1", "db", "disk:1")
    bare.ok("volume", "create", "node1", "db", "v", "--size=1")
    filler = use(bare, "fallocate -l 50M data/f; sleep 99")
    assert filler.code != 0
    assert "its volume 'v' has grown to 50M, and has a size of 1M" in filler.stderr
    cleaner, hold = bare.run_held("--role=db", "--volume=v")
    # The end of this one shows that the volume was measured under the cleaner.
    assert "asked for 1M" in bare.ctl("run", "--disk=1M", "--", "sh", "-c",
                                      "exec 3>f; rm f; head -c 2M /dev/zero >&3; sleep 99").stderr
    hold.release()
    assert cleaner.wait() == 0
    assert "has grown" in use(bare, "head -c 1M /dev/zero >>data/f; sleep 99").stderr
    assert use(bare, "rm data/f; echo small >data/f").code == 0


def test_a_task_that_overfills_a_volume_and_ends_at_once_fails(bare):
    bare.start_master()
    bare.start_agent(enforce_container_disk_quota="true")
    bare.ok("reserve", "node1", "db", "disk:1")
    bare.ok("volume", "create", "node1", "db", "v", "--size=1")
    with_volume = ("run", "--role=db", "--volume=v", "--", "sh", "-c")
    assert "'v' has grown to 50M" in bare.fails(*with_volume, "head -c 50M /dev/zero >v/x")
    bare.ok(*with_volume, "truncate -s 2M v/x")
    bare.ok(*with_volume, "rm v/x")
