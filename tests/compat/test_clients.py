"""Each real client computes something on two agents, and the result is checked."""
import json
import random
import shutil
from collections import Counter

import pytest

from harness import free_port, wait_for
from lan import HERE

ALICE = 61001


def last_json(process):
    return json.loads(process.stdout.splitlines()[-1])


def finished(cluster):
    tasks = cluster.list("tasks")
    assert {(task["user"], task["state"]) for task in tasks} == {("alice", "TASK_FINISHED")}
    return tasks


def leaves_nothing_behind(cluster):
    wait_for(lambda: cluster.list("frameworks") == [], "the framework to be removed")
    cluster.wait_until_idle()


@pytest.mark.parametrize("way", ["directly", "through the proxy"])
def test_dpark_counts_words(stage, way):
    # DPark's executors lock one work directory, so each agent needs its own, as on separate hosts.
    work = stage.cluster.path / "dpark"
    work.mkdir()
    work.chmod(0o1777)
    own_disk = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs work {work} && exec "$@"', "sh"]
    cluster = stage.start(remote=way != "directly", prefix=own_disk)
    port = cluster.port if way == "directly" else cluster.start_proxy("alice").port
    chance = random.Random(1)
    lines = [[f"w{chance.randrange(50)}" for _ in range(10)] for _ in range(400)]
    words = cluster.path / "words"
    words.write_text("".join(" ".join(line) + "\n" for line in lines))
    words.chmod(0o644)
    conf = cluster.path / "dpark.conf"
    conf.write_text(f"DPARK_WORK_DIR = '{work}'\n")
    conf.chmod(0o644)

    job = stage.run(stage.clients / "dpark/bin/python", stage.jobs / "dpark_words.py",
                    "-m", f"127.0.0.1:{port}", WORDS=words, DPARK_CONF=conf)
    assert last_json(job) == {"counts": Counter(sum(lines, [])), "uids": [ALICE]}
    assert {task["hostname"] for task in finished(cluster)} == {"localhost", "127.0.0.2"}
    leaves_nothing_behind(cluster)


@pytest.mark.parametrize("victims", [[], ["master"], ["agents"], ["master", "agents"]], ids=str)
def test_pymesos_executors_survive(stage, victims):
    cluster = stage.start()
    go = cluster.path / "go"
    job = stage.spawn(stage.clients / "pymesos/bin/python", stage.jobs / "pymesos_scheduler.py",
                      f"127.0.0.1:{cluster.port}", go).says("TASK_RUNNING", 4)
    daemons = [daemon for name in victims
               for daemon in ([cluster.master] if name == "master" else cluster.agents)]
    for daemon in daemons:
        daemon.kill()
    for daemon in daemons:
        daemon.start()
    go.touch()

    assert job.wait() == 0, job.stderr
    pids, results = last_json(job)["TASK_RUNNING"], last_json(job)["TASK_FINISHED"]
    assert results == {str(n): f"{pids[str(n)]} {n * n}" for n in (1, 2, 3, 4)}
    assert len(set(pids.values())) == 2 and len(finished(cluster)) == 4
    assert ("reregistered" in job.stdout) == ("master" in victims)
    leaves_nothing_behind(cluster)


def test_mesoshttp_takes_a_gpu_and_ports_over_tls(stage):
    credentials = stage.cluster.path / "credentials"
    credentials.write_text("ml s3 alice\n")
    ports = "[31000-31001,31500-31509,32000-32005]"
    cluster = stage.start(remote=True, master={"credentials": credentials},
                          resources=f"cpus:2;mem:1024;gpus:2;ports:{ports}")
    ca = shutil.copy(cluster.master.work_dir / "tls/ca.pem", cluster.path)

    job = stage.run(stage.clients / "pymesos/bin/python", stage.jobs / "mesoshttp_scheduler.py",
                    f"https://ml:s3@{cluster.host}:{cluster.port}", REQUESTS_CA_BUNDLE=ca)
    assert last_json(job)["states"] == ["TASK_STARTING", "TASK_RUNNING", "TASK_FINISHED"]
    assert last_json(job)["offer"]["allocation_info"] == {"role": "ml"}
    (task,) = finished(cluster)
    assert (task["resources"]["cpus"], task["resources"]["mem"]) == (0.5, 128)
    assert task["resources"]["gpus"] == 1
    assert cluster.ok("logs", "train") == "alice ml 31001 32000\n"
    leaves_nothing_behind(cluster)


