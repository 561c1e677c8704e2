"""URL: runs one task with a GPU and two ports, in the role `ml`, and prints what it saw."""
import json
import sys

from mesoshttp.client import MesosClient

client = MesosClient([sys.argv[1]], frameworkName="gpu job", frameworkUser="alice", max_reconnect=1)
seen = {"states": []}


def on_offers(offers):
    for offer in offers:
        info = offer.get_offer()
        if "offer" in seen:
            offer.decline()
            continue
        seen["offer"] = info
        offered = {item["name"]: item for item in info["resources"]}
        ranges = offered["ports"]["ranges"]["range"]
        ports = [{"begin": port, "end": port} for port in (ranges[0]["end"], ranges[-1]["begin"])]
        resources = [{**offered[name], "scalar": {"value": value}}
                     for name, value in (("cpus", 0.5), ("mem", 128), ("gpus", 1))]
        offer.accept([{
            "name": "train", "task_id": {"value": "train"}, "agent_id": info["agent_id"],
            "resources": [*resources, {**offered["ports"], "ranges": {"range": ports}}],
            "command": {"value": "echo $(id -un) $MESOS_ALLOCATION_ROLE $PORT0 $PORT1"}}])


def on_update(update):
    seen["states"].append(update["status"]["state"])
    if seen["states"][-1] not in ("TASK_STARTING", "TASK_RUNNING"):
        client.tearDown()


client.set_role("ml")
client.add_capability("MULTI_ROLE")
client.add_capability("GPU_RESOURCES")
client.on(MesosClient.SUBSCRIBED, lambda driver: None)
client.on(MesosClient.OFFERS, on_offers)
client.on(MesosClient.UPDATE, on_update)
client.register()
print(json.dumps(seen))
