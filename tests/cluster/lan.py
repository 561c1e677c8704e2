"""Machines for daemons: network namespaces on one bridge, where the test itself is 10.98.0.1."""
import subprocess
from contextlib import contextmanager

from harness import ip

HERE = "10.98.0.1"


def inside(daemon):
    return ["nsenter", f"--net=/run/netns/{daemon.work_dir.name}"]


def make_lan(undo):
    ip("link", "add", "lan", "up", "type", "bridge")
    undo.callback(ip, "link", "delete", "lan")
    ip("address", "add", f"{HERE}/24", "dev", "lan")


def give_machine(daemon, number, undo):
    """With the address 10.98.0.NUMBER."""
    name = daemon.work_dir.name
    ip("netns", "add", name)
    undo.callback(ip, "netns", "delete", name)
    cable = f"cable{number}"
    ip("link", "add", cable, "master", "lan", "up", "type", "veth", "peer", "eth0", "netns", name)
    undo.callback(ip, "link", "delete", cable)
    ip("-n", name, "address", "add", f"10.98.0.{number}/24", "dev", "eth0")
    for device in ("lo", "eth0"):
        ip("-n", name, "link", "set", device, "up")
    daemon.prefix = inside(daemon)
    return daemon


def give_small_disk(daemon, undo, size="96m"):
    daemon.work_dir.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "disk",
                    daemon.work_dir], check=True)
    undo.callback(subprocess.run, ["umount", "--lazy", daemon.work_dir], check=True)
    return daemon


@contextmanager
def dropping(daemon, incoming=None, outgoing=None):
    """The packets that match either, in nftables's words."""
    chains = "".join(f"chain {hook} {{ type filter hook {hook} priority 0; {match} drop; }}\n"
                     for hook, match in (("input", incoming), ("output", outgoing)) if match)
    nft = [*inside(daemon), "nft"]
    subprocess.run([*nft, "-f", "-"], input=f"table inet cut {{\n{chains}}}\n", text=True,
                   check=True)
    yield
    subprocess.run([*nft, "delete", "table", "inet", "cut"], check=True)


@contextmanager
def full_disk(daemon):
    filler = daemon.work_dir / "filler"
    copy = subprocess.run(["cp", "/dev/zero", filler], capture_output=True, text=True)
    assert copy.returncode != 0
    try:
        yield
    finally:
        filler.unlink()
