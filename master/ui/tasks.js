// Lists of tasks, newest first. The master does the searching.
import { list, where } from "./api.js";
import { chooser, Pager, searchBox } from "./controls.js";
import { h, show } from "./dom.js";
import { ago, duration, words } from "./format.js";
import { badge, link, table } from "./parts.js";

const STATES = ["staging", "starting", "running", "killing", "finished", "failed", "killed", "error", "lost",
    "dropped", "unreachable", "gone", "gone_by_operator"];

/** @param {TaskView} task */
export const taskLink = task => link("task", { run: task.run_id }, task.name || task.id);

/**
 * Says why the task ended, or what it is busy with. The master withholds other users' messages.
 * @param {TaskView} task
 */
export function outcome(task) {
    if (task.state === "TASK_FINISHED")
        return "";
    if (task.activity || task.message)
        return task.activity || task.message;
    return [
        task.reason && words(task.reason),
        task.signal ? `signal ${task.signal}` : task.exit_code && `exit code ${task.exit_code}`,
        task.healthy === false && !task.ended_time && "unhealthy",
    ].filter(Boolean).join(", ");
}

/**
 * A short task may end before the master hears that it has started.
 * @param {TaskView} task @param {number} now
 */
function runningTime(task, now) {
    const began = task.started_time || (task.cpu_seconds !== undefined && task.launched_time);
    return began && duration((task.ended_time || now) - began);
}

/** @param {TaskView[]} tasks @param {number} now */
function tasksTable(tasks, now) {
    return table([
        ["Task", "name", taskLink],
        ["State", "brief", task => badge(task.state)],
        ["User", "name", task => task.user],
        ["Node", "name", task => link("node", { agent: task.agent_id }, task.hostname)],
        ["Reason", "prose", outcome],
        ["Launched", "number", task => ago(task.launched_time, now)],
        ["Ran for", "number", task => runningTime(task, now)],
    ], tasks, task => task.run_id, "No task matches.");
}

export class TaskList {
    /** @param {Route} route */
    constructor(route) {
        this.params = route.params;
        this.rows = h("div");
        this.pager = new Pager(route);
        const states = [["", "Any state"], ...STATES.map(state => [state, words(state)])];
        this.controls = [searchBox(route, "Search by name, user, node, command or reason"),
            chooser(route, "state", "State", states)];
        this.bar = h("div.bar", {}, h("h2", {}, "Tasks"), this.controls);
        this.element = h("section.card", { "aria-label": "Tasks" }, this.bar, this.rows, this.pager.button);
    }

    /** @param {Record<string, string | null>} conditions @param {number} now @param {AbortSignal} signal */
    async refresh(conditions, now, signal) {
        const request = { newest_first: true, search: this.params.get("search") || "",
            where: where({ ...conditions, state: this.params.get("state") }) };
        const { items, more } = await list("tasks", request, signal, this.pager.rows);
        show(this.rows, tasksTable(items, now));
        this.pager.offer(more);
    }
}

/** @param {Route} route @returns {View} */
export function tasks(route) {
    const role = route.params.get("role");
    const all = new TaskList(route);
    all.bar.remove();
    const heading = h("h1", {}, role ? `Tasks of the role ${role}` : "Tasks");
    return {
        element: h("div.view", {}, h("div.bar", {}, heading, all.controls), all.element),
        refresh: (status, signal) => all.refresh({ role }, status.time, signal),
    };
}
