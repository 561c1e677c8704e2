"""A Spark application that evaluates each line of a FIFO, and prints the result as JSON."""
import json
import os
import sys
import time

from pyspark import SparkContext, TaskContext

sc = SparkContext()


def place(_=None):
    """Where a task runs: its agent and its user."""
    return os.environ["AGENT"], os.getuid()


def everywhere(work, tasks=8):
    return sc.parallelize(range(tasks), tasks).map(work).collect()


def wait_at(gate):
    while gate and not os.path.exists(gate):
        open(f"{gate}.reached{os.environ['MEZZO_TASK_ID']}", "w").close()
        time.sleep(0.02)


def sums(gate=None):
    """A shuffle."""
    def pair(number):
        wait_at(gate)
        return number % 3, number
    return sorted(sc.parallelize(range(1000), 4).map(pair).reduceByKey(int.__add__, 2).collect())


def fail_on(agent):
    def work(number):
        assert os.environ["AGENT"] != agent, "this host is bad"
        time.sleep(0.1)
        return number
    return work


def fail(times):
    def work(number):
        if TaskContext.get().attemptNumber() < times:
            raise ValueError("a bad record")
        return number
    return work


for line in open(sys.argv[1]):
    try:
        answer = {"value": eval(line)}
    except Exception as error:
        answer = {"error": str(error)}
    os.write(1, f"ANSWER{json.dumps(answer)}\n".encode())
sc.stop()
