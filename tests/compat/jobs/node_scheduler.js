// PORT: runs three commands, each of which prints six times seven and its port.
"use strict";
const { Scheduler, Mesos } = require("mesos-framework");

const { CommandInfo, Environment } = Mesos.getMesos();
const scheduler = new Scheduler({
    masterUrl: "127.0.0.1",
    port: process.argv[2],
    user: "alice",
    frameworkName: "multiply",
    logging: { path: process.env.HOME, fileName: "framework.log" },
    tasks: {
        multiply: {
            instances: 3,
            commandInfo: new CommandInfo(null, new Environment([]), true, "echo $((6 * 7)) $PORT0"),
            resources: { cpus: 1, mem: 64, ports: 1, disk: 0 },
        },
    },
});
const finished = new Set();

scheduler.on("update", ({ status }) => {
    if (status.state === "TASK_FINISHED" && finished.add(status.task_id.value).size === 3) {
        scheduler.teardown();
    }
});
scheduler.on("sent_teardown", () => process.exit(0));
scheduler.on("error", (error) => {
    // Each call has its own connection. So the teardown can overtake the last acknowledgement, which
    // is then refused, and the stream can end before the teardown is answered. Mesos does the same.
    if (finished.size === 3) {
        return;
    }
    console.error(error);
    process.exit(1);
});
scheduler.on("ready", () => scheduler.subscribe());
