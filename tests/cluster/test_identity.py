"""The CA, tokens and certificates."""
import datetime
import shutil
import signal
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import ME, is_alive, wait_for
from wire import HELLO, Connection, Framework, Refusal, dial_tls

PEM = serialization.Encoding.PEM


class Pair:
    """A key and its certificate, made without the product's help."""

    def __init__(self, name=None, issuer=None, days=(-1, 1), ca=False):
        self.key = ec.generate_private_key(ec.SECP256R1())
        subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"test {id(self)}")])
        start, end = (datetime.datetime.utcnow() + datetime.timedelta(days=n) for n in days)
        builder = x509.CertificateBuilder(
            issuer.certificate.subject if issuer else subject, subject, self.key.public_key(),
            x509.random_serial_number(), start, end
        ).add_extension(x509.BasicConstraints(ca, None), True)
        if name:
            kind = x509.UniformResourceIdentifier if ":" in name else x509.DNSName
            builder = builder.add_extension(x509.SubjectAlternativeName([kind(name)]), False)
        self.certificate = builder.sign((issuer or self).key, hashes.SHA256())

    @classmethod
    def of(cls, cluster):
        ca, tls = cls.__new__(cls), cluster.master.work_dir / "tls"
        ca.key = serialization.load_pem_private_key((tls / "ca.key").read_bytes(), None)
        ca.certificate = x509.load_pem_x509_certificate((tls / "ca.pem").read_bytes())
        return ca

    def save(self, path, *more):
        key = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                     serialization.NoEncryption())
        path.write_bytes(key + b"".join(p.certificate.public_bytes(PEM) for p in (self, *more)))
        return path


def served_certificate(cluster):
    return x509.load_pem_x509_certificate(
        ssl.get_server_certificate(("127.0.0.1", cluster.port)).encode())


def refused_agent(cluster, **options):
    process = cluster.new_agent(**options).launch()
    assert process.wait() == 1
    return process.stderr


def test_one_copied_file_is_all_that_a_remote_user_needs(cluster):
    target = cluster.path / ".config/mezzo/client.pem"
    target.parent.mkdir(parents=True)
    issued = cluster.ctl("cert", "issue", ME)
    assert issued.out_path.stat().st_mode & 0o077 == 0
    mailed = "".join(f"  {line} \r\n" for line in issued.stdout.splitlines())
    target.write_bytes(b"\xef\xbb\xbf" + mailed.encode())
    run = cluster.spawn("masterctl", "run", "--", "id", "-un")
    assert (run.wait(), run.stdout) == (0, f"{ME}\n")


def test_only_an_operators_certificate_makes_an_operator(cluster):
    cluster.ok("token", "create", client_file=cluster.issue("olga", "--operator"))
    user = cluster.issue("root")
    for words in (["token", "create"], ["cert", "issue", "x"], ["cert", "revoke", "olga"]):
        assert "is for operators" in cluster.fails(*words, client_file=user)
    assert [row["name"] for row in cluster.list("cert", "list", client_file=user)] == ["root"]


@pytest.mark.parametrize("body", [
    {"create_token": {"lifetime_ms": 5000}},
    {"issue_certificate": {"user": "x", "lifetime_ms": 5000, "public_key": b""}},
    {"revoke_certificate": {"name_or_serial": "x"}},
    {"list": {"kind": "TASKS"}},
    {"kill_task": {"task": "x"}},
    {"call": {"call": {"type": "SUBSCRIBE"}}},
], ids=lambda body: next(iter(body)))
def test_an_agents_certificate_is_no_operators_or_users(cluster, body):
    agent = Connection(dial_tls(cluster.port, cluster.agents[0].work_dir / "tls/agent.pem"))
    refusal = agent.ask(**body).refusal
    assert refusal.code == Refusal.FORBIDDEN
    assert f"the agent node1 may not send `{next(iter(body))}`" in refusal.message
    cluster.ok("run", "--", "true")


