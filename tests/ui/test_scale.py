"""A real master whose database holds 10,000 agents that have yet to return."""
import os
import sqlite3
import statistics
from contextlib import closing

from selenium.webdriver import Keys

from harness import process_fields, wait_for
from wire import mesos, scalar

AGENTS = 10000

OPEN_AND_DRAW = """
const [address, done] = arguments, main = document.querySelector("main");
new MutationObserver((_, observer) => {
    if (!main.ariaBusy) {
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(done));
    }
}).observe(main, { attributeFilter: ["aria-busy"] });
location.hash = address;
"""


def seed(master):
    resources = [scalar("cpus", 32), scalar("mem", 131072)]
    rows = [(f"agent-{n}", f"host{n}.example", mesos.AgentInfo(
        hostname=f"host{n}.example", port=5051, resources=resources,
        id={"value": f"agent-{n}"}).SerializeToString()) for n in range(AGENTS, 0, -1)]
    with closing(sqlite3.connect(master.work_dir / "master.db")) as db, db:
        db.executemany("INSERT INTO agents (id, hostname, port, registered_ms, info) "
                       "VALUES (?, ?, 5051, 1, ?)", rows)


def processor_ms(page, master):
    """Of the page's thread, and of the master. Unlike the clock, a busy machine leaves it alone."""
    metrics = page.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    ticks = sum(map(int, process_fields(master.process.pid)[11:13]))
    return (1000 * next(item["value"] for item in metrics if item["name"] == "TaskDuration"),
            1000 * ticks / os.sysconf("SC_CLK_TCK"))


def cost_of_opening(page, master, view):
    before = processor_ms(page, master)
    page.driver.execute_async_script(OPEN_AND_DRAW, f"#/{view}")
    return [round(now - then) for now, then in zip(processor_ms(page, master), before)]


def test_ten_thousand_agents(bare, page):
    bare.start_master().stop()
    seed(bare.master)
    bare.master.start()
    page.open(bare).shows("of 10,000 nodes")
    page.shows("10,000 disconnected", ".legend")
    assert page.each("canvas", "e.clientHeight")[0] < 300

    page.press("p")
    page.shows("Paused", "#pulse")
    page.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
    costs = [cost_of_opening(page, bare.master, view) for view in ("nodes", "overview", "nodes")]
    print(f"processor milliseconds to open a view, in the page and in the master: {costs}")
    assert all(statistics.median(side) < 500 for side in zip(*costs))
    assert len(page.each("*")) < 2000

    page.js("document.querySelector('canvas').focus()")
    page.press(Keys.END, Keys.LEFT)
    assert page.text(".readout").startswith("host9999.example:5051")
    page.press("/", "host7777.")
    page.lists("Trouble first, then the busiest", ["host7777.example"])
    page.press(Keys.ENTER, Keys.ENTER)
    wait_for(lambda: page.text("h1") == "host7777.example disconnected", "the node")
