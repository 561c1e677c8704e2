"""What a stock image has beyond busybox, from this machine's own files, and what a node needs to
let its root become another user."""
import re
import shutil
import subprocess
import tarfile
from functools import cache
from pathlib import Path

from registry import entry

TOOLS = ("bash", "su", "useradd", "userdel", "usermod", "groupadd", "getent", "setpriv")
PAM = ("su", "su-l", "common-auth", "common-account", "common-password", "common-session")
ACCOUNTS = {
    "passwd": "root:x:0:0::/root:/bin/bash\ndb:x:999:999::/var/db:/bin/sh\n",
    "group": "root:x:0:\ndb:x:999:\n",
    "shadow": "root:*:19000:0:99999:7:::\ndb:!:19000::::::\n",
}
SUBORDINATE = "alice:200000:65536\nbob:300000:65536\ncarol:400000:65536\n61005:500000:65536\n"


def copied(source, place=None):
    return entry(str(place or source).lstrip("/"), Path(source).read_bytes(),
                 mode=Path(source).stat().st_mode & 0o7777)


def libraries(*programs):
    listed = subprocess.check_output(["ldd", *programs], text=True)
    return sorted(set(re.findall(r"(/\S+) \(0x", listed)))


@cache
def debian_entries():
    """bash, the shadow tools and `su` with PAM, and a user `db` who has a private directory."""
    tools = [shutil.which(name) for name in TOOLS]
    [pam] = [Path(path) for path in libraries(shutil.which("su")) if "/libpam.so" in path]
    settings = [Path("/etc/pam.d", name) for name in PAM]
    rules = "".join(map(Path.read_text, settings))
    named = set(re.findall(r"^[^#\n]*\b(pam_\w+\.so)", rules, re.M))
    # Like a stock image, it lacks the optional modules that would talk to the host's services.
    modules = [pam.parent / "security" / name for name in sorted(named - {"pam_systemd.so"})]
    modules = [module for module in modules if module.exists()]
    return (
        *(copied(tool, f"bin/{Path(tool).name}") for tool in tools),
        *map(copied, (*libraries(*tools, *modules), *modules, *settings, "/etc/login.defs")),
        *(entry(f"etc/{name}", mode=0o644)
          for name in ("security/limits.conf", "security/pam_env.conf", "environment")),
        *(entry(f"etc/{name}", text.encode(), mode=0o600 if name == "shadow" else 0o644)
          for name, text in ACCOUNTS.items()),
        entry("root", type=tarfile.DIRTYPE, mode=0o700),
        entry("var/db", type=tarfile.DIRTYPE, mode=0o700, uid=999, gid=999))


def lend_ids(directory, undo, text=SUBORDINATE):
    """Replaces /etc/subuid and /etc/subgid in the test's mount namespace. Returns the two files."""
    files = [directory / name for name in ("subuid", "subgid")]
    for file in files:
        file.write_text(text)
        subprocess.run(["mount", "--bind", file, f"/etc/{file.name}"], check=True)
        undo.callback(subprocess.run, ["umount", f"/etc/{file.name}"], check=True)
    return files
