// The map of the nodes: a cell for each, on one canvas, so that 50,000 cost no more elements than 5.
import { h, printable, show } from "./dom.js";
import { number, plural } from "./format.js";
import { address } from "./parts.js";

export const NODE_STATES = ["ready", "held", "blacklisted", "drained", "down", "disconnected", "unreachable"];

const LOAD_STEPS = 5;
const CELL = { widest: 132, narrowest: 2, labelled: 60, marked: 12, tallest: 46 };
const collator = new Intl.Collator("en", { numeric: true });

/** @param {NodeView} node */
export const nodeKey = node => `${node.hostname}:${node.port}`;

/** @type {Map<string, number>} */
let ranks = new Map();

/**
 * Sorts by name, with node9 before node10. Collating is slow, so it is done only for new names.
 * @param {NodeView[]} nodes
 */
export function inOrder(nodes) {
    const keys = nodes.map(nodeKey);
    if (keys.some(key => !ranks.has(key)))
        ranks = new Map([...keys].sort(collator.compare).map((key, rank) => [key, rank]));
    return nodes.map((node, i) => ({ node, rank: ranks.get(keys[i]) || 0 }))
        .sort((a, b) => a.rank - b.rank).map(({ node }) => node);
}

/**
 * Returns the class of the node's swatch in the legend.
 * @param {NodeView} node
 */
function shadeOf(node) {
    return node.state === "ready" ? `load${Math.ceil(node.load * LOAD_STEPS / 100)}` : node.state;
}

/**
 * Returns the grid with the largest cells in which `count` of them fit.
 * @param {number} count @param {number} width @param {number} height
 */
function gridFor(count, width, height) {
    for (let wanted = CELL.widest; ; wanted--) {
        const columns = Math.max(1, Math.floor(width / wanted));
        const across = width / columns;
        const down = Math.min(wanted, CELL.tallest);
        const rows = Math.ceil(count / columns);
        if (rows * down <= height || wanted === CELL.narrowest)
            return { columns, rows, across, down, gap: Math.min(4, Math.round(wanted / 8)) };
    }
}

/** @param {NodeView[]} nodes */
function legendFor(nodes) {
    const counts = new Map(NODE_STATES.map(state => [state, 0]));
    nodes.forEach(node => counts.set(node.state, (counts.get(node.state) || 0) + 1));
    const ramp = Array.from({ length: LOAD_STEPS + 1 }, (_, step) => h(`i.load${step}`));
    return [h("span.ramp", {}, "idle", h("span", {}, ramp), "full"),
        NODE_STATES.slice(1).filter(state => counts.get(state))
            .map(state => h("span", {}, h(`i.${state}`), `${number(counts.get(state) || 0)} ${state}`))];
}

export class NodeMap {
    /** @param {number} height the most that it takes, in CSS pixels @param {AbortSignal} signal */
    constructor(height, signal) {
        this.height = height;
        /** @type {NodeView[]} */
        this.nodes = [];
        this.pointed = -1;
        this.grid = gridFor(0, 1, 1);
        this.canvas = /** @type {HTMLCanvasElement} */ (h("canvas", { tabindex: 0, role: "application", height: 0 }));
        this.cursor = h("div.cursor", { hidden: "" });
        this.legend = h("div.legend");
        this.readout = h("span.readout", { "aria-live": "polite" });
        this.element = h("div.map", {}, this.canvas, this.cursor, h("div.bar", {}, this.legend, this.readout));
        this.listen(signal);
    }

    /** @param {AbortSignal} signal */
    listen(signal) {
        const { canvas } = this;
        canvas.addEventListener("pointermove", event => this.point(this.indexAt(event)));
        canvas.addEventListener("click", event => this.open(this.indexAt(event)));
        canvas.addEventListener("keydown", event => this.onKey(event));
        canvas.addEventListener("focus", () => this.point(Math.max(0, this.pointed)));
        for (const leaving of ["pointerleave", "blur"])
            canvas.addEventListener(leaving, () => this.point(-1));
        for (const change of ["resize", "themechange"])
            window.addEventListener(change, () => this.draw(), { signal });
    }