def test_toil_fans_out_and_joins(stage):
    programs = stage.clients / "pymesos/bin"
    cluster = stage.start(path=programs)
    job = stage.run(programs / "python", stage.jobs / "toil_flow.py", f"file:{cluster.path}/store",
                    "--batchSystem=mesos", f"--mesosEndpoint=127.0.0.1:{cluster.port}",
                    f"--workDir={cluster.path}", "--retryCount=0", "--mesosRole=flows",
                    "--defaultMemory=200M", "--defaultDisk=10M",
                    PATH=f"{programs}:/usr/bin:/bin")
    assert job.stdout == f"{sum(n * n for n in range(101))}\n"
    assert len(finished(cluster)) >= 6
    leaves_nothing_behind(cluster)


def test_msh_runs_a_command_and_reports_its_failure(stage):
    cluster = stage.start()
    msh = [stage.clients / "go/msh", "-master", f"127.0.0.1:{cluster.port}", "-user", "alice", "--"]
    stage.run(*msh, "/usr/bin/expr", "6", "*", "7")
    (task,) = finished(cluster)
    assert cluster.ok("logs", task["run_id"]) == "42\n"
    assert stage.spawn(*msh, "/bin/false").wait() == 3
    leaves_nothing_behind(cluster)


def test_msh_runs_a_command_in_a_pod(stage):
    cluster = stage.start()
    stage.run(stage.clients / "go/msh", "-master", f"127.0.0.1:{cluster.port}", "-user", "alice",
              "-pod", "--", "/usr/bin/expr", "6", "*", "7")
    (task,) = finished(cluster)
    assert task["executor_id"] and cluster.ok("logs", task["run_id"]) == "42\n"
    leaves_nothing_behind(cluster)


@pytest.mark.parametrize("codec", ["protobuf", "json"])
def test_mesos_go_example_fetches_its_executor(stage, codec):
    cluster = stage.start()
    job = stage.spawn(stage.clients / "go/example-scheduler", "-user", "alice", "-tasks", "5",
                      "-url", f"http://127.0.0.1:{cluster.port}/api/v1/scheduler", "-codec", codec,
                      "-executor", stage.clients / "go/example-executor", "-failoverTimeout", "0s",
                      "-server.port", free_port(), "-metrics.port", free_port())
    job.says("mission accomplished").wait()
    assert len(finished(cluster)) == 5
    assert {executor["hostname"] for executor in cluster.list("executors")} == {"localhost",
                                                                                "127.0.0.2"}
    leaves_nothing_behind(cluster)


def test_the_npm_package_runs_commands_with_ports(stage):
    cluster = stage.start()
    stage.run(shutil.which("node"), stage.jobs / "node_scheduler.js", cluster.port,
              NODE_PATH=stage.clients / "node/node_modules")
    tasks = finished(cluster)
    assert len(tasks) == 3
    for task in tasks:
        answer, port = cluster.ok("logs", task["run_id"]).split()
        assert answer == "42" and task["resources"]["ports"] == f"[{port}-{port}]"
    leaves_nothing_behind(cluster)


def test_mesoshttp_finds_the_leader_in_zookeeper_again(stage, trio):
    trio.url = f"zk://{HERE}:2181/mesos"  # it can read no other path
    cluster = trio.start(zk=trio.url, plain_http_from=f"{HERE}/32").cluster
    cluster.start_agent(master=trio.url)
    hold = cluster.hold()
    job = stage.spawn(stage.clients / "pymesos/bin/python", stage.jobs / "mesoshttp_failover.py",
                      trio.url, hold.script)
    assert hold.pid
    trio.leader().kill()
    hold.release()
    assert job.wait(120) == 0, job.stderr
    assert last_json(job) == {"first": "TASK_FINISHED", "second": "TASK_FINISHED"}
    assert len(hold.pids) == 1
