"""A task runs as the user who submitted it, and users keep to what is theirs."""
import pytest

from wire import Framework, make_task, mesos

pytestmark = pytest.mark.usefixtures("private_machine")


def test_a_task_has_exactly_its_users_ids_and_groups(cluster):
    lines = cluster.ok("run", "--", "cat", "/proc/self/status", user="alice").splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert status["Uid"] == status["Gid"] == ["61001"] * 4
    assert sorted(status["Groups"]) == ["61001", "61101", "61102", "61103"]
    assert int(status["CapPrm"][0], 16) == 0
    script = "echo $HOME $USER; stat -c %U:%G . stdout; touch mine"
    assert cluster.ok("run", "--", "sh", "-c", script, user="alice").split() == [
        "/home/alice", "alice", "alice:alice", "alice:alice"]


@pytest.mark.parametrize("other", ["bob", "toor"])
def test_a_user_cannot_ask_for_another(cluster, other):
    said = cluster.fails("run", f"--user={other}", "--", "id", user="alice")
    assert f"alice may not run tasks as {other}" in said
    assert cluster.list("tasks") == []


def test_a_command_cannot_name_another_user_either(cluster):
    framework = Framework(cluster, cluster.issue("alice"))
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t", command={"value": "id", "user": "bob"}))
    status = framework.update()
    assert (status.state, status.reason) == (mesos.TASK_ERROR, status.REASON_TASK_UNAUTHORIZED)
    assert "alice may not run tasks as bob" in status.message


def test_operators_may_name_any_user(bare):
    bare.start_master(operator_group="ops")
    bare.start_agent()
    assert bare.ok("run", "--user=bob", "--", "id", "-un") == "bob\n"
    assert bare.ok("run", "--user=bob", "--", "id", "-un", user="olga") == "bob\n"
    bare.ok("token", "create", user="olga")
    assert "is for operators" in bare.fails("token", "create", user="alice")


def test_a_user_missing_on_the_agent_is_named_with_the_host(cluster):
    said = cluster.fails("run", "--", "id", client_file=cluster.issue("zoe"))
    assert "the user 'zoe' does not exist" in said and "on node1" in said
    assert cluster.used() == 0


@pytest.mark.parametrize("master, agent, user, cause", [
    ("false", "true", "root", "started with --root_submissions"),
    ("false", "true", "toor", "has uid 0, and the master was not started with --root_submissions"),
    ("true", "false", "root", "has uid 0, and the agent was not started with --root_submissions"),
    ("true", "false", "toor", "has uid 0, and the agent was not started with --root_submissions"),
])
def test_uid_0_under_any_name_needs_both_daemons_consent(bare, master, agent, user, cause):
    bare.start_master(root_submissions=master)
    bare.start_agent(root_submissions=agent)
    assert cause in bare.fails("run", f"--user={user}", "--", "touch", bare.path / "ran")
    assert not (bare.path / "ran").exists()


def test_an_agent_without_root_runs_only_its_own_users_tasks(bare):
    bare.start_master()
    bare.start_agent(prefix=["setpriv", "--reuid=bob", "--regid=bob", "--init-groups"])
    assert bare.ok("run", "--", "id", "-un", user="bob") == "bob\n"
    assert "cannot run tasks as 'alice'" in bare.fails("run", "--", "id", user="alice")


def test_a_user_controls_and_reads_only_their_own(cluster):
    run, hold = cluster.run_held(user="alice")
    task = hold.task["id"]
    assert "belongs to alice" in cluster.fails("kill", task, user="bob")
    assert "belongs to alice" in cluster.fails("logs", task, user="bob")
    assert "command" not in cluster.list("tasks", user="bob")[0]
    assert "command" in cluster.list("tasks", user="alice")[0]
    thief = Framework(cluster, cluster.issue("bob"), id={"value": hold.task["framework_id"]})
    assert "belongs to alice" in thief.error
    cluster.ok("kill", task, user="alice")
    run.wait()
    assert "killed by user alice" in run.stderr


@pytest.mark.parametrize("swap", ["ln -sf {secret} stdout", "rm stdout; mkfifo stdout"])
def test_output_is_read_only_from_a_plain_file(cluster, swap):
    secret = cluster.path / "secret"
    secret.write_text("root's own")
    secret.chmod(0o600)
    cluster.ok("run", "--", "sh", "-c", swap.format(secret=secret), user="alice")
    assert "not a plain file" in cluster.fails("logs", cluster.list("tasks")[0]["id"], user="alice")


def test_output_is_read_with_its_users_rights(cluster):
    cluster.ok("run", "--", "true", user="alice")
    task = cluster.list("tasks")[0]
    stdout = cluster.agents[0].work_dir / "sandboxes" / task["run_id"] / "stdout"
    stdout.unlink()
    stdout.write_text("root's own")
    stdout.chmod(0o640)
    assert "Permission denied" in cluster.fails("logs", task["id"], user="alice")


def test_secrets_on_disk_are_for_the_daemons_alone(cluster):
    for path in ("master/master.db", "master/master.db-wal", "master/tls/ca.key",
                 "master/tls/master.key", "node1/agent.db", "node1/tls/agent.pem"):
        assert (cluster.path / path).stat().st_mode & 0o077 == 0, path
