"""What each view shows, and that it follows the cluster without a reload."""
import re
import signal

from browser import section
from harness import ME, wait_for
from wire import Framework, make_task, scalar


def run(framework, name, script, end):
    offer = framework.offer()
    framework.launch(offer, make_task(offer, name, script))
    framework.until(name, end)


def open_task(page, cluster, task):
    return page.open(cluster, f"task?run={task['run_id']}")


def test_each_resource_has_a_chart_that_follows_its_use(bare, page):
    bare.start_master()
    bare.start_agent(resources="cpus:4;mem:1024;disk:1000;licences:10")
    page.open(bare)
    assert page.each(".chart h2") == ["CPUs", "Memory", "Disk", "licences"]
    Framework(bare).run_held(bare.hold(), resources=[scalar("cpus", 3), scalar("mem", 512),
                                                     scalar("licences", 1)])
    wait_for(lambda: page.each(".chart .figure") == ["75%", "50%", "0%", "10%"], "the figures")
    page.shows("1 running")
    [line] = page.each(f"{section('CPUs over time')} .use", "e.getAttribute('d')")
    assert line.startswith("M0,1000L") and "L1000,250" in line


def test_a_new_page_has_the_masters_history(cluster, page):
    _, hold = cluster.run_held("--cpus=2")
    framework = Framework(cluster)
    wait_for(lambda: any(sample.used for sample in framework.ask(
        read_status={"history_seconds": 60}).status.history), "a sample")
    hold.release()
    cluster.wait_until_idle()
    page.open(cluster).shows("0 of 4", section("CPUs over time"))
    assert ",500L" in page.each(f"{section('CPUs over time')} .use", "e.getAttribute('d')")[0]


def test_the_map_colours_nodes_by_load_and_state(cluster, page):
    cluster.run_held("--cpus=4")
    for name in ("node10", "node2", "node3"):
        cluster.start_agent(hostname=name)
    page.open(cluster, "nodes")
    assert page.map_colours()[0] == page.swatch("load5") != page.swatch("load0")
    cluster.ok("blacklist", "add", "node3")
    cluster.agents[1].kill()
    page.shows("1 blacklisted\n1 disconnected", ".legend")
    shades = [page.swatch(name) for name in ("load5", "load0", "blacklisted", "disconnected")]
    assert [colour for colour in page.map_colours() if colour in shades] == shades
    rows = page.lists("Trouble first, then the busiest", ["node10", "node3", "node1", "node2"])
    assert rows[2][2:] == ["ready", "100%"]

    page.point_at_map(30, 20).click().perform()
    page.shows("4 of 4", section("Resources"))
    assert page.text("h1") == "node1 connected" and len(page.rows("Tasks")) == 1


def test_frameworks_and_roles_show_their_shares(cluster, page):
    cluster.ok("weight", "web", "2.5")
    cluster.ok("quota", "set", "web", "--limit=cpus:3;gpus:0")
    page.open(cluster, "frameworks").shows("No framework matches")
    for name, role, cpus in (("small", "batch", 1), ("large", "web", 3)):
        framework = Framework(cluster, name=name, role=role)
        framework.run_held(cluster.hold(), cpus=cpus, refuse=1000)
    wait_for(lambda: [(row[0], row[3], row[4]) for row in page.rows("Frameworks")] ==
             [("large", "web", "75%"), ("small", "batch", "25%")], "the shares")
    web, batch = wait_for(lambda: (rows := page.rows("Roles"))[0][1] == "75%" and rows[:2])
    assert (web[0], web[2], web[6], batch[:2]) == ("web", "2.5", "3 cpus, 0 gpus", ["batch", "25%"])
    page.click("tbody a")
    page.shows("1 agent: ", section("Why it does not get more"))
    page.lists("Tasks", ["held"])


def test_tasks_can_be_searched_and_each_failure_has_its_reason(cluster, page):
    framework = Framework(cluster)
    run(framework, "fine", "true", "TASK_FINISHED")
    run(framework, "exits", "exit 3", "TASK_FAILED")
    run(framework, "crashes", "kill -SEGV $$", "TASK_FAILED")
    page.open(cluster).lists("Latest failures", ["crashes", "exits"])
    rows = page.go("tasks").lists("Tasks", ["crashes", "exits", "fine"])
    assert "Segmentation fault" in rows[0][4] and "status 3" in rows[1][4] and rows[2][4] == ""
    page.click("option[value=failed]")
    page.lists("Tasks", ["crashes", "exits"])
    page.click("input")
    page.press("SEGMENT")
    page.lists("Tasks", ["crashes"])
    page.reload().lists("Tasks", ["crashes"])
    assert page.each("input, select", "e.value") == ["SEGMENT", "failed"]


