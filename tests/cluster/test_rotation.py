"""Taking back join tokens, and replacing the CA."""
import hashlib
import json
import os
import shutil
import signal

from harness import ME, is_alive, wait_for
from test_identity import Pair, refused_agent
from web import Http, dial
from wire import Framework, make_task


def rotate(cluster, step, *options, **how):
    answer = json.loads(cluster.ok("ca", "rotate", step, "--json", *options, **how))
    return {"to_do": [], "agents": [], "users": [], **answer}


def finish(cluster, **how):
    wait_for(lambda: cluster.ctl("ca", "rotate", "finish", **how).code == 0, "the last step")


def start_caller(cluster):
    """Starts a task. The result has it call the master with its credential, and gives the code.
    The task outlives its scheduler, whose own connection is not the subject."""
    hold, result = cluster.hold(), cluster.path / f"result{len(cluster.holds)}"
    framework = Framework(cluster, failover_timeout=600)
    offer = framework.offer()
    framework.launch(offer, make_task(
        offer, "caller",
        f"({hold.script}); PATH={os.environ['PATH']} masterctl agents; echo $? >{result}"))
    assert hold.pid
    framework.close()

    def call():
        wait_for(lambda: all(agent["state"] == "connected" for agent in cluster.list("agents")))
        hold.release()
        return int(wait_for(lambda: result.exists() and result.read_text(), "the call"))
    return call


def restart(master):
    master.kill()
    master.start()


def test_a_token_is_listed_and_revoked_without_its_secret(cluster):
    kept, by_id, whole = (cluster.token(f"--hostname=node{n}") for n in (2, 3, 4))
    ids = {token.get("hostname"): token["id"] for token in cluster.list("token", "list")}
    assert ids["node3"] == hashlib.sha256(by_id.encode()).hexdigest()[:12]
    shown = cluster.ok("token", "list") + cluster.ok("token", "list", "--json")
    cluster.ok("token", "revoke", ids["node3"])
    cluster.ok("token", "revoke", whole)
    assert "no such join token" in cluster.fails("token", "revoke", whole)
    shown += cluster.fails("token", "revoke", whole[:-1], code=2)
    restart(cluster.master)
    cluster.start_agent(join_token=kept)
    for token in (by_id, whole):
        assert "was revoked" in refused_agent(cluster, join_token=token)
    assert [(token.get("hostname"), token["creator"], token["state"])
            for token in cluster.list("token", "list")] == [(None, ME, "valid"),
                                                            ("node2", ME, "valid")]
    events = [event for event in cluster.list("events") if event["action"] == "revoke_token"]
    assert [json.loads(event["detail"])["id"] for event in events] == [ids["node3"], ids["node4"]]
    shown += cluster.ok("events") + cluster.master.process.stderr
    assert not any(token[-40:-1] in shown for token in (kept, by_id, whole))


def test_tokens_and_the_ca_are_for_operators(cluster):
    pem = cluster.issue("bob")
    for words in ("token list", "token revoke 0123456789ab", "ca rotate begin", "ca rotate status"):
        assert "operators" in cluster.fails(*words.split(), client_file=pem)


def test_a_rotation_keeps_agents_connected_and_retires_the_old_certificates(cluster):
    agent, old, token = cluster.agents[0], cluster.issue(ME, "--operator"), cluster.token()
    cluster.issue("bob")
    run, hold = cluster.run_held()
    assert "no rotation has begun" in cluster.fails("ca", "rotate", "switch")
    assert rotate(cluster, "begin")["users"] == [f"operator {ME}", "user bob"]
    assert "not switched" in cluster.fails("ca", "rotate", "finish", "--force")
    assert "user bob" in cluster.ok("ca", "rotate", "switch")
    new = cluster.issue(ME, "--operator")
    wait_for(lambda: not rotate(cluster, "status")["agents"], "the agent's renewal")
    assert rotate(cluster, "status")["users"] == ["user bob"]

    def agent_serves(pem):
        return Http(dial(agent.options["port"], pem=pem)).get("/state").status == 200
    for pem in (old, new):
        cluster.ok("agents", client_file=pem)
        assert agent_serves(pem)
    cluster.start_agent(join_token=token)
    cluster.start_agent()
    cut_off = cluster.start_ctl("events", "--follow", client_file=old).says("rotate_ca")
    finish(cluster, client_file=old)

    assert cut_off.wait() == 1
    assert "not trusted" in cluster.fails("agents", client_file=old)
    wait_for(lambda: not agent_serves(old), "the agent to refuse the old CA")
    assert agent_serves(new)
    certificates = cluster.list("cert", "list", client_file=new)
    assert sorted(one["name"] for one in certificates if "revoked" not in one) == sorted(
        ["node1", "node2", "node3", ME])
    assert {one["revoked"] for one in certificates if one.get("ca") == "retired"} == {
        "when its CA was retired"}
    assert [one["state"] for one in cluster.list("token", "list")] == [
        "CA retired", "CA retired", "valid"]
    assert all(one.process.stderr.count("registered with") == 1 for one in cluster.agents)
    assert is_alive(hold.pid)
    restart(cluster.master)
    agent.kill()
    agent.start()
    hold.release()
    assert run.wait() == 0


