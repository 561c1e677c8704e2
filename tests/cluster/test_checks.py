"""Health checks and checks of command tasks."""
import http.server
import socket
import threading

import pytest

from harness import ME, free_port, is_alive, wait_for
from web import Scheduler
from wire import Framework, make_task, mesos

Status = mesos.TaskStatus
QUICK = {"delay_seconds": 0, "interval_seconds": 0.02}
HEALTH = {**QUICK, "grace_period_seconds": 0, "consecutive_failures": 10 ** 6}


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/moved" else self.server.status)
        self.send_header("Location", "/")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *words):
        pass


@pytest.fixture
def site():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.status = 200
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def start(cluster, **more):
    framework, hold = Framework(cluster), cluster.hold()
    framework.first = framework.run_held(hold, **more)
    return framework, hold


def until_healthy(framework, healthy):
    while (status := framework.until("held", "TASK_RUNNING")).healthy != healthy:
        pass
    assert status.reason == Status.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED
    assert status.HasField("healthy")
    return status


def test_a_task_that_stays_unhealthy_is_killed_and_told_why(cluster):
    sick = cluster.path / "sick"
    command = {"value": f'[ "$MEZZO_TASK_ID $USER $A" = "held {ME} b" -a -f stdout ] && '
                        f"! cat {sick} 2>/dev/null",
               "environment": {"variables": [{"name": "A", "value": "b"}]}}
    framework, hold = start(cluster, health_check={**HEALTH, "consecutive_failures": 3,
                                                   "command": command})
    assert framework.update("held").healthy
    framework.call("RECONCILE", reconcile={})
    assert framework.update("held").healthy and cluster.list("tasks")[0]["healthy"]
    (cluster.path / "draft").write_text("no database\nmore")
    (cluster.path / "draft").rename(sick)
    failures = [framework.update("held") for _ in range(3)]
    assert all(s.HasField("healthy") and not s.healthy for s in failures)
    end = framework.update("held")
    assert (end.state, end.HasField("healthy"), end.healthy) == (mesos.TASK_KILLED, True, False)
    assert end.message.endswith("failed its health check 3 times in a row: "
                                "its command exited with status 1: no database")
    assert not is_alive(hold.pid)


def test_failures_within_the_grace_period_do_not_count_until_a_success(cluster):
    tries = cluster.path / "tries"
    command = {"value": f"echo >>{tries}; [ $(wc -l <{tries}) = 5 ]"}
    framework, _ = start(cluster, health_check={**QUICK, "grace_period_seconds": 3600,
                                                "consecutive_failures": 1, "command": command})
    assert [framework.update("held").healthy for _ in range(2)] == [True, False]
    framework.until("held", "TASK_KILLED")


def test_an_http_check_follows_redirects_and_goes_on_after_a_restart(cluster, site):
    check = {**HEALTH, "http": {"port": site.server_port, "path": "/moved"}}
    framework, _ = start(cluster, health_check=check)
    until_healthy(framework, True)
    cluster.agents[0].kill()
    site.status = 503
    cluster.agents[0].start()
    assert "HTTP status 503" in until_healthy(framework, False).message
    site.status = 204
    until_healthy(framework, True)


def test_a_tcp_check_needs_a_listener(cluster):
    port = free_port()
    framework, _ = start(cluster, health_check={**HEALTH, "type": "TCP", "tcp": {"port": port}})
    assert f"port {port}" in until_healthy(framework, False).message
    with socket.create_server(("127.0.0.1", port)):
        until_healthy(framework, True)


def test_a_probe_that_hangs_fails_and_leaves_nothing(cluster):
    probe = cluster.hold()
    command = {"value": f"setsid sh -c '{probe.script}' & sleep 99"}
    framework, _ = start(cluster, health_check={**HEALTH, "interval_seconds": 99,
                                                "timeout_seconds": 1, "command": command})
    assert "timed out after 1s" in until_healthy(framework, False).message
    assert not is_alive(probe.pid)


def test_a_probe_without_a_timeout_ends_with_its_task(cluster):
    probe = cluster.hold()
    framework, hold = start(cluster, health_check={**HEALTH, "timeout_seconds": 0,
                                                   "command": {"value": probe.script}})
    assert probe.pid
    hold.release()
    framework.until("held", "TASK_FINISHED")
    wait_for(lambda: not is_alive(probe.pid))


def test_a_check_reports_changes_and_never_kills(cluster, site):
    framework, hold = start(cluster, check={**QUICK, "type": "HTTP",
                                            "http": {"port": site.server_port}})
    assert framework.first.check_status == mesos.CheckStatusInfo(type="HTTP", http={})
    for code in (200, 500, 404):
        site.status = code
        status = framework.update("held")
        assert status.reason == Status.REASON_TASK_CHECK_STATUS_UPDATED
        assert status.check_status.http.status_code == code
    hold.release()
    assert framework.until("held", "TASK_FINISHED").check_status.http.status_code == 404


@pytest.mark.parametrize("check, found", [
    ({"type": "COMMAND", "command": {"command": {"value": "exit 7"}}},
     {"command": {"exit_code": 7}}),
    ({"type": "TCP", "tcp": {"port": 1}}, {"tcp": {"succeeded": False}})])
def test_the_other_checks(cluster, check, found):
    framework, _ = start(cluster, check={**QUICK, **check})
    assert framework.update("held").check_status == mesos.CheckStatusInfo(type=check["type"],
                                                                          **found)


def test_invalid_checks_are_named(cluster):
    scheduler = Scheduler(cluster)
    for member, check, said in [
        ("health_check", {}, "`type`"), ("health_check", {"type": "TCP"}, "TCP needs"),
        ("health_check", {"command": {}}, "`value`"),
        ("health_check", {"http": {"port": 80, "path": "x"}}, "begin with '/'"),
        ("health_check", {"http": {"port": 80, "scheme": "ftp"}}, "http or https"),
        ("health_check", {"http": {"port": 70000}}, "not a port"),
        ("health_check", {"http": {"port": 80}, "delay_seconds": -1}, "negative"),
        ("check", {"http": {"port": 80}}, "`type`"), ("check", {"type": "COMMAND"}, "`value`"),
        ("check", {"type": "HTTP"}, "HTTP needs"),
        ("check", {"type": "TCP", "tcp": {"port": 1}, "timeout_seconds": float("nan")}, "number"),
    ]:
        offer = scheduler.offer()
        scheduler.launch(offer, make_task(offer, "bad", **{member: check}))
        assert said in scheduler.until("bad", "TASK_ERROR").message


def test_a_try_that_the_task_s_end_cuts_short_is_no_failure(confined):
    confined.start_agent(isolation=None)
    scheduler = Scheduler(confined)
    for number in range(10):
        offer = scheduler.offer()
        scheduler.launch(offer, make_task(
            offer, f"t{number}", "until [ -e tried ]; do sleep 0.01; done", health_check={
                "type": "COMMAND", "command": {"value": "touch tried; exec sleep 99"},
                "delay_seconds": 0, "grace_period_seconds": 0}))
        while (status := scheduler.update(f"t{number}")).state != mesos.TASK_FINISHED:
            assert not status.HasField("healthy"), status.message
