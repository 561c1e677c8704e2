"""The lists, logs and kill."""
import os
import pty
import re

import pytest

from harness import ME, wait_for
from wire import Framework, make_task


def test_an_agents_resources_are_listed_and_kept_in_sqlite(bare):
    bare.start_master()
    bare.start_agent(attributes="rack:a;level:2", resources=(
        "cpus:8;mem:16384;disk:500;gpus:2;ports:[31000-31009, 40000-40001];"
        "licences:1.5;tags:{b,a}"))
    [agent] = bare.list("agents")
    assert agent["resources"] == {
        "cpus": 8, "mem": 16384, "disk": 500, "gpus": 2, "ports": "[31000-31009,40000-40001]",
        "licences": 1.5, "tags": "{a,b}"}
    assert agent["attributes"] == {"rack": "a", "level": 2, "images": "none"}
    assert agent["holds"] == []
    [row] = bare.master.query("SELECT hostname, cpus, mem, disk, gpus, ports, attributes, "
                              "resources FROM agents")
    assert row[:7] == ("node1", 8, 16384, 500, 2, "[31000-31009,40000-40001]",
                       "rack:a;level:2;images:none")
    assert row[7].endswith(";licences:1.5;tags:{a,b}")
    assert re.search(r"node1:\d+ +connected +0 +0/8 +0/16G +0/500M +0/2 +0/12 +licences:0/1.5",
                     bare.ok("agents"))


def test_resources_that_are_not_named_are_detected(bare):
    bare.start_master()
    bare.start_agent(resources="disk:0")
    found = bare.list("agents")[0]["resources"]
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") >> 20
    assert found == {"cpus": len(os.sched_getaffinity(0)), "disk": 0, "gpus": 0,
                     "mem": total - 1024 if total >= 2048 else total // 2, "ports": "[31000-32000]"}


def test_the_lists_agree_with_each_other(cluster):
    _, hold = cluster.run_held("--cpus=2", "--ports=1")
    idle = Framework(cluster, name="idle")
    offer = idle.offer()
    [agent], [listed], [busy, other] = (cluster.list(what) for what in
                                        ("agents", "offers", "frameworks"))
    assert (listed["id"], listed["framework_id"]) == (offer.id.value, other["id"])
    assert agent["offered"] == listed["resources"] and agent["used"] == hold.task["resources"]
    assert (busy["id"], busy["share"], busy["tasks"], busy["state"], busy["user"]) == (
        hold.task["framework_id"], 0.5, 1, "suppressed", ME)
    assert "on offer to a framework that has not answered" in cluster.ok("why", "--cpus=2")


@pytest.mark.parametrize("what", ["agents", "frameworks", "tasks", "offers"])
def test_tables_are_aligned(cluster, what):
    cluster.start_agent(hostname="a-much-longer-name.example.com")
    cluster.run_held("--name=long-name-of-a-task")
    cluster.run_held()
    idle = Framework(cluster)
    idle.offer()
    heading, *rows = cluster.ok(what).splitlines()
    starts = [match.start() for match in re.finditer(r"(?<=  )\S", heading)]
    assert len(rows) >= 2 and starts
    assert all(row[at - 2:at] == "  " and row[at] != " " for row in rows for at in starts)


def test_a_long_list_is_whole_and_the_history_is_capped(bare):
    bare.start_master(max_completed_tasks=1100, max_completed_frameworks=1)
    bare.start_agent(resources="cpus:64;mem:8192")
    bare.ok("run", "-n", "1200", "--", "true")
    bare.ok("run", "--", "true")
    assert len({task["id"] for task in bare.list("tasks")}) == 1100
    assert len(bare.list("frameworks", "--all")) == 1
    assert len(bare.ok("tasks").splitlines()) == 21
    assert len(bare.ok("tasks", "--all").splitlines()) == 1101
    wait_for(lambda: bare.master.query("SELECT count(*) FROM tasks") == [(1100,)])
    wait_for(lambda: bare.agents[0].query("SELECT count(*) FROM runs") == [(0,)])
    wait_for(lambda: not list((bare.agents[0].work_dir / "runs").iterdir()))


def test_users_text_stays_text(cluster):
    name = "evil\x1b[2J\nFORGED '; DROP TABLE tasks; --\u202e"
    framework = Framework(cluster, name=name)
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "t", f"true # {name[:9]}"))
    framework.until("t", "TASK_FINISHED")
    for text in (cluster.ok("frameworks"), cluster.ok("tasks"), cluster.master.process.stderr):
        assert "evil\\x1b[2J\\n" in text and "\x1b" not in text and "\u202e" not in text
    assert cluster.list("frameworks")[0]["name"] == name
    assert cluster.master.query("SELECT name FROM frameworks") == [(name,)]


def test_logs_show_what_is_there_or_follow_to_the_end(cluster):
    hold = cluster.hold()
    cluster.start_ctl("run", "sh", "-c", f"echo one; echo two >&2; {hold.script}")
    assert hold.pid
    task = cluster.list("tasks")[0]
    snapshot = cluster.ctl("logs", task["id"])
    assert (snapshot.code, snapshot.stdout, snapshot.stderr) == (0, "one\n", "two\n")
    follower = cluster.start_ctl("logs", "-f", task["run_id"]).says("one")
    cluster.master.kill()
    cluster.master.start()
    hold.release()
    assert (follower.wait(), follower.stdout) == (0, "one\nreleased\n")
    assert cluster.ok("logs", task["id"]) == "one\nreleased\n"


def test_logs_cannot_take_over_a_terminal(cluster):
    cluster.ok("run", "printf", r"\033[31mred\033[0m \033]0;title\007\377")
    task = cluster.list("tasks")[0]["id"]
    screen, terminal = pty.openpty()
    cluster.ok("logs", task, stdout=terminal)
    assert os.read(screen, 999) == b"\x1b[31mred\x1b[0m \\x1b]0;title\\x07\\xff"
    os.close(screen)
    os.close(terminal)


def test_a_task_id_that_two_frameworks_use_must_be_qualified(cluster):
    frameworks = []
    for _ in range(2):
        frameworks.append(Framework(cluster))
        frameworks[-1].run_held(cluster.hold(), "0", refuse=3600)
    assert "choose one with --framework" in cluster.fails("kill", "0")
    cluster.ok("kill", "0", f"--framework={frameworks[0].id.value}")
    frameworks[0].until("0", "TASK_KILLED")
    assert [task["state"] for task in cluster.list("tasks")] == ["TASK_KILLED", "TASK_RUNNING"]
    assert "has ended already" in cluster.fails("kill", cluster.list("tasks")[0]["run_id"])
    assert "there is no task 'x'" in cluster.fails("kill", "x")


@pytest.mark.parametrize("words, cause", [
    (["agnets"], "did you mean 'agents'"), (["cert"], "cert revoke"), (["kill"], "needs TASK"),
    (["agents", "extra"], "unexpected argument"), ([], "Commands:"),
])
def test_usage_errors(bare, words, cause):
    assert cause in bare.fails(*words, code=2)
