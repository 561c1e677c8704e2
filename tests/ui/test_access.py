"""The keyboard alone, and both colour schemes."""
import re

from selenium.webdriver import Keys

from browser import section
from harness import wait_for
from wire import Framework

# For each piece of text: its colour, and the backgrounds behind it from the front to the back.
LAYERS = """
const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
const paint = colours => {
    for (const colour of colours) {
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
    }
    return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
};
const behind = e => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
return [...document.querySelectorAll("body *")]
    .filter(e => e.checkVisibility() && (e.matches(".legend i") ||
                 [...e.childNodes].some(node => node.nodeType === 3 && node.data.trim())))
    .map(e => [e.outerHTML.slice(0, 80), paint([getComputedStyle(e).color]), paint(behind(e))]);
"""


def luminance(colour):
    linear = [c / 255 / 12.92 if c <= 10 else ((c / 255 + .055) / 1.055) ** 2.4 for c in colour]
    return sum(weight * part for weight, part in zip((.2126, .7152, .0722), linear))


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + .05) / (darker + .05)


def scheme_of(page):
    [colour] = page.each("body", "getComputedStyle(e).backgroundColor")
    return "dark" if luminance(map(int, re.findall(r"\d+", colour))) < .5 else "light"


def test_keys_find_a_task_and_open_it(cluster, page):
    framework = Framework(cluster)
    for name in ("pear", "apple-t1", "apple-t2"):
        framework.run_held(cluster.hold(), name, prelude=f"echo I am {name}; ")
    page.open(cluster).press("/", "apple-t")
    page.lists("Tasks", ["apple-t2", "apple-t1"])
    assert scheme_of(page) == "light" and page.text("#pulse") == "Live"
    page.press(Keys.ENTER, "j", "j", "k")
    assert page.focus == "apple-t2"

    framework.run_held(cluster.hold(), "apple-t3")
    page.lists("Tasks", ["apple-t3", "apple-t2", "apple-t1"])
    assert page.focus == "apple-t2"
    page.press(Keys.ENTER)
    page.shows("I am apple-t2", ".output")
    page.driver.back()
    page.lists("Tasks", ["apple-t3", "apple-t2", "apple-t1"])


def test_keys_reach_every_view_and_the_help(cluster, page):
    page.open(cluster).press(Keys.TAB)
    assert page.focus == "Skip to the content"
    for key, title in zip("23451", ("Nodes", "Frameworks", "Tasks", "Blacklist", "Overview")):
        page.press(key)
        assert page.text("[aria-current=page]") == title and page.text("h1").startswith(title)
    page.press("?", "2")
    assert "Next or previous row" in page.text("dialog[open]") and page.text("h1") == "Overview"
    page.press(Keys.ESCAPE)
    assert not page.each("dialog[open]")


def test_keys_move_over_the_map_and_a_chart(cluster, page):
    cluster.start_agent()
    page.open(cluster)
    cluster.run_held("--cpus=4")
    page.shows("50%", section("CPUs over time"))
    page.press(*[Keys.TAB] * 16)
    assert page.focus == "CPUs over time"
    page.press(Keys.HOME)
    assert page.each(".figure")[0] == "0%"
    page.press(*[Keys.TAB] * 4)
    assert page.focus.startswith("Map of 2 nodes")
    assert page.text(".readout").startswith("node1:")
    page.press(Keys.RIGHT, Keys.RIGHT, Keys.DOWN)
    assert page.text(".readout").startswith("node2:")
    page.press(Keys.ENTER)
    page.shows("node2 connected", "h1")


def test_a_paused_page_asks_nothing(cluster, page):
    # With its pauses cut to nothing, a page that went on would ask while the agent starts.
    page.open(cluster).js("""const real = setTimeout;
                             window.setTimeout = (run, ms) => real(run, ms < 5000 ? 0 : ms)""")
    page.press("p")
    page.shows("Paused", "#pulse")
    asked = len(page.requested())
    cluster.start_agent()
    assert len(page.requested()) == asked and "1 of 1 node" in page.text()
    page.press("p")
    page.shows("2 of 2 nodes")


def test_the_scheme_is_the_systems_until_the_reader_chooses(cluster, page):
    page.open(cluster).press("p")
    page.shows("Paused", "#pulse")
    light = page.map_colours()[0]
    page.prefer("dark")
    wait_for(lambda: page.map_colours()[0] == page.swatch("load0") != light, "a dark map")
    assert scheme_of(page) == "dark"
    page.press("t")
    assert scheme_of(page) == "light" and page.map_colours()[0] == light
    assert scheme_of(page.reload()) == "light"
    page.click("#theme")
    assert scheme_of(page) == "dark"


def test_all_text_has_the_contrast_that_wcag_aa_asks(cluster, page):
    cluster.run_held()
    cluster.ctl("run", "--", "sh", "-c", "echo out; echo err >&2; false")
    cluster.start_agent()
    cluster.start_agent().kill()
    cluster.ok("blacklist", "add", "node2")
    failed = cluster.list("tasks", "--all")[-1]["run_id"]
    page.open(cluster)
    for view in ("overview", "nodes", "frameworks", "tasks", "blacklist", f"task?run={failed}"):
        page.go(view)
        wait_for(lambda: page.each("tbody tr, .stderr"), view)
        for scheme in ("light", "dark"):
            page.prefer(scheme)
            pieces = page.js(LAYERS)
            assert scheme_of(page) == scheme and len(pieces) > 15
            assert [name for name, *colours in pieces if contrast(*colours) < 4.5] == []