    /** @param {NodeView[]} nodes */
    update(nodes) {
        this.nodes = nodes;
        this.canvas.setAttribute("aria-label", `Map of ${plural(nodes.length, "node")}. Arrows move, Enter opens.`);
        show(this.legend, legendFor(nodes));
        this.draw();
    }

    /** @param {MouseEvent} event */
    indexAt(event) {
        const { columns, across, down } = this.grid;
        return Math.floor(event.offsetY / down) * columns + Math.min(columns - 1, Math.floor(event.offsetX / across));
    }

    /** @param {number} index */
    open(index) {
        if (this.nodes[index])
            location.hash = address("node", { agent: nodeKey(this.nodes[index]) });
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const [at, row] = [this.pointed, this.grid.columns];
        const target = { ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - row, ArrowDown: at + row,
            Home: 0, End: this.nodes.length - 1 }[event.key];
        if (event.key === "Enter")
            this.open(at);
        if (target === undefined || event.altKey)
            return;
        event.preventDefault();
        if (this.nodes[target] || at < 0)
            this.point(Math.max(0, target));
    }

    /**
     * Returns where that cell is, on whole pixels.
     * @param {number} index
     */
    box(index) {
        const { columns, across, down, gap } = this.grid;
        const column = index % columns;
        const x = Math.round(column * across);
        return { x, y: Math.floor(index / columns) * down, width: Math.round((column + 1) * across) - x - gap,
            height: down - gap };
    }

    /** @param {number} index */
    point(index) {
        const node = this.nodes[index];
        const { x, y, width, height } = this.box(index);
        this.pointed = node ? index : -1;
        this.cursor.hidden = !node;
        Object.assign(this.cursor.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
        show(this.readout, node && [h("b", {}, nodeKey(node)), ` ${node.state}, ${node.load}% used`]);
    }

    /** Returns the style sheet's colours, as the legend shows them in this theme. */
    palette() {
        return new Map([...this.legend.querySelectorAll("i")].map(swatch => {
            const style = getComputedStyle(swatch);
            return [swatch.className, { fill: style.backgroundColor, ink: style.color }];
        }));
    }

    draw() {
        const { canvas, nodes } = this;
        const width = this.element.clientWidth;
        this.grid = gridFor(nodes.length, width, this.height);
        const height = this.grid.rows * this.grid.down;
        Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
        canvas.style.height = `${height}px`;
        const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
        const palette = this.palette();
        pen.scale(devicePixelRatio, devicePixelRatio);
        pen.font = `500 11px ${getComputedStyle(canvas).fontFamily}`;
        nodes.forEach((node, index) => {
            const shade = palette.get(shadeOf(node));
            if (shade)
                drawCell(pen, node, this.box(index), shade);
        });
        this.point(this.pointed);
    }
}

/**
 * The end of a long name is what tells it from its neighbours.
 * @param {string} hostname @param {number} room
 */
function shortName(hostname, room) {
    const name = printable(/^[\d.]+$/.test(hostname) ? hostname : hostname.split(".")[0]);
    return name.length > room ? `…${name.slice(1 - room)}` : name;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {NodeView} node
 * @param {{x: number, y: number, width: number, height: number}} box @param {{fill: string, ink: string}} shade
 */
function drawCell(pen, node, { x, y, width, height }, shade) {
    pen.fillStyle = shade.fill;
    if (width < CELL.marked) {
        pen.fillRect(x, y, width, height);
        return;
    }
    const inset = 7;
    const isReady = node.state === "ready";
    pen.beginPath();
    /** @type {any} */ (pen).roundRect(x, y, width, height, Math.min(6, width / 6));
    pen.fill();
    pen.fillStyle = shade.ink;
    if (width >= CELL.labelled) {
        const room = width - 2 * inset;
        pen.fillText(shortName(node.hostname, Math.floor(room / 6)), x + inset, y + 17, room);
        pen.fillText(isReady ? `${node.load}%` : node.state, x + inset, y + height - 9, room);
    } else if (!isReady) {
        // The mark keeps a bad state from showing by its colour alone.
        pen.textAlign = "center";
        pen.fillText("!", x + width / 2, y + height / 2 + 4);
    }
}