def test_a_task_s_credential_outlasts_rotations_and_restarts(private_machine, bare):
    master = bare.start_remote_master()
    bare.start_agent()
    calls = [start_caller(bare)]
    for _ in range(2):
        for step in ("begin", "switch"):
            rotate(bare, step)
            restart(master)
        calls.append(start_caller(bare))
        finish(bare)
        restart(master)
    assert [call() for call in calls] == [0, 0, 0]


def test_an_absent_agent_is_locked_out_only_by_force(cluster):
    agent = cluster.agents[0]
    run, hold = cluster.run_held()
    agent.kill()
    rotate(cluster, "begin")
    assert rotate(cluster, "switch")["agents"] == [f"node1:{agent.options['port']} is away"]
    assert "would lock out 1 of the agents: node1" in cluster.fails("ca", "rotate", "finish")
    assert "--join_token" in rotate(cluster, "finish", "--force")["to_do"][0]
    agent.launch().says("not trusted")
    agent.kill()
    agent.start(join_token=cluster.token())
    assert rotate(cluster, "status")["agents"] == []
    hold.release()
    assert run.wait() == 0


def test_a_run_with_an_old_certificate_holds_the_last_step_up(cluster):
    run, hold = cluster.run_held(client_file=cluster.issue(ME))
    rotate(cluster, "begin")
    assert rotate(cluster, "switch")["frameworks"] == [f"{hold.task['framework_id']} of {ME}"]
    wait_for(lambda: "1 of the frameworks" in cluster.fails("ca", "rotate", "finish"))
    hold.release()
    assert run.wait() == 0
    finish(cluster)


def test_an_agent_that_cannot_store_its_certificate_has_not_moved(cluster):
    agent = cluster.agents[0]
    path = agent.work_dir / "tls/agent.pem"
    path.unlink()
    path.mkdir()
    rotate(cluster, "begin")
    rotate(cluster, "switch")
    agent.process.says("certificate not renewed")
    assert "has not renewed" in cluster.fails("ca", "rotate", "finish")


def test_a_crash_among_the_files_is_mended_and_the_old_ca_is_not_served_again(cluster):
    master, tls = cluster.master, cluster.master.work_dir / "tls"
    rotate(cluster, "begin")
    rotate(cluster, "switch")
    before = shutil.copytree(tls, cluster.path / "before")
    finish(cluster)
    master.kill()
    shutil.rmtree(tls)
    shutil.copytree(before, tls, ignore=shutil.ignore_patterns("next-*"))
    assert master.launch().says("has only the old one").wait() == 1
    shutil.copytree(before, tls, dirs_exist_ok=True)
    shutil.copy(tls / "next-ca.key", tls / "ca.key")
    master.start().process.says("agent registered")
    assert (tls / "ca.pem").read_text() == (before / "next-ca.pem").read_text()
    assert not list(tls.glob("next-*"))


def test_a_sites_own_ca_is_replaced_by_another_of_the_sites(bare):
    root = Pair(ca=True)
    old, new = Pair(issuer=root, ca=True), Pair(issuer=root, ca=True)
    ca_file = old.save(bare.path / "ca.pem")
    own = Pair("localhost", old).save(bare.path / "own.pem")
    master = bare.start_master(ca_file=ca_file, ca_key_file=ca_file, cert_file=own, key_file=own)
    bare.start_agent(master=f"localhost:{bare.port}")
    assert "next-ca.pem" in bare.fails("ca", "rotate", "begin")
    for ca in (Pair("not-a-ca", root), new):
        for name in ("next-ca.pem", "next-ca.key"):
            ca.save(master.work_dir / "tls" / name)
        result = bare.ctl("ca", "rotate", "begin")
        assert result.code == 0 if ca is new else "cannot serve as a CA" in result.stderr
    rotate(bare, "switch")
    finish(bare)
    pem = Pair(f"mezzo:user:{ME}", new).save(bare.path / "user.pem", new)
    master.process.send(signal.SIGHUP).says("--ca_file names a retired CA")
    restart(master)
    bare.ok("run", f"--master=localhost:{bare.port}", "--", "true", client_file=pem)
    new.save(ca_file)
    Pair("localhost", new).save(own)
    restart(master)
    assert "retired" not in master.process.says("agent registered").stderr


def test_status_names_a_rotation_until_it_is_finished(cluster):
    for step in ("begin", "switch"):
        rotate(cluster, step)
        assert "The old CA is still accepted" in cluster.ctl("status").stdout
    finish(cluster)
    assert "The old CA" not in cluster.ctl("status").stdout
