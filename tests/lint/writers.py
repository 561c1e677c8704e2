"""Checks that each member of the master's model is written only by the file or folder that the
comment above it names.

Usage: writers.py COMPILER [FLAG...], in the root of the tree. Each file of the core and the views
is compiled against copies of the headers in which all members but its own are const.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CORE = Path("master/core")
HEADERS = (CORE / "base/state.h", CORE / "alloc/types.h")
WRITER = re.compile(r"\s+/\* (?:Written by (\S+)\.|Shared:|(Constant))")
MEMBER = re.compile(r"^(\s+\w[\w *]*[ *])(\w+(?:\[\w+\])*;)")


def protect(header, source):
    """Returns the header's text, with const on each member that `source` may not write."""
    lines, writer, in_struct = [], None, False
    for number, line in enumerate(header.read_text().splitlines(), 1):
        if re.match(r"struct \w+ {", line) or line == "};":
            in_struct, writer = line != "};", None
        elif named := WRITER.match(line):
            # No source lies beneath a header, so none may write a constant member.
            writer = header if named[2] else CORE / (named[1] or "")
            if not writer.exists():
                sys.exit(f"{header}:{number}: there is no {writer}")
        elif in_struct and MEMBER.match(line):
            if not writer:
                sys.exit(f"{header}:{number}: no comment names the writer of this member")
            if not source.is_relative_to(writer):
                line = MEMBER.sub(r"\1const \2", line)
        lines.append(line)
    return "\n".join(lines) + "\n"


def find_writes(source, compiler):
    with tempfile.TemporaryDirectory() as copies:
        for header in HEADERS:
            (copies / header).parent.mkdir(parents=True)
            (copies / header).write_text(protect(header, source))
        command = [*compiler, "-iquote", copies, "-fsyntax-only", "-Werror", source]
        return subprocess.run(command, capture_output=True, text=True).stderr


def main(compiler):
    sources = sorted([*CORE.rglob("*.c"), *Path("master/views").glob("*.c")])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        faults = "".join(pool.map(lambda source: find_writes(source, compiler), sources))
    if faults:
        sys.exit(f"{faults}Only the writer that {HEADERS[0]} names may change a member.")


if __name__ == "__main__":
    main(sys.argv[1:])
