"""A failed exec in a container, and a kill that does not work there, name their true causes."""
from harness import children_of, wait_for
from test_true_causes import Freezer, kill_at_once
from wire import mesos


def test_a_failed_exec_in_an_image_names_its_true_cause(dock, scratch):
    dock.start()
    programs = scratch / "programs"
    programs.mkdir()
    with open("/bin/true", "rb") as dynamic:
        files = {"crlf": b"#!/bin/sh\r\n", "python": b"#!/usr/bin/python3\n",
                 "dynamic": dynamic.read()}
    for name, content in files.items():
        (programs / name).write_bytes(content)
        (programs / name).chmod(0o755)
    container = dock.docker([{"host_path": str(programs), "container_path": "/p", "mode": "RO"}])
    for name, said in (("crlf", "its #! line ends in a carriage return"),
                       ("python", "its interpreter '/usr/bin/python3' does not exist"),
                       ("dynamic", "its ELF loader '/lib")):
        command = {"shell": False, "value": f"/p/{name}"}
        assert f"'/p/{name}' in the image: {said}" in dock.refusal(None, container, command=command)
    assert dock.end(dock.launch("cd /; /p/dynamic", container)).state == mesos.TASK_FAILED
    assert "'/p/dynamic' cannot be executed: its ELF loader" in dock.log("stderr")


def test_a_container_that_cannot_die_is_flagged_and_no_other(dock, undo):
    init = dock.start().running().container_status.executor_pid
    assert "No trouble" in dock.cluster.ok("status")
    [task], freezer = children_of(init), Freezer(undo)
    try:
        freezer.freeze(task)
        kill_at_once(dock.scheduler, dock.name)
        wait_for(lambda: f"sh (pid {task}) is frozen by" in dock.cluster.ok("status"))
    finally:
        freezer.thaw()
    assert dock.end().state == mesos.TASK_KILLED
