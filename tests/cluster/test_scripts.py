"""What scripts and sites that were written for Mesos send, and what they expect to read back."""
import pytest
from google.protobuf.json_format import ParseDict

from operators import Api
from web import Scheduler
from wire import Call, Event, Framework


def window(start, *machines):
    return {"machine_ids": list(machines), "unavailability": {"start": {"nanoseconds": start}}}


def test_a_schedule_reads_back_as_it_was_posted(cluster):
    api = Api(cluster)
    named = {"hostname": "Node1.example.org.", "ip": "127.0.0.1"}
    by_address = {"ip": "127.0.0.1"}
    posted = {"windows": [window(9, {"hostname": "Z"}, named), window(9, by_address),
                          window(5, {"hostname": "b", "ip": "10.0.0.2"}, {"ip": "10.9.9.9"})]}
    assert api.send("POST", "/maintenance/schedule", posted).status == 200
    assert api.get("/maintenance/schedule") == posted

    # None of these changes the schedule, and the agent that had the address is gone afterwards.
    assert api.send("POST", "/machine/down", [by_address]).status == 200
    cluster.master.kill()
    cluster.master.start()
    assert api.get("/maintenance/schedule") == posted
    assert api.get("/maintenance/status")["down_machines"] == [by_address]

    posted["windows"].reverse()
    posted["windows"][2]["machine_ids"].remove({"hostname": "Z"})
    assert api.send("POST", "/maintenance/schedule", posted).status == 200
    assert api.get("/maintenance/schedule") == posted
    assert api.send("POST", "/machine/up", [by_address]).status == 200
    del posted["windows"][1]
    assert api.get("/maintenance/schedule") == posted


@pytest.mark.parametrize("wrong, cause", [
    (window(1), "windows[0] has no machine"), (window(1, {}), "needs a `hostname` or an `ip`"),
    (window(1, {"hostname": "a", "ip": "a"}), "must be an IP address")])
def test_a_schedule_that_could_not_be_read_back_is_refused(bare, wrong, cause):
    bare.start_master()
    answer = Api(bare).send("POST", "/maintenance/schedule", {"windows": [wrong]})
    assert answer.status == 400 and cause in answer.text


def test_offer_constraints_read_back(bare):
    bare.start_master()
    scheduler = Scheduler(bare)
    constraints = {"role_constraints": {"*": {"groups": [{"attribute_constraints": [
        {"selector": {"attribute_name": "rack"}, "predicate": {"exists": {}}}]}]}}}
    update = {"framework_info": {"id": {"value": scheduler.id.value}, "user": "", "name": "test"},
              "offer_constraints": constraints}
    message = ParseDict(update, Call.UpdateFramework())
    assert scheduler.attempt("UPDATE_FRAMEWORK", update_framework=message).status == 200
    assert Api(bare).get("/state")["frameworks"][0]["offer_constraints"] == constraints
    [shown] = Api(bare).read("GET_FRAMEWORKS").frameworks
    assert list(shown.offer_constraints.role_constraints) == ["*"]


def test_tasks_takes_the_counts_that_mesos_takes(cluster):
    cluster.ok("run", "-n", "105", "--cpus=0.1", "--mem=32M", "--", "true")
    counts = {"": 100, "limit=-1": 105, "limit=": 100, "limit=0": 0, "limit=-1&offset=100": 5,
              "offset=-1": 0, "limit=-1&offset=-1": 0, "limit=7&order=des": 7}
    api = Api(cluster)
    assert {query: len(api.get(f"/tasks?{query}")["tasks"]) for query in counts} == counts
    assert api.send("GET", "/tasks?limit=all").status == 400


def test_no_metric_vanishes_at_zero(bare):
    bare.start_master()
    api = Api(bare)
    without_agents = api.get("/metrics/snapshot")
    assert without_agents["allocator/mesos/resources/cpus/offered_or_allocated"] == 0
    assert 'mezzo_resources_capacity{resource="cpus"} 0' in api.send("GET", "/metrics").text
    bare.start_agent(resources="cpus:4;mem:1024;fpgas:2")
    bare.ok("quota", "set", "eng", "--guarantee=cpus:1", "--limit=cpus:3;mem:512")
    bare.ok("weight", "eng", "2")
    run, hold = bare.run_held("--role=eng", "--cpus=2", "--resources=fpgas:1")
    busy = api.get("/metrics/snapshot")
    hold.release()
    assert run.wait() == 0
    bare.wait_until_idle()
    idle = api.get("/metrics/snapshot")
    share = "allocator/mesos/roles/eng/shares/dominant"
    assert (busy[share], idle[share]) == (0.25, 0)
    assert idle["allocator/mesos/quota/roles/eng/resources/cpus/limit"] == 3
    assert set(without_agents) | set(busy) <= set(idle)


def test_a_constraint_matches_what_the_operator_typed(bare):
    bare.start_master()
    bare.start_agent(hostname="Big.Example.org", attributes="pool:a;pool:b;cuda:12.10;rack:07;n:3")
    cases = {"pool=a": True, "pool=b": True, "pool=c": False, "pool!=b": False, "pool!=c": True,
             "pool~[b-c]": True, "pool!~[b-c]": False, "cuda=12.10": True, "cuda=12.1": False,
             "cuda~12\\.1.": True, "rack=07": True, "rack=7": False, "n=3": True,
             "hostname=big.example.org": True, "hostname=BIG.example.org.": True,
             "hostname!=big.example.ORG": False, "hostname~big\\..*": True, "hostname=big": False}

    def matches(constraint):
        [cause] = bare.list("why", f"--constraint={constraint}")
        return cause["cause"] != "constraint"

    assert {constraint: matches(constraint) for constraint in cases} == cases
    offered = {attribute.name: attribute for attribute in Framework(bare).offer().attributes}
    assert offered["cuda"].scalar.value == 12.1 and not offered["cuda"].HasField("text")

    bare.agents[0].kill()
    bare.master.kill()
    bare.master.start()
    assert matches("cuda=12.10") and not matches("cuda=12.1")
    shown = bare.list("agents")[0]["attributes"]
    assert [shown[name] for name in ("pool", "cuda", "rack", "n")] == [["a", "b"], "12.10", "07", 3]


def test_a_removed_id_is_refused_in_the_words_of_mesos_and_with_the_remedy(bare):
    bare.start_master()
    first = Scheduler(bare)
    first.call("TEARDOWN")
    over_http, native = Scheduler(bare, id=first.id), Framework(bare, id=first.id)
    assert over_http.error == native.error == "Framework has been removed"
    assert "subscribe without an id" in over_http.event(Event.ERROR).error.message
    notice = native.take(lambda frame: frame.HasField("notice")).notice
    assert "subscribe without an id" in notice.message
    bare.master.process.says("subscribe without an id")
