"""What master and agents have stored is all there after the upgrade, and still has its effect."""
from harness import Cluster, wait_for
from snapshots import assert_kept, lasting, listed, stored
from test_fetcher import tar
from test_volumes import CAPABLE, dynamic, feedback, operate, reserve, use
from upgrading import Stage
from web import Scheduler, on_socket

CHECKED = (Stage.MASTER_UPGRADED, Stage.AGENTS_UPGRADED, Stage.END)


def empty_in(snapshot):
    return {table for table, rows in snapshot.items() if not rows}


def the_agents_databases(upgrade):
    yield Stage.FILLED
    wait_for(lambda: upgrade.unacknowledged == {row["run_id"] for agent in upgrade.agents
                                                for row in stored(agent)["statuses"]},
             "the acknowledgements that are under way")
    before = {agent: stored(agent) for agent in upgrade.agents}
    for stage in CHECKED:
        yield stage
        wanted = {agent: lasting(rows, upgrade) for agent, rows in before.items()}
        if stage != Stage.END:
            assert not set.intersection(*map(empty_in, wanted.values())), "no scenario fills these"
        for agent, rows in wanted.items():
            assert_kept(rows, lambda: stored(agent), f"the database of {agent.work_dir.name}")


def the_masters_databases(upgrade):
    yield Stage.MASTER_DOWN
    first, *standbys = upgrade.masters
    before = stored(first)
    for stage in CHECKED:
        yield stage
        wanted = lasting(before, upgrade)
        unused = set() if upgrade.trio else {"zookeeper"}
        assert empty_in(wanted) == unused, "no scenario fills these"
        assert_kept(wanted, lambda: stored(first), "the master's database")
        for standby in standbys:
            assert_kept({**wanted, "tasks": []}, lambda: stored(standby), "a standby's database")


def the_lists(upgrade):
    yield Stage.FILLED
    before = listed(upgrade.cluster)
    assert not empty_in(before), "no scenario fills these"
    for stage in CHECKED:
        yield stage
        for name, how in (("released", upgrade.old), ("new", upgrade.new)):
            assert_kept(lasting(before, upgrade), lambda: listed(upgrade.cluster, **how),
                        f"the {name} masterctl")


def a_backup(upgrade):
    cluster, backup = upgrade.cluster, upgrade.cluster.path / "backup.db"
    yield Stage.FILLED
    before = listed(cluster)
    cluster.ok("backup", backup)
    yield Stage.END
    # No agent or framework comes to the restored master, so only the rest can be as it was.
    wanted = {words: before[words] for words in ("blacklist history", "cert list", "events --all")}
    wanted["tasks"] = [task for task in before["tasks"] if "ended_time" in task]
    with Cluster(cluster.path / "restored") as restored:
        master = restored.new_master(zk_detach="true" if upgrade.trio else None)
        master.work_dir.mkdir(parents=True)
        restored.ok("restore", backup, f"--work_dir={master.work_dir}")
        master.start()
        assert_kept(wanted, lambda: listed(restored), "the restored backup")


def certificates_and_tokens(upgrade):
    cluster = upgrade.cluster
    alice, bob, token = cluster.issue("alice"), cluster.issue("bob"), cluster.token()
    cluster.ok("cert", "revoke", "bob")
    for stage, how in ((Stage.MASTER_UPGRADED, upgrade.old), (Stage.END, upgrade.new)):
        yield stage
        assert cluster.ok("run", "--", "id", "-un", client_file=alice, **how) == "alice\n"
        assert "was revoked" in cluster.fails("agents", client_file=bob, **how)
    newcomer = upgrade.start_agent(join_token=token).options["hostname"]
    assert cluster.ok("run", f"--constraint=hostname={newcomer}", "--", "echo", "in") == "in\n"


def the_operator_s_decisions(upgrade):
    cluster = upgrade.cluster
    gone, drained, barred = (upgrade.start_agent() for _ in range(3))
    upgrade.agents += [drained, barred]
    cluster.ok("agent", "gone", gone.options["hostname"])
    gone.process.wait()
    cluster.ok("drain", drained.options["hostname"], "--reason=new fans")
    cluster.ok("blacklist", "add", barred.options["hostname"], "--reason=smoke", "--for=2d")
    cluster.ok("blacklist", "add", "mended")
    cluster.ok("blacklist", "remove", "mended")
    cluster.ok("maintenance", "schedule", "later", "--start=1d", "--for=2h")
    cluster.ok("weight", "web", "2.5")
    cluster.ok("quota", "set", "web", "--guarantee=cpus:1", "--limit=cpus:3")
    yield Stage.END
    for how in (upgrade.old, upgrade.new):
        causes = {row["cause"] for row in cluster.list("why", "--role=web", "--cpus=4", **how)}
        assert causes >= {"draining", "blacklisted", "quota_limit"}


def a_volume(upgrade):
    cluster = upgrade.cluster
    cluster.ok("reserve", "node1", "db", "disk:500")
    cluster.ok("volume", "create", "node1", "db", "v", "--size=100")
    assert use(cluster, "mkdir data/a; seq 1000 >data/a/file", user="alice").code == 0
    for stage in (Stage.MASTER_UPGRADED, Stage.AGENTS_UPGRADED):
        yield stage
        reader = use(cluster, "seq 1000 | cmp - data/a/file && touch data/a/more", user="alice")
        assert reader.code == 0, reader.stderr
        assert use(cluster, "cat data/a/file", user="bob").code == 1


def an_operation_s_feedback(upgrade):
    connect = on_socket(upgrade.cluster)
    first = Scheduler(upgrade.cluster, connect=connect, **CAPABLE)
    operate(first, reserve(dynamic("mem", 1), id={"value": "unheard"}))
    status = feedback(first)
    first.close()
    yield Stage.END
    second = Scheduler(upgrade.cluster, connect=connect, id=first.id, **CAPABLE)
    assert feedback(second) == status
    second.close()


def the_fetcher_s_cache(upgrade):
    cluster, url = upgrade.cluster, upgrade.site.put("cached.tar", tar(("data", b"cached\n")))

    def fetch():
        return cluster.ok("run", "--constraint=hostname=node1", f"--uri={url},cache", "--",
                          "cat", "data", user="alice")
    assert (fetch(), fetch(), upgrade.site.hits["cached.tar"]) == ("cached\n", "cached\n", 1)
    for stage in (Stage.AGENTS_UNPACKED, Stage.AGENTS_UPGRADED):
        yield stage
        assert fetch() == fetch() == "cached\n"
    # The manual lets a restart empty the cache.
    assert upgrade.site.hits["cached.tar"] <= 2


def scenarios(upgrade):
    return [scenario(upgrade) for scenario in (
        the_agents_databases, the_masters_databases, the_lists, a_backup, the_operator_s_decisions,
        certificates_and_tokens, a_volume, an_operation_s_feedback, the_fetcher_s_cache)]
