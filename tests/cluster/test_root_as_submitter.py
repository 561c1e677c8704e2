"""Many clients name root by default. For a caller who may not be root, that means the submitter."""
import pytest

from web import Scheduler, dial
from wire import Framework, make_task, mesos

pytestmark = pytest.mark.usefixtures("private_machine")
SAID = "runs as {} in place of root"


def run_id_command(cluster, framework, name, **command):
    """Returns the first status's message, and the user that the task really had."""
    offer = framework.offer()
    framework.launch(offer, make_task(offer, name, command={"value": "id -un", **command}))
    first = framework.update(name)
    last = framework.until(name, "TASK_FINISHED")
    assert "root" not in last.message
    return first.message, cluster.ok("logs", name).strip()


def test_a_framework_that_names_root_runs_as_its_submitter_and_is_told_so(cluster):
    scheduler = Scheduler(cluster, connect=lambda: dial(cluster.port, user="carol"), user="root",
                          failover_timeout=600)
    message, user = run_id_command(cluster, scheduler, "t")
    assert SAID.format("carol") in message and user == "carol"
    cluster.master.process.says(SAID.format("carol"))
    info = {"id": scheduler.id, "user": "root", "name": "renamed", "failover_timeout": 600}
    updated = scheduler.attempt("UPDATE_FRAMEWORK", update_framework={"framework_info": info})
    assert updated.status == 200

    cluster.master.kill()
    cluster.master.start()
    assert "carol (in place of root)" in cluster.ok("frameworks", user="dave")
    [shown] = cluster.list("frameworks")
    assert (shown["name"], shown["user"], shown["named_root"]) == ("renamed", "carol", True)
    again = Scheduler(cluster, connect=lambda: dial(cluster.port, user="carol"), user="root",
                      id=scheduler.id)
    assert run_id_command(cluster, again, "u")[1] == "carol"


def test_a_command_that_names_root_runs_as_its_frameworks_user(cluster):
    framework = Framework(cluster, cluster.issue("carol"))
    message, user = run_id_command(cluster, framework, "t", user="root")
    assert SAID.format("carol") in message and user == "carol"
    cluster.master.process.says("root means the submitter task=t")
    assert run_id_command(cluster, framework, "u") == ("", "carol")
    assert "in place of root" not in cluster.ok("frameworks")


def test_masterctl_says_whom_root_means(cluster):
    run = cluster.ctl("run", "--user=root", "--", "id", "-un", user="dave")
    assert (run.code, run.stdout) == (0, "dave\n") and SAID.format("dave") in run.stderr


def test_allowing_root_gives_it_to_operators_only(bare):
    bare.start_master(root_submissions="true", operator_group="ops")
    bare.start_agent(root_submissions="true")
    for caller, user in (("olga", "root"), ("carol", "carol")):
        assert bare.ok("run", "--user=root", "--", "id", "-un", user=caller) == f"{user}\n"


def test_an_acl_that_refuses_the_submitter_too_is_obeyed(bare):
    bare.start_master(acls='{"run_tasks": [{"principals": {"type": "ANY"}, '
                           '"users": {"type": "NONE"}}]}')
    error = Framework(bare, bare.issue("carol"), user="root").error
    assert "means the submitter" in error and "carol" in error


def test_another_name_in_a_command_is_still_refused(cluster):
    framework = Framework(cluster, cluster.issue("carol"), user="root")
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t", command={"value": "id", "user": "dave"}))
    status = framework.update()
    assert status.state == mesos.TASK_ERROR and "carol may not run tasks as dave" in status.message
