"""What `make` gives a newcomer: packages, the demo, the installed tree, libmezzo and the manual."""
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from conftest import BUILD, SCRATCH, SOURCE
from harness import ME, is_alive, wait_for

SANITIZED = b"__asan_init" in (BUILD / "bin/masterctl").read_bytes()


def output_of(*argv, **options):
    return subprocess.run(argv, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def prefix():
    """Installed under DESTDIR, and then moved to its PREFIX, as a package would be."""
    parent = Path(tempfile.mkdtemp(dir=SCRATCH))
    parent.chmod(0o755)
    prefix, stage = parent / "installed", parent / "stage"
    output_of("make", "-C", SOURCE, "--old-file=all", "install", f"BUILD={BUILD}",
              f"PREFIX={prefix}", f"DESTDIR={stage}", env={"PATH": os.environ["PATH"]})
    assert not prefix.exists()
    return (stage / prefix.relative_to("/")).rename(prefix)


def build_against(prefix, source):
    flags = output_of("pkg-config", "--cflags", "--libs", "mezzo",
                      env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}).split()
    program = prefix / source.stem
    output_of("cc", "-Wall", "-Wextra", "-Werror", *(["-fsanitize=address"] if SANITIZED else []),
              "-o", program, source, "-pthread", *flags)
    return program


def test_the_example_framework_builds_and_runs(cluster, prefix, monkeypatch):
    program = build_against(prefix, SOURCE / "docs/example/squares.c")
    monkeypatch.setenv("MEZZO_CLIENT_FILE", str(cluster.issue(ME)))
    cluster.master.kill()
    run = cluster.spawn(program).says("cannot reach the master")
    cluster.master.start()
    assert run.wait() == 0
    assert sorted(run.stdout.splitlines()) == [f"square-{n}: {n * n}" for n in range(5)]
    assert cluster.list("frameworks") == []


@pytest.mark.parametrize("ending, survives", [("exit", False), ("failover", True)])
def test_a_framework_can_call_from_another_thread(cluster, prefix, monkeypatch, ending, survives):
    program = build_against(prefix, SOURCE / "tests/cluster/threaded_framework.c")
    monkeypatch.setenv("MEZZO_CLIENT_FILE", str(cluster.issue(ME)))
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":detect_leaks=0")
    hold = cluster.hold()
    run = cluster.spawn(program, hold.script, ending)
    assert run.wait() == 0, run.stderr
    assert "needs has_type" in run.stdout
    if survives:
        assert is_alive(hold.pid) and cluster.list("frameworks")[0]["state"] == "disconnected"
    else:
        wait_for(lambda: cluster.list("frameworks") == [])
        assert "left, and has no failover timeout" in cluster.list("tasks")[0]["message"]


def test_a_framework_can_list_a_host_for_itself(cluster, prefix, monkeypatch):
    monkeypatch.setenv("MEZZO_CLIENT_FILE", str(cluster.issue(ME)))
    run = cluster.spawn(build_against(prefix, SOURCE / "tests/cluster/picky_framework.c"))
    assert run.wait() == 0 and "up to 3650 days" in run.stdout
    [entry] = cluster.list("blacklist", "history")
    assert (entry["origin"], entry["reason"]) == ("framework", "too slow")
    assert "expires_time" not in entry and entry["ending"] == f"removed by {ME}"


@pytest.mark.parametrize("line, wanted", [
    ("masterctl dr", "drain"), ("masterctl blacklist h", "history"),
    ("masterctl run --mem_", "--mem_limit="), ("masterctl cert issue --op", "--operator"),
    ("masterctl blacklist add no", "node1"), ("mezzo-agent --gpu", "--gpu_devices=")])
def test_bash_completes_commands_flags_and_hosts(cluster, prefix, line, wanted):
    program = line.split()[0]
    script = (f". {prefix}/share/bash-completion/completions/{program}; COMP_WORDS=({line}); "
              f"COMP_CWORD={len(line.split()) - 1}; set -- $(complete -p {program}); "
              f'${{@: -2:1}} {program}; echo "${{COMPREPLY[@]}}"')
    environment = {**os.environ, "MEZZO_MASTER": str(cluster.socket)}
    assert output_of("bash", "-c", script, env=environment) == wanted + "\n"


