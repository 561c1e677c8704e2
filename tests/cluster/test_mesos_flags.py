"""Every flag and isolator of Mesos 1.11 is known, from every source."""
import re

import pytest

from conftest import SOURCE
from test_flags import SECRET, check, launch, write

ROWS = [(line.split() + [None])[:3]
        for line in (SOURCE / "tests/cluster/mesos_flags.txt").read_text().splitlines()
        if not line.startswith("#")]
BOTH = pytest.mark.parametrize("daemon", ["master", "agent"])
SOURCES = ["flag", "file", "VARIABLE", "variable"]

PROMISES = {
    "both": "firewall_rules hooks modules modules_dir http_authenticators",
    "master": "whitelist authenticators authorizers http_framework_authenticators registry_strict",
    "agent": """acls authenticatee authorizer secret_resolver default_container_info
        seccomp_config_dir seccomp_profile_name effective_capabilities allowed_capabilities
        bounding_capabilities disallow_sharing_agent_ipc_namespace enforce_container_ports
        disallow_sharing_agent_pid_namespace cgroups_net_cls_primary_handle
        cgroups_net_cls_secondary_handles""",
}


def rows_of(*takers):
    return [(names.split(","), default) for taker, names, default in ROWS if taker in takers]


def names_of(*takers):
    return {name for names, _ in rows_of(*takers) for name in names}


def promises_of(daemon):
    return set(f"{PROMISES['both']} {PROMISES[daemon]}".split())


@pytest.fixture
def given(bare, monkeypatch):
    """Runs --check_config with settings from one kind of source."""
    def run(daemon, source, settings):
        if source == "flag":
            return check(bare, daemon, **settings)
        if source == "file":
            last = write(bare.path / f"etc{len(bare.processes)}",
                         {name: f"{value}\n" for name, value in settings.items()})
            return check(bare, daemon, config_dir=last.parent)
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(f"MESOS_{name.upper() if source == 'VARIABLE' else name}", value)
            return check(bare, daemon)
    return run


def working_flags(bare, daemon):
    process = bare.spawn(f"mezzo-{daemon}", "--help")
    process.wait()
    return set(re.findall(r"^  --(\w+)[= \n]", process.stdout, re.M))


@BOTH
@pytest.mark.parametrize("source", SOURCES)
def test_every_flag_works_or_is_explained_or_is_refused(bare, given, daemon, source):
    working = working_flags(bare, daemon)
    aliases = {names[-1] for names, _ in rows_of(daemon) if {*names} & working}
    others = names_of("both", daemon) - working - aliases - {"nvidia_gpu_devices"}
    ignored = others - promises_of(daemon)
    assert len(ignored) > 40 and promises_of(daemon) < others
    result = given(daemon, source, dict.fromkeys(ignored, SECRET))
    assert result.code == 0 and SECRET not in result.stderr
    assert set(re.findall(r"ignored flag=--(\w+) reason=.+ remedy=.+", result.stderr)) == ignored
    for name in promises_of(daemon):
        result = given(daemon, source, {name: SECRET})
        assert result.code == 2 and SECRET not in result.stderr
        assert re.search(f"--{name} is a Mesos flag whose promise .*: .+; remove it", result.stderr)


@BOTH
@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("spelling", [0, -1], ids=["new names", "old names"])
def test_every_default_may_be_written_out(given, daemon, source, spelling):
    defaults = {names[spelling]: value for names, value in rows_of("both", daemon) if value}
    result = given(daemon, source, defaults)
    assert result.code == 0 and len(defaults) > 40, result.stderr


def test_a_variable_in_lower_case_is_acted_on_unless_there_is_one_in_capitals(bare, monkeypatch):
    monkeypatch.setenv("MESOS_cluster", "lower")
    assert "cluster = lower" in check(bare, "master", "--print_config").stdout
    monkeypatch.setenv("MESOS_CLUSTER", "capitals")
    assert "cluster = capitals" in check(bare, "master", "--print_config").stdout


@BOTH
@pytest.mark.parametrize("ssl", ["LIBPROCESS_SSL_", "SSL_"])
def test_every_variable_of_libprocess_is_explained(bare, monkeypatch, daemon, ssl):
    promises = {f"{ssl}REQUIRE_CERT", f"{ssl}REQUIRE_CLIENT_CERT"}
    names = {f"{prefix}{name.upper()}" for name, prefix in
             [*((name, ssl) for name in names_of("ssl")),
              *((name, "LIBPROCESS_") for name in names_of("libprocess"))]}
    ignored = names - promises - {"SSL_CERT_FILE"} | {"GLOG_v"}
    for name in ignored:
        monkeypatch.setenv(name, SECRET)
    result = check(bare, daemon)
    assert result.code == 0 and set(re.findall(r"variable=(\w+)", result.stderr)) == ignored
    for name in [*promises, f"{ssl}require_cert"]:
        monkeypatch.setenv(name, "1")
        assert f"{name} is a Mesos variable whose promise" in check(bare, daemon).stderr
        monkeypatch.delenv(name)


def test_every_flag_is_in_the_manual():
    master, agent = (set(re.findall(r"Fl -(\w+)", (SOURCE / f"man/mezzo-{page}.8").read_text()))
                     for page in ("master", "agent"))
    assert names_of("both", "master") - master == set()
    assert names_of("agent") - agent - master == set()


