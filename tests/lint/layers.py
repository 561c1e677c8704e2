"""Checks the includes of the product's C files against layers.txt, and the shape of the tree.

Usage: layers.py [ROOT]. It prints each fault, and exits with 1 if there is any.
"""

import collections
import re
import sys
from pathlib import Path

PRODUCT = ("common", "master", "agent", "tools")
MOST_SOURCES_IN_A_FOLDER = 25
MOST_MODULES_IN_A_CYCLE = 8
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.M)


def read_table(path):
    """Returns the folders that each folder may include."""
    allowed, groups = {}, {}
    for number, line in enumerate(path.read_text().splitlines(), 1):
        name, *words = line.partition("#")[0].split() or [None]
        if name is None:
            continue
        is_group = words[:1] == ["="]
        folders = set()
        for word in words[is_group:]:
            if word.endswith("/*"):
                named = {folder for folder in allowed if folder.startswith(word[:-1])}
            else:
                named = groups.get(word) or {word} & allowed.keys()
            if not named:
                sys.exit(f"{path.name}:{number}: {word} is on no earlier line")
            folders |= named
        name = name.removesuffix(":")
        if name in allowed or name in groups:
            sys.exit(f"{path.name}:{number}: {name} already has a line")
        (groups if is_group else allowed)[name] = folders
    return allowed


def read_includes(root):
    """Returns the project's headers that each file includes. Generated headers are in mezzo/."""
    files = sorted(path for top in PRODUCT for path in (root / top).rglob("*.[ch]"))
    return {str(path.relative_to(root)): [header for header in INCLUDE.findall(path.read_text())
                                          if not header.startswith("mezzo/")] for path in files}


def folder_of(file):
    return file.rpartition("/")[0]


def reachable(graph, start):
    seen, waiting = {start}, [start]
    while waiting:
        new = set(graph.get(waiting.pop(), ())) - seen
        seen |= new
        waiting += new
    return seen


def check_directions(includes, allowed):
    for folder in sorted({folder_of(file) for file in includes} ^ allowed.keys()):
        yield f"{folder} must have both C files and a line in layers.txt"
    for file, headers in includes.items():
        folder = folder_of(file)
        for header in headers:
            if folder_of(header) == folder:
                continue
            if folder_of(header) not in allowed.get(folder, ()):
                yield f"{file} includes {header}, which layers.txt does not allow for {folder}"
            elif any(other.endswith("internal.h") for other in reachable(includes, header)):
                yield f"{file} includes {header}, which is internal to {folder_of(header)}"


def check_cycles(includes):
    """A module is a .c file with its .h file."""
    graph = collections.defaultdict(set)
    for file, headers in includes.items():
        graph[file[:-2]] |= {header[:-2] for header in headers}
    reach = {module: reachable(graph, module) for module in graph}
    cycles = {tuple(sorted(other for other in reach[module] if module in reach.get(other, ())))
              for module in graph}
    for cycle in sorted(cycles):
        if len(cycle) > MOST_MODULES_IN_A_CYCLE:
            yield (f"{len(cycle)} modules form a cycle, and the limit is "
                   f"{MOST_MODULES_IN_A_CYCLE}: {' '.join(cycle)}")


def check_sizes(root):
    sources = [path for top in (*PRODUCT, "tests") for path in (root / top).rglob("*.c")]
    for folder, count in sorted(collections.Counter(path.parent for path in sources).items()):
        if count > MOST_SOURCES_IN_A_FOLDER:
            yield (f"{folder.relative_to(root)} has {count} .c files, and the limit is "
                   f"{MOST_SOURCES_IN_A_FOLDER}")


def main(root):
    includes = read_includes(root)
    allowed = read_table(root / "tests/lint/layers.txt")
    faults = [*check_directions(includes, allowed), *check_cycles(includes), *check_sizes(root)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[2]))