def test_a_long_list_comes_in_parts(cluster, page):
    cluster.ok("run", "-n", "120", "--cpus=0.1", "--mem=32M", "--quiet", "--", "true")
    page.open(cluster, "tasks")
    assert len(page.rows("Tasks")) == 100
    page.click("button.more")
    wait_for(lambda: len(page.rows("Tasks")) == 120, "the rest")
    assert page.each("button.more", "e.hidden") == [True]


def test_a_task_has_a_timeline_and_its_output_is_followed(cluster, page):
    pause, framework = cluster.hold(), Framework(cluster)
    # The pause falls inside the three bytes of a euro sign.
    run(framework, "held", f"printf 'one \\342\\202'; ({pause.script}) >/dev/null; "
                           "printf '\\254\\n'; echo two >&2; sleep 100", "TASK_RUNNING")
    assert pause.pid
    [task] = cluster.list("tasks")
    open_task(page, cluster, task).shows("Following", section("Output"))
    assert page.text(".output") == "one "
    assert page.each(".timeline b") == ["Launched", "Started", "Still running"]
    pause.release()
    page.shows("one €\ntwo", ".output")
    assert page.text(".output .stderr") == "two\n"

    cluster.ok("kill", "held")
    page.shows("Complete", section("Output"))
    page.shows("Killed", ".timeline")
    assert page.each(".timeline b") == ["Launched", "Started", "Kill requested", "Killed"]
    assert ME in page.each(".timeline li")[2]


def test_only_the_end_of_a_long_output_is_kept(cluster, page):
    run(Framework(cluster), "chatty", "seq 500000", "TASK_FINISHED")
    open_task(page, cluster, cluster.list("tasks", "--all")[0]).shows("Complete", section("Output"))
    page.shows("Only the end is shown")
    [text] = page.each(".output", "e.textContent")
    assert text.endswith("499999\n500000\n") and len(text) < 500000
    assert page.each(".output", "e.scrollHeight - e.scrollTop - e.clientHeight")[0] < 2


def test_the_page_and_the_output_outlast_the_master(cluster, page):
    _, hold = cluster.run_held()
    open_task(page, cluster, hold.task).shows("Following")
    cluster.master.kill()
    page.shows("cannot be reached", "#problem")
    assert page.text("#pulse") == "Offline" and "Still running" in page.text()
    cluster.master.start()
    hold.release()
    page.shows("released", ".output")
    page.shows("Finished", ".timeline")
    assert page.text("#pulse") == "Live" and page.text("#problem") == ""


def test_a_master_that_hangs_is_not_taken_for_live(cluster, page):
    page.open(cluster)
    cluster.master.process.send(signal.SIGSTOP)
    page.shows("slow to answer", "#problem")
    cluster.master.process.send(signal.SIGCONT)
    page.shows("Live", "#pulse")


def test_a_stale_link_says_what_is_missing(cluster, page):
    page.open(cluster, "task?run=bygone").shows("bygone", "#problem")
    page.go("node?agent=nowhere").shows("nowhere", "#problem")
    page.go("framework?id=unheard").shows("knows no framework unheard")
    page.go("constructor").shows("1 of 1 node ready")


def test_the_blacklist_has_evidence_and_counts_down(bare, page):
    bare.start_master()
    bare.start_agent(executor_environment_variables='{"BAD": "1"}')
    bare.start_agent()
    page.open(bare, "blacklist").shows("No host is listed")
    bare.start_ctl("run", "-n", "5000", "--retries=99", "--", "sh", "-c",
                   '[ -z "$BAD" ] && sleep 0.3')
    [row] = page.lists("Listed now", ["node1"])
    [entry] = bare.list("blacklist", "list")
    assert "in a row" in entry["evidence"] and entry["evidence"] in row[3]
    assert row[2] == "the master" and re.fullmatch(r"1m|\d+s", row[5])
    wait_for(lambda: page.rows("Listed now")[0][5] != row[5], "the time left to change")

    bare.ok("blacklist", "add", "node9", "--for=forever", "--reason=no fan")
    row, _ = page.lists("Listed now", ["node9", "node1"])
    assert (row[1], row[2], row[3], row[5]) == ("the cluster", ME, "no fan", "forever")
    bare.ok("blacklist", "remove", "node9")
    assert page.lists("Listed before", ["node9"])[0][4] == f"removed by {ME}"
