"""The history of tasks and frameworks, which users share."""
import subprocess
from collections import Counter

from harness import wait_for
from test_logs import numbers


def test_the_user_with_the_most_entries_loses_one(private_machine, bare):
    bare.start_master(max_completed_tasks=20, max_completed_frameworks=4)
    bare.start_agent()
    bare.ok("run", "-n", 3, "--", "echo", "kept", user="bob")
    for _ in range(5):
        bare.ok("run", "-n", 10, "--", "true", user="alice")
    for _ in range(2):
        wait_for(lambda: Counter(task["user"] for task in bare.list("tasks", "--all")) ==
                 {"bob": 3, "alice": 17})
        assert Counter(each["user"] for each in bare.list("frameworks", "--all")) == {"bob": 1,
                                                                                      "alice": 3}
        assert bare.ok("logs", bare.list("tasks", "--all")[0]["id"], user="bob") == "kept\n"
        bare.master.kill()
        bare.master.start()
        wait_for(lambda: bare.list("agents")[0]["state"] == "connected")


def test_an_entry_that_is_being_read_stays(bare):
    bare.start_master(max_completed_tasks=2)
    bare.start_agent()
    bare.ok("run", "--", "seq", 1000000)
    logs = bare.start_ctl("logs", bare.list("tasks")[0]["id"], stdout=subprocess.PIPE)
    run = bare.start_ctl("run", "--", "seq", 1000000, stdout=subprocess.PIPE)
    for reader in (logs, run):
        assert reader.popen.stdout.read(2) == b"1\n"
    bare.ok("run", "-n", 10, "--", "true")
    for reader in (logs, run):
        assert (reader.popen.stdout.read().decode(), reader.wait()) == (numbers(2, 1000000), 0)
    bare.ok("run", "-n", 2, "--", "true")
    wait_for(lambda: [task["name"] for task in bare.list("tasks", "--all")] == ["true"] * 2)


def test_an_array_that_is_longer_than_the_history_loses_no_output(bare):
    bare.start_master(max_completed_tasks=1)
    bare.start_agent(resources="cpus:16;mem:4096")
    output = bare.ok("run", "-n", 200, "--", "printenv", "MEZZO_TASK_INDEX")
    assert sorted(map(int, output.split())) == list(range(200))
