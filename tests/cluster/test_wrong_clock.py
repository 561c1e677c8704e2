"""A master whose wall clock is wrong for a while. Only its own process sees that clock."""
import datetime
import json
import signal
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from conftest import SCRATCH
from harness import ME, wait_for
from test_identity import PEM, Pair, refused_agent, served_certificate
from wire import Connection, dial_tls


class Clock:
    def __init__(self, cluster):
        library = SCRATCH / "clock.so"
        if not library.exists():
            subprocess.run(["cc", "-shared", "-fPIC", "-o", library,
                            Path(__file__).with_name("clock.c")], check=True)
        self.cluster, self.path = cluster, cluster.path / "days"
        self.prefix = ["env", f"LD_PRELOAD={library}", f"CLOCK_SHIFT={self.path}",
                       f"ASAN_OPTIONS=verify_asan_link_order=0:log_path={cluster.path}/sanitizer"]
        cluster.new_master().prefix = self.prefix

    def shift(self, days, restart=True):
        master = self.cluster.master
        if restart and master.is_running:
            master.stop()
        loads = master.process.stderr.count("certificates loaded") if master.is_running else 0
        self.path.with_suffix(".new").write_text(str(days))
        self.path.with_suffix(".new").replace(self.path)
        if restart:
            master.start()
        else:
            master.process.says("certificates loaded", times=loads + 1)


@pytest.fixture
def clock(bare):
    return Clock(bare)


either_way = pytest.mark.parametrize("restart", [True, False], ids=["restarted", "running"])


def findings(cluster, **how):
    checks = json.loads(cluster.ctl("doctor", "--json", **how).stdout)
    return {check["check"]: check["message"] for check in checks
            if not check["ok"] and check["check"] != "hostnames"}


def rejoin(agent):
    agent.stop()
    agent.start(join_token=None)


def assert_any_client_would_trust(cluster):
    """Earlier releases, and other people's clients, go by the dates alone."""
    now = datetime.datetime.utcnow()
    for certificate in (served_certificate(cluster), Pair.of(cluster).certificate):
        assert certificate.not_valid_before < now < certificate.not_valid_after


@either_way
def test_agents_and_tasks_outlast_a_clock_that_is_ahead(bare, clock, restart):
    clock.shift(0)
    agent = bare.start_agent()
    run, hold = bare.run_held()
    clock.shift(400, restart)
    rejoin(agent)
    assert_any_client_would_trust(bare)
    assert "the master is 400d ahead of every agent" in findings(bare)["clocks"]
    clock.shift(0, restart)
    rejoin(agent)
    assert findings(bare) == {}
    hold.release()
    assert run.wait() == 0 and len(hold.pids) == 1


@either_way
def test_what_was_issued_meanwhile_works_afterwards(bare, clock, restart):
    clock.shift(400)
    agent, token, client_file = bare.start_agent(), bare.token(), bare.issue(ME)
    clock.shift(0, restart)
    assert_any_client_would_trust(bare)
    rejoin(agent)
    bare.start_agent(join_token=token)
    bare.ok("run", "--", "true", client_file=client_file)


def test_a_clock_that_was_decades_behind_leaves_no_expired_certificate(bare, clock):
    clock.shift(-30 * 365)
    token = bare.token()
    clock.shift(0, restart=False)
    assert_any_client_would_trust(bare)
    bare.start_agent()
    assert "expired" in refused_agent(bare, join_token=token)


def test_a_ca_that_an_earlier_release_dated_ahead_is_signed_again(bare, clock):
    clock.shift(0)
    ca, tls = Pair.of(bare), bare.master.work_dir / "tls"
    start = datetime.datetime.utcnow() + datetime.timedelta(days=400)
    for path in (tls / "ca.pem", tls / "master.pem"):
        old = x509.load_pem_x509_certificate(path.read_bytes())
        path.write_bytes(x509.CertificateBuilder(
            old.issuer, old.subject, old.public_key(), old.serial_number, start,
            old.not_valid_after + datetime.timedelta(days=400), list(old.extensions)
        ).sign(ca.key, hashes.SHA256()).public_bytes(PEM))
    dated_ahead = x509.load_pem_x509_certificate((tls / "ca.pem").read_bytes())
    prefix, _, secret = bare.token().split(".")
    token = f"{prefix}.{dated_ahead.fingerprint(hashes.SHA256()).hex()}.{secret}"
    bare.master.stop()
    bare.master.query(f"UPDATE tokens SET digest = '{sha256(token.encode()).hexdigest()}'", "rw")
    clock.shift(0)
    assert_any_client_would_trust(bare)
    bare.start_agent(join_token=token)


def test_revocations_and_tokens_keep_their_order(bare, clock):
    clock.shift(400)
    early, first, second = bare.token(), bare.start_agent(), bare.start_agent()
    bare.ok("cert", "revoke", "node1")
    assert first.process.wait() == 1
    clock.shift(0, restart=False)
    first.start(join_token=bare.token())
    bare.ok("cert", "revoke", "node2")
    assert second.process.wait() == 1
    assert "after this join token was made" in refused_agent(bare, join_token=early,
                                                             hostname="node2")


def test_a_token_made_meanwhile_lasts_only_its_lifetime(bare, clock):
    clock.shift(400)
    token = bare.token("--for=1s")
    clock.shift(0)
    join = {"token": token, "hostname": "h", "port": 1, "public_key": b""}
    wait_for(lambda: "join token expired" in
             Connection(dial_tls(bare.port)).ask(join=join).refusal.message)


def test_unreachable_and_gone_agents_are_not_forgotten(bare, clock):
    bare.master.options.update(agent_ping_timeout="1s", max_agent_ping_timeouts=1)
    clock.shift(0)
    away, gone = bare.start_agent(), bare.start_agent()
    away.kill()
    gone.kill()
    bare.master.process.says("agent unreachable", times=2)
    bare.ok("agent", "gone", "node2")
    clock.shift(400)
    bare.token()  # which waits for a commit
    assert [view["state"] for view in bare.list("agents")] == ["unreachable"]
    assert bare.master.query("SELECT hostname FROM gone_agents") == [("node2",)]
    away.start(join_token=None)


def test_only_a_member_is_excused_an_expired_certificate(bare, clock):
    clock.shift(0)
    agent = bare.start_agent()
    agent.stop(signal.SIGUSR1)
    wait_for(lambda: not bare.list("agents"), "the agent to leave")
    clock.shift(400)
    assert agent.launch(join_token=None).wait() == 1
    assert "it expired at" in agent.process.stderr and "master's clock" in agent.process.stderr


def test_an_agent_whose_own_clock_is_ahead_renews_once(bare, clock):
    bare.master.prefix = []
    bare.master.start()
    clock.path.write_text("60")
    agent = bare.start_agent(prefix=clock.prefix)
    agent.process.says("certificate is due for renewal already")
    assert bare.master.process.stderr.count("certificate issued") == 2