def test_an_agent_speaks_only_for_itself(cluster):
    _, hold = cluster.run_held()
    pem = cluster.start_agent().work_dir / "tls/agent.pem"
    victim = cluster.list("agents")[0]

    def register(connection, **info):
        return connection.ask(registration={"agent": info})
    assert "not on node1" in register(Connection(dial_tls(cluster.port, pem)), hostname="node1",
                                      port=victim["port"]).refusal.message
    assert "belongs to the agent at node1" in register(
        Connection(dial_tls(cluster.port, pem)), hostname="node2", id={"value": victim["id"]}
    ).refusal.message
    liar = Connection(dial_tls(cluster.port, pem))
    assert register(liar, hostname="node2", port=1).HasField("registered")
    lie = {"run_id": hold.task["run_id"], "latest": {"state": "TASK_FAILED"}}
    assert "not on this agent" in liar.ask(update=lie).refusal.message
    assert cluster.list("tasks")[0]["state"] == "TASK_RUNNING"
    user = Connection(dial_tls(cluster.port, cluster.issue("node1", "--operator")))
    assert register(user, hostname="node1").refusal.code == Refusal.FORBIDDEN


@pytest.mark.parametrize("make, cause", [
    (lambda ca: Pair("mezzo:user:alice", ca, days=(-9, -1)), "it expired at"),
    (lambda ca: Pair("mezzo:user:alice", ca, days=(1, 2)), "not valid yet"),
    (lambda ca: Pair("mezzo:operator:alice", Pair(ca=True)), "not issued by this cluster's CA"),
    (lambda ca: Pair("mezzo:operator:alice"), "not issued by this cluster's CA"),
    (lambda ca: Pair("www.example.com", ca), "names no Mezzo user"),
], ids=["expired", "early", "foreign", "self-signed", "for a web server"])
def test_a_bad_certificate_is_refused_with_its_cause(cluster, make, cause):
    ca = Pair.of(cluster)
    pem = make(ca).save(cluster.path / "bad.pem", ca)
    connection = Connection(dial_tls(cluster.port, pem), greet=False)
    connection.send(HELLO)
    refusal = connection.last_words()
    assert refusal.code == Refusal.UNAUTHENTICATED and cause in refusal.message
    assert cause in cluster.fails("run", f"--master=localhost:{cluster.port}", "true",
                                  client_file=pem)
    cluster.ok("run", "--", "true")


def test_a_client_refuses_a_master_of_another_cluster(cluster):
    other = Pair(ca=True)
    pem = Pair("mezzo:user:alice", other).save(cluster.path / "other.pem", other)
    said = cluster.fails("agents", f"--master=localhost:{cluster.port}", client_file=pem)
    assert "the master's certificate is not trusted" in said


def test_a_connection_ends_with_its_certificate(cluster):
    connection = Connection(dial_tls(cluster.port, cluster.issue("alice", "--for=4s")))
    assert "expired at" in connection.last_words().message


def test_revoking_takes_effect_at_once_and_for_good(cluster):
    revoked, kept = cluster.issue("alice"), cluster.issue("alice")
    framework = Framework(cluster, revoked)
    cluster.ok("cert", "revoke", cluster.list("cert", "list")[1]["serial"].upper())
    assert f"revoked by {ME}" in framework.last_words().message
    cluster.master.kill()
    cluster.master.start()
    assert "was revoked" in cluster.fails("agents", client_file=revoked)
    cluster.ok("agents", client_file=kept)
    cluster.ok("cert", "revoke", "alice")
    assert "was revoked" in cluster.fails("agents", client_file=kept)
    assert "no certificate has the name" in cluster.fails("cert", "revoke", "nobody")


def test_a_revoked_agent_cannot_return_on_its_old_token(cluster):
    agent = cluster.agents[0]
    cluster.ok("cert", "revoke", "NODE1")
    assert agent.process.wait() == 1 and "after this join token was made" in agent.process.stderr
    agent.start(join_token=cluster.token())
    assert [view["state"] for view in cluster.list("agents")] == ["connected"]


def test_one_token_serves_several_agents_and_is_needed_only_once(bare):
    bare.start_master()
    token = bare.token()
    (bare.path / "token").write_bytes(token.encode() + b"\r\n")
    agents = [bare.start_agent(join_token=f"file://{bare.path}/token") for _ in range(2)]
    agents[0].stop()
    agents[0].start(join_token=None)
    assert len(bare.list("agents")) == 2
    secret = token.split(".")[2].encode()
    for path in (*bare.master.work_dir.glob("master.db*"), *bare.path.glob("*.err")):
        assert secret not in path.read_bytes(), path


