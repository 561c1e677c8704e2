// The keyboard's shortcuts, and the header's buttons. The dialog in index.html lists the keys.
import { find } from "./dom.js";
import { switchTheme } from "./theme.js";

const help = /** @type {HTMLDialogElement} */ (find("dialog"));

/** @param {string} selector */
const all = selector => /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);

/** @param {number} step */
function moveByRows(step) {
    const links = all("main td:first-child a");
    const at = links.findIndex(link => link.closest("tr:focus-within"));
    const target = links[at < 0 ? 0 : at + step];
    if (target)
        target.focus();
}

/** @param {(address: string) => void} go */
function search(go) {
    if (!find("input[type=search]"))
        go("#/tasks");
    /** @type {HTMLInputElement} */ (find("input[type=search]")).select();
    find("input[type=search]").focus();
}

/** @param {KeyboardEvent} event */
function leaveSearch(event) {
    if (event.key !== "Escape" && event.key !== "Enter")
        return;
    event.preventDefault();
    find("main").focus();
    if (event.key === "Enter")
        moveByRows(1);
}

/** @param {(address: string) => void} go @param {() => void} togglePause */
export function startKeys(go, togglePause) {
    const actions = new Map([
        ["/", () => search(go)],
        ["j", () => moveByRows(1)],
        ["k", () => moveByRows(-1)],
        ["p", togglePause],
        ["t", switchTheme],
        ["?", () => help.showModal()],
    ]);
    all("nav a").forEach((link, index) => actions.set(String(index + 1), () => go(link.getAttribute("href") || "")));
    document.addEventListener("keydown", event => {
        const action = actions.get(event.key);
        if (event.ctrlKey || event.metaKey || event.altKey || help.open || event.target instanceof HTMLSelectElement)
            return;
        if (event.target instanceof HTMLInputElement) {
            leaveSearch(event);
        } else if (action) {
            event.preventDefault();
            action();
        }
    });
    find("#skip").addEventListener("click", () => find("main").focus());
    find("#theme").addEventListener("click", switchTheme);
    find("#help").addEventListener("click", () => help.showModal());
    find("#close").addEventListener("click", () => help.close());
}
