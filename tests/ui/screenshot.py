"""`make screenshot`: runs two minutes of work on real agents, and writes docs/web-page.png.

The agents declare more than this machine has, and the tasks sleep. With SCREENSHOTS=DIR, every view
is also written there, in light and in dark.
"""
import math
import os
import random
import time
from pathlib import Path

from browser import section
from harness import wait_for
from wire import UNDER_WAY, Event, Framework, make_task, scalar

SECONDS = 120
LIFETIME = (6, 20)
DOCS = Path(__file__).resolve().parents[2] / "docs"
PLAIN, WITH_GPUS = "cpus:32;mem:131072;disk:900000", "cpus:48;mem:262144;disk:1800000;gpus:4"
LOG = ("echo 'reading 48 partitions'; for i in 1 2 3 4 5 6; do echo \"batch $i of 48 done\"; done; "
       "echo 'ValueError: no column named price' >&2; exit 1")
MISTAKES = [LOG, "kill -SEGV $$", "exit 2", "render-frames --scene 12", "exit 1"]

# Name, user, role, task name, cpus, GiB of memory, GPUs, and how many it wants as time goes by.
JOBS = [
    ("model-training", "olga", "research", "epoch", 8, 48, 2, lambda t: 4 + 12 * min(t * 1.6, 1)),
    ("spark-etl", "alice", "analytics", "stage", 8, 20, 0, lambda t: 48 - 40 * math.cos(t * 13.4)),
    ("storefront", "bob", "web", "api", 2, 12, 0, lambda t: 40 + 30 * t),
    ("nightly-builds", "bob", "ci", "build", 6, 8, 0, lambda t: 18 + 14 * math.sin(t * 20)),
    ("genome-align", "olga", "research", "shard", 2, 40, 0, lambda t: 4 + 24 * (t > .35)),
]


class Job(Framework):
    def __init__(self, cluster, name, user, role, stem, cpus, gib, gpus, wanted):
        super().__init__(cluster, name=name, user=user, role=role, suppressed_roles=[role],
                         capabilities=[{"type": "GPU_RESOURCES"}] if gpus else [])
        self.stem, self.wanted, self.live, self.launched = stem, wanted, [], 0
        self.size = {"cpus": cpus, "mem": gib * 1024, "disk": gib * 5000, "gpus": gpus}

    def take_all(self, kind):
        events = self.pending(kind)
        self.unread = [frame for frame in self.unread if frame.event.event.type != kind]
        return events

    def start(self, offer, script):
        self.launched += 1
        resources = [scalar(name, value) for name, value in self.size.items() if value]
        task = make_task(offer, f"{self.stem}-{self.launched}", script, resources=resources)
        self.launch(offer, task)
        return task.task_id

    def offers_that_fit(self):
        self.call("REVIVE")
        offers = [offer for event in self.take_all(Event.OFFERS) for offer in event.offers.offers]
        self.call("SUPPRESS")
        random.shuffle(offers)
        return offers, [offer for offer in offers if all(
            sum(item.scalar.value for item in offer.resources if item.name == name) >= value
            for name, value in self.size.items())]

    def step(self, progress, mistake=None):
        for event in self.take_all(Event.UPDATE):
            status = event.update.status
            if status.uuid:
                self.acknowledge(status)
            if status.state not in UNDER_WAY and status.task_id in self.live:
                self.live.remove(status.task_id)
        offers, fitting = self.offers_that_fit()
        if mistake and fitting:
            self.start(fitting.pop(), mistake)
        while fitting and len(self.live) < int(self.wanted(progress)):
            self.live.append(self.start(fitting.pop(), f"exec sleep {random.randint(*LIFETIME)}"))
        self.call("DECLINE", decline={"offer_ids": [offer.id for offer in offers],
                                      "filters": {"refuse_seconds": 0}})


def start(cluster):
    cluster.start_master(cluster="orion", hostname="localhost")
    token = cluster.token()
    hosts = [(f"gpu{n:02}", WITH_GPUS) for n in range(1, 11)]
    hosts += [(f"node{n:02}", PLAIN) for n in range(1, 41)]
    for hostname, resources in hosts:
        cluster.start_agent(hostname=hostname, resources=resources, join_token=token)
    return [Job(cluster, *job) for job in JOBS]


def save_every_view(page, cluster, directory):
    failed = next(task for task in cluster.list("tasks", "--all") if task["command"] == LOG)
    views = ["overview", "nodes", "frameworks", "tasks", "blacklist", "node?agent=gpu01",
             f"task?run={failed['run_id']}", f"framework?id={failed['framework_id']}"]
    for view in views:
        page.go(view)
        wait_for(lambda: page.each("tbody tr, .output span"), view)
        for scheme in ("light", "dark"):
            page.prefer(scheme)
            page.driver.execute_async_script("requestAnimationFrame(arguments[0])")
            page.driver.save_screenshot(f"{directory}/{view.partition('?')[0]}-{scheme}.png")


def test_take_the_screenshot(private_machine, bare, page):
    random.seed(1)
    jobs, mistakes = start(bare), list(MISTAKES)
    page.prefer("dark")
    page.resize(1400, 1020)
    page.open(bare)
    bare.ok("weight", "web", "2")
    bare.ok("drain", "node31", "--reason=kernel upgrade")
    bare.ok("blacklist", "add", "node17", "--for=4h", "--reason=memory errors on DIMM B2")
    began = time.monotonic()
    while (progress := (time.monotonic() - began) / SECONDS) < 1:
        is_due = mistakes and progress > 1.1 - len(mistakes) / 5
        unlucky = jobs[len(mistakes) - 1] if is_due else None
        for job in jobs:
            job.step(progress, mistakes.pop() if job is unlucky else None)
        time.sleep(0.5)
    assert page.rows("Latest failures") and page.each(section("GPUs over time"))
    page.driver.save_screenshot(str(DOCS / "web-page.png"))
    assert (DOCS / "web-page.png").stat().st_size < 300_000
    if "SCREENSHOTS" in os.environ:
        save_every_view(page, bare, os.environ["SCREENSHOTS"])
