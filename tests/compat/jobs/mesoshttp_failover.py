"""URL SCRIPT: runs SCRIPT, and then `true` on an offer from whichever master leads by then."""
import json
import sys

from mesoshttp.client import MesosClient

client = MesosClient([sys.argv[1]], frameworkName="two steps", frameworkUser="alice",
                     max_reconnect=30)
steps = {"first": sys.argv[2], "second": "true"}
launched, ended = [], {}


def on_offers(offers):
    for offer in offers:
        if len(launched) > len(ended) or len(ended) == len(steps):
            offer.decline({"filters": {"refuse_seconds": 0.1}})
            continue
        name = list(steps)[len(launched)]
        launched.append(name)
        offer.accept([{
            "name": name, "task_id": {"value": name}, "agent_id": offer.get_offer()["agent_id"],
            "resources": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}}],
            "command": {"value": steps[name]}}], {"filters": {"refuse_seconds": 0.1}})


def on_update(update):
    status = update["status"]
    if status["state"] not in ("TASK_STARTING", "TASK_RUNNING"):
        ended[status["task_id"]["value"]] = status["state"]
    if len(ended) == len(steps):
        client.tearDown()


client.set_failover_timeout(60)
client.on(MesosClient.SUBSCRIBED, lambda driver: None)
client.on(MesosClient.OFFERS, on_offers)
client.on(MesosClient.UPDATE, on_update)
client.register()
print(json.dumps(ended))
