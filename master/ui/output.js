// Follows a task's stdout and stderr. The master holds each request until there is more.
import { ask, causeOf, Refusal, sleep, UNAVAILABLE } from "./api.js";
import { h, show } from "./dom.js";
import { bytes } from "./format.js";
import { card } from "./parts.js";

const KEPT = { characters: 200000, pieces: 2000 };
const RETRY_MS = 2000;
// This pause makes the page read in batches from a task that prints all the time.
const GATHER_MS = 100;
const STREAMS = /** @type {const} */ (["stdout", "stderr"]);

export class OutputPane {
    constructor() {
        this.state = h("span.dim", { role: "status" });
        this.dropped = h("p.note", { hidden: "" }, "Only the end is shown; masterctl logs prints all of it.");
        this.text = h("pre.output", { tabindex: 0, role: "log", "aria-live": "off", "aria-label": "Output" });
        this.element = card("Output", this.state, this.dropped, this.text);
        // A character may be split between two answers.
        this.decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
        /**
         * What has been read and is not shown yet.
         * @type {{kind: string, text: string}[]}
         */
        this.unshown = [];
        this.length = 0;
        this.hasGaps = false;
    }

    /** @param {Output} output */
    take(output) {
        for (const stream of STREAMS) {
            const skipped = output[`${stream}_skipped`];
            const data = Uint8Array.from(atob(output[`${stream}_data`] || ""), byte => byte.charCodeAt(0));
            const text = this.decoders[stream].decode(data, { stream: !output.ended || output.more });
            this.hasGaps = this.hasGaps || Boolean(skipped);
            if (skipped)
                this.unshown.push({ kind: "dim", text: `[${bytes(skipped)} of ${stream} was rotated away]\n` });
            if (text)
                this.unshown.push({ kind: stream, text: text.replace(/\r\n?/g, "\n") });
        }
        let excess = this.unshown.reduce((sum, piece) => sum + piece.text.length, 0) - KEPT.characters;
        for (const piece of this.unshown) {
            const length = piece.text.length;
            this.dropped.hidden = this.dropped.hidden && excess <= 0;
            piece.text = piece.text.slice(Math.max(0, excess));
            excess -= length;
        }
        this.unshown = this.unshown.filter(piece => piece.text);
    }

    /** Shows what has been read. The pane stays at the end, unless the reader has scrolled away from it. */
    flush() {
        const pane = this.text;
        const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 8;
        const fresh = this.unshown.splice(0).map(({ kind, text }) => h(`span.${kind}`, {}, text));
        const sizeOf = (/** @type {Node} */ node) => (node.textContent || "").length;
        pane.append(...fresh);
        this.length += fresh.reduce((sum, piece) => sum + sizeOf(piece), 0);
        while (pane.childNodes.length > fresh.length &&
               (this.length > 2 * KEPT.characters || pane.childNodes.length > KEPT.pieces)) {
            this.length -= sizeOf(pane.childNodes[0]);
            pane.childNodes[0].remove();
            this.dropped.hidden = false;
        }
        if (atEnd)
            pane.scrollTop = pane.scrollHeight;
    }

    /**
     * Reads output until the task has ended, or the master refuses for good.
     * @param {object} name @param {AbortSignal} signal
     */
    async follow(name, signal) {
        let range = { stdout_offset: 0, stderr_offset: 0, wait: false };
        let flushed = performance.now();
        while (!signal.aborted) {
            try {
                const { output } = await ask({ read_output: { name, range } }, signal);
                const ended = output.ended && !output.more;
                range = { stdout_offset: output.stdout_offset, stderr_offset: output.stderr_offset, wait: true };
                this.take(output);
                // Laying out text is the slow part of catching up with a long log.
                if (!output.more || performance.now() - flushed > RETRY_MS) {
                    this.flush();
                    flushed = performance.now();
                }
                const completeness = output.incomplete || this.hasGaps ? "Some is missing" : "Complete";
                const progress = output.more ? "Catching up" : "Following";
                show(this.state, ended ? completeness : progress);
                if (ended)
                    return;
                await sleep(output.more ? 0 : GATHER_MS, signal);
            } catch (error) {
                show(this.state, causeOf(error));
                if (error instanceof Refusal && error.status !== UNAVAILABLE)
                    return;
                range.wait = false;
                await sleep(RETRY_MS, signal);
            }
        }
    }
}
