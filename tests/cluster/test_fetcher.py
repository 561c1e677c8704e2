"""The fetcher, through `masterctl run --uri`."""
import bz2
import gzip
import io
import lzma
import os
import random
import ssl
import tarfile
import threading
import zipfile
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import PATIENCE, free_port, wait_for
from web import Executor, Scheduler, executor_info
from wire import Event, mesos

LIST = ("--", "sh", "-c", "find . ! -type d ! -name 'std*' | sort; cat data 2>/dev/null; :")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, self.path[1:].partition("?")[0]
        site.hits[name] += 1
        body = site.files.get(name)
        self.send_response(302 if isinstance(body, str) else 404 if body is None else 200)
        if isinstance(body, str):
            self.send_header("Location", body)
        data = body if isinstance(body, bytes) else b""
        self.send_header("Content-Length", str(len(data) + (name == "cut")))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(data[:1])
            if name.startswith("slow"):
                site.go_on.wait(PATIENCE)
            for index in range(1, len(data) if name == "drip" else 0):
                site.go_on.wait(0.1)
                self.wfile.write(data[index:index + 1])
            self.wfile.write(b"" if name == "drip" else data[1:])

    def log_message(self, *words):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if context:
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.files, self.hits, self.go_on = {}, Counter(), threading.Event()
        self.url = f"{'https' if context else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *failure):
        self.go_on.set()
        self.shutdown()
        self.server_close()

    def put(self, name, body):
        self.files[name] = body
        return f"{self.url}/{name}"


