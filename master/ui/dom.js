// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

const SVG_TAGS = new Set(["svg", "path", "rect", "line"]);

// Controls, and the marks that would reverse or hide the text around them.
// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function printable(text) {
    return text.replace(UNPRINTABLE, character => {
        const code = character.charCodeAt(0);
        return (code > 0xff ? "\\u" : "\\x") + code.toString(16).padStart(code > 0xff ? 4 : 2, "0");
    });
}

/** @param {Element} parent @param {Child} child */
function append(parent, child) {
    if (Array.isArray(child))
        child.forEach(item => append(parent, item));
    else if (child instanceof Node)
        parent.append(child);
    else if (child !== false && child !== undefined && child !== "")
        parent.append(printable(String(child)));
}

/**
 * h("td.number", { title: "cpus" }, 4)
 * @param {string} selector a tag and its classes
 * @param {Record<string, string | number | undefined>} attributes
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
    const [tag, ...classes] = selector.split(".");
    const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag)
        : document.createElement(tag);
    if (classes.length)
        element.setAttribute("class", classes.join(" "));
    for (const [name, value] of Object.entries(attributes)) {
        if (value !== undefined)
            element.setAttribute(name, printable(String(value)));
    }
    append(element, children);
    return /** @type {HTMLElement} */ (element);
}

/**
 * Returns an element of index.html.
 * @param {string} selector
 */
export function find(selector) {
    return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Siblings with the same data-key are the same thing; the others go by position.
 * @param {Element} parent
 */
function childrenByKey(parent) {
    return new Map([...parent.childNodes].map((node, index) => {
        const key = node instanceof Element ? node.getAttribute("data-key") : null;
        return [`${node.nodeName} ${key === null ? index : `key ${key}`}`, node];
    }));
}

/** @param {ChildNode} old @param {ChildNode} fresh */
function patch(old, fresh) {
    if (old.isEqualNode(fresh))
        return;
    if (!(old instanceof Element && fresh instanceof Element)) {
        old.nodeValue = fresh.nodeValue;
        return;
    }
    for (const name of old.getAttributeNames().filter(name => !fresh.hasAttribute(name)))
        old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
        if (old.getAttribute(name) !== value)
            old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
}

/** @param {Element} parent @param {Element} model */
function patchChildren(parent, model) {
    const old = childrenByKey(parent);
    const fresh = childrenByKey(model);
    const kept = new Set([...fresh.keys()].map(key => old.get(key)));
    [...parent.childNodes].filter(node => !kept.has(node)).forEach(node => node.remove());
    let next = parent.firstChild;
    for (const [key, node] of fresh) {
        const same = old.get(key);
        if (same)
            patch(same, node);
        if (same && same === next)
            next = same.nextSibling;
        else
            parent.insertBefore(same || node, next);
    }
}

/**
 * Gives `parent` these children by changing only what differs, so that the focus, a selection and
 * the scroll position outlast an update. Listeners are not carried over.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, ...children) {
    const focused = document.activeElement;
    patchChildren(parent, h("div", {}, children));
    // A row that has moved has lost the focus.
    if (focused instanceof HTMLElement && focused !== document.activeElement)
        focused.focus({ preventScroll: true });
}
