// Numbers, times and states as people read them.

const decimal = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const coarse = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const USUAL = new Map([["cpus", "CPUs"], ["mem", "Memory"], ["gpus", "GPUs"], ["disk", "Disk"]]);

export const MIB = 1 << 20;

/** @param {number} value */
export const number = value => decimal.format(value);

/** @param {number} part @param {number} whole */
export const fraction = (part, whole) => whole > 0 ? Math.max(0, Math.min(1, part / whole)) : 0;

/** @param {number} share from 0 to 1 */
export const percent = share => share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export function bytes(count) {
    const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
    const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, count)) / 10));
    return `${coarse.format(count / 1024 ** power)} ${units[power]}`;
}

/**
 * Formats a duration in its two largest units.
 * @param {number} seconds
 */
export function duration(seconds) {
    if (seconds < 0.9995)
        return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
    const s = Math.round(seconds);
    const parts = [Math.floor(s / 86400), Math.floor(s / 3600) % 24, Math.floor(s / 60) % 60, s % 60];
    const first = parts.findIndex(part => part > 0);
    return parts.map((part, i) => part ? part + "dhms"[i] : "").slice(first, first + 2).join(" ").trim();
}

/** @param {number} time @param {number} now on the master's clock, since the reader's may be off */
export const ago = (time, now) => now - time < 1 ? "just now" : `${duration(now - time)} ago`;

/** @param {number} time */
export const clock = time => new Date(time * 1000).toLocaleTimeString("en-GB");

/** @param {number} time */
export const date = time => `${new Date(time * 1000).toLocaleDateString("sv")} ${clock(time)}`;

/**
 * "TASK_GONE_BY_OPERATOR" is "gone by operator".
 * @param {string} constant
 */
export const words = constant => constant.replace(/^(TASK|REASON)_/, "").replace(/_/g, " ").toLowerCase();

/** @param {string} name */
export const resourceName = name => USUAL.get(name) || name;

/** @param {Resources} resources @param {string} name */
export const scalar = (resources, name) => Number(resources[name]) || 0;

/** @param {string} name @param {number} value */
export const amount = (name, value) => name === "mem" || name === "disk" ? bytes(value * MIB) : number(value);

/**
 * Names the scalars that are above zero, the usual ones first.
 * @param {Resources} resources
 */
export function scalarNames(resources) {
    return [...new Set([...USUAL.keys(), ...Object.keys(resources)])]
        .filter(name => typeof resources[name] === "number" && scalar(resources, name) > 0);
}

/**
 * "2 cpus, 4 GiB mem"
 * @param {Resources} resources
 */
export function resourceList(resources, names = scalarNames(resources)) {
    return names.map(name => `${amount(name, scalar(resources, name))} ${name}`).join(", ");
}
