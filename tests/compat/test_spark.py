"""Stock Spark through libmesos.so. A JVM is slow to start, so each test tries several things."""
import json
import os
import re
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import free_port, wait_for

ALICE = 61001
SUMS = [[rest, sum(range(rest, 1000, 3))] for rest in range(3)]
HOSTS = {"localhost", "127.0.0.2"}
MAKE_HOME = Path(__file__).parents[2] / "tools/spark/make-spark-home"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto"
SETTINGS = {"spark.ui.enabled": "false", "spark.executor.memory": "512m",
            "spark.executor.extraJavaOptions": QUICK_JVM, "spark.locality.wait": "0",
            "spark.driver.extraJavaOptions": QUICK_JVM}


class Spark:
    def __init__(self, stage):
        self.stage, self.cluster = stage, stage.cluster
        self.home = next(stage.clients.glob("spark/lib/python3.10/site-packages/pyspark"))
        self.variables = {"PYSPARK_PYTHON": stage.clients / "spark/bin/python",
                          "SPARK_HOME": self.home, "MESOS_NATIVE_JAVA_LIBRARY": stage.libmesos}
        self.fifo = self.cluster.path / "questions"
        os.mkfifo(self.fifo)
        self.fifo.chmod(0o644)
        self.questions, self.asked = open(os.open(self.fifo, os.O_RDWR), "w", buffering=1), 0

    def environment(self, hostname):
        return json.dumps({"PATH": "/usr/bin:/bin", "AGENT": hostname,
                           "PYSPARK_PYTHON": str(self.variables["PYSPARK_PYTHON"])})

    def start_cluster(self, remote=False, master=None, **agents):
        """`agents` has options for each, or functions that give them for a hostname."""
        self.stage.start(remote, master, executor_environment_variables=self.environment, **agents)
        return self.cluster

    def command(self, *options, master=None, **settings):
        settings = {**SETTINGS, **{name if "." in name else name.replace("_", "."): value
                                   for name, value in settings.items()}}
        return [self.home / "bin/spark-submit", "--master",
                master or f"mesos://{self.cluster.host}:{self.cluster.port}", *options,
                *(f"--conf={name}={value}" for name, value in settings.items()),
                self.stage.jobs / "spark_driver.py", self.fifo]

    def submit(self, **settings):
        self.driver = self.stage.spawn(*self.command(**settings), **self.variables)

    def ask(self, expression):
        self.asked += 1
        print(expression, file=self.questions)

    def answer(self):
        self.driver.says("ANSWER", self.asked, patience=120)
        return json.loads(self.driver.stdout.rpartition("ANSWER")[2].partition("\n")[0])

    def value(self, expression):
        self.ask(expression)
        answer = self.answer()
        assert "value" in answer, answer["error"]
        return answer["value"]

    def executors(self):
        return {task["hostname"]: task for task in self.cluster.list("tasks")
                if task["state"] == "TASK_RUNNING"}

    def wait_for_work_on(self, hosts):
        wait_for(lambda: hosts <= {where[0] for where in self.value("everywhere(place)")},
                 patience=90)

    def stop(self):
        self.questions.close()
        assert self.driver.wait() == 0
        wait_for(lambda: self.cluster.list("frameworks") == [])
        self.cluster.wait_until_idle()


@pytest.fixture
def spark(stage):
    spark = Spark(stage)
    yield spark
    spark.questions.close()


def processes_of(task):
    marker = f"MEZZO_TASK_ID={task['id']}\0".encode()
    found = subprocess.run(["pgrep", "--ns", str(os.getpid()), "--nslist", "net", "-u", "alice",
                            "java"], capture_output=True, text=True).stdout.split()
    return [int(pid) for pid in found if marker in Path(f"/proc/{pid}/environ").read_bytes()]


