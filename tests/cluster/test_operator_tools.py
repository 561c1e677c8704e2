"""masterctl status, doctor, events, backup and restore, and the filters of lists."""
import json
import shutil
import sqlite3
import time
from contextlib import closing

from harness import ME, wait_for
from operators import seed_tasks
from wire import Connection, Frame, dial_tls, scalar

HOSTILE = "\x1b[2Jwipe\nline"


def test_status_shows_capacity_use_and_trouble(bare):
    bare.start_master(cluster="prod")
    assert "There is no agent" in bare.ok("status")
    bare.start_agent()
    bare.run_held()
    bare.ctl("run", "--", "false")
    screen = bare.ok("status")
    for text in ("prod: mezzo", "#####...............  25%", "1 running", "1 failed", "No trouble"):
        assert text in screen
    bare.ok("blacklist", "add", "node1", f"--reason={HOSTILE}")
    screen = bare.ok("status")
    assert "1 agent is blacklisted: node1" in screen and "\x1b" not in screen
    status = bare.list("status")
    assert (status["used"]["cpus"], status["agents"]) == (1, [{"state": "blacklisted", "count": 1}])


def problems(cluster, *options, **how):
    result = cluster.ctl("doctor", "--json", *options, **how)
    found = {check["check"]: check["message"] for check in json.loads(result.stdout)
             if not check["ok"]}
    assert result.code == bool(found)
    return found


def test_doctor_finds_each_kind_of_fault(private_machine, bare):
    bare.start_master()
    bare.start_agent(hostname="localhost")
    assert problems(bare) == {}
    assert bare.ok("doctor").count("ok ") == 9
    assert problems(bare, "--user=nobody-here") == {"user": "localhost has no user nobody-here"}
    pem = bare.issue("alice", "--for=1h")
    assert "your client file" in problems(bare, client_file=pem)["certificates"]
    bare.start_agent(hostname="lost.invalid").kill()
    wait_for(lambda: bare.list("agents", "--state=disconnected"))
    found = problems(bare)
    assert found["hostnames"] == "lost.invalid does not resolve"
    assert "is disconnected" in found["agents"] and "the user alice" in found["certificates"]
    bare.master.stop()
    assert "master.sock" in bare.fails("doctor")


def test_doctor_finds_an_agent_with_another_clock_and_version(private_machine, bare):
    bare.start_master()
    real = bare.start_agent(hostname="localhost")
    real.kill()
    agent = Connection(dial_tls(bare.port, next(real.work_dir.rglob("*.pem"))))
    agent.ask(registration={"software": "mezzo 0.0.1", "agent": {
        "hostname": "localhost", "port": real.options["port"], "resources": [scalar("cpus", 1)]}})
    doctor = bare.start_ctl("doctor")
    question = agent.take(lambda frame: frame.HasField("examine"))
    agent.send(Frame(request=question.request, examination={"time": time.time() + 600}))
    assert doctor.wait() == 1
    assert "localhost is mezzo 0.0.1" in doctor.stdout and "ahead" in doctor.stdout


def test_events_are_followed_across_a_restart(cluster):
    following = cluster.start_ctl("events", "-f").says("agent_joined")
    cluster.ok("blacklist", "add", "node1", f"--reason={HOSTILE}")
    cluster.fails("drain", "unknown")
    following.says("blacklist_add")
    cluster.master.kill()
    cluster.master.start()
    cluster.ok("weight", "eng", "2")
    following.says("set_roles")
    assert following.stdout.count("blacklist_add") == 1 and "\x1b" not in following.stdout
    assert [(event["user"], event["action"]) for event in cluster.list("events", "--audit")] == [
        (ME, "create_token"), (ME, "blacklist_add"), (ME, "set_roles")]


def test_users_see_neither_tokens_nor_certificates_being_made(private_machine, cluster):
    cluster.ok("drain", "node1")
    assert [event["action"] for event in cluster.list("events", "--audit", user="bob")] == ["drain"]
    assert "operators" in cluster.fails("backup", cluster.path / "copy", user="bob")
    assert not list(cluster.path.glob("copy*"))


def test_lists_are_filtered_and_paged(cluster):
    seed_tasks(cluster, 5000)
    cluster.ctl("run", "--", "sh", "-c", "exit 7 # needle")

    def ids(*options):
        return [task["id"] for task in cluster.list("tasks", *options)]

    [failed] = ids("--state=failed")
    assert ids("--search=NEEDLE") == ids("--host=NODE1", f"--user={ME}") == [failed]
    assert len(ids("--framework=old")) == 5000
    assert ids("--limit=2") == ["old4999", failed]
    assert ids("--limit=600", "--page=2")[-2:] == ["old4399", "old4400"]
    assert ids("--limit=5000", "--page=3") == []
    assert cluster.list("agents", "--state=unreachable") == []
    assert "--limit" in cluster.fails("tasks", "--page=2", code=2)


def test_a_backup_of_a_busy_master_is_restored(cluster):
    seed_tasks(cluster, 10000)
    run, hold = cluster.run_held()
    cluster.ok("blacklist", "add", "other", "--for=forever")
    cluster.ok("weight", "eng", "3")
    busy = cluster.start_ctl("run", "-n", "100", "--", "true")
    copy = cluster.path / "copy.db"
    cluster.ok("backup", copy)
    assert busy.wait() == 0 and copy.stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(copy)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert "exists" in cluster.fails("backup", copy, code=2)

    restore = ("restore", f"--work_dir={cluster.master.work_dir}")
    assert "stop the master first" in cluster.fails(*restore, copy)
    cluster.ok("weight", "eng", "9")
    cluster.master.kill()
    cut = shutil.copy(copy, cluster.path / "cut.db")
    with open(cut, "r+b") as file:
        file.truncate(100000)
    assert "cut short" in cluster.fails(*restore, cut)
    assert "not a Mezzo master's" in cluster.fails(*restore, __file__)
    cluster.ok(*restore, copy)
    cluster.master.start()
    assert cluster.list("roles", "--search=eng")[0]["weight"] == 3
    assert cluster.list("blacklist", "list")[0]["hostname"] == "other"
    assert len(cluster.list("tasks", "--framework=old")) == 10000
    hold.release()
    assert run.wait() == 0
