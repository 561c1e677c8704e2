// A chart for each resource of the cluster.
import { Chart } from "./chart.js";
import { h } from "./dom.js";
import { scalarNames } from "./format.js";

const MAX_OWN_SAMPLES = 600;

/**
 * What the page has seen itself. It is finer than the master's history, and has every scalar.
 * @type {Sample[]}
 */
const seen = [];

/** @param {ClusterStatus} status */
export function noteUsage({ time, capacity, used }) {
    seen.push({ time, capacity, used });
    seen.splice(0, seen.length - MAX_OWN_SAMPLES);
}

export class Usage {
    constructor() {
        /** @type {Chart[]} */
        this.charts = [];
        this.element = h("div.charts");
    }

    /** @param {ClusterStatus} status @param {number} seconds */
    update(status, seconds) {
        const names = scalarNames(status.capacity);
        if (names.join() !== this.charts.map(chart => chart.name).join()) {
            this.charts = names.map(name => new Chart(name));
            this.element.replaceChildren(...this.charts.map(chart => chart.element));
        }
        const earlier = [...status.history, ...seen]
            .filter(sample => sample.time >= status.time - seconds && sample.time < status.time)
            .sort((a, b) => a.time - b.time);
        this.charts.forEach(chart => chart.update([...earlier, status]));
    }
}
