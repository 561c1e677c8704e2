// All the nodes, and one node.
import { ask, list, where } from "./api.js";
import { chooser, Pager, searchBox } from "./controls.js";
import { h, show } from "./dom.js";
import { amount, date, fraction, number, plural, resourceName, scalar, scalarNames } from "./format.js";
import { inOrder, NODE_STATES, nodeKey, NodeMap } from "./map.js";
import { badge, card, facts, link, meter, table } from "./parts.js";
import { TaskList } from "./tasks.js";

const MAP_HEIGHT = 400;

/**
 * Orders nodes with the worst state first, then the busiest.
 * @param {NodeView} a @param {NodeView} b
 */
const byConcern = (a, b) => NODE_STATES.indexOf(b.state) - NODE_STATES.indexOf(a.state) || b.load - a.load;

/** @param {NodeView[]} nodes */
function nodesTable(nodes) {
    return table([
        ["Node", "name", node => link("node", { agent: nodeKey(node) }, node.hostname)],
        ["Port", "brief", node => node.port],
        ["State", "brief", node => badge(node.state)],
        ["Load: CPUs, memory or GPUs, whichever is fullest", "prose", node => meter(node.load / 100)],
    ], nodes, nodeKey, "No node matches.");
}

/** @param {Route} route @returns {View} */
export function nodes(route) {
    const [count, rows] = [h("span.dim"), h("div")];
    const map = new NodeMap(MAP_HEIGHT, route.signal);
    const pager = new Pager(route);
    const states = [["", "Any state"], ...NODE_STATES.map(state => [state, state])];
    const element = h("div.view", {},
        h("div.bar", {}, h("h1", {}, "Nodes"), searchBox(route, "Search by name"),
            chooser(route, "state", "State", states)),
        card("Map", count, map.element),
        card("Trouble first, then the busiest", false, rows, pager.button));

    /** @type {View["refresh"]} */
    async function refresh(_, signal) {
        const request = { search: route.params.get("search") || "",
            where: where({ state: route.params.get("state") }) };
        const found = inOrder((await list("nodes", request, signal)).items);
        show(count, plural(found.length, "node"));
        map.update(found);
        show(rows, nodesTable(pager.cut([...found].sort(byConcern))));
    }
    return { element, refresh };
}

/** @param {AgentView} agent */
function resourceFacts({ resources, used }) {
    return facts([
        ...scalarNames(resources).map(/** @returns {[string, Child]} */ name => {
            const [part, whole] = [scalar(used, name), scalar(resources, name)];
            const label = `${amount(name, part)} of ${amount(name, whole)}`;
            return [resourceName(name), meter(fraction(part, whole), label)];
        }),
        ...Object.entries(resources).filter(([, value]) => typeof value === "string"),
    ]);
}

/** @param {AgentView} agent */
function describe(agent) {
    const reasons = [...agent.holds, ...agent.restrictions];
    return [
        h("div.bar", {}, h("h1", {}, agent.hostname, " ", badge(agent.state))),
        h("ul.troubles", {}, reasons.map(text => h("li", {}, text))),
        h("div.columns", {},
            card("Resources", false, resourceFacts(agent)),
            card("Agent", false, facts([
                ["Id", h("code", {}, agent.id)],
                ["Port", agent.port],
                ["Tasks", number(agent.tasks)],
                ["Attributes", Object.entries(agent.attributes).map(pair => pair.join(": ")).join(", ")],
                ["Software", agent.software],
                ["Registered", date(agent.registered_time)],
            ]))),
    ];
}

/** @param {Route} route @returns {View} */
export function node(route) {
    const details = h("div.view");
    const tasks = new TaskList(route);

    /** @type {View["refresh"]} */
    async function refresh(status, signal) {
        const { listing } = await ask({ list: { kind: "AGENTS", agent: route.params.get("agent") || "" } }, signal);
        show(details, describe(listing.agents[0]));
        await tasks.refresh({ agent_id: listing.agents[0].id }, status.time, signal);
    }
    return { element: h("div.view", {}, details, tasks.element), refresh };
}
