"""A client that follows `leader` or MasterInfo stays with `masterctl proxy`."""
import socket
import struct

from operators import Api
from web import Http, Scheduler, dial


def test_the_master_is_said_to_be_at_the_proxy(private_machine, bare):
    bare.start_remote_master()
    port = bare.start_proxy("alice").port

    def connect():
        return dial(port, user="alice")
    api = Api(bare, connect)

    # mesos-dns takes the address from `leader`, and keeps the port that it was given.
    state = api.get("/master/state.json")
    assert state["leader"] == state["pid"] == state["leader_info"]["pid"]
    assert state["leader"] == f"master@127.0.0.1:{port}"
    assert api.send("GET", "/redirect").headers["Location"] == f"//127.0.0.1:{port}"

    # Singularity gets the state from the MasterInfo that came with SUBSCRIBED.
    for info in (Scheduler(bare, connect=connect).first.subscribed.master_info,
                 api.read("GET_MASTER").master_info):
        assert (info.hostname, info.port) == (info.address.hostname, info.address.port)
        assert socket.inet_ntoa(struct.pack("=I", info.ip)) == info.address.ip
        again = Http(dial(info.address.port, info.address.ip, "alice")).get("/master/state")
        assert again.json()["id"] == info.id

    direct = Http(dial(bare.port, bare.host, pem=bare.issue("bob"))).get("/state").json()
    assert direct["leader"] == f"master@{bare.host}:{bare.port}"
