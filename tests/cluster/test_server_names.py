"""Which names and addresses a plain TLS client finds each daemon's certificate good for."""
import signal
import socket
import ssl
import subprocess

import pytest

from harness import ME, PATIENCE, wait_for
from lan import give_machine, make_lan
from test_identity import Pair
from web import Http

pytestmark = pytest.mark.usefixtures("private_machine")

MASTER, NODE, OTHER = "10.98.0.2", "10.98.0.3", "10.98.0.4"
HOSTS = (f"127.0.0.1 localhost\n{MASTER} head.lab head-agent.lab\n{NODE} node.lab\n"
         f"{OTHER} other.lab\n10.98.0.9 outside.lab\n")
EVERY_HOST = {MASTER, NODE, OTHER, "10.98.0.9", "127.0.0.1", "localhost", "head.lab", "node.lab",
              "head-agent.lab", "other.lab", "outside.lab", "unknown.lab"}


def connect(address, port, host, ca_file, pem=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ca_file)
    if pem:
        context.load_cert_chain(pem)
    with socket.create_connection((address, port), PATIENCE) as sock:
        return context.wrap_socket(sock, server_hostname=host)


def accepted_as(daemon, address, ca_file=None, hosts=EVERY_HOST):
    ca_file = ca_file or daemon.cluster.master.work_dir / "tls/ca.pem"

    def is_accepted(host):
        try:
            connect(address, daemon.options["port"], host, ca_file).close()
        except ssl.SSLCertVerificationError:
            return False
        return True
    return set(filter(is_accepted, hosts))


@pytest.fixture
def lab(undo, bare):
    """A master on a machine of its own, which has not been started."""
    hosts = bare.path / "hosts"
    hosts.write_text(HOSTS)
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    undo.callback(subprocess.run, ["umount", "/etc/hosts"], check=True)
    make_lan(undo)
    bare.host = MASTER
    give_machine(bare.new_master(hostname="head.lab", ip=None), 2, undo)
    return bare


def certified(agent):
    agent.start().process.says("server certificate")
    return agent


def start_node(lab, undo, number=3, **options):
    return certified(give_machine(lab.new_agent(**{"ip": None, **options}), number, undo))


def test_both_daemons_are_good_for_what_they_advertise(lab, undo):
    master = lab.master.start()
    agent = start_node(lab, undo, hostname="Node.lab")
    assert accepted_as(master, MASTER) == {"head.lab", MASTER, "localhost", "127.0.0.1"}
    assert accepted_as(agent, NODE) == {"node.lab", NODE}

    # mesos-dns asks again at the address in `leader`, and mesos_exporter reads an agent.
    pem = lab.issue(ME)
    leader = Http(connect(MASTER, lab.port, "head.lab", pem, pem)).get("/state").json()["leader"]
    address = leader.partition("@")[2].rpartition(":")[0]
    assert Http(connect(address, lab.port, address, pem, pem)).get("/state").status == 200
    reader = Http(connect(NODE, agent.options["port"], "node.lab", pem, pem))
    assert reader.get("/metrics/snapshot").json()["slave/registered"] == 1
    refusal = lab.fails(f"--master=node.lab:{agent.options['port']}", "status", client_file=pem)
    assert "is not a master's" in refusal

    master.stop()
    assert accepted_as(master.start(advertise_ip="10.98.0.9"), MASTER) >= {"10.98.0.9"}


@pytest.mark.parametrize("options, has_named_token, hosts, reason", [
    ({"hostname": "head.lab", "advertise_ip": MASTER}, True, set(), "head.lab is a master's"),
    ({"hostname": "HEAD.lab."}, True, {NODE}, "head.lab is a master's"),
    ({"hostname": f"::ffff:{MASTER}"}, True, {NODE}, f"{MASTER} is a master's"),
    ({"hostname": "localhost", "advertise_ip": "127.0.0.1"}, True, set(), "is a master's"),
    ({"hostname": ".lab"}, True, {NODE}, "not the name of one host"),
    ({"hostname": "other.lab", "advertise_ip": OTHER}, False, set(), f"calls from {NODE}"),
    ({"hostname": OTHER}, False, {NODE}, f"calls from {NODE}"),
    ({"hostname": "node.lab", "advertise_ip": OTHER}, True, {"node.lab"}, f"advertises {OTHER}"),
    ({"hostname": "outside.lab", "advertise_ip": "10.98.0.9"}, True, {"outside.lab", "10.98.0.9"},
     "omits=nothing"),
    ({"hostname": "unknown.lab"}, False, {"unknown.lab", NODE}, "omits=nothing")])
def test_an_agents_word_is_not_enough(lab, undo, options, has_named_token, hosts, reason):
    lab.master.start()
    token = lab.token(*[f"--hostname={options['hostname']}"] * has_named_token)
    agent = start_node(lab, undo, join_token=token, **options)
    assert accepted_as(agent, NODE) == hosts and reason in agent.process.stderr


@pytest.mark.parametrize("spelling", ["unknown.lab", "Unknown.lab.", "unknown.lab.."])
def test_a_name_that_dns_lacks_is_not_taken_from_another_agent(lab, undo, spelling):
    lab.master.start()
    start_node(lab, undo, hostname="unknown.lab")
    assert accepted_as(start_node(lab, undo, 4, hostname=spelling), OTHER) == {OTHER}


def test_a_sites_ca_signs_no_name_that_dns_lacks(lab, undo):
    ca_file = Pair(ca=True).save(lab.path / "ca.pem")
    lab.master.start(ca_file=ca_file, ca_key_file=ca_file)
    agent = start_node(lab, undo, hostname="unknown.lab")
    assert accepted_as(agent, NODE, ca_file) == {NODE}


def test_an_agent_on_the_masters_host_needs_a_name_of_its_own(lab):
    prefix = lab.master.start().prefix
    same = certified(lab.new_agent(prefix, hostname="head.lab", ip=None))
    assert accepted_as(same, MASTER) == set() and "of its own" in same.process.stderr
    apart = certified(lab.new_agent(prefix, hostname="head-agent.lab", ip=None))
    assert accepted_as(apart, MASTER) == {"head-agent.lab"}


def test_an_operators_word_outlasts_a_rotation(lab, undo):
    lab.master.start()
    agent = start_node(lab, undo, hostname="outside.lab",
                       join_token=lab.token("--hostname=outside.lab"))
    old_ca = (lab.master.work_dir / "tls/ca.pem").read_bytes()
    for step in ("begin", "switch"):
        lab.ok("ca", "rotate", step)
    agent.process.says("certificate in use certificate=", times=2)
    assert accepted_as(agent, NODE) == {"outside.lab", NODE}
    wait_for(lambda: lab.ctl("ca", "rotate", "finish").code == 0, "the rotation's end")
    wait_for(lambda: (lab.master.work_dir / "tls/ca.pem").read_bytes() != old_ca)
    wait_for(lambda: accepted_as(agent, NODE) == {"outside.lab", NODE}, "the new certificate")
    agent.stop(signal.SIGTERM)
    assert accepted_as(certified(agent), NODE) == {"outside.lab", NODE}
