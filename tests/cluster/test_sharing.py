"""Roles, quota, constraints and ACLs, and what `masterctl why` says of each."""
import json

import pytest

from harness import ME, is_alive, wait_for
from test_volume_safety import once
from test_volumes import dynamic, reserve
from web import Scheduler
from wire import Event, Framework, amounts, make_task, mesos, scalar

MULTI_ROLE = [{"type": "MULTI_ROLE"}]


def causes(cluster, *words):
    return {row["cause"]: row["agents"] for row in cluster.list("why", *words)}


def roles(cluster):
    return {role["name"]: role for role in cluster.list("roles")}


def test_weights_and_quota_outlast_the_master(cluster):
    cluster.ok("weight", "eng/web", "2.5")
    cluster.ok("quota", "set", "eng", "--guarantee=cpus:1;mem:0.5G")
    cluster.ok("quota", "set", "eng", "--limit=cpus:2;gpus:0")
    cluster.run_held("--role=eng/web")
    cluster.master.kill()
    cluster.master.start(weights="eng/web=9").process.says("there are stored weights")
    eng, web = roles(cluster)["eng"], roles(cluster)["eng/web"]
    assert (web["weight"], eng["share"], eng["consumed"]["cpus"]) == (2.5, 0.25, 1)
    assert (eng["guarantees"]["mem"], eng["limits"]) == (512, {"cpus": 2, "gpus": 0})
    assert "2 cpus, 0 gpus" in cluster.ok("roles")
    cluster.ok("quota", "clear", "eng")
    assert roles(cluster)["eng"]["limits"] == {}


def test_a_run_waits_at_its_role_s_limit_and_says_so(cluster):
    cluster.ok("quota", "set", "eng", "--limit=cpus:1")
    first, hold = cluster.run_held("--role=eng/web")
    second = cluster.start_ctl("run", "--role=eng/db", "--", "true")
    second.says("'eng' has 1 of its limit of 1 cpus")
    assert "beyond the quota" in cluster.fails("run", "--role=eng", "--cpus=2", "--", "true")
    assert "has 1 cpus already" in cluster.fails("quota", "set", "eng", "--limit=cpus:0.5")
    hold.release()
    assert first.wait() == second.wait() == 0


def test_a_guarantee_is_kept_from_other_roles(cluster):
    cluster.ok("quota", "set", "gold", "--guarantee=cpus:3")
    other = cluster.start_ctl("run", "--cpus=2", "--", "true").says("other roles' guarantees")
    cluster.ok("run", "--role=gold", "--cpus=4", "--", "true")
    cluster.ok("quota", "clear", "gold")
    assert other.wait() == 0


def test_a_framework_in_two_roles_has_an_offer_in_each(cluster):
    cluster.ok("quota", "set", "a", "--limit=cpus:1;mem:100")
    cluster.ok("weight", "b", "1")
    scheduler = Scheduler(cluster, roles=["a", "b"], capabilities=MULTI_ROLE)
    offers = {offer.allocation_info.role: offer for offer in (scheduler.offer(), scheduler.offer())}
    assert [amounts(offers[role])["cpus"] for role in "ab"] == [1, 3]
    scheduler.launch(offers["b"], make_task(offers["b"], "t", "echo $MESOS_ALLOCATION_ROLE"))
    scheduler.until("t", "TASK_FINISHED")
    assert cluster.ok("logs", "t") == "b\n"


@pytest.mark.parametrize("constraints, hosts", [
    (["rack=b"], ["node2"]), (["rack!=b"], ["node1", "node3"]), (["rack~[ab]", "!ssd"], ["node1"]),
    (["level=2"], ["node2"]), (["ssd"], ["node2"]), (["hostname!~node[12]"], ["node3"]),
    (["@zone=z"], ["node3"]), (["rack=c"], [])])
def test_constraints_choose_the_hosts(bare, constraints, hosts):
    bare.start_master()
    bare.start_agent(attributes="rack:a;level:1")
    bare.start_agent(attributes="rack:b;level:2;ssd:yes")
    bare.start_agent(domain='{"fault_domain": {"region": {"name": "r"}, "zone": {"name": "z"}}}')
    flags = [f"--constraint={text}" for text in constraints]
    run = bare.ctl("run", "-n", "6", "--cpus=4", *flags, "--", "true")
    assert sorted({task["hostname"] for task in bare.list("tasks")}) == hosts
    assert causes(bare, *flags)["constraint"] == 3 - len(hosts)
    assert run.code == 0 if hosts else "meets the constraints" in run.stderr


@pytest.mark.parametrize("text, code, cause", [
    ("rack:a", 2, "is not NAME=TEXT"), ("rack==a", 2, "is not"), ("=a", 2, "is not"),
    ("!rack=a", 2, "is not"), ("rack!", 2, "is not"), ("rack~(", 1, "closing parenthesis")])
