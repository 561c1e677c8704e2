// The pieces that views are made of.
import { h } from "./dom.js";
import { percent, words } from "./format.js";

const ALWAYS_FITS = 24;
const TONES = {
    good: ["ready", "connected", "running", "healthy"],
    busy: ["staging", "starting", "killing"],
    warn: ["held", "drained", "disconnected", "killed", "dropped", "unknown"],
    bad: ["failed", "lost", "error", "gone", "gone by operator", "unreachable", "unhealthy"],
    barred: ["blacklisted"],
};

/** @param {string} state */
export function toneOf(state) {
    const found = Object.entries(TONES).find(([, states]) => states.includes(words(state)));
    return found ? found[0] : "quiet";
}

/** @param {string} state */
export const badge = state => h(`span.badge.${toneOf(state)}`, {}, words(state));

/** @param {string} view @param {Record<string, string>} params */
export function address(view, params = {}) {
    const query = new URLSearchParams(params).toString();
    return `#/${view}${query && "?"}${query}`;
}

/** @param {string} view @param {Record<string, string>} params @param {Child} text */
export const link = (view, params, text) => h("a", { href: address(view, params) }, text);

/** @param {number} share from 0 to 1 */
export function meter(share, label = percent(share)) {
    return h("span.meter", {},
        h("svg", { "aria-hidden": "true" }, h("rect", { width: `${(share * 100).toFixed(1)}%`, height: "100%" })),
        h("span", {}, label));
}

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
    return h("section.card", { "aria-label": title }, h("div.bar", {}, h("h2", {}, title), aside), content);
}

/** @param {string} text */
export const note = text => h("p.note", {}, text);

/**
 * Rows without a value are left out.
 * @param {[string, Child][]} rows
 */
export function facts(rows) {
    return h("dl.facts", {}, rows.filter(([, value]) => value)
        .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

/**
 * A long text may be cut short by its column, so it is the tooltip too.
 * @param {string} kind @param {Child} content
 */
function tableCell(kind, content) {
    const cell = h(`td.${kind}`, {}, content);
    const text = cell.textContent || "";
    if (text.length > ALWAYS_FITS)
        cell.title = text;
    return cell;
}

/**
 * @template Item
 * @typedef {[heading: string, kind: "name" | "number" | "prose" | "brief", cell: (item: Item) => Child]} Column
 */

/**
 * @template Item
 * @param {Column<Item>[]} columns @param {Item[]} items
 * @param {(item: Item) => string} keyOf @param {string} ifEmpty
 */
export function table(columns, items, keyOf, ifEmpty) {
    if (!items.length)
        return note(ifEmpty);
    const headings = columns.map(([heading, kind]) => h(`th.${kind}`, { scope: "col" }, heading));
    const rows = items.map(item => h("tr", { "data-key": keyOf(item) },
        columns.map(([, kind, cell]) => tableCell(kind, cell(item)))));
    return h("div.rows", {}, h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows)));
}
