"""Shows that the checks of the tree can fail. Each fault goes into a copy of it."""
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
BUILD = SOURCE / os.environ.get("MEZZO_TEST_BUILD", "build")


@pytest.fixture
def tree(tmp_path):
    for part in ("common", "master", "agent", "tools", "tests/lint"):
        shutil.copytree(SOURCE / part, tmp_path / part)
    return tmp_path


def check(tree, additions, script, *arguments):
    for name, text in additions.items():
        (tree / name).parent.mkdir(exist_ok=True)
        with open(tree / name, "a") as file:
            print(text, file=file)
    result = subprocess.run([sys.executable, f"tests/lint/{script}", *arguments], cwd=tree,
                            capture_output=True, text=True)
    assert result.returncode == 1
    return result.stdout + result.stderr


FAULTS = {
    "does not allow for master/core/alloc":
        {"master/core/alloc/quota.c": '#include "master/core/cluster/tasks.h"'},
    "does not allow for agent/core": {"agent/core/node.c": '#include "common/loop/loop.h"'},
    "is internal to master/core/alloc":
        {"master/core/query/status.c": '#include "master/core/alloc/drf.h"'},
    "9 modules form a cycle":
        {f"tools/local/m{i}.h": f'#include "tools/local/m{(i + 1) % 9}.h"' for i in range(9)},
    "tools/local has 28 .c files": {f"tools/local/m{i}.c": "" for i in range(26)},
    "tools/new must have": {"tools/new/main.c": ""},
    "tools/b is on no earlier line": {"tests/lint/layers.txt": "tools/a: tools/b\ntools/b:"},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_in_the_layers_is_named(tree, message):
    assert message in check(tree, FAULTS[message], "layers.py")


def test_a_second_writer_is_named(tree):
    code = "void f(struct task *t) { t->row.vacated = true; list_remove(&t->agent_link); }"
    output = check(tree, {"master/core/calls/kill.c": code}, "writers.py",
                   "cc", "-D_GNU_SOURCE", "-I.", "-isystem", BUILD / "include")
    assert output.count("error:") == 2 and "vacated" in output and "list_remove" in output