def test_a_malformed_constraint_is_named(cluster, text, code, cause):
    assert cause in cluster.fails("run", f"--constraint={text}", "--", "true", code=code)


def test_why_counts_each_agent_under_its_cause(bare):
    bare.start_master(offer_timeout="0s")
    for name in ("busy", "offered", "blacklisted", "draining", "free"):
        bare.start_agent(hostname=name)
    bare.start_agent(resources="cpus:1;mem:1024")
    bare.start_agent(resources="cpus(other):4;mem:1024")
    bare.start_agent(resources="cpus:4;mem:1024;gpus:1", gpu_devices="0")
    bare.run_held("--cpus=3", "--constraint=hostname=busy")
    bare.ok("blacklist", "add", "blacklisted", "--reason=smoke")
    bare.ok("drain", "draining")
    holder = Framework(bare)
    while (offer := holder.offer()).hostname != "offered":
        holder.decline(offer, 600)
    for offer in bare.list("offers"):
        if offer["hostname"] != "offered":
            holder.call("DECLINE", decline={"offer_ids": [{"value": offer["id"]}],
                                            "filters": {"refuse_seconds": 600}})
    assert causes(bare, "--cpus=2") == dict.fromkeys(
        ["busy", "offered", "blacklisted", "draining", "free", "too_small", "reserved",
         "gpu_agent"], 1)
    text = bare.ok("why", "--cpus=2")
    assert holder.id.value in text and "smoke" in text and "masterctl undrain" in text
    assert causes(bare, holder.id.value)["filtered"] == 4
    holder.call("SUPPRESS")
    assert causes(bare, holder.id.value)["suppressed"] == 5
    assert "no framework 'x'" in bare.fails("why", "x")
    assert "not both" in bare.fails("why", "x", "--cpus=1", code=2)


def test_a_framework_that_never_answers_is_named(bare):
    bare.start_master(offer_timeout="200ms")
    bare.start_agent()
    silent = Framework(bare, name="silent")
    silent.offer()
    bare.ok("run", "--", "true")
    silent.event(Event.RESCIND)
    row = next(line for line in bare.ok("frameworks").splitlines() if "silent" in line)
    assert "unanswered, and is offered less" in row


def test_a_request_limits_the_offers(cluster):
    framework = Framework(cluster, suppressed_roles=["*"])
    request = {"resources": [scalar("cpus", 1), scalar("mem", 100)]}
    framework.call("REQUEST", request={"requests": [request, request]})
    framework.call("REVIVE")
    assert amounts(framework.offer()) == {"cpus": 2, "mem": 200}
    assert cluster.list("frameworks")[0]["waiting_tasks"] == 2
    cluster.ok("run", "--cpus=2", "--", "true")


def test_only_listed_roles_may_be_used(bare):
    bare.start_master(roles="a, b/c")
    bare.start_agent()
    bare.ok("run", "--role=b/c", "--", "true")
    for words in (("run", "--role=b", "--", "true"), ("weight", "d", "2"), ("why", "--role=d"),
                  ("reserve", "node1", "d", "cpus:1")):
        assert "not among the master's --roles" in bare.fails(*words)


def rule(principals, key, objects):
    def entity(value):
        return {"type": value} if value in ("ANY", "NONE") else {"values": [value]}
    return {"principals": entity(principals), key: entity(objects)}


def test_acls_deny_and_grant(private_machine, bare):
    path = bare.path / "acls.json"
    path.write_text(json.dumps({
        "register_frameworks": [rule("alice", "roles", "eng"), rule("NONE", "roles", "eng")],
        "run_tasks": [rule("alice", "users", "bob"), rule("olga", "users", "NONE")],
        "reserve_resources": [rule("alice", "roles", "eng")],
        "teardown_frameworks": [rule("bob", "framework_principals", "ANY")]}))
    bare.start_master(acls=f"file://{path}")
    bare.start_agent()
    assert bare.ok("run", "--role=eng", "--user=bob", "--", "id", "-un", user="alice") == "bob\n"
    bare.ok("reserve", "node1", "eng", "cpus:1", user="alice")
    for user, words, cause in [
            ("bob", ("run", "--role=eng", "--", "true"), "register_frameworks[1]"),
            ("olga", ("run", "--", "true"), "run_tasks[1]"),
            ("bob", ("run", "--user=alice", "--", "true"), "only an operator"),
            ("bob", ("reserve", "node1", "eng", "cpus:1"), "for operators"),
            ("alice", ("weight", "eng", "9"), "for operators"),
            ("alice", ("quota", "clear", "eng"), "for operators")]:
        assert cause in bare.fails(*words, user=user)
    run, hold = bare.run_held(user="alice")
    assert "owner" in bare.fails("teardown", hold.task["framework_id"], user="olga")
    bare.ok("teardown", hold.task["framework_id"], user="bob")
    assert run.wait() == 1 and "bob" in run.stderr