def test_coarse_grained_through_a_crash_a_bad_host_and_a_memory_kill(spark):
    cluster = spark.start_cluster(isolation=None, master={
        "blacklist_failures": 3, "blacklist_timeout": "5s", "blacklist_running_time": "1s"})
    spark.submit(spark_task_maxFailures=2)
    spark.wait_for_work_on(HOSTS)
    assert spark.value("sums()") == SUMS
    assert {where[1] for where in spark.value("everywhere(place)")} == {ALICE}

    gate, before = cluster.path / "gate", {task["id"] for task in cluster.list("tasks")}
    spark.ask(f"sums('{gate}')")
    wait_for(lambda: list(cluster.path.glob("gate.reached*")))
    cluster.master.kill()
    cluster.master.start()
    wait_for(lambda: [f for f in cluster.list("frameworks") if f["state"] == "connected"])
    gate.touch()
    assert spark.answer() == {"value": SUMS}
    assert {task["id"] for task in cluster.list("tasks")} == before and len(before) == 2

    killed = set()
    while len(killed) < 3:
        task = wait_for(lambda: (task := spark.executors().get("127.0.0.2")) and
                        task["id"] not in killed and task)
        os.kill(wait_for(lambda: processes_of(task))[-1], signal.SIGKILL)
        killed.add(task["id"])
    assert spark.value("sums()") == SUMS
    spark.wait_for_work_on(HOSTS)
    assert [entry["hostname"] for entry in cluster.list("blacklist", "history")] == ["127.0.0.2"]
    assert {task["state"] for task in cluster.list("tasks") if task["id"] in killed} == {
        "TASK_FAILED"}
    assert spark.driver.stderr.count("on 127.0.0.2 ended as TASK_FAILED") >= 3

    spark.ask("everywhere(lambda _: len(bytearray(2 << 30)), 1)")
    spark.driver.says("raise spark.mesos.executor.memoryOverhead", patience=90)
    assert re.search(r"the limit is 896M, and the peak was \d+.*killed python", spark.driver.stderr)
    assert "error" in spark.answer()
    spark.stop()


def test_fine_grained_tasks_run_where_their_offers_were(spark):
    cluster = spark.start_cluster()
    spark.submit(spark_mesos_coarse="false")
    places = spark.value("everywhere(place, 12)")
    tasks = {task["id"]: task for task in cluster.list("tasks")}
    assert [tasks[str(number)]["hostname"] for number in range(12)] == [p[0] for p in places]
    assert set(map(tuple, places)) == {(host, ALICE) for host in HOSTS}
    assert spark.value("sums()") == SUMS
    spark.stop()


def test_fine_grained_goes_on_after_failures_with_no_room_for_a_second_executor(spark):
    cluster = spark.cluster
    cluster.start_master(root_submissions="false")
    cluster.start_agent(hostname="localhost", resources="cpus:2;mem:4096",
                        executor_environment_variables=spark.environment("localhost"))
    spark.submit(spark_mesos_coarse="false")
    assert spark.value("everywhere(fail(1), 1)") == [0]
    spark.ask("everywhere(fail(99), 1)")
    assert re.search("failed 4 times.*ValueError: a bad record", spark.answer()["error"], re.S)
    assert [task["state"] for task in cluster.list("tasks")].count("TASK_FAILED") == 5
    assert len(cluster.list("executors")) == 1

    spark.ask("everywhere(lambda number: number if TaskContext.get().attemptNumber() else "
              "os.killpg(os.getsid(0), 9), 1)")
    assert spark.answer() == {"value": [0]}
    assert re.search(r"mezzo: task \d+ on localhost ended as TASK_FAILED", spark.driver.stderr)
    spark.stop()


def test_dynamic_allocation_with_gpus_constraints_a_role_and_a_fetched_spark(spark):
    cluster = spark.start_cluster(
        resources="cpus(etl):2;mem:4096;gpus:3",
        attributes=lambda hostname: f"rack:{'a' if hostname == 'localhost' else 'b'}")
    subprocess.run([MAKE_HOME, spark.home, cluster.path / "spark-bin"], check=True)
    with tarfile.open(cluster.path / "spark-bin.tgz", "w:gz") as archive:
        archive.add(cluster.path / "spark-bin", "spark-bin")
    (cluster.path / "spark-bin.tgz").chmod(0o644)
    spark.submit(spark_dynamicAllocation_enabled="true", spark_executor_cores=1,
                 spark_dynamicAllocation_shuffleTracking_enabled="true",
                 spark_dynamicAllocation_executorIdleTimeout="2s", spark_mesos_role="etl",
                 spark_mesos_gpus_max=2, spark_mesos_constraints="rack:b",
                 spark_mesos_rejectOfferDuration="1s",
                 spark_executor_uri=cluster.path / "spark-bin.tgz")
    assert spark.value("1") == 1 and cluster.list("tasks") == []
    gate = cluster.path / "gate"
    spark.ask(f"everywhere(lambda _: wait_at('{gate}') or [os.environ['CUDA_VISIBLE_DEVICES'], "
              "os.path.exists(os.environ['MESOS_SANDBOX'] + '/spark-bin/bin')])")
    wait_for(lambda: len(list(cluster.path.glob("gate.reached*"))) == 2, patience=90)
    gate.touch()
    assert {tuple(seen) for seen in spark.answer()["value"]} == {("0,1", True), ("", True)}
    wait_for(lambda: not spark.executors())
    assert {(task["hostname"], task["state"]) for task in cluster.list("tasks")} == {
        ("127.0.0.2", "TASK_KILLED")}
    assert "ended as" not in spark.driver.stderr
    spark.stop()


