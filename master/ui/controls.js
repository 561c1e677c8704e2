// Inputs whose values live in the address, so that a view can be bookmarked or sent to someone.
import { h } from "./dom.js";

const PAGE_ROWS = 100;
// The master takes 255 bytes, and a character may need three.
const MAX_SEARCH_LENGTH = 85;

/** @param {Visit} visit @param {string} name @param {HTMLElement} element @param {string} usual */
function bind(visit, name, element, usual) {
    const input = /** @type {HTMLInputElement} */ (element);
    input.value = visit.params.get(name) || usual;
    input.addEventListener(element instanceof HTMLSelectElement ? "change" : "input", () => {
        if (input.value === usual)
            visit.params.delete(name);
        else
            visit.params.set(name, input.value);
        visit.changed();
    });
    return element;
}

/**
 * Sets the parameter "search".
 * @param {Visit} visit @param {string} label
 */
export function searchBox(visit, label) {
    const attributes = { type: "search", placeholder: label, "aria-label": label, maxlength: MAX_SEARCH_LENGTH };
    return bind(visit, "search", h("input", { ...attributes, spellcheck: "false" }), "");
}

/** @param {Visit} visit @param {string} name @param {string} label @param {string[][]} options value and text */
export function chooser(visit, name, label, options, usual = "") {
    const select = h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value }, text)));
    return bind(visit, name, select, usual);
}

/** How many rows a long list shows, and the button that asks for more. */
export class Pager {
    /** @param {Visit} visit */
    constructor(visit) {
        this.rows = PAGE_ROWS;
        this.button = h("button.more", { hidden: "" }, "Show more");
        this.button.addEventListener("click", () => {
            this.rows += PAGE_ROWS;
            visit.changed();
        });
    }

    /** @param {boolean} more */
    offer(more) {
        this.button.hidden = !more;
    }

    /** @template Item @param {Item[]} items */
    cut(items) {
        this.offer(items.length > this.rows);
        return items.slice(0, this.rows);
    }
}
