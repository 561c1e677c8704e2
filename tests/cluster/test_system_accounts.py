"""A forwarder lends its account to every caller, so over loopback a system account only reads."""
import json

import pytest

from web import Executor, Http, Scheduler, dial, executor_info
from wire import mesos

pytestmark = pytest.mark.usefixtures("private_machine")


def subscribe(cluster, user):
    return Scheduler(cluster, connect=lambda: dial(cluster.port, user=user))


@pytest.mark.parametrize("account", ["svc", "nobody", "root"])
def test_a_system_account_may_only_read(bare, account):
    bare.start_master(root_submissions=None, loopback_accounts="sv,other")
    victim = subscribe(bare, "carol")
    assert f"--loopback_accounts={account}" in subscribe(bare, account).error
    http = Http(dial(bare.port, user=account))
    for path in ("/metrics", "/metrics/snapshot", "/state"):
        answer = http.get(path)
        assert answer.status == 200 and answer.body()
        http = Http(dial(bare.port, user=account))
    assert http.post("/api/mezzo", {"read_status": {}}).status == 200
    refused = http.post("/teardown", f"frameworkId={victim.id.value}".encode())
    assert refused.status == 403 and f"--loopback_accounts={account}" in refused.text


@pytest.mark.parametrize("named", [False, True])
def test_not_even_its_own_tasks_are_lent_out(bare, named):
    accounts = "other,svc" if named else None
    bare.start_master(loopback_accounts=accounts)
    agent = bare.start_agent(loopback_accounts=accounts)
    _, hold = bare.run_held(user="svc")
    for port in (bare.port, agent.options["port"]):
        state = json.dumps(Http(dial(port, user="svc")).get("/state").json())
        assert hold.task["id"] in state
    listing = Http(dial(bare.port, user="svc")).post("/api/mezzo", {"list": {"kind": "TASKS"}})
    assert listing.status == 200 and (hold.fifo.name in listing.text) == named
    [sandbox] = (agent.work_dir / "sandboxes").iterdir()
    http = Http(dial(agent.options["port"], user="svc"))
    assert http.get("/metrics").status == 200
    answer = http.get(f"/files/read?path={sandbox}/stdout&offset=0")
    assert answer.status == (200 if named else 403)
    assert named or "--loopback_accounts=svc" in answer.text
    assert bool(subscribe(bare, "svc").error) != named


def test_a_system_account_s_executor_needs_no_flag_on_the_agent(bare):
    bare.start_master(loopback_accounts="svc")
    bare.start_agent()
    scheduler, hold = subscribe(bare, "svc"), bare.hold()
    scheduler.launch_in(executor_info(hold.script), "a")
    assert hold.pid
    executor = Executor(scheduler, user="svc")
    executor.next("LAUNCH")
    executor.report("a", "TASK_FINISHED")
    assert scheduler.update("a").state == mesos.TASK_FINISHED
    hold.release()
