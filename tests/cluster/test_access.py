"""Every route of the master against every kind of caller, and what must stay secret."""
import base64
import json
import re
import socket

import pytest

from harness import ip, wait_for
from operators import Api, EventStream, master, reserved
from web import Scheduler, dial
from wire import make_task, mesos

pytestmark = pytest.mark.usefixtures("private_machine")

MARKER = "m4rker-s3cret"
OPERATORS = {"operator's certificate"}
USERS = OPERATORS | {"user's certificate", "principal", "proxy", "operator's proxy"}
CLIENTS = USERS | {"anonymous"}
ANYONE = CLIENTS | {"stranger", "wrong secret", "agent", "revoked", "web page"}

AGENT, CPUS = {"agent_id": {"value": "AGENT"}}, [reserved("cpus", 1)]
DISK = {"persistence": {"id": "v"}, "volume": {"container_path": "v", "mode": "RW"}}
VOLUME = reserved("disk", 1, disk=DISK)
GUARANTEE = {"role": "new", "guarantee": [{"name": "cpus", "type": "SCALAR",
                                           "scalar": {"value": 1}}]}
MACHINES = [{"hostname": "unknown"}]


def call(kind, **body):
    return "POST", "/api/v1", {"type": kind, **({kind.lower(): body} if body else {})}


def form(path, name, resources):
    return "POST", path, f"slaveId=AGENT&{name}={json.dumps(resources)}"


def frame(**body):
    return "POST", "/api/mezzo", body


READS = ["/", "/ui", "/state", "/state.json", "/state-summary", "/slaves", "/frameworks", "/tasks",
         "/roles", "/flags", "/metrics", "/metrics/snapshot", "/weights", "/quota", "/files",
         "/files/debug", "/maintenance/status", "/maintenance/schedule"]
TABLE = [
    *((("GET", path, ""), ANYONE) for path in ("/version", "/health", "/redirect")),
    *((("GET", path, ""), CLIENTS) for path in READS),
    *((call(kind), CLIENTS) for kind in master.Call.Type.keys() if kind.startswith("GET_")),
    (call("SUBSCRIBE"), CLIENTS),
    (call("LIST_FILES", path="/"), CLIENTS),
    (call("READ_FILE", path="/", offset=0), CLIENTS),
    (("POST", "/api/v1/scheduler", {}), CLIENTS),
    (frame(read_status={}), CLIENTS),
    (frame(list={"kind": "EVENTS"}), CLIENTS),
    (frame(examine={"agent_id": "AGENT"}), USERS),
    *((request, OPERATORS) for request in [
        frame(create_token={"lifetime_ms": 1000}),
        frame(blacklist_add={"hostname": "unknown"}),
        frame(read_output={"name": {"task": "held"}, "range": {}}),
        call("SET_LOGGING_LEVEL", level=0, duration={"nanoseconds": 0}),
        ("PUT", "/weights", [{"role": "a", "weight": 2}]),
        call("UPDATE_WEIGHTS", weight_infos=[{"role": "a", "weight": 2}]),
        ("POST", "/quota", GUARANTEE),
        ("DELETE", "/quota/new", ""),
        call("SET_QUOTA", quota_request=GUARANTEE),
        call("REMOVE_QUOTA", role="new"),
        call("UPDATE_QUOTA", quota_configs=[{"role": "a"}]),
        form("/reserve", "resources", [*CPUS, reserved("disk", 2)]),
        form("/create-volumes", "volumes", [VOLUME]),
        call("GROW_VOLUME", volume=VOLUME, addition=reserved("disk", 1), **AGENT),
        call("SHRINK_VOLUME", volume=reserved("disk", 2, disk=DISK), subtract={"value": 1},
             **AGENT),
        form("/destroy-volumes", "volumes", [VOLUME]),
        form("/unreserve", "resources", CPUS),
        call("RESERVE_RESOURCES", resources=CPUS, **AGENT),
        call("UNRESERVE_RESOURCES", resources=CPUS, **AGENT),
        call("CREATE_VOLUMES", volumes=[reserved("disk", 1, disk={**DISK, "persistence": {
            "id": "w"}})], **AGENT),
        call("DESTROY_VOLUMES", volumes=[reserved("disk", 1, disk={**DISK, "persistence": {
            "id": "w"}})], **AGENT),
        ("POST", "/maintenance/schedule", {}),
        call("UPDATE_MAINTENANCE_SCHEDULE", schedule={}),
        ("POST", "/machine/down", MACHINES),
        ("POST", "/machine/up", MACHINES),
        call("START_MAINTENANCE", machines=MACHINES),
        call("STOP_MAINTENANCE", machines=MACHINES),
        call("DEACTIVATE_AGENT", **AGENT),
        call("REACTIVATE_AGENT", **AGENT),
        ("POST", "/teardown", "frameworkId=FIRST"),
        call("TEARDOWN", framework_id={"value": "SECOND"}),
        call("DRAIN_AGENT", **AGENT),
        call("MARK_AGENT_GONE", **AGENT)])]


def basic(pair):
    return {"Authorization": "Basic " + base64.b64encode(pair.encode()).decode()}


def credentials(cluster):
    path = cluster.path / "credentials"
    path.write_text(json.dumps({"credentials": [{"principal": "bob", "secret": MARKER}]}))
    path.chmod(0o600)
    return path


def dial_from(cluster, address):
    return socket.create_connection((cluster.host, cluster.port), source_address=(address, 0))


