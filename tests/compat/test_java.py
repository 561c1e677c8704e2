"""Small frameworks on Mesos's 1.11.0 jar."""
import json

from harness import free_port, wait_for


def test_a_framework_like_marathon_with_a_credential(stage, java):
    secrets = stage.cluster.path / "credentials"
    secrets.write_text(json.dumps({"credentials": [
        {"principal": "marathon", "secret": "s3cret", "user": "bob"}]}))
    cluster = stage.start(remote=True, master={"credentials": secrets})
    master = f"{cluster.host}:{cluster.port}"
    executor = " ".join(["id -un; exec", *(f"'{word}'" for word in stage.java), "EchoExecutor"])

    refused = java("LikeMarathon", master, "marathon", "guess", executor)
    assert refused.wait() == 3 and "its secret is wrong" in refused.stdout

    framework = java("LikeMarathon", master, "marathon", "s3cret\n", executor).says("running")
    [task] = cluster.list("tasks")
    assert task["user"] == "bob"
    agent = next(a for a in cluster.agents if a.options["hostname"] == task["hostname"])
    agent.kill()
    agent.start()
    assert (framework.wait(), framework.stdout) == (0, "1.11.0 1.11\nrunning\n")
    assert cluster.list("frameworks") == []


def test_v1_mesos(stage, java):
    cluster = stage.start()
    assert java("OverV1", f"localhost:{cluster.port}").wait() == 0
    assert cluster.ok("logs", "id") == "alice\n"
    wait_for(lambda: cluster.list("frameworks") == [])


def test_a_master_that_is_not_there_is_an_error_and_no_hang(java):
    lost = java("LikeMarathon", f"localhost:{free_port()}", "a", "b", "",
                MEZZO_CONNECT_TIMEOUT="1s")
    assert lost.wait() == 3 and "gave up after 1s" in lost.stdout and "refused" in lost.stdout
