"""How the page reaches a browser: from the master itself, and through `masterctl ui`."""
import os
import pwd
import signal
from pathlib import Path

import pytest

from harness import ME, free_port, is_alive, wait_for
from web import Http, dial

SOURCES = Path(__file__).resolve().parents[2] / "master" / "ui"


def url_of(ui):
    return ui.says("Ctrl-C").stdout.strip()


def test_the_master_serves_the_sources_as_they_are(bare):
    bare.start_master()
    http = Http(dial(bare.port))
    files = [path for kind in ("js", "css", "svg") for path in SOURCES.glob(f"*.{kind}")]
    assert files and http.get("/").text == (SOURCES / "index.html").read_text()
    for path in files:
        assert http.get(f"/ui/{path.name}").text == path.read_text()
    for name in ("page.c", "types.d.ts", "../page.c", "main.js/"):
        assert Http(dial(bare.port)).get(f"/ui/{name}").status == 404


@pytest.mark.parametrize("path", ["ui", "ui/", "ui/index.html", "master/"])
def test_other_addresses_lead_to_the_page(bare, page, path):
    bare.start_master()
    page.visit(f"http://127.0.0.1:{bare.port}/{path}").shows("There is no agent")


def test_the_policy_forbids_markup_from_strings_and_all_that_is_not_the_masters(bare, page):
    bare.start_master()
    policy = Http(dial(bare.port)).get("/").headers["Content-Security-Policy"]
    rules = dict(rule.split(" ", 1) for rule in policy.split("; "))
    assert rules.pop("require-trusted-types-for") == "'script'"
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert set(rules.values()) == {"'none'", "'self'"}
    assert page.open(bare).js("""try { document.body.innerHTML = "<b>"; }
                                 catch (error) { return error.name; }""") == "TypeError"
    assert page.driver.get_log("browser")
    assert any(request["url"].endswith("/api/mezzo") for request in page.requested())


def test_ui_reaches_a_master_on_another_machine(private_machine, bare, page):
    bare.start_remote_master()
    bare.start_agent()
    assert Http(dial(bare.port, bare.host)).get("/").status == 401
    ui = bare.start_ctl("ui", "--no-open", client_file=bare.issue("alice"))
    page.visit(url_of(ui)).shows("1 of 1 node ready")
    page.shows("You are alice", "footer")

    port = int(url_of(ui).rstrip("/").rpartition(":")[2])
    assert Http(dial(port, user="bob")).get("/").status == 403
    bare.master.kill()
    page.shows("masterctl proxy cannot reach the master", "#problem")
    assert ui.send(signal.SIGINT).wait() == 0


def test_a_user_sees_why_another_users_task_failed_but_not_its_secrets(private_machine, cluster,
                                                                       page):
    pem = cluster.issue("bob")
    os.chown(pem, pwd.getpwnam("bob").pw_uid, -1)
    cluster.fails("run", "--", "sh", "-c", "echo hunter2; exit 7", code=7, client_file=pem)
    ui = cluster.start_ctl("ui", "--no-open", client_file=cluster.issue("alice"))
    page.visit(url_of(ui), "tasks").shows("exit code 7")
    page.click("tbody a")
    page.shows("exit code 7", ".timeline")
    page.shows("bob", "section[aria-label=Output]")
    assert "hunter2" not in page.text()


@pytest.fixture
def fake_browser(bare, monkeypatch):
    """Notes its argument and its pid, and stays until the test lets it go."""
    hold, path = bare.hold(), bare.path / "xdg-open"
    path.write_text(f'#!/bin/sh\necho "$@" >{bare.path}/opened\n{hold.script}\n')
    path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{bare.path}:{os.environ['PATH']}")
    monkeypatch.delenv("BROWSER", raising=False)
    bare.start_master()
    yield hold
    hold.release()
    wait_for(lambda: not any(is_alive(pid) for pid in hold.pids), "the browser to end")


def test_ui_starts_the_browser_apart_from_the_terminal(bare, fake_browser):
    port = free_port()
    ui = bare.start_ctl("ui", f"--port={port}")
    assert url_of(ui) == f"http://127.0.0.1:{port}/"
    assert os.getsid(fake_browser.pid) == fake_browser.pid
    assert (bare.path / "opened").read_text() == ui.stdout
    assert ME in Http(dial(port)).post("/api/mezzo", {"read_status": {}}).text
    assert ui.send(signal.SIGTERM).wait() == 0 and is_alive(fake_browser.pid)


@pytest.mark.parametrize("browser, complaint", [("false", "false failed"),
                                                ("absent", "cannot start absent")])
def test_ui_goes_on_without_a_browser(bare, monkeypatch, browser, complaint):
    bare.start_master()
    monkeypatch.setenv("BROWSER", browser)
    port = free_port()
    bare.start_ctl("ui", f"--port={port}").says(complaint).says("open the address yourself")
    assert Http(dial(port)).get("/").status == 200
    quiet = bare.start_ctl("ui", "--no-open").says("Ctrl-C")
    assert quiet.send(signal.SIGINT).wait() == 0 and browser not in quiet.stderr
    assert "--port" in bare.fails("ui", f"--port={port}")
