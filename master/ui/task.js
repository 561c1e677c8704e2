// One task: what happened to it and when, and its output.
import { ask } from "./api.js";
import { h, show } from "./dom.js";
import { bytes, date, duration, resourceList, words } from "./format.js";
import { OutputPane } from "./output.js";
import { badge, card, facts, link, toneOf } from "./parts.js";
import { outcome } from "./tasks.js";

/** @param {TaskView} task @param {number} now */
function timeline(task, now) {
    const steps = [
        { time: task.launched_time, tone: "busy", what: "launched", detail: `on ${task.hostname}` },
        { time: task.started_time, tone: "good", what: "started" },
        { time: task.kill_time, tone: "warn", what: "kill requested", detail: task.kill_cause },
        { time: task.ended_time || now, tone: toneOf(task.state), detail: outcome(task),
            what: (task.ended_time ? "" : "still ") + words(task.state) },
    ];
    return h("ol.timeline", {}, steps.map(({ time, tone, what, detail }) => time !== undefined &&
        h(`li.${tone}`, {},
            h("div.bar", {}, h("b", {}, what), h("span.dim", {},
                time > task.launched_time && `+${duration(time - task.launched_time)} · `, date(time))),
            detail && h("p", {}, detail))));
}

/** @param {TaskView} task */
function taskFacts(task) {
    return facts([
        ["Command", task.command && h("code", {}, task.command)],
        ["User", task.user],
        ["Role", task.role],
        ["Node", link("node", { agent: task.agent_id }, task.hostname)],
        ["Framework", link("framework", { id: task.framework_id }, task.framework_id)],
        ["Executor", task.executor_id],
        ["Task id", h("code", {}, task.id)],
        ["Resources", resourceList(task.resources)],
        ["Ports", task.resources.ports],
        ["Health", task.healthy !== undefined && badge(task.healthy ? "healthy" : "unhealthy")],
        ["Reason", task.reason && words(task.reason)],
        ["Exit code", task.exit_code !== undefined && String(task.exit_code)],
        ["Signal", task.signal],
        ["Peak memory", task.peak_memory_bytes && bytes(task.peak_memory_bytes)],
        ["CPU time", task.cpu_seconds && duration(task.cpu_seconds)],
    ]);
}

/** @param {Visit} visit @returns {View} */
export function task(visit) {
    const name = { task: visit.params.get("run") || "" };
    const details = h("div.view");
    const output = new OutputPane();
    output.follow(name, visit.signal);

    /** @type {View["refresh"]} */
    async function refresh(status, signal) {
        const { listing } = await ask({ show_task: name }, signal);
        const [itself] = [...listing.tasks, ...listing.executors];
        show(details,
            h("div.bar", {}, h("h1", {}, itself.name || itself.id, " ", badge(itself.state))),
            h("div.columns", {},
                card("Timeline", false, timeline(itself, status.time)),
                card("Task", false, taskFacts(itself))));
    }
    return { element: h("div.view", {}, details, output.element), refresh };
}
