"""Squares the number in each task's data, once a framework message tells it to go ahead."""
import os
import threading
import time

from pymesos import Executor, MesosExecutorDriver, decode_data, encode_data


class Squarer(Executor):
    def __init__(self):
        self.go = threading.Event()

    def launchTask(self, driver, task):
        threading.Thread(target=self.work, args=(driver, task), daemon=True).start()

    def work(self, driver, task):
        def report(state, text):
            driver.sendStatusUpdate({"task_id": task["task_id"], "state": state,
                                     "timestamp": time.time(), "data": encode_data(text.encode())})
        report("TASK_RUNNING", str(os.getpid()))
        self.go.wait()
        report("TASK_FINISHED", f"{os.getpid()} {int(decode_data(task['data'])) ** 2}")

    def frameworkMessage(self, driver, message):
        self.go.set()


if __name__ == "__main__":
    MesosExecutorDriver(Squarer()).run()
