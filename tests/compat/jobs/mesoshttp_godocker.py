"""URL IMAGE HOME: runs HOME/cmd.sh as GoDocker would, and prints the `data` of TASK_RUNNING."""
import base64
import json
import sys

from mesoshttp.client import MesosClient

url, image, home = sys.argv[1:]
client = MesosClient([url], frameworkName="Go-Docker", frameworkUser="alice", max_reconnect=1)
states = []


def describe(info):
    offered = {item["name"]: item for item in info["resources"]}
    port = offered["ports"]["ranges"]["range"][0]["begin"]
    resources = [{**offered[name], "scalar": {"value": value}}
                 for name, value in (("cpus", 1), ("mem", 128), ("gpus", 1))]
    return {
        "name": "task 17", "task_id": {"value": "17"}, "agent_id": info["agent_id"],
        "resources": [*resources,
                      {**offered["ports"], "ranges": {"range": [{"begin": port, "end": port}]}}],
        "command": {"value": "/mnt/go-docker/cmd.sh"},
        "container": {
            "type": "DOCKER",
            "volumes": [{"host_path": home, "container_path": "/mnt/go-docker", "mode": "RW"},
                        {"host_path": "/etc/hostname", "container_path": "/db/x", "mode": "RO"}],
            "docker": {"image": image, "network": "BRIDGE", "force_pull_image": True,
                       "port_mappings": [{"host_port": port, "container_port": 22,
                                          "protocol": "tcp"}]}}}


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
        print(base64.b64decode(status["data"]).decode())
    elif status["state"] != "TASK_STARTING":
        print(json.dumps([status["state"], status["message"]]))
        client.tearDown()


client.add_capability("GPU_RESOURCES")
client.on(MesosClient.SUBSCRIBED, lambda driver: None)
client.on(MesosClient.OFFERS, on_offers)
client.on(MesosClient.UPDATE, on_update)
client.register()
