"""What one framework or executor sends must not hurt the agent that others share."""
import os
import signal

from test_executors import MIB, Job
from web import PROTOBUF, Scheduler, status_of
from wire import make_task, mesos

LABEL = b"\x0a\x03\x0a\x01k"  # two fields


def test_a_status_with_as_many_fields_as_a_call_may_have_gets_through(cluster):
    job = Job(cluster, "a", media=PROTOBUF).running("a")
    status = status_of("a", "TASK_FINISHED")
    status.labels.MergeFromString(LABEL * 499993)
    job.executor.send(status)
    assert len(job.scheduler.update("a").labels.labels) == 499993


def test_a_framework_info_is_small_enough_for_an_agent_to_report_many(cluster):
    labels = mesos.Labels.FromString(LABEL * 20000)
    assert "larger than 64K" in Scheduler(cluster, PROTOBUF, labels=labels).error


def test_a_long_queue_of_statuses_is_written_once_and_survives_a_restart(cluster):
    job = Job(cluster, "a", media=PROTOBUF).running("a")
    agent = cluster.agents[0]
    sent = [os.urandom(MIB // 4) for _ in range(40)]
    for data in sent:
        job.executor.report("a", "TASK_RUNNING", data=data)
    with open(f"/proc/{agent.process.pid}/io") as counters:
        written = int(dict(line.split(": ") for line in counters)["wchar"])
    assert written < 5 * sum(map(len, sent))
    assert job.scheduler.update("a", acknowledge=False).data == sent[0]
    agent.kill()
    agent.start()
    assert [job.scheduler.update("a").data for _ in sent] == sent


def test_large_messages_and_tasks_give_way_to_a_slow_agent(cluster):
    job = Job(cluster, "a", media=PROTOBUF).running("a")
    scheduler, agent = job.scheduler, cluster.agents[0].process
    refused = scheduler.attempt("MESSAGE", message={**job.names, "data": bytes(16 * MIB + 1)})
    assert refused.status == 400 and "larger than 16M" in refused.text
    offer = scheduler.offer()
    agent.send(signal.SIGSTOP)
    for _ in range(20):
        scheduler.call("MESSAGE", message={**job.names, "data": bytes(16 * MIB)})
    scheduler.launch(offer, make_task(offer, "large", data=bytes(MIB)), make_task(offer, "small"))
    agent.send(signal.SIGCONT)
    assert "launch it again" in scheduler.until("large", "TASK_LOST").message
    scheduler.until("small", "TASK_FINISHED")
    log = cluster.master.process.says("has yet to take much").stderr
    assert "agent disconnected" not in log


def test_stray_updates_are_refused_or_logged(cluster):
    job = Job(cluster, "a").running("a")
    for state in ("TASK_UNREACHABLE", "TASK_UNKNOWN"):
        refused = job.executor.attempt("UPDATE", update={"status": status_of("a", state)})
        assert refused.status == 400 and f"cannot report {state}" in refused.text
    job.executor.report("typo", "TASK_FINISHED")
    cluster.agents[0].process.says("task=typo")
