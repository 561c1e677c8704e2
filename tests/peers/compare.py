"""compare.py BUILD [NAME...]: the same work on Mezzo, Slurm and Nomad, one after the other.
The figures are printed, and drawn in BUILD/benchmarks.svg.

It needs root, and micromamba for Nomad. Nothing is installed: the peers are unpacked into a
temporary directory. Each runs as `nobody` in namespaces that have only loopback and an empty /run,
so that Nomad can probe no outside address, and no process outlives its measurement.
"""
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from chart import draw
from managers import MANAGERS, SYSTEM_PATH, output_of
from workload import FIGURES, measure

TIME_LIMIT = 420


def become_nobody(home):
    nobody = pwd.getpwnam("nobody")
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    os.chdir(home)
    os.setgroups([])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)


def measure_as_process_one(name, programs):
    if os.getpid() != 1 or len(socket.if_nameindex()) != 1:
        sys.exit("compare.py: --confined is only for its own use, in new namespaces")
    home = programs.with_name(f"{name}-home")
    home.mkdir()
    os.environ.clear()
    os.environ.update(PATH=SYSTEM_PATH, HOME=str(home), TMPDIR=str(home))
    output_of("mount", "-t", "tmpfs", "run", "/run")
    output_of("ip", "link", "set", "lo", "up")
    # With no address but 127.0.0.1, Slurm's look-ups find none at all.
    output_of("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
    socket.sethostname("localhost")
    if not (worker := os.fork()):
        become_nobody(home)
        print(json.dumps(measure(MANAGERS[name](programs))))
        return
    while (ended := os.wait())[0] != worker:
        pass
    sys.exit(ended[1] != 0)


def measure_confined(name, programs):
    print(f"Measuring {name}", file=sys.stderr)
    os.sync()
    return json.loads(subprocess.run(
        ["unshare", "--net", "--pid", "--ipc", "--uts", "--mount-proc", "--kill-child",
         sys.executable, "-B", __file__, "--confined", name, programs],
        stdout=subprocess.PIPE, check=True, timeout=TIME_LIMIT).stdout)


def compare(build, names):
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="mezzo-peers-") as scratch:
        os.chmod(scratch, 0o755)
        for name in names:
            Path(scratch, name).mkdir()
            MANAGERS[name](Path(scratch, name)).unpack(build)
        results = {name: measure_confined(name, Path(scratch, name)) for name in names}
    print(f"{'':36}" + "".join(f"{name:>10}" for name in names))
    for figure in FIGURES:
        print(f"{figure:36}" + "".join(f"{results[name][figure]:10.2f}" for name in names))
    (build / "benchmarks.svg").write_text(draw(FIGURES[:-1], results))


def main(first=None, *rest):
    if first == "--confined":
        return measure_as_process_one(rest[0], Path(rest[1]))
    names = rest or list(MANAGERS)
    if not first or not set(names) <= set(MANAGERS):
        sys.exit(__doc__)
    if os.geteuid() != 0:
        sys.exit("compare.py: it needs root, to make namespaces")
    if "nomad" in names and not shutil.which("micromamba"):
        sys.exit("compare.py: it needs micromamba, to get Nomad from conda-forge")
    compare(Path(first), names)


if __name__ == "__main__":
    main(*sys.argv[1:])
