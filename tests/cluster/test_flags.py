"""Mesos's flags and packaged layout, --check_config, and the files that settings name."""
import base64
import json
import re

import pytest

from conftest import SOURCE
from harness import ME, flags, wait_for
from test_identity import Pair
from web import SCHEDULER, Response, dial, request_bytes
from wire import Connection, Framework, dial_unix

SECRET = "hunter2"
TOKEN = f"mezzo1.{'0' * 64}.{'0' * 40}"


def check(bare, daemon, *words, user=None, **options):
    """Runs --check_config with settings that are valid but for `options`. Adds `code`."""
    if daemon == "agent":
        options = {"master": "127.0.0.1:1", "join_token": TOKEN, **options}
    options = {"config": "/dev/null", "work_dir": bare.path / "work", "hostname": "h", **options}
    process = bare.spawn(f"mezzo-{daemon}", "--check_config", *flags(options), *words, user=user)
    process.code = process.wait()
    return process


def launch(bare, daemon, options):
    """Starts it for real. An agent has no master to reach."""
    master = bare.new_master(**(options if daemon == "master" else {}))
    new = master if daemon == "master" else bare.new_agent(**{"join_token": TOKEN, **options})
    new.launch()
    return new


def write(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory / name


def stored(bare, columns):
    return wait_for(lambda: bare.master.query(f"SELECT {columns} FROM agents"), "the agent")[0]


def admits(bare, login):
    """On this host a wrong secret is refused, not passed over."""
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    with dial(bare.port) as sock, sock.makefile("rb") as reader:
        sock.sendall(request_bytes(SCHEDULER, b"{}", headers=headers))
        return Response(reader).status != 401


# ---- Mesos's flags

WORKING = {
    "both": {"ip": "127.0.0.1", "port": 5999, "advertise_ip": "127.0.0.9", "hostname": "h",
             "hostname_lookup": "false", "logging_level": "WARNING", "quiet": "true"},
    "master": {"acls": "{}", "cluster": "c", "slave_ping_timeout": "20secs",
               "max_agent_ping_timeouts": 9, "agent_reregister_timeout": "20mins",
               "agent_removal_rate_limit": "1/10mins",
               "offer_timeout": "1mins", "roles": "a,b", "weights": "a=2"},
    "agent": {"resources": "cpus:1", "attributes": "a:b", "isolation": "posix/cpu,posix/mem,",
              "executor_registration_timeout": "5mins", "executor_shutdown_grace_period": "9secs",
              "executor_environment_variables": "{}", "switch_user": "true", "gc_delay": "2days",
              "recovery_timeout": "1hrs", "cgroups_enable_cfs": "false"},
}
EXPLAINED = {
    "both": {"authenticate_http_readonly": "cert issue",
             "authenticate_http_readwrite": "--operator_group"},
    "master": {"quorum": "ZooKeeper holds", "registry": "master.db",
               "registry_store_timeout": "disk",
               "allocation_interval": "as soon as", "authenticate_frameworks": "--credentials",
               "authenticate_agents": "--join_token"},
    "agent": {"docker": "podman", "launcher": "--isolation",
              "docker_config": "of their own", "docker_stop_timeout": "kill_policy",
              "reconfiguration_policy": "keeps its tasks", "credential": "--join_token",
              "systemd_enable_support": "mezzo-tasks.service"},
}


@pytest.mark.parametrize("daemon", ["master", "agent"])
def test_the_usual_flags_are_taken_without_a_word(bare, daemon):
    result = check(bare, daemon, **WORKING["both"], **WORKING[daemon])
    assert (result.code, result.stderr) == (0, "") and "is valid" in result.stdout


@pytest.mark.parametrize("daemon", ["master", "agent"])
def test_each_other_usual_flag_has_its_own_explanation(bare, daemon):
    wanted = {**EXPLAINED["both"], **EXPLAINED[daemon]}
    options = dict.fromkeys(wanted, SECRET)
    master = bare.start_master(**(options if daemon == "master" else {}))
    log = (master if daemon == "master" else bare.start_agent(**options)).process.stderr
    said = dict(re.findall(r"Mesos flag ignored flag=--(\w+) (reason=.+ remedy=.+)", log))
    assert said.keys() == wanted.keys() and len(set(said.values())) == len(wanted)
    assert [name for name, words in wanted.items() if words not in said[name]] == []
    assert SECRET not in log


@pytest.mark.parametrize("daemon, options, words", [
    ("master", {"whitelist": "/hosts"}, "masterctl blacklist add"),
    ("master", {"firewall_rules": "/rules"}, "no endpoint can be turned off"),
    ("master", {"authenticate_http_readwrite": "true", "plain_http_from": "127.0.0.0/8"},
     "which --authenticate_http_readwrite promises not to"),
    ("agent", {"acls": '{"permissive": false}'}, "the agent enforces no ACLs"),
    ("agent", {"isolation": "cgroups/cpu,namespaces/pid"}, "see the host's processes"),
])
def test_a_promise_that_would_be_broken_stops_the_start(bare, daemon, options, words):
    new = launch(bare, daemon, options)
    assert new.process.wait() == 2 and not new.work_dir.exists()
    assert words in new.process.stderr and SECRET not in new.process.stderr


def test_a_promise_that_is_turned_off_stops_nothing(bare):
    result = check(bare, "master", "--no-authenticate", zk="", plain_http_from="127.0.0.0/8")
    assert result.code == 0


@pytest.mark.parametrize("name, value, code, words", [
    ("ENABLED", "1", 0, "TLS is always on"), ("KEY_FILE", "/key", 0, "--key_file"),
    ("CA_DIR", "/ca", 0, "--ca_file"), ("CIPHERS", "AES", 0, "always 1.3"),
    ("REQUIRE_CERT", "false", 0, "without a certificate"),
    ("REQUIRE_CLIENT_CERT", "true", 2, "promise Mezzo would not keep")])
def test_the_variables_for_tls_are_explained(bare, monkeypatch, name, value, code, words):
    monkeypatch.setenv(f"LIBPROCESS_SSL_{name}", value)
    for daemon in ("master", "agent"):
        result = check(bare, daemon)
        assert result.code == code and re.search(f"LIBPROCESS_SSL_{name} .*{words}", result.stderr)


def test_the_log_goes_to_a_file_that_can_be_rotated(bare):
    log = bare.path / "logs/new/mezzo-master.log"
    master = bare.new_master(log_dir=log.parent, quiet="true", quorum=1).launch()
    wait_for(lambda: log.exists() and "INFO master started" in log.read_text())
    assert "flag=--quorum" in log.read_text() and "flag=--quorum" in master.stderr
    old = log.rename(log.with_suffix(".1"))
    bare.start_agent(log_dir=log.parent)
    bare.master.stop()
    assert "master stopping" in log.read_text() and "master stopping" not in old.read_text()
    assert "INFO" not in master.stderr
    assert "agent started" in (log.parent / "mezzo-agent.log").read_text()


def test_others_are_told_the_advertised_address(bare):
    bare.start_master(advertise_ip="127.0.0.8")
    assert Connection(dial_unix(bare.socket)).welcome.welcome.master.address.ip == "127.0.0.8"
    bare.start_agent(advertise_ip="127.0.0.9", hostname=None, hostname_lookup="false")
    assert stored(bare, "hostname, ip") == ("127.0.0.9", "127.0.0.9")


# ---- The packaged layout

def test_a_cluster_starts_from_the_packaged_layout(bare):
    etc = bare.path / "etc"
    write(etc, {"mesos-master/roles": "web\n", "mesos-master/quorum": "1\n"})
    bare.start_master(config_dir=etc / "mesos-master").process.says("flag=--quorum")
    assert "not among the master's --roles" in Framework(bare, role="other").error

    config = write(etc, {
        "mesos/zk": "zk://127.0.0.1:2181/mesos\n", "mesos-slave/master": f"127.0.0.1:{bare.port}\n",
        "mesos-slave/?no-hostname_lookup": "", "mesos-slave/default_role": "lost",
        "mesos-slave/attributes/rack": "a\r\n", "mesos-slave/attributes/rack~": "old",
        "mesos-slave/resources/cpus": "3\n", "mesos-slave/resources/mem(web)": "64\n",
        "agent.conf": f"config_dir = {etc}/mesos-slave\ndefault_role = *\n"})
    bare.start_agent(config=config, master=None, resources=None, hostname=None)
    hostname, attributes, resources = stored(bare, "hostname, attributes, resources")
    assert (hostname, attributes) == ("127.0.0.1", "rack:a;images:none")
    assert {"cpus:3", "mem(web):64"} < set(resources.split(";"))


@pytest.mark.parametrize("daemon, flag", [("master", "zk"), ("agent", "master")])
@pytest.mark.parametrize("url, words", [
    (f"zk://me:{SECRET}@a,b:2182/x/mesos/", None),
    (f"zk://me:{SECRET}@a", "needs a path"),
    (f"zk://{SECRET}@a/mesos", "USER:PASSWORD"),
    ("zk://a,,b/mesos", "is not HOST or HOST:PORT"),
    ("zk://a/x/../mesos", "is not a path"),
])
def test_the_packaged_zookeeper_url_is_read(bare, daemon, flag, url, words):
    zk = write(bare.path, {f"mesos-{daemon}/port": "1", "mesos/zk": f"{url}\r\n"})
    result = check(bare, daemon, config_dir=bare.path / f"mesos-{daemon}", master=None)
    assert SECRET not in result.stderr
    if words:
        assert result.code == 2 and f"{zk}:1: --{flag}" in result.stderr and words in result.stderr
    else:
        assert result.code == 0, result.stderr


# ---- --check_config

def test_checking_creates_nothing(bare):
    empty = bare.path / "empty"
    empty.mkdir()
    places = {"work_dir": empty / "a/work", "log_dir": empty / "logs"}
    assert check(bare, "master", socket=empty / "run/sock", weights="a=2", **places).code == 0
    assert check(bare, "agent", **places).code == 0
    assert list(empty.iterdir()) == []


def test_checking_works_beside_the_running_daemons(cluster):
    for daemon, name, more in ((cluster.master, "master", {}),
                               (cluster.agents[0], "agent", {"join_token": None})):
        result = check(cluster, name, **{**daemon.options, **more})
        assert result.code == 0, result.stderr
    renamed = check(cluster, "agent", work_dir=cluster.agents[0].work_dir, join_token=None)
    assert renamed.code == 2 and "the agent node1, not for the agent h" in renamed.stderr
    cluster.ok("run", "--", "true")


def test_only_the_command_line_asks_for_a_check(bare, monkeypatch):
    monkeypatch.setenv("MEZZO_CHECK_CONFIG", "true")
    bare.start_master()
    result = check(bare, "master", config=write(bare.path, {"conf": "check_config = true"}))
    assert result.code == 2 and "conf:1: --check_config can be given only on" in result.stderr


@pytest.mark.parametrize("daemon, options, words", [
    ("master", {"roles": "a,.."}, "--roles"),
    ("master", {"roles": "a", "weights": "b=1"}, "--weights: the role 'b' is not among"),
    ("master", {"min_allocatable_resources": "cpus:1|"}, "an alternative is empty"),
    ("master", {"credentials": "/dev/null"}, "has no credentials"),
    ("master", {"ca_file": "/dev/null", "ca_key_file": "/dev/null"}, "/dev/null"),
    ("master", {"key_file": "/dev/null"}, "--cert_file with --key_file"),
    ("master", {"work_dir": "/dev/null/work"}, "Not a directory"),
    ("master", {"socket": "/dev/null/sock"}, "Not a directory"),
    ("master", {"log_dir": "/dev/null/logs"}, "--log_dir"),
    ("agent", {"join_token": "short"}, "not a whole join token"),
    ("agent", {"join_token": None}, "has not joined a cluster"),
    ("agent", {"master": "unix:/sock"}, "must be HOST:PORT"),
    ("agent", {"resources": "gpus:2", "gpu_devices": "/dev/null"}, "--gpu_devices names 1"),
    ("agent", {"attributes": "rack"}, "expected name:value"),
])
def test_the_check_refuses_what_the_start_does(bare, daemon, options, words):
    result = check(bare, daemon, **options)
    assert result.code == 2 and words in result.stderr and result.stdout == ""
    start = launch(bare, daemon, options).process
    assert start.wait() != 0 and words in start.stderr


def test_the_check_finds_what_this_machine_would_refuse(bare, private_machine):
    assert "--ip: listen on 192.0.2.1" in check(bare, "master", ip="192.0.2.1").stderr
    (bare.path / "roots").mkdir(0o755)
    result = check(bare, "master", work_dir=bare.path / "roots/work", user="alice")
    assert result.code == 2 and "roots: Permission denied" in result.stderr


@pytest.mark.parametrize("make, words", [
    (lambda ca: Pair("localhost", ca), None),
    (lambda ca: Pair("localhost", ca, days=(-9, -1)), "would not trust"),
    (lambda ca: Pair("localhost", Pair(ca=True)), "would not trust")],
    ids=["good", "expired", "foreign"])
def test_the_sites_certificates_are_checked(bare, make, words):
    ca = Pair(ca=True)
    ca_file, own = ca.save(bare.path / "ca.pem"), make(ca).save(bare.path / "own.pem")
    files = {"ca_file": ca_file, "ca_key_file": ca_file, "cert_file": own}
    result = check(bare, "master", key_file=own, **files)
    assert (result.code == 2 and words in result.stderr) if words else result.code == 0
    own.write_text(own.read_text().partition("-----END PRIVATE KEY-----")[2])
    assert f"{own} and {ca_file}" in check(bare, "master", key_file=ca_file, **files).stderr
    assert "needs the CA" in check(bare, "master", cert_file=own, key_file=own).stderr


# ---- Files

def with_comments(text):
    return "# first; a:b\n" + text.replace("\n", " # note; c:d\n  # between\n")


FORMS = {
    "Windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "spaces": lambda text: ("\n \n\t" + text.replace("\n", " \t\n\n  ")).encode(),
    "pasted": lambda text: ("\xa0" + text.replace("\n", "\xa0\n\xa0")).encode(),
    "comments": lambda text: (text if text[0] in "{[" else with_comments(text)).encode(),
}
RULE = {"principals": {"type": "NONE"}, "roles": {"values": ["shut"]}}
CPUS = {"name": "cpus", "type": "SCALAR", "scalar": {"value": 3}}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("credentials, resources", [
    (f"ci {SECRET} {ME}\nother #pw\n", "mem:64\ncpus:3\n"),
    (json.dumps({"credentials": [{"principal": "ci", "secret": SECRET, "user": ME},
                                 {"principal": "other", "secret": "#pw"}]}, indent=1),
     json.dumps([CPUS], indent=1))], ids=["text", "JSON"])
def test_files_read_the_same_however_they_were_saved(bare, form, credentials, resources):
    at = bare.path
    write(at, {name: FORMS[form](text) for name, text in {
        "credentials": credentials, "resources": resources, "attributes": "rack:a#1\nlevel:2\n",
        "acls": json.dumps({"register_frameworks": [RULE]}, indent=1),
        "master.conf": f"credentials = {at}/credentials\nacls = {at}/acls\n",
        "agent.conf": f"resources = file://{at}/resources\nattributes = file://{at}/attributes\n",
    }.items()})
    bare.start_master(config=at / "master.conf")
    assert admits(bare, f"ci:{SECRET}") and admits(bare, "other:#pw") and not admits(bare, "ci:x")
    assert not Framework(bare, role="open").error and Framework(bare, role="shut").error
    bare.start_agent(config=at / "agent.conf", resources=None)
    assert stored(bare, "cpus, attributes") == (3, "rack:a#1;level:2;images:none")


ENTRY = f'{{"principal": "a", "secret": "{SECRET}"}}'
ANY = '"principals": {"type": "ANY"}'


@pytest.mark.parametrize("daemon, flag, text, line, cause", [
    ("master", "config", "\n\nweights = a=0", 3, "--weights: the weight of 'a'"),
    ("master", "config", "port = 1\ndomain = {}", 2, "--domain: expected"),
    ("master", "credentials", f"a {SECRET}\n\na {SECRET}", 3, "listed twice"),
    ("master", "credentials", f"#\na:{SECRET} bob", 2, "cannot be empty or hold ':'"),
    ("master", "credentials", f"a my /{SECRET}", 1, "not a possible name of a Unix user"),
    ("master", "credentials", f"a my #{SECRET}", 1, "expected 'principal secret'"),
    ("master", "credentials", f'{{"credentials": [\n{ENTRY},\n{ENTRY}]}}', 3, "listed twice"),
    ("master", "credentials", f'{{"credentials": [\n{ENTRY},\n]}}', 3, "no comma follows the last"),
    ("master", "credentials", f'# ours\n{{"credentials": [{ENTRY}]}}', 1, "JSON has no comments"),
    ("master", "credentials", f'{{"credentials": [{{\n"secret": {SECRET}}}]}}', 2, "valid JSON"),
    ("master", "credentials", '{"credentials": [\n{"principal": "a ", "secret": "s"}]}',
     2, "stray space"),
    ("master", "credentials", f'{{"credentials": [{ENTRY[:-1]}, "user": " b"}}]}}', 1, "stray"),
    ("master", "credentials", f'{{"credentials": [{ENTRY[:-1]},\n"usr": "b"}}]}}', 2,
     "credentials[0].usr is unknown; did you mean user?"),
    ("master", "credentials", '{"credentials": [\n{"principal": "a"}]}', 2, "secret is required"),
    ("master", "acls", '\n\n{"permissive": true,\n"view_tasks": []}', 4, "would not enforce"),
    ("master", "acls", f'{{"run_tasks": [{{\n{ANY},\n"users": {{"values": ["a",\n"b "]}}}}]}}', 4,
     "'b ' has a stray space"),
    ("master", "acls", '{\n"permissive": true\n"run_tasks": []}', 3, "not valid JSON"),
    ("master", "acls", f'{{"reserve_resources": [{{{ANY},\n"resources": {{"type": "ANY"}}}}]}}', 2,
     "retired the key `resources`; rename it to `roles`"),
    ("master", "acls", '{"run_tasks": [],\n"run_tasks": []}', 2, "key run_tasks; keep one of"),
    ("master", "credentials", f'{{\n"credential": [{ENTRY}]}}', 2, "did you mean credentials?"),
    ("master", "credentials", f"[{ENTRY}]", 1, 'write {"credentials": ...}'),
    ("master", "domain", '{\n"region": {}}', 2, "use one of: fault_domain"),
    ("master", "domain", '{"fault_domain":\n{"region": {"name": "a"}}}', 1,
     "zone is required; add it"),
    ("agent", "resources", '[{"name": "cpus",\n"scalar": 1}]', 2, "keys are among: value"),
    ("agent", "resources", json.dumps(CPUS), 1, "put the objects in [ ]"),
    ("agent", "resources", '[{"name": "cpus",\n"type": "scalar"}]', 2, "use one of: SCALAR, "),
    ("agent", "executor_environment_variables", f'{{"B={SECRET}": "",\n"B={SECRET}": ""}}', 2,
     "duplicate object key; keep one"),
    ("master", "domain", '{"fault_domain": {\n"regoin": {}}}', 2, "did you mean region?"),
    ("master", "offer_timeout", "\n5\n", 2, "not a duration"),
    ("agent", "config", "# mine\nresources = cpus:many", 2, "resource 'cpus:many'"),
    ("agent", "config", f"join_token: {SECRET}=", 1, "expected 'name = value'"),
    ("agent", "resources", "\n# mine\ncpus:1\nmem:lots", 4, "resource 'mem:lots'"),
    ("agent", "resources", "cpus:1\ngpus:0.5", 2, "GPUs come whole"),
    ("agent", "resources", f'[{json.dumps(CPUS)},\n{json.dumps({**CPUS, "name": "gpu"})}]', 2,
     "called 'gpus'"),
    ("agent", "resources", '[{"name": "cpus",\n"rol": "web"}]', 2, "did you mean role?"),
    ("agent", "attributes", "rack:a\n\nlevel", 3, "expected name:value"),
    ("agent", "attributes", "rack:a\nroom:caf\udce9", 2, "not valid UTF-8"),
    ("agent", "join_token", SECRET, 1, "not a whole join token"),
    ("agent", "executor_environment_variables", f'{{\n"A": {SECRET}}}', 2, "not valid JSON"),
    ("agent", "executor_environment_variables", f'{{"A": "",\n"B={SECRET}": ""}}', 2, "'B=...'"),
])
def test_a_mistake_has_file_line_and_cause(bare, daemon, flag, text, line, cause):
    path = write(bare.path, {"file": text.replace("\n", "\r\n").encode(errors="surrogateescape")})
    result = check(bare, daemon, **{flag: f"file://{path}"})
    assert result.code == 2 and f"{path}:{line}: " in result.stderr and cause in result.stderr
    assert SECRET not in result.stderr


def test_an_empty_file_draws_a_warning(bare):
    path = write(bare.path, {"resources": "\n"})
    result = check(bare, "agent", resources=f"file://{path}")
    assert result.code == 0 and f"file is empty flag=--resources path={path}" in result.stderr


def test_a_mistake_is_traced_to_an_entrys_file_or_a_variable(bare, monkeypatch):
    bad = write(bare.path, {"d/resources/cpus": "1", "d/resources/zone": "2",
                            "d/resources/mem": "lots"})
    assert f"{bad}: --resources: " in check(bare, "agent", config_dir=bare.path / "d").stderr
    monkeypatch.setenv("MESOS_ROLES", "..")
    assert "the environment variable MESOS_ROLES: --roles" in check(bare, "master").stderr


@pytest.mark.parametrize("daemon, words", [
    ("agent", ["--join_token=", SECRET]), ("agent", [f"--join_token {SECRET}"]),
    ("agent", [f"-join_token={SECRET}"]), ("agent", [f"--master=me:{SECRET}@127.0.0.1"]),
    ("master", [f"--credentials={ENTRY}"]), ("master", [f"--credentials=ci {SECRET}"])])
def test_a_misplaced_secret_is_not_shown(bare, daemon, words):
    result = check(bare, daemon, *words, join_token=None, master=None)
    assert result.code == 2 and "required" not in result.stderr and SECRET not in result.stderr


@pytest.mark.parametrize("daemon", ["master", "agent"])
def test_the_sample_configuration_passes_the_check(bare, daemon):
    assert check(bare, daemon, config=SOURCE / f"etc/{daemon}.conf").code == 0
