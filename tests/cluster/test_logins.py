"""Native callers without a client file: on the master's host, with a secret, or inside a task."""
import os

import pytest

from harness import ME

REMEDY = "masterctl cert issue"


@pytest.fixture
def remote(private_machine, bare):
    bare.start_remote_master()
    bare.start_agent()
    return bare


def by_address(cluster, *words, **options):
    return cluster.spawn("masterctl", f"--master={cluster.host}:{cluster.port}", *words, **options)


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
    variables = open(f"/proc/{hold.pid}/environ").read().split("\0")
    credential = next(v for v in variables if v.startswith("MEZZO_TASK_CREDENTIAL="))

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
    credential = next(v for v in open(f"/proc/{hold.pid}/environ").read().split("\0")
                      if v.startswith("MEZZO_TASK_CREDENTIAL="))
    assert remote.spawn("env", credential, "masterctl", "agents", user="bob").wait() == 0
    remote.ok("cert", "revoke", "alice")
    remote.master.kill()
    remote.master.start()
    late = remote.spawn("env", credential, "masterctl", "agents", user="bob")
    assert late.wait() == 1 and "was revoked" in late.stderr


def test_task_credentials_can_be_turned_off(bare):
    bare.start_master(task_credentials="false")
    bare.start_agent()
    assert "CREDENTIAL" not in bare.ok("run", "--", "env")
