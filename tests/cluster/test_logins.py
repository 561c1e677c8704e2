"""Native callers without a client file: on the master's host, with a secret, or inside a task."""
import json
import os
import signal
from pathlib import Path

import pytest

from conftest import SOURCE
from harness import ME, is_alive, wait_for
from test_access import basic
from test_installation import build_against, prefix  # noqa: F401
from web import Scheduler
from wire import Framework, make_task

REMEDY = "masterctl cert issue"
VARIABLE = "MEZZO_TASK_CREDENTIAL"


@pytest.fixture
def remote(private_machine, bare):
    bare.start_remote_master()
    bare.start_agent()
    return bare


def by_address(cluster, *words, **options):
    return cluster.spawn("masterctl", f"--master={cluster.host}:{cluster.port}", *words, **options)


def credential_of(hold):
    """As an assignment for `env`, with the text that the task's file holds."""
    variables = Path(f"/proc/{hold.pid}/environ").read_text().split("\0")
    [path] = [each.partition("=")[2] for each in variables if each.startswith(VARIABLE + "=")]
    return f"{VARIABLE}={Path(path).read_text().strip()}"


def as_task(cluster, hold, *words):
    process = cluster.spawn("env", credential_of(hold), "masterctl", *words, user="bob")
    process.code = process.wait()
    return process


def test_on_the_master_s_host_an_address_leads_to_the_socket(cluster):
    run = by_address(cluster, "run", "--", "id", "-un")
    assert (run.wait(), run.stdout) == (0, f"{ME}\n")


def test_a_master_that_another_user_runs_is_not_trusted(private_machine, bare):
    master = bare.new_master(socket=bare.path / "master/socket")
    master.work_dir.mkdir()
    master.work_dir.chmod(0o777)
    master.prefix = ["setpriv", "--reuid=bob", "--regid=bob", "--init-groups"]
    master.start(work_dir=master.work_dir / "own")
    result = by_address(bare, "agents", user="alice")
    assert result.wait() == 1 and "run by another user" in result.stderr


def test_on_another_host_the_remedy_is_named(remote):
    result = by_address(remote, "agents", user="alice")
    assert result.wait() == 1 and REMEDY in result.stderr


def test_a_task_acts_as_its_user_from_any_node(remote):
    script = "masterctl run -- id -un; masterctl token create"
    result = remote.ctl("run", "--user=alice", f"--env=PATH={os.environ['PATH']}", "--",
                        "sh", "-c", script)
    assert result.stdout == "alice\n" and "is for operators" in result.stderr


def test_a_task_s_credential_ends_with_it_and_outlasts_the_master(remote):
    run, hold = remote.run_held("--user=alice")
    credential = credential_of(hold)

    def borrow(*words, credential=credential):
        return remote.spawn("env", credential, "masterctl", *words, user="bob")
    remote.master.kill()
    remote.master.start()
    inner = remote.hold()
    borrowed = borrow("run", "--", "sh", "-c", f"id -un; {inner.script}").says("alice")
    forged = borrow("agents", credential=credential.replace(":", ":0", 1))
    assert forged.wait() == 1 and REMEDY in forged.stderr

    hold.release()
    assert run.wait() == 0
    assert borrowed.wait() == 1 and "has ended" in borrowed.stderr
    late = borrow("agents")
    assert late.wait() == 1 and "has ended" in late.stderr
    secret = credential.partition(":")[2].partition("@")[0]
    assert all(secret not in daemon.process.stderr for daemon in (remote.master, *remote.agents))


def test_revoking_a_user_ends_the_credentials_of_her_tasks(remote):
    pem = remote.issue("alice")
    _, hold = remote.run_held(client_file=pem)
    credential = credential_of(hold)
    assert remote.spawn("env", credential, "masterctl", "agents", user="bob").wait() == 0
    remote.ok("cert", "revoke", "alice")
    remote.master.kill()
    remote.master.start()
    late = remote.spawn("env", credential, "masterctl", "agents", user="bob")
    assert late.wait() == 1 and "was revoked" in late.stderr


def test_the_environment_has_only_the_path_of_a_private_file(remote):
    hold = remote.hold()
    run = remote.start_ctl("run", "--user=carol", "--", "sh", "-c", f"env; {hold.script}")
    secret = credential_of(hold).partition(":")[2].partition("@")[0]
    [path] = (remote.agents[0].work_dir / "credentials").iterdir()
    run.says(f"{VARIABLE}={path}")
    assert len(secret) == 64 and secret not in run.stdout
    thief = remote.spawn("env", f"{VARIABLE}={path}", "masterctl", "run", "--", "id", user="dave")
    assert thief.wait() == 1 and "cannot be read" in thief.stderr
    hold.release()
    assert run.wait() == 0 and not path.exists()


