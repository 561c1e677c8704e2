"""Names and output from users stay text, in the page and on the terminal."""
from urllib.parse import urlencode

from browser import section
from harness import wait_for
from wire import Framework, make_task

MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1</script>&lt;'
HOSTILE, AS_SHOWN = MARKUP + "\x1b[2J\u202e", MARKUP + r"\x1b[2J\u202e"


def test_markup_and_controls_are_shown_and_never_obeyed(bare, page):
    bare.start_master(cluster=MARKUP)
    bare.start_agent()
    framework = Framework(bare, name=HOSTILE)
    offer = framework.offer()
    script = f"echo '{HOSTILE}'; echo '{HOSTILE}' >&2; printf 'bad \\377 \\0'; exit 1"
    framework.launch(offer, make_task(offer, HOSTILE, script, task_id={"value": "<i>&run=x#"}))
    framework.until("<i>&run=x#", "TASK_FAILED")
    bare.ok("blacklist", "add", "node1", f"--reason={HOSTILE}")
    [task] = bare.list("tasks", "--all")

    places = {
        "overview": [".troubles", *map(section, ("Largest shares", "Latest failures", "Events"))],
        "frameworks": ["tbody"],
        "blacklist": ["tbody"],
        "node?agent=node1": [".troubles", "tbody"],
        f"framework?id={framework.id.value}": ["h1", "tbody"],
        f"tasks?{urlencode({'search': MARKUP})}": ["tbody"],
        f"tasks?{urlencode({'role': HOSTILE})}": ["h1"],
        f"task?{urlencode({'run': HOSTILE})}": ["#problem"],
        f"task?run={task['run_id']}": ["h1", ".facts", ".stdout", ".stderr"],
    }
    page.open(bare)
    for view, selectors in places.items():
        page.go(view)
        for selector in selectors:
            page.shows(AS_SHOWN, selector)
        assert len(page.each("img, script")) == 2 and page.driver.title == f"{MARKUP} · Mezzo"
        assert not {"\x1b", "\u202e"} & set(page.text("body"))
    page.shows("bad \ufffd \\x00", ".output")

    for words in (["frameworks"], ["tasks", "--all"], ["task", task["run_id"]], ["agents"],
                  ["blacklist", "list"]):
        text = bare.ok(*words)
        assert '"><img' in text and not {"\x1b", "\u202e"} & set(text), words


def test_a_long_name_does_not_widen_the_page_even_on_a_phone(cluster, page):
    framework = Framework(cluster, name="W" * 250)
    offer = framework.offer()
    framework.launch(offer, make_task(offer, "W" * 200, f"echo {'W' * 5000}; false"))
    framework.until("W" * 200, "TASK_FAILED")
    [task] = cluster.list("tasks", "--all")
    page.open(cluster)
    for view in ("overview", "frameworks", "tasks", f"task?run={task['run_id']}"):
        page.go(view).shows("WWW")
        for width in (390, 1400):
            page.resize(width, 800)
            wait_for(lambda: page.js("return document.documentElement.scrollWidth") == width,
                     f"{view} to fit {width}")
