// Opens the view that the address names: #/VIEW?PARAMETERS.
import { blacklist } from "./blacklist.js";
import { find } from "./dom.js";
import { framework, frameworks } from "./frameworks.js";
import { startKeys } from "./keys.js";
import { Updater } from "./live.js";
import { node, nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { address } from "./parts.js";
import { task } from "./task.js";
import { tasks } from "./tasks.js";
import { startTheme } from "./theme.js";

const VIEWS = new Map(Object.entries({ overview, nodes, node, frameworks, framework, tasks, task, blacklist }));

const updater = new Updater();
let viewLifetime = new AbortController();

/**
 * Marks the view's tab as current. "task" belongs under "tasks".
 * @param {string} name
 */
function markTab(name) {
    for (const tab of document.querySelectorAll("nav a"))
        tab.setAttribute("aria-current", (tab.getAttribute("href") || "").startsWith(address(name)) ? "page" : "false");
}

function openView() {
    const [path, ...query] = location.hash.slice("#/".length).split("?");
    const name = VIEWS.has(path) ? path : "overview";
    const params = new URLSearchParams(query.join("?"));
    viewLifetime.abort();
    viewLifetime = new AbortController();
    const view = (VIEWS.get(name) || overview)({
        params,
        signal: viewLifetime.signal,
        changed() {
            history.replaceState(null, "", address(name, Object.fromEntries(params)));
            updater.restart();
        },
    });
    markTab(name);
    find("main").replaceChildren(view.element);
    find("main").setAttribute("aria-busy", "true");
    updater.restart(view);
}

function onNavigation() {
    openView();
    find("main").focus({ preventScroll: true });
    scrollTo(0, 0);
}

/**
 * Opens the view at once, unlike setting location.hash, so that the next key lands in the new view.
 * @param {string} target
 */
function go(target) {
    history.pushState(null, "", target);
    onNavigation();
}

startTheme();
startKeys(go, () => updater.togglePause());
window.addEventListener("hashchange", onNavigation);
openView();