def test_spark_itself_excludes_a_host_where_only_its_own_tasks_fail(spark):
    cluster = spark.start_cluster()
    spark.submit(spark_excludeOnFailure_enabled="true", spark_excludeOnFailure_timeout="10min")
    spark.wait_for_work_on(HOSTS)
    assert spark.value("everywhere(fail_on('127.0.0.2'), 20)") == list(range(20))
    spark.driver.says("Excluding executor id")
    assert {where[0] for where in spark.value("everywhere(place)")} == {"localhost"}
    assert cluster.list("blacklist", "history") == []
    spark.stop()


def test_an_application_whose_executors_start_nowhere_fails_with_the_cause(spark):
    cluster = spark.start_cluster()
    spark.submit(spark_mesos_executor_home="/nowhere")
    for _ in range(2):
        spark.ask("sums()")
        assert re.search("start nowhere.*exited with status 127", spark.answer()["error"])
    assert len(cluster.list("tasks")) < 60
    spark.stop()


def test_with_true_states_spark_shuns_each_host_after_two_failures(spark):
    spark.start_cluster()
    spark.variables["MEZZO_SPARK_TRUE_STATES"] = 1
    spark.submit(spark_mesos_executor_home="/nowhere")
    spark.driver.says("Excluding Mesos agent", 2, patience=90)
    assert spark.value("1") == 1 and "ended as" not in spark.driver.stderr
    spark.stop()


def test_cluster_mode_from_another_host(spark):
    cluster = spark.start_cluster(remote=True)
    spark.submit()
    assert spark.driver.wait(90) == 1 and "masterctl cert issue" in spark.driver.stderr

    pem, port = cluster.issue("alice"), free_port()
    os.chown(pem, ALICE, -1)
    subprocess.run([MAKE_HOME, spark.home, cluster.path / "home"], check=True)
    dispatcher = spark.stage.spawn(
        spark.home / "bin/spark-class", "org.apache.spark.deploy.mesos.MesosClusterDispatcher",
        "--master", f"mesos://{cluster.host}:{cluster.port}", "--host", "localhost", "--port", port,
        "--webui-port", free_port(), MEZZO_CLIENT_FILE=pem, **spark.variables)
    dispatcher.says("Registered as framework", patience=90).says("Started REST server")
    spark.stage.run(*spark.command(
        "--deploy-mode", "cluster", master=f"mesos://localhost:{port}", spark_cores_max=1,
        spark_master_rest_enabled="true", spark_mesos_executor_home=cluster.path / "home"),
        SPARK_HOME=spark.home)
    driver = wait_for(lambda: cluster.list("tasks"))[0]
    spark.driver = cluster.start_ctl("logs", "-f", driver["id"])
    assert spark.value("sums(), everywhere(place)[0][1]") == [SUMS, ALICE]
    spark.questions.close()
    assert spark.driver.wait() == 0
    wait_for(lambda: {task["state"] for task in cluster.list("tasks")} == {"TASK_FINISHED"})
    assert [framework["name"] for framework in cluster.list("frameworks")] == ["Spark Cluster"]


def test_a_job_outlives_the_leader(spark, trio):
    cluster = trio.start(zk_session_timeout="4s").cluster
    cluster.start_agent(master=trio.url, hostname="localhost", resources="cpus:2;mem:4096",
                        executor_environment_variables=spark.environment("localhost"))
    spark.variables["MEZZO_CLIENT_FILE"] = cluster.issue("alice")
    os.chown(spark.variables["MEZZO_CLIENT_FILE"], ALICE, -1)
    spark.submit(master=f"mesos://{trio.url}")
    gate = cluster.path / "gate"
    spark.ask(f"sums({str(gate)!r})")
    wait_for(lambda: list(cluster.path.glob("gate.reached*")), patience=120)
    before = spark.executors()["localhost"]["run_id"]
    trio.leader().kill()
    cluster.socket = trio.leader().socket
    trio.leader().process.says("framework subscribed")
    gate.touch()
    assert spark.answer() == {"value": SUMS}
    assert wait_for(spark.executors)["localhost"]["run_id"] == before
    spark.stop()


def test_executors_run_in_an_image(registry, spark):
    """The image is bare, and borrows the host's JVM."""
    spark.start_cluster(podman=None)
    borrowed = [path for path in ("/usr", "/lib", "/lib64", "/etc", spark.stage.clients,
                                  spark.stage.libmesos) if os.path.exists(path)]
    spark.submit(**{"spark.mesos.executor.docker.image": registry.push("spark"),
                    "spark.mesos.executor.docker.volumes": ",".join(
                        f"{path}:{path}:ro" for path in borrowed),
                    "spark.cores.max": 1,
                    "spark.executorEnv.MESOS_NATIVE_JAVA_LIBRARY": spark.stage.libmesos})
    assert spark.value("sc.range(100).sum()") == 4950
    [executor] = spark.executors().values()
    assert executor["image"].endswith("/spark")