def test_an_acl_binds_a_framework_s_operations_and_new_roles(bare):
    bare.start_master(acls=json.dumps({"register_frameworks": [rule(ME, "roles", "a"),
                                                               rule(ME, "roles", "NONE")],
                                       "reserve_resources": [rule("ANY", "roles", "NONE")]}))
    bare.start_agent()
    scheduler = Scheduler(bare, roles=["a"], capabilities=MULTI_ROLE)
    wider = mesos.FrameworkInfo(id=scheduler.id, user=ME, name="test", roles=["a", "b"],
                                capabilities=MULTI_ROLE)
    assert scheduler.attempt("UPDATE_FRAMEWORK",
                             update_framework={"framework_info": wider}).status == 403
    scheduler.call("ACCEPT", accept={"offer_ids": [scheduler.offer().id], "operations": [{
        "type": "RESERVE", "id": {"value": "op"},
        "reserve": {"resources": [scalar("cpus", 1, role="a", reservation={})]}}]})
    status = scheduler.event(Event.UPDATE_OPERATION_STATUS).update_operation_status.status
    assert status.state == mesos.OPERATION_ERROR and "reserve_resources[0]" in status.message
    assert bare.list("reservations") == []


def test_a_role_has_a_share_of_its_own_only_while_it_is_configured(cluster):
    def shares_as():
        return {name: role["shares_as"] for name, role in roles(cluster).items()}
    cluster.run_held("--role=eng/web")
    assert shares_as() == {"eng": "*", "eng/web": "*"} and "as *" in cluster.ok("roles")
    cluster.ok("quota", "set", "eng", "--limit=cpus:2")
    assert shares_as() == {"eng": "eng", "eng/web": "eng"}
    cluster.ok("quota", "clear", "eng")
    assert shares_as()["eng/web"] == "*" and roles(cluster)["eng"]["share"] == 0.25
    cluster.ok("weight", "other", "2")
    for flag in {"roles": "eng/web,other"}, {"weights": "eng/web=3"}:
        cluster.master.kill()
        cluster.master.start(**{"roles": None, **flag})
        assert shares_as() == {"eng": "*", "eng/web": "eng/web", "other": "other"}


def test_invented_roles_gain_their_user_nothing(private_machine, bare):
    bare.start_master()
    for user, role in [("dave", "*")] + [("carol", f"mine{i % 3}/{i}") for i in range(9)]:
        bare.start_ctl("run", f"--role={role}", "--count=20", "--cpus=1", "--mem=32", "--",
                       "sleep", "600", user=user)
    wait_for(lambda: sum(role["frameworks"] for role in bare.list("roles")) == 10, "all runs")
    bare.start_agent(resources="cpus:20;mem:4096")
    wait_for(lambda: len(bare.list("tasks")) == 20, "a full agent")
    assert [task["user"] for task in bare.list("tasks")].count("dave") == 10


def test_an_invented_role_does_not_escape_the_limit_of_the_default_role(private_machine, cluster):
    cluster.ok("quota", "set", "*", "--limit=cpus:2")
    _, first = cluster.run_held("--role=mine/a", "--cpus=1", user="carol")
    cluster.run_held("--cpus=1", user="dave")
    waiting = cluster.start_ctl("run", "--role=other", "--cpus=1", "--", "true", user="carol")
    waiting.says("'*' has 2 of its limit of 2 cpus")
    cluster.ok("weight", "mine", "2")
    assert waiting.wait() == 0 and is_alive(first.pid)
    assert "would escape the limit" in once(cluster, "carol", reserve(dynamic("cpus", 1)))


def test_hung_frameworks_cost_another_user_one_offer_timeout(private_machine, bare):
    def serial(offer):
        return int(offer.id.value.rpartition("O")[2])
    bare.start_master(offer_timeout="500ms")
    bare.start_agent()
    dave, carol = Framework(bare, bare.issue("dave")), bare.issue("carol")
    assert dave.pending(Event.OFFERS)
    dave.call("SUPPRESS")
    dave.run_held(bare.hold())
    hung = [Framework(bare, carol) for _ in range(5)]
    dave.call("REVIVE")
    latest = max(serial(event.offers.offers[0])
                 for framework in hung for event in framework.pending(Event.OFFERS))
    assert serial(dave.offer()) <= latest + 1


def test_questions_that_wait_for_an_agent_are_limited_by_user(cluster):
    def reconcile(framework, ids):
        tasks = [{"task_id": {"value": str(each)}} for each in ids]
        return framework.call("RECONCILE", reconcile={"tasks": tasks})
    carol, dave = cluster.issue("carol"), cluster.issue("dave")
    cluster.agents[0].kill()
    cluster.master.kill()
    cluster.master.start()
    assert reconcile(Framework(cluster, carol), range(200000)).HasField("done")
    assert "ask again later" in reconcile(Framework(cluster, carol), "x").refusal.message
    assert reconcile(Framework(cluster, dave), "x").HasField("done")