def test_the_sample_configuration_names_real_flags():
    for name, program in (("master", "mezzo-master"), ("agent", "mezzo-agent")):
        settings = re.findall(r"^#?(\w+) = ", (SOURCE / f"etc/{name}.conf").read_text(), re.M)
        help_text = output_of(program, "--help")
        assert len(settings) > 5 and [s for s in settings if f"--{s}" not in help_text] == []


def test_the_library_exports_its_header_and_nothing_else(prefix):
    symbols = output_of("nm", "-D", "--defined-only", prefix / "lib/libmezzo.so")
    exported = set(re.findall(r" [TDRB] (\w+)", symbols))
    declared = set(re.findall(r"(mezzo_\w+)(?<!_fn)\(", (prefix / "include/mezzo.h").read_text()))
    assert {name for name in exported if not name.startswith("mesos__v1__")} == declared
    manual = (prefix / "share/man/man3/libmezzo.3").read_text()
    assert [name for name in declared if name not in manual] == []


def test_the_installed_programs_find_each_other(bare, prefix):
    local = bare.spawn(prefix / "bin/mezzo-local", f"--work_dir={bare.path}", "--port=0")
    local.says("Ready")
    assert bare.ok("run", "--", "echo", "installed") == "installed\n"
    assert local.send(signal.SIGTERM).wait() == 0


@pytest.mark.skipif(SANITIZED, reason="the sanitizers bring libraries of their own")
@pytest.mark.parametrize("program", ["mezzo-shim", "mezzo-init"])
def test_it_needs_no_library(program):
    headers = output_of("objdump", "-p", BUILD / "libexec/mezzo" / program)
    assert "Program Header" in headers and "NEEDED" not in headers


def test_the_demo_runs_tasks_on_three_agents_and_stops(bare):
    demo = bare.spawn(SOURCE / "tools/local/demo", SCRATCH / "bin")
    assert demo.wait() == 0, demo.stderr
    assert len(set(re.findall(r"^task \d got port \d+ on (\S+)", demo.stdout, re.M))) == 3
    assert demo.stdout.count("FINISHED") == 7 and not list(bare.path.glob("tmp.*"))


@pytest.mark.parametrize("program", ["masterctl", "mezzo-local", "mezzo-master", "mezzo-agent"])
def test_every_flag_is_in_the_manual(program):
    text = output_of(program, "--help")
    if program == "masterctl":
        commands = re.findall(r"^  (\w+(?: \w+)?)  ", text, re.M)
        text = "".join(output_of(program, *command.split(), "--help") for command in commands)
    names = set(re.findall(r"^  (?:-\w, )?--(\w+)", text, re.M))
    manual = next(SOURCE.glob(f"man/{program}.*")).read_text()
    assert len(names) > 5 and [name for name in names if f"Fl -{name}" not in manual] == []


@pytest.mark.parametrize("action, lacking, installs, said", [
    ("require", True, False, "Missing: libjansson-dev"),
    ("install", True, True, "Installing: libjansson-dev"),
    ("install", False, False, "installing nothing"),
])
def test_only_missing_packages_are_installed(scratch, action, lacking, installs, said):
    stand_ins = {"apt-get": f'echo "$@" >>{scratch}/apt', "sudo": 'exec "$@"',
                 "picky-cc": "! grep -q jansson" if lacking else "true"}
    for name, script in stand_ins.items():
        (scratch / name).write_text(f"#!/bin/sh\n{script}\n")
        (scratch / name).chmod(0o755)
    result = subprocess.run([SOURCE / "tools/build/packages", action, "build"], text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                            env={"PATH": f"{scratch}:{os.environ['PATH']}", "CC": "picky-cc"})
    assert said in result.stdout and result.returncode == (action == "require")
    assert (scratch / "apt").exists() == installs
    assert not installs or (scratch / "apt").read_text().endswith("recommends libjansson-dev\n")
