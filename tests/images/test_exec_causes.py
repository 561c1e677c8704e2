"""A failed exec in a container names its true cause."""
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
