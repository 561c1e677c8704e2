"""Two users with one primary group, and what each can see of the other's tasks."""
import subprocess
import tarfile

from harness import wait_for
from test_disk import sandboxes
from test_executors import start


def can_read(cluster, user, path):
    return cluster.ctl("run", "--", "cat", path, user=user).code == 0


def test_a_sandbox_is_its_user_s_alone(private_machine, cluster):
    (cluster.path / "data").write_text("fetched")
    cluster.ok("run", f"--uri={cluster.path}/data", "--", "env", user="carol")
    [sandbox] = sandboxes(cluster)
    for name in ("data", "stdout"):
        assert can_read(cluster, "carol", sandbox / name)
        assert not can_read(cluster, "dave", sandbox / name)


def test_an_archive_does_not_open_the_sandbox(private_machine, cluster):
    (cluster.path / "tree").mkdir(mode=0o755)
    (cluster.path / "tree/data").touch()
    with tarfile.open(cluster.path / "tree.tar", "w") as archive:
        archive.add(cluster.path / "tree", ".")
    script = ("stat -c %a .; for i in 1 2 3; do tar xf tree.tar; "
              "until [ $(stat -c %a .) = 700 ]; do sleep 0.01; done; done")
    assert cluster.ok("run", f"--uri={cluster.path}/tree.tar", "--", "sh", "-c",
                      script, user="carol") == "700\n"
    assert not can_read(cluster, "dave", sandboxes(cluster)[0] / "data")


def test_a_sandbox_that_is_open_is_closed(private_machine, bare):
    start(bare, disk_watch_interval="1h")
    bare.ok("run", "--", "echo", "result", user="carol")
    [sandbox] = sandboxes(bare)
    bare.agents[0].stop()
    subprocess.run(["chmod", "-R", "g+rX", sandbox], check=True)
    bare.agents[0].start(disk_watch_interval="50ms")
    assert not can_read(bare, "dave", sandbox / "stdout")
    sandbox.chmod(0o755)
    wait_for(lambda: sandbox.stat().st_mode & 0o777 == 0o700)