def callers_of(cluster):
    def tls(pem=None, **headers):
        return Api(cluster, lambda: dial(cluster.port, cluster.host, tls=True, pem=pem), headers)

    def proxy(*options):
        port = cluster.start_proxy("bob", *options).port
        return Api(cluster, lambda: dial(port, user="bob"))

    operator, revoked = cluster.issue("olga", "--operator"), cluster.issue("gone", "--operator")
    cluster.ok("cert", "revoke", "gone")
    return {
        "stranger": tls(), "wrong secret": tls(**basic("bob:no")), "revoked": tls(revoked),
        "agent": tls(next(cluster.agents[0].work_dir.rglob("*.pem"))),
        "web page": tls(operator, Origin="http://elsewhere.example"),
        "anonymous": Api(cluster, lambda: dial_from(cluster, "10.99.0.7")),
        "principal": tls(**basic(f"bob:{MARKER}")), "user's certificate": tls(cluster.issue("bob")),
        "proxy": proxy(), "operator's proxy": proxy("--operator"),
        "operator's certificate": tls(operator)}


def try_table(cluster, callers, operator, users):
    """The operator goes last in each row, so that each refusal is of something that would work."""
    owners = [Scheduler(cluster, connect=lambda: dial(cluster.port, cluster.host,
                                                      pem=cluster.issue("alice")))
              for _ in range(2)]
    offer = wait_for(lambda: [owner for owner in owners if any(
        item["framework_id"] == owner.id.value for item in cluster.list("offers"))])[0]
    made = offer.offer()
    offer.launch(made, make_task(made, "held", cluster.hold().script), refuse=1000)
    offer.until("held", "TASK_RUNNING")
    names = {"AGENT": made.agent_id.value, "FIRST": owners[0].id.value,
             "SECOND": owners[1].id.value}
    for (method, path, body), allowed in TABLE:
        text = body if isinstance(body, str) else json.dumps(body)
        data = re.sub(r"\b(AGENT|FIRST|SECOND)\b", lambda found: names[found[0]], text).encode()
        for name, api in callers.items():
            may = name in allowed or name == operator or (name in users and USERS <= allowed)
            answer = api.send(method, path, data)
            assert (answer.status not in (401, 403)) == may, (name, method, path, text, answer)
            assert answer.status < 500 and (may or answer.text)
    cluster.agents[0].process.wait()


def test_every_route_against_every_remote_caller(bare):
    bare.start_remote_master(credentials=credentials(bare), plain_http_from="10.99.0.7/32")
    ip("address", "add", "10.99.0.7/24", "dev", "near")
    bare.start_agent()
    try_table(bare, callers_of(bare), None, ())


def test_every_route_against_every_local_caller(bare):
    bare.start_master(operator_group="ops")
    bare.start_agent()
    callers = {"stranger": Api(bare, lambda: dial(bare.port), {"Host": "elsewhere.example"}),
               "bob": Api(bare, lambda: dial(bare.port, user="bob")),
               "operator on loopback": Api(bare, lambda: dial(bare.port, user="olga")),
               "socket": Api(bare)}
    try_table(bare, callers, "socket", ("bob", "operator on loopback"))


def test_the_table_has_every_route_and_call(cluster):
    served = Api(cluster).send("GET", "/none").text.partition("it serves ")[2].strip().split(", ")
    assert set(served) <= {path for (_, path, _), _ in TABLE}
    kinds = {body.get("type") for (_, path, body), _ in TABLE if path == "/api/v1"}
    assert kinds == set(master.Call.Type.keys()) - {"UNKNOWN"}


def test_a_secret_reaches_no_log_and_no_other_user(bare):
    bare.start_master(credentials=credentials(bare), logging_level="DEBUG")
    bare.start_agent(logging_level="DEBUG")
    bob = Api(bare, lambda: dial(bare.port), basic(f"bob:{MARKER}"))
    events = EventStream(bob)
    alice = Scheduler(bare, connect=lambda: dial(bare.port, user="alice"))
    secret = {"value": f"exit 1 # {MARKER}",
              "environment": {"variables": [{"name": "KEY", "value": MARKER}]}}
    assert alice.run("", command=secret, data=MARKER.encode(), health_check={
        "type": "COMMAND", "command": secret}).state == mesos.TASK_FAILED
    assert Api(bare, bob.connect, basic(f"nobody:{MARKER}")).send("GET", "/state").status == 401
    events.until("TASK_UPDATED", lambda update: update.state == mesos.TASK_FAILED)

    replies = [str(events.seen), *(bare.ok(*words, "--json", user="bob") for words in (
        ["tasks"], ["events"], ["frameworks"], ["status"]))]
    for (method, path, body), allowed in TABLE:
        if CLIENTS <= allowed and "SUBSCRIBE" not in str(body):
            replies.append(bob.send(method, path, body or b"").body().decode(errors="replace"))
    assert bare.list("tasks", f"--search={MARKER}", user="bob") == []
    everything = "".join([*replies, bare.master.process.stderr, bare.agents[0].process.stderr])
    assert '"task"' in everything and MARKER not in everything
    assert base64.b64encode(MARKER.encode()).decode()[:-4] not in everything
    assert MARKER in Api(bare, lambda: dial(bare.port, user="alice")).send("GET", "/state").text


def test_jsonp_is_for_anonymous_callers(bare):
    bare.start_remote_master(plain_http_from="10.99.0.0/24")
    api = Api(bare, lambda: dial(bare.port, bare.host))
    assert api.send("GET", "/tasks?jsonp=show").text == 'show({"tasks":[]})'
    assert api.send("GET", "/weights?jsonp=alert(1)").status == 400
