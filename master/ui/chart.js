// One resource's use over time, against what the cluster had.
import { h, show } from "./dom.js";
import { amount, clock, duration, fraction, percent, resourceName, scalar } from "./format.js";

// The width and height of the drawing, which is stretched to fit.
const SIZE = 1000;

export class Chart {
    /** @param {string} name */
    constructor(name) {
        this.name = name;
        /** @type {Sample[]} */
        this.samples = [];
        /**
         * The time that the reader points at.
         * @type {number | undefined}
         */
        this.pointed = undefined;
        this.element = h("section.card.chart", { tabindex: 0, "aria-label": `${resourceName(name)} over time` });
        this.element.addEventListener("pointermove", event => this.onPointer(event));
        this.element.addEventListener("keydown", event => this.onKey(event));
        for (const leaving of ["pointerleave", "blur"])
            this.element.addEventListener(leaving, () => this.point(undefined));
    }

    /** @param {Sample[]} samples oldest first; the last is the present */
    update(samples) {
        const first = samples.findIndex(sample => scalar(sample.capacity, this.name) > 0);
        this.samples = samples.slice(first).filter(sample => this.name in sample.capacity);
        this.draw();
    }

    /** @param {number | undefined} time */
    point(time) {
        this.pointed = time;
        this.draw();
    }

    get span() {
        return this.samples[this.samples.length - 1].time - this.samples[0].time;
    }

    get shownIndex() {
        const pointed = this.pointed;
        const index = pointed === undefined ? -1 : this.samples.findIndex(sample => sample.time >= pointed);
        return index < 0 ? this.samples.length - 1 : index;
    }

    /** @param {PointerEvent} event */
    onPointer(event) {
        const box = this.element.getBoundingClientRect();
        this.point(this.samples[0].time + this.span * fraction(event.clientX - box.left, box.width));
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const index = this.shownIndex;
        const last = this.samples.length - 1;
        const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[event.key];
        if (target === undefined || event.altKey)
            return;
        event.preventDefault();
        this.point(this.samples[Math.max(0, Math.min(last, target))].time);
    }

    /** @param {Sample} sample */
    x(sample) {
        return Math.round(SIZE * fraction(sample.time - this.samples[0].time, this.span));
    }

    /** @param {"used" | "capacity"} series @param {number} top */
    line(series, top) {
        /** @param {Sample} sample */
        const y = sample => Math.round(SIZE * (1 - fraction(scalar(sample[series], this.name), top)));
        return `M${this.samples.map(sample => `${this.x(sample)},${y(sample)}`).join("L")}H${SIZE}`;
    }

    draw() {
        const { name, samples } = this;
        const shown = samples[this.shownIndex];
        const [used, capacity] = [scalar(shown.used, name), scalar(shown.capacity, name)];
        const top = Math.max(...samples.map(sample => scalar(sample.capacity, name)));
        const use = this.line("used", top);
        const x = this.x(shown);
        show(this.element,
            h("div.bar", {}, h("h2", {}, resourceName(name)),
                h("span.dim", {}, `${amount(name, used)} of ${amount(name, capacity)}`)),
            h("p.figure", {}, percent(fraction(used, capacity))),
            h("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", "aria-hidden": "true" },
                h("path.capacity", { d: this.line("capacity", top) }),
                h("path.area", { d: `${use}V${SIZE}H0Z` }),
                h("path.use", { d: use }),
                this.pointed !== undefined && h("line", { x1: x, x2: x, y1: 0, y2: SIZE })),
            h("div.axis", {}, h("span", {}, this.span >= 1 && `${duration(this.span)} ago`),
                h("span", {}, this.pointed === undefined ? "now" : clock(shown.time))));
    }
}
