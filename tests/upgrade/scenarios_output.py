"""Output arrives byte for byte, whichever versions wrote it, carry it and read it."""
import hashlib
import os
import subprocess

from harness import wait_for
from operators import Api
from scenarios_tasks import listing_of, subscribed
from upgrading import SMALL_FILE, Stage
from web import dial
from wire import make_task

# One round of a task that prints until it is told to stop. Not all of it is text.
ROUND = r"seq $((i * 1000)) $((i * 1000 + 999)); printf '\0\377\r%d' $i; echo round $i >&2"
ROUNDS_TO_ROTATE = SMALL_FILE // 5000 + 1


def rounds(count):
    out = b"".join(b"".join(b"%d\n" % n for n in range(i * 1000, i * 1000 + 1000)) +
                   b"\0\377\r%d" % i for i in range(count))
    return out, "".join(f"round {i}\n" for i in range(count))


def digest(data):
    """pytest would take minutes to explain how megabytes differ."""
    return len(data), hashlib.sha256(data).hexdigest()


def seq(last):
    return digest(subprocess.run(["seq", str(last)], check=True, capture_output=True).stdout)


def printed(process):
    """Removes the file, which may be large."""
    assert process.wait() == 0, process.stderr
    data = process.out_path.read_bytes()
    process.out_path.unlink()
    return digest(data)


def a_run_that_prints_throughout(upgrade, name, starts_at=None):
    """`run` and `logs -f` are the release's, or the new ones once the master is upgraded."""
    if starts_at:
        yield starts_at
    cluster, tally = upgrade.cluster, upgrade.cluster.path / f"{name}.rounds"
    tally.touch()
    tally.chmod(0o666)
    script = (f"i=0; while [ -w {tally} ]; do {ROUND}; echo $$ >>{tally}; i=$((i + 1)); "
              "sleep 0.05; done; exit 7")
    run = cluster.start_ctl("run", "-q", f"--name={name}", "--constraint=hostname=node1", "--",
                            "sh", "-c", script, user="alice")
    task = upgrade.wait_until_running(name)
    follower = cluster.start_ctl("logs", "-f", task["id"], user="alice")

    def done():
        return len(tally.read_text().split())
    for stage in (Stage.MASTER_DOWN, Stage.MASTER_UPGRADED, Stage.AGENTS_DOWN,
                  Stage.AGENTS_UPGRADED):
        if starts_at and stage <= starts_at:
            continue
        yield stage
        goal = done() + ROUNDS_TO_ROTATE
        wait_for(lambda: done() > goal, "the task to print more than a file holds")
        if stage in (Stage.MASTER_UPGRADED, Stage.AGENTS_UPGRADED):
            for reader in (run, follower):
                reader.says(f"round {goal}\n")
    upgrade.expect_end(task)
    tally.chmod(0o444)
    assert (run.wait(), follower.wait()) == (7, 0), run.stderr + follower.stderr
    assert len(set(tally.read_text().split())) == 1
    out, err = rounds(done())
    for reader in (run, follower, *(cluster.ctl("logs", task["id"], **how)
                                    for how in (upgrade.old, upgrade.new))):
        assert digest(reader.out_path.read_bytes()) == digest(out)
        lines = reader.stderr.splitlines(keepends=True)
        assert "".join(line for line in lines if not line.startswith("masterctl: ")) == err


def launch_on(upgrade, host, name, script):
    """Returns once the task has ended."""
    with subscribed(upgrade) as scheduler:
        while (offer := scheduler.offer()).hostname != host:
            pass
        scheduler.launch(offer, make_task(offer, name, script))
        scheduler.until(name, "TASK_FINISHED")


def logs_that_were_rotated_by_default(upgrade):
    last = 14_500_000  # which makes a little over 100 MiB
    launch_on(upgrade, "node2", "large", f"seq {last}")
    yield Stage.AGENTS_UPGRADED
    assert printed(upgrade.cluster.start_ctl("logs", "large")) == seq(last)


def logs_that_have_lost_their_start(upgrade):
    launch_on(upgrade, "node3", "capped", "seq 100000")
    before = upgrade.cluster.ctl("logs", "capped").stdout
    assert before.endswith("\n100000\n") and 2 * SMALL_FILE <= len(before) <= 3 * SMALL_FILE
    for stage in (Stage.MASTER_UPGRADED, Stage.AGENTS_UPGRADED):
        yield stage
        for how in (upgrade.old, upgrade.new):
            logs = upgrade.cluster.ctl("logs", "capped", **how)
            assert digest(logs.stdout.encode()) == digest(before.encode())
            assert ("capped" if how is upgrade.old else "rotated away") in logs.stderr
            assert how is upgrade.old or logs.code != 0


def a_finished_sandbox(upgrade):
    launch_on(upgrade, "node1", "results", "mkdir out; seq 5000 >out/result; seq 100000; pwd >&2")
    sandbox = upgrade.cluster.ctl("logs", "results").stderr.strip()
    assert listing_of(upgrade, "results")["run_id"] in sandbox
    agent = Api(None, lambda: dial(upgrade.agents[0].options["port"], user="alice"))
    for stage in (Stage.MASTER_UPGRADED, Stage.END):
        yield stage
        result = agent.send("GET", f"/files/download?path={sandbox}/out/result")
        assert result.status == 200 and digest(result.body()) == seq(5000)
        for how in (upgrade.old, upgrade.new):
            assert printed(upgrade.cluster.start_ctl("logs", "results", **how)) == seq(100000)
    assert os.stat(sandbox).st_mode & 0o777 == 0o700


def new_runs_of_either_version(upgrade):
    cluster = upgrade.cluster
    for stage in (Stage.MASTER_UPGRADED, Stage.AGENTS_UNPACKED, Stage.AGENTS_UPGRADED):
        yield stage
        for how in (upgrade.old, upgrade.new):
            words = ("run", "-q", "--constraint=hostname=node2")
            assert printed(cluster.start_ctl(*words, "--", "seq", 2000000, **how)) == seq(2000000)
            array = cluster.ctl(*words, "-n3", "--", "sh", "-c",
                                "echo $MEZZO_TASK_INDEX; cat; echo err >&2", **how)
            assert (array.code, sorted(array.stdout.split()), array.stderr) == (
                0, ["0", "1", "2"], "err\n" * 3)
            assert cluster.ctl(*words, "--", "sh", "-c", "cat; exit 9", **how).code == 9


def input_for_agents_of_either_version(upgrade):
    def count_lines():
        return upgrade.cluster.spawn("sh", "-c", 'seq 5 | "$0" "$@"', upgrade.new["executable"],
                                     f"--master=unix:{upgrade.cluster.socket}", "run", "-q",
                                     "--constraint=hostname=node2", "--", "wc", "-l")
    yield Stage.MASTER_UPGRADED
    # An agent of the first release cannot pass input on, and that must not look like success.
    run = count_lines()
    assert (run.wait(), run.stdout) == (0, "5\n") or (run.wait() != 0 and "input" in run.stderr)
    yield Stage.AGENTS_UPGRADED
    run = count_lines()
    assert (run.wait(), run.stdout) == (0, "5\n"), run.stderr


def scenarios(upgrade):
    return [a_run_that_prints_throughout(upgrade, "released"),
            a_run_that_prints_throughout(upgrade, "new", Stage.MASTER_UPGRADED),
            *(scenario(upgrade) for scenario in (
                logs_that_were_rotated_by_default, logs_that_have_lost_their_start,
                a_finished_sandbox, new_runs_of_either_version,
                input_for_agents_of_either_version))]
