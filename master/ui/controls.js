// Inputs whose values live in the address, so that a view can be bookmarked or sent to someone.
import { h } from "./dom.js";

const PAGE_ROWS = 100;
// The master takes 255 bytes, and a character may need three.
const MAX_SEARCH_LENGTH = 85;

/** @param {Route} route @param {string} name @param {HTMLElement} element @param {string} usual */
function bind(route, name, element, usual) {
    const input = /** @type {HTMLInputElement} */ (element);
    input.value = route.params.get(name) || usual;
    input.addEventListener(element instanceof HTMLSelectElement ? "change" : "input", () => {
        if (input.value === usual)
            route.params.delete(name);
        else
            route.params.set(name, input.value);
        route.changed();
    });
    return element;
}

/**
 * Sets the parameter "search".
 * @param {Route} route @param {string} label
 */
export function searchBox(route, label) {
    const attributes = { type: "search", placeholder: label, "aria-label": label, maxlength: MAX_SEARCH_LENGTH };
    return bind(route, "search", h("input", { ...attributes, spellcheck: "false" }), "");
}

/** @param {Route} route @param {string} name @param {string} label @param {string[][]} options value and text */
export function chooser(route, name, label, options, usual = "") {
    const select = h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value }, text)));
    return bind(route, name, select, usual);
}

/** How many rows a long list shows, and the button that asks for more. */
export class Pager {
    /** @param {Route} route */
    constructor(route) {
        this.rows = PAGE_ROWS;
        this.button = h("button.more", { hidden: "" }, "Show more");
        this.button.addEventListener("click", () => {
            this.rows += PAGE_ROWS;
            route.changed();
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
