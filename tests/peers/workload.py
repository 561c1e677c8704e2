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
           "one task, start to exit, ms", "tasks per second", "cpu taken by anything else, %"]


def of_each_process(file, harness=False):
    for path in Path("/proc").glob(f"[0-9]*/{file}"):
        if harness or int(path.parent.name) not in (1, os.getpid()):
            with suppress(OSError):
                yield path.read_text()


def proportional_mib():
    return sum(int(line.split()[1]) for text in of_each_process("smaps_rollup")
               for line in text.splitlines() if line.startswith("Pss:")) / 1024


def sleepers():
    return list(of_each_process("comm")).count("sleep\n")


def ticks():
    """Those that the machine has spent on other things than this namespace, and all."""
    machine = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    ours = sum(int(word) for text in of_each_process("stat", harness=True)
               for word in text.rpartition(")")[2].split()[11:15])
    return sum(machine) - sum(machine[3:5]) - ours, sum(machine)


def seconds(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


def one_task_ms(manager):
    # At a random moment, so as not to keep step with one of its timers.
    time.sleep(random.uniform(0.1, 1.1))
    return 1000 * seconds(manager.run_one)


def measure(manager):
    before = ticks()
    manager.start()
    assert all(address.startswith("0100007F:") for address in listening()), listening()
    time.sleep(SETTLING_TIME)
    idle = proportional_mib()
    cancel = manager.start_sleepers(SLEEPERS)
    wait_for(lambda: sleepers() == SLEEPERS, "the tasks to start", 0.2)
    time.sleep(SETTLING_TIME)
    per_task = (proportional_mib() - idle) / SLEEPERS
    cancel()
    wait_for(lambda: not sleepers(), "the tasks to end", 0.2)
    latency = statistics.median(one_task_ms(manager) for _ in range(SINGLE_TASKS))
    rate = manager.ARRAY / seconds(manager.run_array, manager.ARRAY)
    others, total = (now - then for then, now in zip(before, ticks()))
    return dict(zip(FIGURES, [idle, per_task, latency, rate, max(100 * others / total, 0)]))
