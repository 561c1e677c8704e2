"""URL IMAGE DIRECTORY MODE: runs DIRECTORY/cmd.sh for bob in the way that GoDocker does.

MODE is "unified", which GoDocker needs for GPUs, or "docker". Either way the job starts as root in
the image, makes bob's account there, becomes him with su, and gives him what is in the directory.
Prints the `data` of TASK_RUNNING, and then the last state."""
import base64
import getpass
import json
import os
import pwd
import sys

from mesoshttp.client import MesosClient

url, image, directory, mode = sys.argv[1:]
is_unified = mode == "unified"
client = MesosClient([url], frameworkName="Go-Docker Mesos", max_reconnect=1,
                     frameworkUser="root" if is_unified else getpass.getuser())
states = []
PLACE = "/mnt/go-docker"


def write_scripts(user):
    name, uid, gid = user.pw_name, user.pw_uid, user.pw_gid
    teams = "".join(f"groupadd --gid {team} team{team}; usermod -a -G {team} {name}\n"
                    for team in os.getgrouplist(name, gid) if team != gid)
    job = f"""#!/bin/bash
        taken=$(getent passwd {uid} | cut -d: -f1)
        [ -z "$taken" ] || userdel "$taken"
        groupadd --gid {gid} {name}; useradd --uid {uid} --gid {gid} {name}
        usermod -p key {name}
        {teams}
        cd {PLACE}
        began=$(date +%s)
        env | grep -v ^HOME= | sed -E 's/([^=]*)=(.*)/export \\1="\\2"/' >god.env
        su - {name} -c "cd {PLACE}; . ./god.env; ./cmd.sh >god.log 2>god.err"
        code=$?
        printf '%s\\n' "$began" "$(date +%s)" >god.info
        chown -R {name}:{gid} {PLACE}/*
        exit $code
        """
    wrapper = f"#!/bin/sh\nhash bash && {PLACE}/godocker.sh\n"
    for file, text in (("godocker.sh", job), ("wrapper.sh", wrapper)):
        with open(os.path.join(directory, file), "w") as script:
            script.write(text)
            os.fchmod(script.fileno(), 0o755)


def describe(info):
    offered = {item["name"]: item for item in info["resources"]}
    amounts = {"cpus": 1, "mem": 128, **({"gpus": 1} if is_unified else {})}
    resources = [{**offered[name], "scalar": {"value": value}} for name, value in amounts.items()]
    if is_unified:
        container = {"type": "MESOS",
                     "mesos": {"image": {"type": "DOCKER", "docker": {"name": image}}}}
    else:
        port = offered["ports"]["ranges"]["range"][0]["begin"]
        resources.append({**offered["ports"], "ranges": {"range": [{"begin": port, "end": port}]}})
        container = {"type": "DOCKER", "docker": {
            "image": image, "network": "BRIDGE", "force_pull_image": True,
            "parameters": [{"key": "user", "value": "root"}],
            "port_mappings": [{"host_port": port, "container_port": 22}]}}
    volumes = [{"host_path": directory, "container_path": PLACE, "mode": "RW"},
               {"host_path": "/etc/hostname", "container_path": "/db/x", "mode": "RO"}]
    return {"name": "job", "task_id": {"value": "17"}, "agent_id": info["agent_id"],
            "resources": resources, "command": {"value": f"{PLACE}/wrapper.sh"},
            "container": {**container, "volumes": volumes}}


def on_offers(offers):
    for offer in offers:
        if states:
            offer.decline()
        else:
            states.append("launched")
            offer.accept([describe(offer.get_offer())])


def on_update(update):
    status = update["status"]
    states.append(status["state"])
    if status["state"] == "TASK_RUNNING":
        print(base64.b64decode(status.get("data", "")).decode())
    elif status["state"] != "TASK_STARTING":
        print(json.dumps([status["state"], status["message"]]))
        client.tearDown()


write_scripts(pwd.getpwnam("bob"))
if is_unified:
    client.add_capability("GPU_RESOURCES")
client.on(MesosClient.SUBSCRIBED, lambda driver: None)
client.on(MesosClient.OFFERS, on_offers)
client.on(MesosClient.UPDATE, on_update)
client.register()
