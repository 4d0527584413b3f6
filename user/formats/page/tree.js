// The stacks, and views of them from the roots, from the leaves or from one frame. A view's branches
// are made only when they are asked for, so its cost follows what is on the screen.

const STYLE_TYPE = 2;

class Tree {
    /** @param {TreeData} source */
    constructor({ frames, nodes, parts }) {
        /** @type {Map<string, number> | null} */
        this.numbers = null;
        this.parts = parts;
        this.frames = frames;
        this.size = nodes.length / 4;
        this.parent = new Int32Array(this.size);
        this.frame = new Int32Array(this.size);
        this.firstChild = new Int32Array(this.size);
        this.nextSibling = new Int32Array(this.size);
        this.self = [new Float64Array(this.size), new Float64Array(this.size)];
        for (let node = 0; node < this.size; node++) {
            const parent = node - nodes[4 * node];
            this.parent[node] = parent;
            this.frame[node] = nodes[4 * node + 1];
            this.self[0][node] = nodes[4 * node + 2];
            this.self[1][node] = nodes[4 * node + 3];
            if (!node) continue;
            this.nextSibling[node] = this.firstChild[parent];
            this.firstChild[parent] = node;
        }
    }

    /**
     * 0 if it has none.
     * @param {string} name
     * @param {boolean} isType
     */
    frameNamed(name, isType) {
        this.numbers ??= new Map(
            this.frames.map(([text, style], index) => [`${style === STYLE_TYPE} ${text}`, index]),
        );
        return this.numbers.get(`${isType} ${name}`) ?? 0;
    }

    /**
     * The nodes with such a frame and none such above them, so that recursion counts once.
     * @param {(frame: number) => boolean} isWanted
     */
    topmost(isWanted) {
        const isCovered = new Uint8Array(this.size);
        const found = [];
        for (let node = 1; node < this.size; node++) {
            isCovered[node] = isCovered[this.parent[node]];
            if (isCovered[node] || !isWanted(this.frame[node])) continue;
            isCovered[node] = 1;
            found.push(node);
        }
        return found;
    }
}

/** One of a tree's two values. */
class Metric {
    /**
     * @param {MetricData} source
     * @param {Tree} tree
     * @param {number} value
     * @param {Float64Array} self Each node's own part of it.
     */
    constructor(source, tree, value, self = tree.self[value]) {
        this.source = source;
        this.name = source.name;
        this.unit = source.unit;
        this.tree = tree;
        this.value = value;
        this.self = self;
        this.total = this.self.slice();
        for (let node = tree.size - 1; node > 0; node--)
            this.total[tree.parent[node]] += this.total[node];
        this.whole = this.total[0];
        /** In a diff, the same metric in the other log. @type {Metric | null} */
        this.twin = null;
    }

    /**
     * The same, with only the stacks of one row of a table.
     * @param {string} table
     * @param {number} row
     */
    ofRow(table, row) {
        const parts = this.tree.parts[table];
        if (!parts) return this;
        const self = new Float64Array(this.tree.size);
        for (let at = 0; at < parts.length; at += 4) {
            if (parts[at] === row) self[parts[at + 1]] += parts[at + 2 + this.value];
        }
        const part = new Metric(this.source, this.tree, this.value, self);
        part.whole = this.whole;
        return part;
    }

    /** @param {number} value */
    brief(value) {
        if (this.unit === "ns") return humanTime(value);
        return this.unit === "bytes" ? humanBytes(value) : humanCount(value);
    }

    /** @param {number} value */
    describe(value) {
        const exact = `${humanCount(value)} ${this.unit}`;
        const share = percentOf(value, this.whole);
        return this.unit === "bytes" || this.unit === "ns"
            ? `${this.brief(value)} (${exact}), ${share}`
            : `${exact}, ${share}`;
    }
}

/** The nodes that a view shows as one box. */
class Branch {
    /**
     * @param {Metric} metric
     * @param {boolean} isReversed Whether its branches are callers.
     * @param {number} frame
     * @param {Branch | null} parent
     */
    constructor(metric, isReversed, frame, parent) {
        this.metric = metric;
        this.isReversed = isReversed;
        this.frame = frame;
        this.parent = parent;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.value = 0;
        /** The same in the metric's twin, like `twinWeights`. */
        this.twinValue = 0;
        /** @type {number[]} */
        this.nodes = [];
        /** @type {number[]} */
        this.weights = [];
        /** @type {number[]} */
        this.twinWeights = [];
        /** @type {Branch[] | null} */
        this.made = null;
    }

    /**
     * All the stacks, or only the callees or callers of one frame.
     * @param {Metric} metric
     * @param {boolean} isReversed
     * @param {number} frame 0 for all.
     */
    static root(metric, isReversed, frame) {
        const root = new Branch(metric, isReversed, frame, null);
        for (const node of frame ? metric.tree.topmost((other) => other === frame) : [0])
            root.add(node, metric.total[node], metric.twin?.total[node] ?? 0);
        return root;
    }

    get name() {
        return this.metric.tree.frames[this.frame][0];
    }

    get style() {
        return this.metric.tree.frames[this.frame][1];
    }

    /** In a diff, its old value and its new one. */
    get sides() {
        return this.metric.value ? [this.twinValue, this.value] : [this.value, this.twinValue];
    }

    /**
     * @param {number} node
     * @param {number} weight
     * @param {number} twinWeight
     */
    add(node, weight, twinWeight) {
        this.nodes.push(node);
        this.weights.push(weight);
        this.twinWeights.push(twinWeight);
        this.value += weight;
        this.twinValue += twinWeight;
    }

    /** @param {(node: number, weight: number, twinWeight: number) => void} visit */
    forEachNextNode(visit) {
        const { tree, self, total, twin } = this.metric;
        if (this.isReversed && !this.frame) {
            for (let node = 1; node < tree.size; node++)
                visit(node, self[node], twin?.self[node] ?? 0);
            return;
        }
        this.nodes.forEach((node, index) => {
            if (this.isReversed)
                visit(tree.parent[node], this.weights[index], this.twinWeights[index]);
            else
                for (let child = tree.firstChild[node]; child; child = tree.nextSibling[child])
                    visit(child, total[child], twin?.total[child] ?? 0);
        });
    }

    /** The heaviest first. */
    get branches() {
        if (this.made) return this.made;
        /** @type {Map<number, Branch>} */
        const byFrame = new Map();
        this.forEachNextNode((node, weight, twinWeight) => {
            if (!node || !(weight || twinWeight)) return;
            const frame = this.metric.tree.frame[node];
            const branch =
                byFrame.get(frame) ?? new Branch(this.metric, this.isReversed, frame, this);
            byFrame.set(frame, branch);
            branch.add(node, weight, twinWeight);
        });
        this.made = [...byFrame.values()]
            .filter(({ value }) => value)
            .sort((a, b) => b.value - a.value);
        return this.made;
    }
}

const allMetrics = data.trees.flatMap((source) => {
    const tree = new Tree(source);
    const made = source.metrics.map((metric, value) => new Metric(metric, tree, value));
    if (source.isDiff) [made[0].twin, made[1].twin] = [made[1], made[0]];
    return made;
});

const metrics = allMetrics.filter((metric) => metric.whole);
