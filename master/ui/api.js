// Asks the master, in the frames of proto/mezzo.proto.

export const FORBIDDEN = 403;
export const UNAVAILABLE = 503;

/** The master answered with an error status. */
export class Refusal extends Error {
    /** @param {number} status @param {string} message */
    constructor(status, message) {
        super(message);
        this.status = status;
    }
}

/** @param {object} frame @param {AbortSignal} signal @returns {Promise<Answer>} */
export async function ask(frame, signal) {
    const response = await fetch("api/mezzo", {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify(frame),
        signal,
    });
    if (!response.ok)
        throw new Refusal(response.status, (await response.text()).trim());
    return response.json();
}

/** @param {unknown} error */
export function causeOf(error) {
    if (error instanceof Refusal)
        return error.message;
    return `The master cannot be reached (${error instanceof Error ? error.message : error})`;
}

/**
 * Reads pages until it has `most` items. A filtered page may be empty and still have a next.
 * @template {keyof Views} Kind
 * @param {Kind} kind
 * @param {object} request more fields of ListRequest
 * @param {AbortSignal} signal
 * @returns {Promise<{items: Views[Kind][], more: boolean, warning?: string}>}
 */
export async function list(kind, request, signal, most = Infinity) {
    /** @type {Views[Kind][]} */
    let items = [];
    /** @type {number | undefined} */
    let cursor;
    for (;;) {
        // One more than is wanted tells whether there are more.
        const limit = most === Infinity ? undefined : most + 1 - items.length;
        const page = { ...request, kind: kind.toUpperCase(), cursor, limit };
        const { listing } = await ask({ list: page }, signal);
        items = items.concat(/** @type {Views[Kind][]} */ (listing[kind]));
        cursor = listing.next;
        if (cursor === undefined || items.length > most)
            return { items: items.slice(0, most), more: items.length > most, warning: listing.warning };
    }
}

/**
 * Builds the conditions of a ListRequest. Empty values set no condition.
 * @param {Record<string, string | null>} values
 */
export function where(values) {
    return Object.entries(values).filter(([, value]) => value).map(([field, value]) => ({ field, value }));
}

/**
 * Waits that long, or until the signal is aborted.
 * @param {number} ms @param {AbortSignal} signal @returns {Promise<void>}
 */
export function sleep(ms, signal) {
    return new Promise(resolve => {
        const timer = setTimeout(wake, signal.aborted ? 0 : ms);
        signal.addEventListener("abort", wake);
        function wake() {
            clearTimeout(timer);
            signal.removeEventListener("abort", wake);
            resolve();
        }
    });
}
