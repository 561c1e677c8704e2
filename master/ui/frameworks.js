// Who has how much of the cluster: frameworks and roles, and one framework with why it waits.
import { ask, causeOf, list, Refusal, where } from "./api.js";
import { chooser, Pager, searchBox } from "./controls.js";
import { h, show } from "./dom.js";
import { date, number, plural, resourceList } from "./format.js";
import { badge, card, facts, link, meter, note, table } from "./parts.js";
import { TaskList } from "./tasks.js";

/** @template {{share: number}} Item @param {Item[]} items */
export const byShare = items => [...items].sort((a, b) => b.share - a.share);

/** @param {FrameworkView} framework */
export const frameworkLink = framework => link("framework", { id: framework.id }, framework.name || framework.id);

/** @param {FrameworkView[]} frameworks */
function frameworksTable(frameworks) {
    return table([
        ["Framework", "name", frameworkLink],
        ["State", "brief", framework => badge(framework.state)],
        ["User", "name", framework => framework.user],
        ["Roles", "name", framework => framework.roles.join(", ")],
        ["Dominant share", "brief", framework => meter(framework.share)],
        ["Tasks", "number", framework => number(framework.tasks)],
        ["Waiting", "number", framework => number(framework.waiting_tasks || 0)],
        ["Uses", "prose", framework => resourceList(framework.used)],
    ], frameworks, framework => framework.id, "No framework matches.");
}

/** @param {RoleView[]} roles */
function rolesTable(roles) {
    return table([
        ["Role", "name", role => link("tasks", { role: role.name }, role.name)],
        ["Dominant share", "brief", role => meter(role.share)],
        ["Weight", "number", role =>
            role.shares_as === role.name ? number(role.weight) : `as ${role.shares_as}`],
        ["Frameworks", "number", role => number(role.frameworks)],
        ["Used or offered", "prose", role => resourceList(role.allocated)],
        ["Guarantee", "brief", role => resourceList(role.guarantees)],
        // A limit of 0 is not the same as none.
        ["Limit", "brief", role => resourceList(role.limits, Object.keys(role.limits))],
        ["Reserved", "brief", role => resourceList(role.reserved)],
    ], roles, role => role.name, "No role matches.");
}

/** @param {Route} route @returns {View} */
export function frameworks(route) {
    const [frameworkRows, roleRows] = [h("div"), h("div")];
    const [frameworkPager, rolePager] = [new Pager(route), new Pager(route)];
    const element = h("div.view", {},
        h("div.bar", {}, h("h1", {}, "Frameworks and roles"), searchBox(route, "Search by name, user or role"),
            chooser(route, "ended", "Which frameworks", [["", "Current"], ["yes", "Removed ones too"]])),
        card("Frameworks", false, frameworkRows, frameworkPager.button),
        card("Roles", false, roleRows, rolePager.button));

    /** @type {View["refresh"]} */
    async function refresh(_, signal) {
        const search = route.params.get("search") || "";
        const [found, roles] = await Promise.all([
            list("frameworks", { search, current_only: !route.params.has("ended"), newest_first: true }, signal),
            list("roles", { search }, signal),
        ]);
        show(frameworkRows, frameworksTable(frameworkPager.cut(byShare(found.items))));
        show(roleRows, rolesTable(rolePager.cut(byShare(roles.items))));
    }
    return { element, refresh };
}

/** @param {CauseView} cause */
function describeCause({ agents, description, example_hostname, example, remedy }) {
    return h("li", {}, h("b", {}, plural(agents, "agent")), `: ${description}`,
        h("p.dim", {}, agents > 1 && "Such as ", example_hostname, example && `: ${example}`,
            remedy && `. Remedy: ${remedy}`, "."));
}

/** @param {CauseView[]} causes */
function describeCauses(causes) {
    return [...new Set(causes.map(cause => cause.wanted))].map(wanted => h("ul.causes", {},
        h("li.dim", {}, `For ${wanted}:`), causes.filter(cause => cause.wanted === wanted).map(describeCause)));
}

/**
 * Asks why the framework waits. A refusal, as for another user's framework, is shown instead.
 * @param {string} id @param {AbortSignal} signal
 */
async function explain(id, signal) {
    try {
        const { message, causes } = (await ask({ explain: { framework_id: id } }, signal)).explanation;
        return causes.length ? describeCauses(causes) : h("p", {}, message);
    } catch (error) {
        if (error instanceof Refusal)
            return note(causeOf(error));
        throw error;
    }
}

/** @param {FrameworkView} framework @param {Child} explanation */
function describe(framework, explanation) {
    return [
        h("div.bar", {}, h("h1", {}, framework.name, " ", badge(framework.state))),
        h("div.columns", {},
            card("Framework", false, facts([
                ["Id", h("code", {}, framework.id)],
                ["User", framework.user],
                ["Subscribed", `${date(framework.registered_time)} by ${framework.owner}`],
                ["Roles", framework.roles.join(", ")],
                ["Dominant share", meter(framework.share)],
                ["Uses", resourceList(framework.used)],
                ["Is offered", resourceList(framework.offered)],
                ["Waiting tasks", framework.waiting_tasks],
            ])),
            card("Why it does not get more", false, explanation)),
    ];
}

/** @param {Route} route @returns {View} */
export function framework(route) {
    const id = route.params.get("id") || "?";
    const details = h("div.view");
    const tasks = new TaskList(route);

    /** @type {View["refresh"]} */
    async function refresh(status, signal) {
        const [found, explanation] = await Promise.all([
            list("frameworks", { where: where({ id }) }, signal),
            explain(id, signal),
            tasks.refresh({ framework_id: id }, status.time, signal),
        ]);
        const [itself] = found.items;
        show(details, itself ? describe(itself, explanation) : note(`The master knows no framework ${id}.`));
    }
    return { element: h("div.view", {}, details, tasks.element), refresh };
}
