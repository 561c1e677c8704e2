"""What agents take and are certified for, when there are several masters."""
from harness import wait_for
from lan import HERE, give_machine
from test_agent_endpoints import Reader
from test_http_identity import basic, credentials_file
from test_server_names import accepted_as, certified
from web import Http, dial


def test_an_agent_learns_the_ways_in_from_each_leader(trio, undo):
    cluster = trio.cluster
    old, *others = trio.masters
    old.options["plain_http_from"] = f"{HERE}/32"
    for master in others:
        master.options["credentials"] = credentials_file(cluster, b"ci secret bob")
    trio.start()
    agent = give_machine(cluster.new_agent(master=trio.url, ip=None), 21, undo).start()
    proxy = cluster.start_ctl("proxy", "--port=5959", client_file=trio.pem).says("can use")

    def statuses():
        return [Reader(agent, headers, host="10.98.0.21", tls=True).get("/state").status
                for headers in ((), basic("ci:secret"), basic("ci:wrong"))]
    assert statuses() == [200, 200, 200]
    old.stop()
    agent.process.says("registered with", times=2)
    assert statuses() == [401, 200, 401]
    wait_for(lambda: Http(dial(5959)).get("/state").status == 200, proxy.stderr)
    assert Http(dial(5959)).get("/state").json()["leader"] == "master@127.0.0.1:5959"


def test_no_agent_is_certified_as_a_master_that_is_down(trio):
    trio.start()
    leader, (absent, other) = trio.leader(), trio.standbys()
    for master in (absent, other, leader):
        master.stop()
    leader.start().process.says("elected the leader")
    agent = certified(trio.cluster.new_agent(absent.prefix, master=leader.host, ip=None,
                                             hostname=absent.host))
    assert f"{absent.host} is a master's" in agent.process.stderr
    assert accepted_as(agent, absent.host, trio.ca / "ca.pem", [absent.host]) == set()
