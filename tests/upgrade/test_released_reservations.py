"""What a release has reserved, or has left on a disk, is safe from other users after an upgrade."""
import signal

import pytest

from harness import wait_for
from test_adoption import troubles
from test_volume_safety import assert_dave_cannot_destroy, by, maintain, once, unreserve, volumes
from test_volumes import dynamic, reserve, use, volume
from upgrading import RELEASES, Stage, Upgrade


def a_volume_outlives_its_agent(upgrade):
    cluster, agent = upgrade.cluster, upgrade.agents[0]
    cluster.ok("reserve", "node1", "kept", "disk:500")
    cluster.ok("volume", "create", "node1", "kept", "k", "--size=100")
    words = ("run", "--role=kept", "--volume=k", "--", "sh", "-c")
    cluster.ok(*words, "echo precious >k/file", user="carol")
    yield Stage.AGENTS_UPGRADED
    maintain(cluster, agent)
    leader = upgrade.trio.leader() if upgrade.trio else cluster.master
    leader.stop()
    leader.start()
    if upgrade.trio:
        upgrade.trio.settle()
    assert volumes(cluster) == [("k", "root", "away")]
    agent.start()
    upgrade.settle()
    assert cluster.ok(*words, "cat k/file", user="carol") == "precious\n"
    cluster.ok("volume", "destroy", "node1", "kept", "k")
    wait_for(lambda: volumes(cluster) == [])
    assert not (agent.work_dir / "volumes/roles/kept/k").exists()
    cluster.ok("unreserve", "node1", "kept")


def forgotten_data_stays(upgrade):
    cluster, agent = upgrade.cluster, upgrade.agents[2]
    cluster.ok("reserve", "node3", "db", "disk:100")
    cluster.ok("volume", "create", "node3", "db", "v", "--size=100")
    assert use(cluster, "echo precious >data/file", user="carol").code == 0
    agent.stop(signal.SIGUSR1)
    agent.start()
    yield Stage.END
    for other in ("node1", "node2"):
        cluster.ok("drain", other)
    cluster.ok("reserve", "node3", "db", "disk:100")
    assert_dave_cannot_destroy(cluster, agent.work_dir / "volumes/roles/db/v/file", volume())


def reservations_have_no_maker(upgrade):
    cluster = upgrade.cluster
    for other in ("node1", "node2"):
        cluster.ok("drain", other)
    carols, labelled = by("carol", dynamic("cpus", 1)), by("app", dynamic("mem", 64))
    assert once(cluster, "carol", reserve(carols, labelled)) is None
    cluster.ok("reserve", "node3", "eng", "cpus:2")
    cluster.ok("reserve", "node3", "eng/web", "cpus:1", "--from=eng")
    for other in ("node1", "node2"):
        cluster.ok("undrain", other)
    yield Stage.END
    assert "made by (unknown)" in troubles(cluster)
    for resource, principal in ((carols, "carol"), (labelled, "app")):
        assert "only its maker" in once(cluster, "dave", unreserve(resource), principal=principal)
    assert once(cluster, "carol", unreserve(carols)) is None
    for role in ("eng/web", "eng", "db"):
        cluster.ok("unreserve", "node3", role)
    assert cluster.list("reservations") == [] and "idle" not in troubles(cluster)


@pytest.mark.parametrize("store", ["sqlite", "zookeeper"])
@pytest.mark.parametrize("version", RELEASES)
def test_reservations_and_volumes_carry_over(private_machine, bare, request, monkeypatch, version,
                                             store):
    trio = request.getfixturevalue("trio") if store == "zookeeper" else None
    upgrade = Upgrade(bare, trio, None, RELEASES[version], monkeypatch)
    upgrade.play([scenario(upgrade) for scenario in (
        a_volume_outlives_its_agent, forgotten_data_stays, reservations_have_no_maker)])
