"""The work that every manager is given. It runs in a PID namespace of its own."""
import os
import random
import statistics
import time
from contextlib import suppress
from pathlib import Path

from managers import listening, wait_for

SLEEPERS, SINGLE_TASKS, SETTLING_TIME = 50, 15, 3
FIGURES = ["idle daemons, MiB proportional", "each running task, MiB proportional",
           "one task, start to exit, ms", "tasks per second", "the machine's load at the start, %"]


def of_each_process(file):
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        if int(path.parent.name) not in (1, os.getpid()):
            with suppress(OSError):
                yield path.read_text()


def proportional_mib():
    return sum(int(line.split()[1]) for text in of_each_process("smaps_rollup")
               for line in text.splitlines() if line.startswith("Pss:")) / 1024


def sleepers():
    return list(of_each_process("comm")).count("sleep\n")


def busy_percent(duration):
    def ticks():
        counts = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
        return sum(counts[3:5]), sum(counts)
    before = ticks()
    time.sleep(duration)
    idle, total = (now - then for then, now in zip(before, ticks()))
    return 100 - 100 * idle / total


def seconds(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


def one_task_ms(manager):
    # At a random moment, so as not to keep step with one of its timers.
    time.sleep(random.uniform(0.1, 1.1))
    return 1000 * seconds(manager.run_one)


def measure(manager):
    manager.start()
    assert all(address.startswith("0100007F:") for address in listening()), listening()
    busy = busy_percent(SETTLING_TIME)
    idle = proportional_mib()
    cancel = manager.start_sleepers(SLEEPERS)
    wait_for(lambda: sleepers() == SLEEPERS, "the tasks to start", 0.2)
    time.sleep(SETTLING_TIME)
    per_task = (proportional_mib() - idle) / SLEEPERS
    cancel()
    wait_for(lambda: not sleepers(), "the tasks to end", 0.2)
    latency = statistics.median(one_task_ms(manager) for _ in range(SINGLE_TASKS))
    rate = manager.ARRAY / seconds(manager.run_array, manager.ARRAY)
    return dict(zip(FIGURES, [idle, per_task, latency, rate, busy]))