def test_a_cluster_runs_silently_on_the_names_for_what_mezzo_does(bare):
    bare.start_master(whitelist="*", authenticators="crammd5", authorizers="local",
                      allocator="HierarchicalDRF", user_sorter="drf", registry="replicated_log",
                      http_authenticators="basic", http_framework_authenticators="basic")
    agent = bare.start_agent(
        isolation="process,posix/disk,filesystem/linux,volume/host_path,posix/rlimits",
        containerizers="mesos", launcher="linux", authenticatee="crammd5", recover="reconnect",
        sandbox_directory="/mnt/mesos/sandbox", enforce_container_ports="0")
    assert bare.ok("run", "--", "echo", "ran") == "ran\n"
    assert "ignored" not in bare.master.process.stderr + agent.process.stderr


def test_a_seccomp_profile_stops_the_start(bare, monkeypatch):
    monkeypatch.setenv("MESOS_SECCOMP_PROFILE_NAME", "site.json")
    agent = launch(bare, "agent", {})
    assert agent.process.wait() == 2 and not agent.work_dir.exists()
    assert re.search("MESOS_SECCOMP_PROFILE_NAME: .* any system call", agent.process.stderr)


@pytest.mark.parametrize("flag, empty, promising", [
    ("firewall_rules", '{"disabled_endpoints": {"paths": []}}',
     '{"disabled_endpoints": {"paths": ["/flags"]}}'),
    ("modules", '{"libraries": []}', '{"libraries": [{"file": "a.so"}]}'),
    ("acls", '{"permissive": true, "access_sandboxes": []}', '{"permissive": false}'),
    ("acls", "{}", "{"),
    ("default_container_info", '{"type": "MESOS"}', '{"type": "DOCKER"}'),
])
def test_json_stops_the_start_only_if_it_promises_something(bare, flag, empty, promising):
    for text, code in ((empty, 0), (promising, 2)):
        path = write(bare.path, {"file": f"\ufeff{text}\r\n"})
        for value in (text, path, f"file://{path}"):
            assert check(bare, "agent", **{flag: value}).code == code


def test_a_directory_of_modules_stops_the_start_unless_it_is_empty(bare):
    (bare.path / "modules").mkdir()
    assert check(bare, "master", modules_dir=bare.path / "modules").code == 0
    write(bare.path, {"modules/a.json": "{}"})
    assert check(bare, "master", modules_dir=bare.path / "modules").code == 2


# ---- Isolators

ENFORCING = "cgroups cgroups/all cgroups/cpu cgroups/mem cgroups/pids cgroups/devices gpu/nvidia"
TAKEN = """process posix/cpu posix/mem posix/disk disk/du posix/rlimits filesystem/posix
    filesystem/linux filesystem/shared volume/host_path volume/sandbox_path linux/capabilities
    network/cni environment_secret"""
IGNORED = """cgroups/blkio cgroups/cpuset cgroups/hugetlb cgroups/net_cls cgroups/net_prio
    cgroups/perf_event appc/runtime linux/devices docker/volume volume/image volume/secret
    volume/csi disk/xfs network/ports"""
REFUSED = """namespaces/pid namespaces/ipc linux/nnp linux/seccomp network/port_mapping
    filesystem/windows windows/cpu windows/mem"""


def test_every_isolator_is_known(bare):
    result = check(bare, "agent", isolation=",".join(TAKEN.split()))
    assert (result.code, result.stderr) == (0, "")
    result = check(bare, "agent", isolation=",".join(IGNORED.split()))
    assert result.code == 0
    assert re.findall(r"ignored name=(\S+) reason=.+ remedy=", result.stderr) == IGNORED.split()
    for name in ENFORCING.split():
        result = check(bare, "agent", isolation=f"{name},posix/disk")
        assert result.code == 0 and "cgroups not checked" in result.stderr
    for name in REFUSED.split():
        result = check(bare, "agent", isolation=f"cgroups/all,{name}")
        assert result.code == 2 and f"'{name}' promises what Mezzo does not give" in result.stderr


@pytest.mark.parametrize("isolation, stays_on", [
    ("filesystem/linux,volume/host_path,linux/capabilities,docker/volume", True),
    ("posix/disk", False), ("process,posix/rlimits", False)])
def test_only_the_isolators_that_watch_turn_limits_off(bare, isolation, stays_on):
    said = check(bare, "agent", isolation=isolation, cgroups_enable_cfs="true").stderr
    assert ("cgroups not checked" in said) == stays_on


@pytest.mark.parametrize("flag, value, words", [
    ("isolation", "cgroups/memory", "did you mean cgroups/mem?"),
    ("isolation", "com_example_Isolator", "no module can be loaded; leave it out"),
    ("containerizers", "mesos,dokcer", "did you mean docker?")])
def test_an_unknown_name_is_refused(bare, flag, value, words):
    result = check(bare, "agent", **{flag: value})
    assert result.code == 2 and f"--{flag}: " in result.stderr and words in result.stderr


def test_the_names_for_images_draw_a_warning_only_without_podman(bare, private_machine):
    names = {"containerizers": "docker,mesos", "image_providers": "DOCKER",
             "isolation": "docker/runtime,filesystem/linux"}
    result = check(bare, "agent", podman="/bin/true", **names)
    assert (result.code, result.stderr) == (0, "")
    result = check(bare, "agent", podman="none", **names)
    assert result.code == 0 and result.stderr.count("started with --podman=none") == 3