def test_a_bad_token_is_refused_with_its_cause(bare):
    bare.start_master()
    short = bare.token("--for=1s")
    prefix, pin, secret = bare.token().split(".")
    for token, cause in [
        (None, "masterctl token create"),
        (f"{prefix}.{pin}", "not a whole join token"),
        (f"{prefix}.{pin}.{secret[::-1]}", "not known to this master"),
        (f"{prefix}.{pin[::-1]}.{secret}", "the token is for another cluster"),
        (bare.token("--hostname=other"), "is for the host other"),
    ]:
        assert cause in refused_agent(bare, join_token=token)
    assert bare.list("agents") == []
    join = {"token": short, "hostname": "h", "port": 1, "public_key": b""}
    wait_for(lambda: "join token expired at" in
             Connection(dial_tls(bare.port)).ask(join=join).refusal.message)


def test_a_new_key_replaces_only_an_agent_that_is_away(cluster):
    old = cluster.agents[0]
    old_pem = shutil.copy(old.work_dir / "tls/agent.pem", cluster.path / "old.pem")
    same = {"hostname": "Node1", "port": old.options["port"]}
    info = {"token": cluster.token(), "public_key": Pair().key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo), **same}
    refusal = Connection(dial_tls(cluster.port)).ask(join=info).refusal
    assert "an agent with another key is connected as node1" in refusal.message

    old.kill()
    cluster.master.process.says("agent disconnected")
    cluster.start_agent(**same)
    cluster.master.process.says("agent key replaced")
    assert [view["hostname"] for view in cluster.list("agents")] == ["Node1"]
    replaced = Connection(dial_tls(cluster.port, old_pem), greet=False)
    replaced.send(HELLO)
    assert "new key took its place" in replaced.last_words().message


def test_an_agent_renews_its_certificate_unaided(bare):
    bare.start_master(agent_certificate_lifetime="6s")
    agent = bare.start_agent()
    pem = agent.work_dir / "tls/agent.pem"
    first = pem.read_text()
    run, hold = bare.run_held()
    agent.process.says("certificate in use", times=4)  # by now the first has expired
    assert pem.read_text() != first
    assert pem.read_text().split("END PRIVATE")[0] == first.split("END PRIVATE")[0]
    assert "agent disconnected" not in bare.master.process.stderr
    agent.stop()
    agent.start(join_token=None)
    hold.release()
    assert run.wait() == 0


def test_the_sites_certificates_are_used_and_reloaded_on_sighup(bare):
    ca = Pair(issuer=Pair(ca=True), ca=True)
    ca_file = ca.save(bare.path / "ca.pem")
    first, second = Pair("localhost", ca), Pair("localhost", ca)
    own = first.save(bare.path / "own.pem")
    master = bare.start_master(ca_file=ca_file, ca_key_file=ca_file, cert_file=own, key_file=own)
    assert "not for the name 127.0.0.1" in refused_agent(bare)
    bare.start_agent(master=f"localhost:{bare.port}")
    run, hold = bare.run_held(client_file=bare.issue(ME))
    assert served_certificate(bare) == first.certificate

    second.save(own)
    master.process.send(signal.SIGHUP).says("certificates loaded", times=2)
    assert served_certificate(bare) == second.certificate
    own.write_text("damaged")
    master.process.send(signal.SIGHUP).says("certificates not reloaded")
    assert served_certificate(bare) == second.certificate
    assert is_alive(hold.pid) and "lost the connection" not in run.stderr


def test_an_agent_reloads_its_certificate_on_sighup(cluster):
    agent, ca = cluster.agents[0], Pair.of(cluster)
    path = agent.work_dir / "tls/agent.pem"
    renewed = Pair("mezzo:agent:node1", ca)
    renewed.key = serialization.load_pem_private_key(path.read_bytes(), None)
    renewed.certificate = x509.CertificateBuilder(
        ca.certificate.subject, renewed.certificate.subject, renewed.key.public_key(), 0xabcdef,
        renewed.certificate.not_valid_before, renewed.certificate.not_valid_after,
        list(renewed.certificate.extensions)).sign(ca.key, hashes.SHA256())
    renewed.save(path, ca)
    agent.process.send(signal.SIGHUP).says("registered with", times=2)
    assert "abcdef" in [row["serial"] for row in cluster.list("cert", "list")]