def test_a_task_manages_only_what_it_started(remote):
    _, other = remote.run_held("--user=alice", client_file=remote.issue("alice"))
    _, hold = remote.run_held("--user=alice", client_file=remote.issue("alice"))
    child = remote.hold()
    inner = remote.spawn("env", credential_of(hold), "masterctl", "run", "--", "sh", "-c",
                         child.script, user="bob")
    assert child.pid
    remote.master.kill()
    remote.master.start()
    wait_for(lambda: remote.list("agents")[0]["state"] == "connected")
    for task in (hold.task, other.task):
        for words in (("teardown", task["framework_id"]), ("kill", task["id"]),
                      ("logs", task["id"]),
                      ("blacklist", "add", "node1", f"--framework={task['framework_id']}")):
            refused = as_task(remote, hold, *words)
            assert refused.code == 1 and "only the work that it started" in refused.stderr
    listed = json.loads(as_task(remote, hold, "tasks", "--json").stdout)
    assert [bool(task.get("command")) for task in listed] == [False, False, True]
    assert as_task(remote, other, "kill", listed[2]["id"]).code == 1
    assert as_task(remote, hold, "kill", listed[2]["id"]).code == 0
    assert inner.wait() != 0 and is_alive(hold.pid) and is_alive(other.pid)


def test_only_the_task_that_started_a_framework_or_its_successor_may_take_it_over(
        private_machine, cluster, prefix):  # noqa: F811
    program = build_against(prefix, SOURCE / "tests/cluster/returning_framework.c")
    parent = Framework(cluster, pem=cluster.issue("alice"), user="alice")
    first, second = cluster.hold(), cluster.hold()
    parent.run_held(first, "first")
    parent.run_held(second, "second", refuse=3600)
    parent.call("SUPPRESS")
    _, stranger = cluster.run_held("--user=alice")

    def subscribe(hold, *framework_id):
        process = cluster.spawn("env", credential_of(hold), "ASAN_OPTIONS=detect_leaks=0", program,
                                *framework_id, user="bob")
        process.wait()
        return process.stdout.strip()
    assert "only the work that it started" in subscribe(first, parent.id.value)
    child = subscribe(first)
    assert subscribe(first, child) == child
    for hold in (second, stranger):
        assert "only the work that it started" in subscribe(hold, child)
    first.release()
    parent.until("first", "TASK_FINISHED")
    assert "only the work that it started" in subscribe(stranger, child)
    assert subscribe(second, child) == child


def test_work_that_a_task_starts_inherits_the_expiry_of_its_access(remote):
    pem = remote.issue("alice", "--for=6s")
    outer, inner = remote.hold(), remote.hold()
    remote.start_ctl("run", "--", "sh", "-c", outer.script, client_file=pem)
    remote.spawn("env", credential_of(outer), "masterctl", "run", "--", "sh", "-c", inner.script,
                 user="bob")
    credentials = [credential_of(outer), credential_of(inner)]
    assert as_task(remote, inner, "agents").code == 0
    remote.master.kill()
    remote.master.start()
    for credential in credentials:
        def is_refused():
            process = remote.spawn("env", credential, "masterctl", "agents", user="bob")
            return process.wait() == 1 and "access that expired" in process.stderr
        wait_for(is_refused)


def test_removing_a_principal_ends_its_connections_and_its_tasks_credentials(bare):
    path = bare.path / "credentials"
    path.touch(0o600)
    path.write_text("alice first-secret\ncarol second-secret\n")
    bare.start_master(credentials=path)
    bare.start_agent()
    schedulers, holds = {}, {}
    for pair in ("alice:first-secret", "carol:second-secret"):
        name = pair.partition(":")[0]
        schedulers[name] = Scheduler(bare, headers=basic(pair), failover_timeout=3600, name=name)
        holds[name] = bare.hold()
        offer = schedulers[name].offer()
        schedulers[name].launch(offer, make_task(offer, name, holds[name].script), refuse=3600)
        assert as_task(bare, holds[name], "agents").code == 0
    path.write_text("carol second-secret\n")
    bare.master.process.send(signal.SIGHUP)
    wait_for(lambda: {each["name"]: each["state"] for each in bare.list("frameworks")}
             ["alice"] == "disconnected")
    refused = as_task(bare, holds["alice"], "agents")
    assert "no longer in the master's --credentials" in refused.stderr
    assert as_task(bare, holds["carol"], "agents").code == 0 and is_alive(holds["alice"].pid)


def test_task_credentials_can_be_turned_off(bare):
    bare.start_master(task_credentials="false")
    bare.start_agent()
    assert "CREDENTIAL" not in bare.ok("run", "--", "env")
