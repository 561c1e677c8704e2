// The first view: how the cluster is doing, on one screen.
import { list } from "./api.js";
import { chooser } from "./controls.js";
import { h, show } from "./dom.js";
import { ago, duration, number, plural, words } from "./format.js";
import { byShare, frameworkLink } from "./frameworks.js";
import { inOrder, NodeMap } from "./map.js";
import { address, card, link, meter, table } from "./parts.js";
import { outcome, taskLink } from "./tasks.js";
import { Usage } from "./usage.js";

const ROWS = 5;
const MAP_HEIGHT = 232;
const HOUR = "3600";
const RANGES = [["600", "Last 10 minutes"], [HOUR, "Last hour"], ["21600", "Last 6 hours"], ["86400", "Last day"]];

/** @param {Count[]} counts @param {string} [state] */
function total(counts, state) {
    return counts.filter(item => !state || item.state === state).reduce((sum, item) => sum + item.count, 0);
}

/** @param {ClusterStatus} status */
function headline({ agents, tasks, frameworks, waiting_tasks }) {
    /** @type {[string, number, string][]} */
    const totals = [
        [address("nodes"), total(agents, "ready"), `of ${plural(total(agents), "node")} ready`],
        [address("tasks", { state: "running" }), total(tasks, "TASK_RUNNING"), "running"],
        [address("frameworks"), waiting_tasks, "waiting"],
        [address("tasks", { state: "finished" }), total(tasks, "TASK_FINISHED"), "finished"],
        [address("tasks", { state: "failed" }), total(tasks, "TASK_FAILED"), "failed"],
        [address("frameworks"), total(frameworks), total(frameworks) === 1 ? "framework" : "frameworks"],
    ];
    return totals.map(([href, count, label]) => h("a", { href }, h("b", {}, number(count)), ` ${label}`));
}

/** @param {FrameworkView[]} frameworks */
function sharesTable(frameworks) {
    return table([
        ["Framework", "name", frameworkLink],
        ["User", "name", framework => framework.user],
        ["Tasks", "number", framework => number(framework.tasks)],
        ["Share", "brief", framework => meter(framework.share)],
    ], byShare(frameworks).slice(0, ROWS + 1), framework => framework.id, "No framework is subscribed.");
}

/** @param {TaskView[]} tasks @param {number} now */
function failuresTable(tasks, now) {
    return table([
        ["Task", "name", taskLink],
        ["Node", "name", task => task.hostname],
        ["Reason", "prose", outcome],
        ["Ended", "number", task => ago(task.ended_time || now, now)],
    ], tasks, task => task.run_id, "No task has failed.");
}

/** @param {unknown} value @returns {string} */
function flatten(value) {
    if (Array.isArray(value))
        return value.map(flatten).join("; ");
    if (typeof value !== "object" || value === null)
        return String(value);
    return Object.entries(value).filter(([, member]) => member !== false && flatten(member))
        .map(([name, member]) => name.endsWith("_ms") ? `${words(name.slice(0, -3))} ${duration(member / 1000)}`
            : `${words(name)} ${flatten(member)}`).join(", ");
}

/**
 * The detail of an operator's action is the request as JSON, unless it was cut short.
 * @param {EventView} event
 */
function eventDetail({ user, hostname, detail = "" }) {
    const subject = user || hostname;
    try {
        detail = user ? flatten(JSON.parse(detail)) : detail;
    } catch (error) {
        // A detail that is not JSON is shown as it is.
    }
    return [subject, detail].filter(Boolean).join(": ");
}

/** @param {EventView[]} events @param {number} now */
function eventsTable(events, now) {
    return table([
        ["Event", "brief", event => words(event.action)],
        ["Detail", "prose", eventDetail],
        ["When", "number", event => ago(event.time, now)],
    ], events, event => String(event.id), "Nothing has happened yet.");
}

/** @param {Route} route @returns {View} */
export function overview(route) {
    const [totals, warnings] = [h("div.figures"), h("ul.troubles")];
    const [shares, failures, events] = [h("div"), h("div"), h("div")];
    const usage = new Usage();
    const map = new NodeMap(MAP_HEIGHT, route.signal);
    const historySeconds = () => Number(route.params.get("range")) || Number(HOUR);
    const element = h("div.view", {},
        h("div.bar", {}, h("h1.unseen", {}, "Overview"), totals, chooser(route, "range", "Time range", RANGES, HOUR)),
        warnings,
        usage.element,
        h("div.columns", {},
            card("Nodes", link("nodes", {}, "All nodes"), map.element),
            card("Largest shares", link("frameworks", {}, "All frameworks and roles"), shares),
            card("Latest failures", link("tasks", { state: "failed" }, "All failures"), failures),
            card("Events", false, events)));

    /** @type {View["refresh"]} */
    async function refresh(status, signal) {
        show(totals, headline(status));
        show(warnings, status.troubles.map(text => h("li", {}, text)));
        usage.update(status, historySeconds());
        const [nodes, frameworks, failed, latest] = await Promise.all([
            list("nodes", {}, signal),
            list("frameworks", { current_only: true }, signal),
            list("tasks", { newest_first: true, where: [{ field: "state", value: "failed" }] }, signal, ROWS),
            list("events", { newest_first: true }, signal, ROWS),
        ]);
        map.update(inOrder(nodes.items));
        show(shares, sharesTable(frameworks.items));
        show(failures, failuresTable(failed.items, status.time));
        show(events, eventsTable(latest.items, status.time));
    }
    return { element, historySeconds, refresh };
}
