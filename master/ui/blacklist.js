// The blacklist: current entries with their evidence and the time left, and past entries.
import { list } from "./api.js";
import { Pager, searchBox } from "./controls.js";
import { h, show } from "./dom.js";
import { ago, duration, fraction } from "./format.js";
import { card, link, meter, table } from "./parts.js";

/** @param {EntryView} entry */
const keyOf = entry => [entry.hostname, entry.framework_id, entry.origin, entry.listed_time, entry.ended_time].join();

/** @param {EntryView} entry @param {number} now */
function timeLeft({ listed_time, expires_time }, now) {
    if (expires_time === undefined)
        return meter(1, "forever");
    // The entry may be newer than `now`.
    const left = expires_time - Math.max(now, listed_time);
    return meter(fraction(left, expires_time - listed_time), duration(Math.round(left)));
}

/** @type {import("./parts.js").Column<EntryView>[]} */
const COLUMNS = [
    ["Host", "name", entry => link("nodes", { search: entry.hostname }, entry.hostname)],
    ["For", "name", ({ framework_id: id }) => id ? link("framework", { id }, id) : "the cluster"],
    ["By", "name", entry => entry.origin === "automatic" ? "the master" : entry.added_by || entry.origin],
    ["Reason and evidence", "prose", entry => [entry.reason, entry.evidence && h("p.dim", {}, entry.evidence)]],
];

/** @param {Route} route @returns {View} */
export function blacklist(route) {
    const [warning, current, past] = [h("ul.troubles"), h("div"), h("div")];
    const [currentPager, pastPager] = [new Pager(route), new Pager(route)];
    const element = h("div.view", {},
        h("div.bar", {}, h("h1", {}, "Blacklist"), searchBox(route, "Search by host or reason")),
        warning,
        card("Listed now", false, current, currentPager.button),
        card("Listed before", false, past, pastPager.button));

    /** @type {View["refresh"]} */
    async function refresh({ time: now }, signal) {
        const found = await list("blacklist", { newest_first: true, search: route.params.get("search") || "" }, signal);
        show(warning, found.warning && h("li", {}, found.warning));
        show(current, table([
            ...COLUMNS,
            ["Listed", "number", entry => ago(entry.listed_time, now)],
            ["Time left", "brief", entry => timeLeft(entry, now)],
        ], currentPager.cut(found.items.filter(entry => !entry.ended_time)), keyOf, "No host is listed."));
        show(past, table([
            ...COLUMNS,
            ["Ending", "name", entry => entry.ending],
            ["Ended", "number", entry => ago(entry.ended_time || now, now)],
        ], pastPager.cut(found.items.filter(entry => entry.ended_time)), keyOf, "No entry has ended."));
    }
    return { element, refresh };
}
