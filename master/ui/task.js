// One task: what happened to it and when, and its output.
import { ask, FORBIDDEN, list, Refusal, where } from "./api.js";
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

/** @param {TaskView} task @param {string} frameworkName */
function taskFacts(task, frameworkName) {
    return facts([
        ["Command", task.command && h("code", {}, task.command)],
        ["Image", task.image && h("code", {}, task.image)],
        ["Address", task.address],
        ["User", task.user],
        ["Role", task.role],
        ["Node", link("node", { agent: task.agent_id }, task.hostname)],
        ["Framework", link("framework", { id: task.framework_id }, frameworkName)],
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

/**
 * Another user's task is refused by name, but is in the list, without what is private.
 * @param {string} run @param {AbortSignal} signal
 */
async function findTask(run, signal) {
    try {
        const { listing } = await ask({ show_task: { task: run } }, signal);
        return [...listing.tasks, ...listing.executors][0];
    } catch (error) {
        if (!(error instanceof Refusal && error.status === FORBIDDEN))
            throw error;
        const [listed] = (await list("tasks", { newest_first: true, where: where({ run_id: run }) }, signal)).items;
        if (!listed)
            throw error;
        return listed;
    }
}

/** @param {string} id @param {AbortSignal} signal */
async function nameOfFramework(id, signal) {
    const [framework] = (await list("frameworks", { where: where({ id }) }, signal)).items;
    return (framework && framework.name) || id;
}

/** @param {Route} route @returns {View} */
export function task(route) {
    const name = { task: route.params.get("run") || "" };
    const details = h("div.view");
    const output = new OutputPane();
    const names = new Map();
    output.follow(name, route.signal);

    /** @type {View["refresh"]} */
    async function refresh(status, signal) {
        const itself = await findTask(name.task, signal);
        if (!names.has(itself.framework_id))
            names.set(itself.framework_id, await nameOfFramework(itself.framework_id, signal));
        show(details,
            h("div.bar", {}, h("h1", {}, itself.name || itself.id, " ", badge(itself.state))),
            h("div.columns", {},
                card("Timeline", false, timeline(itself, status.time)),
                card("Task", false, taskFacts(itself, names.get(itself.framework_id)))));
    }
    return { element: h("div.view", {}, details, output.element), refresh };
}