@pytest.fixture
def site(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Site() as site:
        yield site


@pytest.fixture
def cluster(site, cluster):
    return cluster


def tar(*entries, mode="w"):
    """Each entry is a name, and then the content or the TarInfo fields."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in entries:
            entry, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else b""
            entry.size = len(data)
            for field, value in content.items() if isinstance(content, dict) else ():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(data))
    return out.getvalue()


def zipped(name, data):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return out.getvalue()


def fetch(cluster, *uris, **how):
    return cluster.ok("run", *(f"--uri={uri}" for uri in uris), *LIST, **how).split()


def failure(cluster, *uris, **how):
    return cluster.fails("run", *(f"--uri={uri}" for uri in uris), "--", "true", **how)


def test_paths_and_urls_arrive(bare, site):
    home = bare.path / "home"
    home.mkdir()
    (home / "it's here, data").write_text("local")
    bare.start_master()
    bare.start_agent(frameworks_home=home)
    for uri in (home / "it's here, data", f"file://{home}/it's here, data", "it's here, data"):
        assert fetch(bare, f"{uri},as=data") == ["./data", "local"]
    assert bare.ok("run", "--uri=it's here, data", "--", "sh", "-c", "cat it*", cwd=home) == "local"
    site.put("data", b"remote")
    assert fetch(bare, site.put("moved", "/data") + ",as=data", f"{site.url}/data?v=1",
                 f"{site.url}/data,as=in/a/directory") == [
        "./data", "./data?v=1", "./in/a/directory", "remote"]


def test_https_checks_the_certificate(cluster):
    keys = cluster.master.work_dir / "tls"
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(keys / "master.pem", keys / "master.key")
    with Site(context) as site:
        url = site.put("data", b"secure")
        assert "certificate" in failure(cluster, url)
        assert cluster.ok("run", f"--uri={url}", f"--env=CURL_CA_BUNDLE={keys}/ca.pem", "--",
                          "cat", "data") == "secure"


def test_archives_are_unpacked_by_their_endings(cluster, site):
    entries = [("./", {"type": tarfile.DIRTYPE, "mode": 0o777}), ("d/é", b""), ("data", b"in")]
    for ending, packing in [("tar", ""), ("tgz", "gz"), ("tar.gz", "gz"), ("tbz2", "bz2"),
                            ("tar.bz2", "bz2"), ("txz", "xz"), ("tar.xz", "xz")]:
        url = site.put(f"a.{ending}", tar(*entries, mode=f"w:{packing}"))
        assert fetch(cluster, url) == [f"./a.{ending}", "./d/é", "./data", "in"]
    assert cluster.ok("run", f"--uri={url}", "--", "stat", "-c%a", ".") == "700\n"
    assert fetch(cluster, f"{url},no-extract") == fetch(cluster, f"{url},executable") == [
        "./a.tar.xz"]
    assert fetch(cluster, site.put("a.zip", zipped("data", "in"))) == ["./a.zip", "./data", "in"]
    assert fetch(cluster, site.put("a.jar", zipped("data", "in"))) == ["./a.jar"]
    assert fetch(cluster, site.put("data.gz", gzip.compress(b"in")))[1:] == ["./data.gz", "in"]
    assert fetch(cluster, site.put("data.gz", gzip.compress(b""))) == ["./data", "./data.gz"]


CONTENT = random.Random(1).randbytes(600).hex().encode()
LINK = {"type": tarfile.SYMTYPE, "linkname": "data"}
TAR = tar(("data", CONTENT), ("link", LINK))
SHOW = ("--", "sh", "-c", "ls -I 'std*' -I '*.*'; cat data link 2>&-; :")


def in_two(compress, data, at):
    return compress(data[:at]) + compress(data[at:])


def gz(data, level=9):
    return gzip.compress(data, level, mtime=0)


def zip_with_link(method):
    out = io.BytesIO()
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(zipfile.ZipInfo("data"), CONTENT, method)
        archive.writestr(link, "data", method)
    return out.getvalue()


def unprotected_bytes(name, packed):
    """No format has a check for these: an entry's type in a zip file, and the data in plain tar."""
    if name.endswith(".zip"):
        records = (packed.index(b"PK\1\2"), packed.rindex(b"PK\1\2"))
        return {record + field for record in records for field in (5, 41)}
    return set(range(512, 512 + len(CONTENT))) if name.endswith(".tar") else set()


ARCHIVES = {
    "one/data.gz": gz(CONTENT), "stored/data.gz": gz(CONTENT, 0),
    "members/data.gz": in_two(gz, CONTENT, 700),
    "a.tar": TAR[:3584], "a.tar.gz": gz(TAR), "members.tgz": in_two(gz, TAR, 2048),
    "twice.tgz": gz(gz(TAR)), "padded.tgz": gz(TAR + bytes(300_000)) + bytes(9),
    "a.tar.bz2": bz2.compress(TAR + bytes(300_000)),
    "members.tbz2": in_two(bz2.compress, TAR, 2048),
    "a.tar.xz": lzma.compress(TAR + bytes(300_000)),
    "members.txz": in_two(lzma.compress, TAR, 2048),
    "stored.zip": zip_with_link(zipfile.ZIP_STORED),
    "deflated.zip": zip_with_link(zipfile.ZIP_DEFLATED),
}


def flipped(data, bit):
    copy = bytearray(data)
    copy[bit // 8] ^= 1 << bit % 8
    return bytes(copy)


def damaged_copies(name, packed):
    """Flips at random, and where headers, links and checksums are; cuts at random, and in tar
    between two entries."""
    rng, unprotected = random.Random(name), unprotected_bytes(name, packed)
    places = rng.sample(range(len(packed)), 6) + [len(packed) - 5, packed.rfind(b"link") + 4]
    places += [packed.rfind(magic) for magic in (b"\x1f\x8b\x08", b"BZh9", b"\xfd7zXZ")]
    places += [packed.find(b"data"), packed.find(b"linkdata") + 5]
    copies = [flipped(packed, at * 8 + rng.randrange(8)) for at in sorted(set(places) - unprotected)
              if at >= 0]
    return copies + [packed[:at] for at in (rng.randrange(len(packed)), -4, 2048)]


def test_a_damaged_archive_gives_the_right_data_or_a_failure(cluster, site):
    wrong = []
    for name, packed in ARCHIVES.items():
        names = ["data"] if name.endswith("data.gz") else ["data", "link"]
        right = "".join(f"{file}\n" for file in names) + CONTENT.decode() * len(names)
        urls = [site.put(f"{index}/{name}", copy)
                for index, copy in enumerate([packed, *damaged_copies(name, packed)])]
        runs = [cluster.start_ctl("run", "--cpus=0.1", "--mem=32", f"--uri={url}", *SHOW)
                for url in urls]
        assert (runs[0].wait(), runs[0].stdout) == (0, right), runs[0].stderr
        for url, run in zip(urls, runs):
            if not (f"unpack {url}: " in run.stderr if run.wait() else run.stdout == right):
                wrong.append(url)
    assert wrong == []


def test_a_damaged_archive_does_not_stay_in_the_cache(cluster, site):
    packed = gz(CONTENT, 0)
    uri = site.put("data.gz", flipped(packed, 800)) + ",cache"
    assert "it is damaged: gzip: incorrect data check" in failure(cluster, uri)
    site.put("data.gz", packed)
    assert fetch(cluster, uri) == fetch(cluster, uri) == ["./data", CONTENT.decode()]
    assert site.hits["data.gz"] == 2
    [entry] = cluster.agents[0].work_dir.glob("cache/*/[!.]*")
    entry.write_bytes(flipped(packed, 800))
    assert "it is damaged" in failure(cluster, uri)
    assert fetch(cluster, uri) == ["./data", CONTENT.decode()]


def test_programs_can_be_run(cluster, site):
    url = site.put("tool", b"#!/bin/sh\necho ran\n")
    assert cluster.ok("run", f"--uri={url},executable", "--", "./tool") == "ran\n"
    assert "Permission denied" in cluster.fails("run", f"--uri={site.url}/tool", "--", "./tool",
                                                code=126)
    packed = site.put("a.tar", tar(("tool", {"mode": 0o6755})))
    assert cluster.ok("run", f"--uri={packed}", "--", "stat", "-c%a", "tool") == "755\n"


def test_an_archive_cannot_write_outside_the_sandbox(cluster, site):
    outside = cluster.path / "outside"
    outside.mkdir()
    (outside / "kept").write_text("kept")
    link = ("link", {"type": tarfile.SYMTYPE, "linkname": str(outside)})
    for entries in [[("/../outside/new", b"x")], [("../../../outside/new", b"x")],
                    [link, ("link/new", b"x")], [("null", {"type": tarfile.CHRTYPE})],
                    [("h", {"type": tarfile.LNKTYPE, "linkname": f"{outside}/kept"}), ("h", b"x")],
                    [link, ("h", {"type": tarfile.LNKTYPE, "linkname": "link/kept"})]]:
        url = site.put("a.tar", tar(*entries))
        assert f"unpack {url}: the entry" in failure(cluster, url)
    assert "the entry" in failure(cluster, site.put("a.zip", zipped("../../../outside/new", "x")))
    links = site.put("a.tar", tar(link, ("data", {"type": tarfile.SYMTYPE,
                                                  "linkname": f"{outside}/kept"})))
    assert "on the way to link/new" in failure(cluster, links,
                                               site.put("data", b"x") + ",as=link/new")
    assert fetch(cluster, links, f"{site.url}/data")[-1] == "x"
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("kept", "kept")]


def test_a_failure_names_the_uri_and_the_cause(cluster, site):
    for uri, cause in [
        (f"{site.url}/none", "status 404"), (f"http://127.0.0.1:{free_port()}/x", "connect"),
        (site.put("cut", b"abc"), "remaining"), (site.put("trap", "file:///etc/passwd"), "file"),
        (site.put("loop", "/loop"), "redirects"), ("/no/such/file", "No such file"),
        ("/etc", "Is a directory"), ("no/home", "--frameworks_home"), ("file://a/b", "absolute"),
        ("s3://bucket/key", "--hadoop_home"), (site.put("a.tgz", b"junk" * 200), "format"),
        (site.put("b.tgz", tar(("a", os.urandom(99999)), mode="w:gz")[:50000]), "runcated"),
        (site.put("a.gz", b"junk"), "not in gzip format"),
    ]:
        said = failure(cluster, uri)
        assert f"{uri}: " in said and cause in said.partition(f"{uri}: ")[2], said
    said = failure(cluster, site.url.replace("//", "//me:hunter2@") + "/none?key=hunter2,as=x")
    assert "//...@127.0.0.1" in said
    said += failure(cluster, f"{site.url}/signed?key=hunter2" + "a" * 300)
    assert "as=NAME" in said
    assert "hunter2" not in said + cluster.master.process.stderr + cluster.agents[0].process.stderr


def test_an_archive_cannot_replace_the_task_s_output(cluster, site):
    uri = site.put("a.tar", tar(("./stdout", b"theirs")))
    run = cluster.ctl("run", f"--uri={uri}", "--", "echo", "ours")
    assert run.stdout == "ours\n" and "./stdout is left out" in run.stderr


def test_an_absolute_name_in_an_archive_is_within_the_sandbox(cluster, site):
    link = {"type": tarfile.LNKTYPE, "linkname": "/data"}
    packed = tar(("/", {"type": tarfile.DIRTYPE}), ("/data", b"in"), ("//d/hard", link))
    assert fetch(cluster, site.put("a.tar", packed)) == ["./a.tar", "./d/hard", "./data", "in"]
    assert "left out" in cluster.ctl("run", f"--uri={site.put('b.tar', tar(('/stdout', b'x')))}",
                                     "--", "true").stderr


def sandbox_after(cluster, *uris):
    """Launches as a framework does. Returns the last status, the files, and the task's stderr."""
    before = set(cluster.agents[0].work_dir.glob("sandboxes/*"))
    scheduler = Scheduler(cluster)
    status = scheduler.run("", command={"value": "true", "uris": uris})
    scheduler.call("TEARDOWN")
    [sandbox] = set(cluster.agents[0].work_dir.glob("sandboxes/*")) - before
    files = {str(path.relative_to(sandbox)): path.read_bytes() for path in sandbox.rglob("*")
             if path.is_file() and path.name != "stdout"}
    return status, files, files.pop("stderr", b"").decode()


def test_white_space_before_a_uri_is_skipped(cluster, site):
    (cluster.path / "local").write_bytes(b"here")
    uris = [f" {site.put('a.tar', tar(('data', b'in')))}", f"\t\r\n {cluster.path}/local"]
    status, files, _ = sandbox_after(cluster, *({"value": uri} for uri in uris))
    assert status.state == mesos.TASK_FINISHED
    assert (files["data"], files["local"]) == (b"in", b"here")
    assert cluster.ctl("run", f"--uri= {cluster.path}/local", "--", "true").stderr == ""


def test_a_file_that_is_not_extracted_draws_a_warning(cluster, site):
    packed = tar(("data", b"in"), mode="w:gz")
    url, jar = site.put("app.tgz", packed) + "?op=OPEN", site.put("a.jar", b"x")
    for cache in (False, True, True):
        _, files, said = sandbox_after(cluster, {"value": url, "cache": cache}, {"value": jar})
        assert files == {"app.tgz?op=OPEN": packed, "a.jar": b"x"} and "OPEN" not in said
        assert "app.tgz?... is copied and not extracted, since the query is part of" in said
        assert "a.jar is copied and not extracted" in said and "output_file" in said
    _, files, said = sandbox_after(cluster, {"value": url, "output_file": "app.tgz"},
                                   {"value": jar, "extract": False},
                                   {"value": jar, "executable": True})
    assert (files["data"], said) == (b"in", "")
    for uri in (url, f"{url}&signature=a/b"):
        assert "as=NAME" in cluster.ctl("run", f"--uri={uri}", "--", "true").stderr
    for uri in (jar.replace("a.jar", "my a.jar"), f"{jar} "):
        assert "write a space as %20" in cluster.fails("run", f"--uri={uri}", "--", "true")
    assert cluster.ctl("run", f"--uri={jar}", "--", "true").stderr == ""


def test_a_cached_archive_is_known_by_either_of_its_names(cluster, site):
    url = site.put("a.tar", tar(("data", b"in")))
    for _ in range(2):
        assert fetch(cluster, f"{url},cache,as=app") == ["./app", "./data", "in"]
        assert fetch(cluster, f"{url}?v=1,cache,as=b.tar") == ["./b.tar", "./data", "in"]
        assert fetch(cluster, f"{url},cache,as=b.tar") == ["./data", "in"]
    assert site.hits["a.tar"] == 2
    assert fetch(cluster, f"{url},as=app") == ["./app"]


def test_gzip_gives_one_layer_at_the_top_of_the_sandbox(cluster, site):
    _, files, _ = sandbox_after(
        cluster, {"value": site.put("x", gz(b"in")), "output_file": "d/data.gz"},
        {"value": site.put("kept.gz.gz", gz(gz(b"in")))}, {"value": site.put(".gz", b"plain")},
        {"value": site.put(".tar", tar(("entry", b"")))})
    assert (files["data"], files["kept.gz"], files[".gz"]) == (b"in", gz(b"in"), b"plain")
    assert "entry" in files and "d/data" not in files


def test_a_repeated_uri_is_fetched_once(cluster, site):
    url = site.put("data", b"in")
    assert fetch(cluster, url, url, f"{url},as=copy") == ["./copy", "./data", "in"]
    assert site.hits["data"] == 2


def test_a_failure_is_in_the_sandbox_too(cluster, site):
    status, _, said = sandbox_after(cluster, {"value": f"{site.url}/none"})
    assert status.state == mesos.TASK_FAILED
    assert f"{site.url}/none: the server answered with status 404" in said


def test_a_mistyped_option_or_file_is_pointed_out(cluster):
    assert "'cahce' is taken as part of the path" in failure(cluster, "/a.tgz,cahce")
    assert "there is no a.tgz here" in failure(cluster, "a.tgz")


@pytest.mark.parametrize("uri, words", [
    ("/a/stderr", "own output"),
    ("http://host", "has no path"), ("http://host/a/", "does not end in a file name"),
    ("/a,as=../b", "within the sandbox"), ("/a,as=/b", "within the sandbox"), ("", "file name")])
def test_a_bad_uri_is_refused_before_the_launch(cluster, uri, words):
    assert words in cluster.fails("run", f"--uri={uri}", "--", "true", code=2)
    value, _, name = uri.partition(",as=")
    uris = [{"value": value, "output_file": name or None}]
    status = Scheduler(cluster).run("", command={"value": "true", "uris": uris})
    assert status.state == mesos.TASK_ERROR and words in status.message


def test_fetching_has_only_the_rights_of_the_user(private_machine, cluster, site):
    secret = cluster.path / "secret"
    secret.write_text("x")
    secret.chmod(0o600)
    assert "open it as alice: Permission denied" in failure(cluster, secret, user="alice")
    url = site.put("a.tar", tar(("data", {"uid": 0})))
    for user in ("alice", "bob", "alice"):
        assert cluster.ok("run", f"--uri={url},cache", "--", "stat", "-c%U", "data",
                          user=user) == f"{user}\n"
    assert site.hits["a.tar"] == 2
    assert {(path.owner(), path.stat().st_mode & 0o777)
            for path in (cluster.agents[0].work_dir / "cache").iterdir()} == {("alice", 0o700),
                                                                              ("bob", 0o700)}


def test_the_cache_is_bounded_and_emptied_by_a_restart(bare, site):
    bare.start_master()
    agent = bare.start_agent(fetcher_cache_size="250K")
    for name, size in (("a", 100), ("b", 100), ("c", 100), ("huge", 300)):
        site.put(name, name.encode().ljust(size << 10))

    def use(*names):
        for name in names:
            assert fetch(bare, f"{site.url}/{name},cache,as=data") == ["./data", name]
        return sum(path.stat().st_size for path in agent.work_dir.glob("cache/*/*"))
    assert use("a", "b", "a", "c", "a", "huge", "huge", "b") == 200 << 10
    assert site.hits == {"a": 1, "b": 2, "c": 1, "huge": 2}
    agent.stop()
    agent.start()
    assert use("a") == 100 << 10 and site.hits["a"] == 2


def test_tasks_that_want_one_uri_share_one_download(cluster, site):
    url = site.put("slow.tar", tar(("data", b"x\n")))
    run = cluster.start_ctl("run", "-q", "-n4", f"--uri={url},cache", *LIST)
    wait_for(lambda: cluster.ok("tasks").count("waiting for another task") == 3, "three to wait")
    site.go_on.set()
    assert run.wait() == 0 and site.hits["slow.tar"] == 1
    assert run.stdout.count("./data") == 4 and "slow.tar" not in run.stdout


def test_a_stalled_fetch_is_shown_and_times_out_but_a_slow_one_goes_on(bare, site):
    bare.start_master()
    bare.start_agent(fetcher_stall_timeout="2s")
    fifo = bare.path / "fifo"
    os.mkfifo(fifo)
    uris = (site.put("slow", b"abc"), fifo, site.put("drip", b"x" * 30))
    *stalled, slow = [bare.start_ctl("run", f"--uri={uri}", "--", "true") for uri in uris]
    for uri, run in zip(uris, stalled):
        assert run.wait() == 1
        assert f"held up fetching {uri}" in run.stderr and "no progress for 2s" in run.stderr
    assert slow.wait() == 0


def test_a_fetch_survives_the_daemons_and_can_be_killed(cluster, site):
    url = site.put("slow", b"abc")
    runs = [cluster.start_ctl("run", f"--uri={url}", "--", "cat", "slow") for _ in range(2)]

    def fetching():
        tasks = [task for task in cluster.list("tasks") if url in task.get("activity", "")]
        return tasks if len(tasks) == 2 else None
    wait_for(fetching, "both to be fetching")
    for daemon in (cluster.agents[0], cluster.master):
        daemon.kill()
        daemon.start()
    cluster.ok("kill", wait_for(fetching, "both to be fetching still")[0]["id"])
    wait_for(lambda: "before it started" in cluster.ok("tasks"), "the kill")
    site.go_on.set()
    assert sorted((run.wait() == 0, run.stdout) for run in runs) == [(False, ""), (True, "abc")]
    assert site.hits["slow"] == 2


def test_other_schemes_go_through_the_hadoop_client(bare):
    client = bare.path / "hadoop/bin/hadoop"
    client.parent.mkdir(parents=True)
    client.write_text('#!/bin/sh\ncase $3 in *none) echo "$3: no such thing" >&2; exit 1;;\n'
                      '*tree) mkdir "$4"; echo "$HADOOP_HOME" >"$4/home"; exit;; esac\n'
                      'echo "$1 $2 $3" >"$4"\n')
    client.chmod(0o755)
    bare.start_master()
    bare.start_agent(hadoop_home=client.parents[1])
    assert fetch(bare, "hdfs://nn/$(x);/data") == ["./data", "fs", "-copyToLocal",
                                                   "hdfs://nn/$(x);/data"]
    assert bare.ok("run", "--uri=hdfs://nn/tree,cache,as=in/it", "--", "sh", "-c",
                   "ls -A -I 'std*'; cat in/it/home") == f"in\n{client.parents[1]}\n"
    assert "failed: s3a://b/none: no such thing" in failure(bare, "s3a://b/none")


def test_an_executor_is_fetched_and_its_time_to_subscribe_starts_afterwards(bare, site):
    bare.start_master()
    bare.start_agent(executor_registration_timeout="2s")
    scheduler, hold = Scheduler(bare), bare.hold()

    def launch(task, name):
        uris = [{"value": f"{site.url}/{name}", "executable": True}]
        scheduler.launch_in(executor_info("", task, command={"value": name, "shell": False,
                                                             "uris": uris}), task)
    site.put("slow", f"#!/bin/sh\n{hold.script}".encode())
    launch("a", "slow")
    wait_for(lambda: f"fetching {site.url}/slow" in bare.ok("tasks"), "the fetch")
    launch("b", "none")
    assert "status 404" in scheduler.until("b", "TASK_FAILED").message
    assert scheduler.event(Event.FAILURE).failure.status == -1
    scheduler.launch_in(executor_info("exec sleep 60", "clock"), "c", cpus=0.1)
    scheduler.until("c", "TASK_FAILED")
    site.go_on.set()
    assert hold.pid and Executor(scheduler, "a").next("LAUNCH")
    hold.release()
