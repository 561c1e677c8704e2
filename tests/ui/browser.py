"""Headless Chromium, and the page as a reader sees it."""
import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service

from harness import wait_for

QUIET = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-dev-shm-usage", "--hide-scrollbars")


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for argument in QUIET + (("--no-sandbox",) if os.geteuid() == 0 else ()):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def section(title):
    return f'section[aria-label="{title}"]'


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.origins = set()
        self.requests = []
        self.prefer("light")
        self.resize(1400, 900)

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def open(self, cluster, view=""):
        return self.visit(f"http://127.0.0.1:{cluster.port}/", view)

    def visit(self, url, view=""):
        self.origins.add("/".join(url.split("/")[:3]) + "/")
        self.driver.get(url + (view and f"#/{view}"))
        return self.settle()

    def go(self, view):
        """As by a link, without loading the page again."""
        self.driver.execute_async_script("""addEventListener("hashchange", () => arguments[1]());
                                            location.hash = arguments[0]""", f"#/{view}")
        return self.settle()

    def reload(self):
        self.driver.refresh()
        return self.settle()

    def settle(self):
        self.shows("Live", "body:not(:has([aria-busy])) #pulse")
        return self

    def js(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression="e.innerText"):
        return self.js("return [...document.querySelectorAll(arguments[0])]"
                       f".map(e => {expression})", selector)

    def text(self, selector="main"):
        return "\n".join(self.each(selector))

    def shows(self, text, selector="main"):
        try:
            wait_for(lambda: text in self.text(selector))
        except AssertionError:
            raise AssertionError(f"no {text!r} in {selector}: {self.text('body')[:3000]}") from None

    def rows(self, title):
        return self.each(f"{section(title)} tbody tr", "[...e.cells].map(cell => cell.innerText)")

    def lists(self, title, names):
        """Waits until those are the first cells of that table, and returns its rows."""
        def listed():
            rows = self.rows(title)
            return [row[0] for row in rows] == names and [rows]
        return wait_for(listed, f"{names} under {title}")[0]

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def click(self, selector):
        wait_for(lambda: self.each(selector), selector)
        self.driver.find_element("css selector", selector).click()

    def point_at_map(self, x, y):
        [box] = self.each("canvas", "e.getBoundingClientRect()")
        chain = ActionChains(self.driver, duration=0)
        chain.w3c_actions.pointer_action.move_to_location(int(box["x"] + x), int(box["y"] + y))
        return chain

    @property
    def focus(self):
        return self.js("const e = document.activeElement; return e.ariaLabel || e.innerText")

    def map_colours(self):
        """Along the middle of the map's first row, in order and without repeats."""
        pixels = self.js("""const canvas = document.querySelector("canvas");
            return [...canvas.getContext("2d").getImageData(0, 21, canvas.width, 1).data]""")
        found = [tuple(pixels[i:i + 3]) for i in range(0, len(pixels), 4) if pixels[i + 3] == 255]
        return [f"rgb{colour}" for colour in dict.fromkeys(found)]

    def swatch(self, name):
        return self.each(f".legend i.{name}", "getComputedStyle(e).backgroundColor")[0]

    def requested(self):
        """Every request that the browser has made for the page."""
        for entry in self.driver.get_log("performance"):
            message = json.loads(entry["message"])["message"]
            if message["method"] == "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"])
        return self.requests

    def close(self):
        """Fails if the page threw, broke its own policy, or asked anything of another origin."""
        self.driver.get("about:blank")
        errors = [entry["message"] for entry in self.driver.get_log("browser")
                  if entry["level"] == "SEVERE" and entry["source"] != "network"]
        urls = [request["url"] for request in self.requested()]
        assert errors == []
        assert [url for url in urls if not url.startswith(("about:", *self.origins))] == []
