"""Images made from Debian's busybox-static, served by Debian's docker-registry, and a podman that
sees only this test process's own store."""
import base64
import gzip
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import tarfile
import urllib.request
from contextlib import suppress
from functools import cache
from pathlib import Path

from harness import PATIENCE, Process, free_port, wait_for

LOGIN = base64.b64encode(b"reader:secret").decode()
HTPASSWD = "reader:$2y$04$PqZfIcRbPKuHsk.kjZRpBesQKIIo/dz.8jX//wqhlgS0wOTjPBMn."
OCI = "application/vnd.oci.image."


def podman(*words, check=True):
    return subprocess.run(["podman", *words], check=check, stdout=subprocess.PIPE, text=True,
                          timeout=PATIENCE).stdout


def make_podman_private(directory):
    """The caller has mount and network namespaces, and a /run, of its own."""
    shutil.copytree("/etc/containers", directory / "etc")
    (directory / "etc/registries.conf").write_text(
        '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n')
    (directory / "etc/containers.conf").write_text('[network]\nnetwork_backend = "netavark"\n')
    # Only to have somewhere to mount the store: podman makes that directory at its first run.
    for name in ("upper/containers", "work"):
        (directory / name).mkdir(parents=True)
    subprocess.run(["mount", "-t", "overlay", "lib", "/var/lib", "-o",
                    f"lowerdir=/var/lib,upperdir={directory}/upper,workdir={directory}/work"],
                   check=True)
    for name, place in (("etc", "/etc/containers"), ("lib", "/var/lib/containers"),
                        ("shm", "/dev/shm")):
        (directory / name).mkdir(exist_ok=True)
        subprocess.run(["mount", "--bind", directory / name, place], check=True)
    (directory / "shm").chmod(0o1777)
    # crun refuses a machine that has controllers in both versions of cgroups.
    if os.path.ismount("/sys/fs/cgroup/unified"):
        subprocess.run(["umount", "/sys/fs/cgroup/unified"], check=True)


def entry(name, data=b"", **fields):
    info = tarfile.TarInfo(name)
    for field, value in {"size": len(data), "mode": 0o755, **fields}.items():
        setattr(info, field, value)
    return info, data


def layer(entries):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return packed.getvalue(), gzip.compress(packed.getvalue(), 1, mtime=0)


@cache
def busybox_layer():
    program = shutil.which("busybox")
    names = subprocess.check_output([program, "--list"], text=True).split()
    return layer([
        *(entry(name, type=tarfile.DIRTYPE) for name in ("bin", "etc")),
        entry("tmp", type=tarfile.DIRTYPE, mode=0o1777),
        entry("etc/passwd", b"root:x:0:0::/root:/bin/sh\n", mode=0o644),
        entry("bin/busybox", Path(program).read_bytes()),
        *(entry(f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox")
          for name in names if name != "busybox")])


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


class Registry:
    def __init__(self, directory, is_private=False):
        self.address = f"127.0.0.1:{free_port()}"
        directory.mkdir()
        (directory / "users").write_text(HTPASSWD + "\n")
        auth = {"htpasswd": {"realm": "tests", "path": str(directory / "users")}}
        (directory / "config").write_text(json.dumps({
            "version": "0.1", "http": {"addr": self.address},
            "storage": {"filesystem": {"rootdirectory": str(directory)}},
            **({"auth": auth} if is_private else {})}))
        self.process = Process(directory / "log",
                               ["docker-registry", "serve", str(directory / "config")])
        wait_for(self.is_up, "the registry")

    def is_up(self):
        with suppress(OSError), socket.create_connection(self.address.split(":")):
            return True

    def close(self):
        self.process.popen.kill()
        self.process.wait()

    def request(self, method, url, data=b"", media="application/octet-stream"):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(url, data, method=method, headers={
                "Content-Type": media, "Authorization": f"Basic {LOGIN}"})) as answer:
            return answer.headers

    def upload(self, name, kind, data):
        place = self.request("POST", f"http://{self.address}/v2/{name}/blobs/uploads/")["Location"]
        self.request("PUT", f"{place}&digest={digest(data)}", data)
        return {"mediaType": OCI + kind, "digest": digest(data), "size": len(data)}

    def push(self, name, entries=(), annotations=None, **config):
        """Busybox, with `entries` on top. Returns the image's full name."""
        layers = [busybox_layer(), *([layer(entries)] if entries else [])]
        architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
        described = {"os": "linux", "architecture": architecture, "config": config, "rootfs": {
            "type": "layers", "diff_ids": [digest(plain) for plain, _ in layers]},
            "history": [{"created": "2020-01-01T00:00:00Z", "created_by": str(index)}
                        for index in range(len(layers))]}
        manifest = {
            "schemaVersion": 2, "mediaType": OCI + "manifest.v1+json",
            "annotations": annotations or {},
            "config": self.upload(name, "config.v1+json", json.dumps(described).encode()),
            "layers": [self.upload(name, "layer.v1.tar+gzip", packed) for _, packed in layers]}
        self.request("PUT", f"http://{self.address}/v2/{name}/manifests/latest",
                     json.dumps(manifest).encode(), manifest["mediaType"])
        return f"{self.address}/{name}"

    def pulls(self, name):
        return self.process.stdout.count(f'"GET /v2/{name}/manifests/')


def leftovers(agent):
    """Of containers: all that should be gone once their tasks have ended."""
    rules = subprocess.check_output(["iptables", "-t", "nat", "-S"], text=True)
    mounts = [line.split()[1] for line in Path("/proc/thread-self/mounts").read_text().splitlines()]
    return [*podman("ps", "--all", "--external", "--quiet").split(),
            *agent.work_dir.glob("containers/*"), *Path("/run/crun").glob("*"),
            *Path("/run/netns").glob("netns-*"),
            *(line for line in rules.splitlines() if "--dport" in line),
            *(path for path in mounts if path.endswith(("/merged", "/userdata/shm")) or
              path.startswith(f"{agent.work_dir}/"))]
