// Light or dark: the system's choice, unless the reader has asked for the other.

const KEY = "mezzo-theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** Tells the canvases to redraw, since CSS does not restyle them. */
const announce = () => window.dispatchEvent(new Event("themechange"));

/**
 * A browser may refuse storage; the choice then lasts as long as the page.
 * @param {(storage: Storage) => void} use
 */
function withStorage(use) {
    try {
        use(localStorage);
    } catch (error) {
        console.info("the theme is not remembered", error);
    }
}

export function startTheme() {
    withStorage(storage => { root.style.colorScheme = storage.getItem(KEY) || ""; });
    systemIsDark.addEventListener("change", announce);
}

export function switchTheme() {
    const system = systemIsDark.matches ? "dark" : "light";
    const wanted = (root.style.colorScheme || system) === "dark" ? "light" : "dark";
    root.style.colorScheme = wanted === system ? "" : wanted;
    withStorage(storage => storage.setItem(KEY, root.style.colorScheme));
    announce();
}
