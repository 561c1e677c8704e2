"""`make check-sim`: shows that the simulator can fail. Each bug goes into a copy of the tree."""
import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = os.environ.get("MEZZO_TEST_BUILD", "build")
MOST_SEEDS, BATCH = 500, 10

# The file, what it says, and what it says with the bug.
BUGS = {
    "the acknowledgement of an end is lost": (
        "master/core/cluster/status_updates.c",
        "peer_confirm(master, agent, frame, (struct confirmation){ .may_be_overtaken = true });",
        "return;"),
    "resources are freed twice": (
        "master/core/alloc/usage.c",
        "change_sums(master, task, RELEASE);",
        "change_sums(master, task, RELEASE);"
        "resources_subtract(&task->agent->used, &task->resources);"),
    "a task starts before it is stored": (
        "agent/core/statuses.c",
        "list_append(&node->waiting_runs, &run->waiting_link);",
        "statuses_note_stored(run); run_proceed(node, run);"),
    "a task of an unreachable agent is called unstarted": (
        "master/core/cluster/agent_removal.c",
        ".state = TASK_LOST,", ".state = TASK_LOST, .never_started = true,"),
    "a leader ignores its lease": (
        "master/core/master.c", "now.monotonic_ms >= master->lease_ends_ms", "false"),
    "an old database goes unnoticed": (
        "master/core/cluster/stamps.c", "registration->stamp > agent->stamp", "false"),
    "a copy of an agent is admitted": (
        "master/core/cluster/clones.c", "agent->peer->pongs >= waiting->ping", "false"),
    "libmezzo does not reconcile": (
        "common/libmezzo/driver.c", "    catch_up(driver);", ""),
}


def first_failure(sim):
    for seed in range(1, MOST_SEEDS, BATCH):
        environment = {**os.environ, "MEZZO_SIM_FROM": str(seed), "MEZZO_SIM_SEEDS": str(BATCH)}
        output = subprocess.run([sim], env=environment, capture_output=True, text=True).stdout
        # A crash, which Check marks with E, would not show that an invariant is looking.
        for line in output.splitlines():
            if ":F:" in line:
                return line


@pytest.mark.parametrize("file, right, wrong", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(tmp_path, file, right, wrong):
    (tmp_path / BUILD).mkdir(parents=True)
    parts = "Makefile proto common master agent tools tests etc docs".split()
    subprocess.run(["cp", "-a", "--parents", *parts, f"{BUILD}/obj", f"{BUILD}/include", tmp_path],
                   cwd=SOURCE, check=True)
    text = (tmp_path / file).read_text()
    assert text.count(right) == 1, "the code has changed; plant this bug anew"
    (tmp_path / file).write_text(text.replace(right, wrong))
    subprocess.run(["make", "-s", f"BUILD={BUILD}", "WARNINGS=-w", f"{BUILD}/tests/sim"],
                   cwd=tmp_path, check=True, env={**os.environ, "MAKEFLAGS": ""})
    failure = first_failure(tmp_path / BUILD / "tests/sim")
    print(failure)
    assert failure, f"{MOST_SEEDS} seeds passed"
