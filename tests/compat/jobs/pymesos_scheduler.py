"""MASTER GO_FILE: squares 1 to 4, two tasks to an executor. They finish once GO_FILE exists."""
import json
import os
import sys
import threading

from pymesos import MesosSchedulerDriver, Scheduler, decode_data, encode_data

EXECUTOR = os.path.join(os.path.dirname(os.path.abspath(__file__)), "pymesos_executor.py")


def resources(cpus, mem):
    return [{"name": name, "type": "SCALAR", "scalar": {"value": value}}
            for name, value in (("cpus", cpus), ("mem", mem))]


class Squares(Scheduler):
    def __init__(self):
        self.waiting = [1, 2, 3, 4]
        self.agents = []
        self.reports = {"TASK_RUNNING": {}, "TASK_FINISHED": {}}

    def reregistered(self, driver, master_info):
        print("reregistered")

    def resourceOffers(self, driver, offers):
        for offer in offers:
            if offer["agent_id"] in self.agents:
                driver.declineOffer(offer["id"], {"refuse_seconds": 0.1})
                self.release(driver, offer["agent_id"])
                continue
            self.agents.append(offer["agent_id"])
            executor = {"executor_id": {"value": "squarer"}, "resources": resources(0.1, 32),
                        "command": {"value": f"exec {sys.executable} {EXECUTOR}"}}
            numbers = [self.waiting.pop(), self.waiting.pop()]
            driver.launchTasks(offer["id"], [
                {"task_id": {"value": str(number)}, "name": "square", "executor": executor,
                 "agent_id": offer["agent_id"], "resources": resources(0.5, 32),
                 "data": encode_data(str(number).encode())} for number in numbers],
                {"refuse_seconds": 0.1})

    def release(self, driver, agent_id):
        if os.path.exists(sys.argv[2]):
            driver.sendFrameworkMessage({"value": "squarer"}, agent_id, encode_data(b"go"))

    def statusUpdate(self, driver, update):
        reports = self.reports[update["state"]]
        if update["task_id"]["value"] not in reports:
            reports[update["task_id"]["value"]] = decode_data(update["data"]).decode()
            print(update["state"])
        if len(self.reports["TASK_FINISHED"]) == 4:
            print(json.dumps(self.reports))
            threading.Thread(target=driver.stop).start()


if __name__ == "__main__":
    framework = {"user": "alice", "name": "squares", "checkpoint": True, "hostname": "localhost"}
    MesosSchedulerDriver(Squares(), framework, sys.argv[1]).run()
