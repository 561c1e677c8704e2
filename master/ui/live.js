// Keeps the open view up to date, and says so when it cannot.
import { ask, causeOf, Refusal, sleep, UNAVAILABLE } from "./api.js";
import { find, printable, show } from "./dom.js";
import { duration } from "./format.js";
import { noteUsage } from "./usage.js";

// The pause is a multiple of the time that a refresh took, so a busy master is asked less often.
const PAUSE = { leastMs: 1000, mostMs: 10000, factor: 4 };
const OVERDUE_MS = 5000;

/** @param {"Live" | "Paused" | "Offline"} state */
function showState(state, problem = "") {
    document.body.dataset.pulse = state.toLowerCase();
    show(find("#pulse"), state);
    show(find("#problem"), problem);
    find("#problem").hidden = !problem;
    find("main").removeAttribute("aria-busy");
}

/** @param {ClusterStatus} status */
function showMaster(status) {
    const name = status.cluster || status.hostname;
    document.title = printable(`${name} · Mezzo`);
    show(find("#cluster"), name);
    show(find("footer"), `${status.software} on ${status.hostname}, ` +
        `up for ${duration(status.time - status.started_time)}. You are ${status.caller}.`);
}

/** @param {View} view @param {AbortSignal} signal @param {"Live" | "Paused"} state */
async function refresh(view, signal, state) {
    const overdue = setTimeout(() => showState("Offline", "The master is slow to answer. Still waiting."), OVERDUE_MS);
    try {
        const history_seconds = view.historySeconds ? view.historySeconds() : 0;
        const { status } = await ask({ read_status: { history_seconds } }, signal);
        showMaster(status);
        noteUsage(status);
        await view.refresh(status, signal);
        showState(state);
    } catch (error) {
        if (signal.aborted)
            return;
        if (error instanceof Refusal && error.status !== UNAVAILABLE)
            showState(state, causeOf(error));
        else
            showState("Offline", `${causeOf(error)}. What is shown may be out of date. Trying again.`);
    } finally {
        clearTimeout(overdue);
    }
}

export class Updater {
    constructor() {
        /** @type {View | undefined} */
        this.view = undefined;
        this.paused = false;
        this.round = new AbortController();
        document.addEventListener("visibilitychange", () => this.paused || this.restart());
    }

    togglePause() {
        this.paused = !this.paused;
        this.restart();
    }

    /** Refreshes now, dropping any answer that is on its way. A hidden tab asks nothing more. */
    async restart(view = this.view) {
        this.view = view;
        this.round.abort();
        this.round = new AbortController();
        const { signal } = this.round;
        while (view && !signal.aborted) {
            const began = performance.now();
            await refresh(view, signal, this.paused ? "Paused" : "Live");
            if (this.paused || document.hidden)
                return;
            const pause = PAUSE.factor * (performance.now() - began);
            await sleep(Math.min(PAUSE.mostMs, Math.max(PAUSE.leastMs, pause)), signal);
        }
    }
}
