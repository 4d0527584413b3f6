// Views of the stacks, from their roots or from their leaves. A view's branches are made only when
// they are asked for, so its cost follows what is on the screen.

import { once } from "./cache";
import type { Metric } from "./data";
import { errorOf, Unknown } from "./errors";
import type { Sums } from "./facts";
import { frameName, isLibrary, Style, styles, tree } from "./tree";

export interface Outlook {
    sums: Sums;
    metric: Metric;
    isReversed: boolean;
    /** Of library frames that follow one another, only the outermost is shown. */
    isFolded: boolean;
}

export function isHidden({ isFolded }: Outlook, node: number) {
    const { frame, parent } = tree();
    return isFolded && isLibrary(frame[node]) && isLibrary(frame[parent[node]]);
}

/** Room for a sum by frame, which is all zeros between uses. */
const valuesOfFrames = new Float64Array(styles.length);
let next = new Int32Array();

/** The nodes that a view shows as one box. */
export class Branch {
    readonly depth: number;
    /** In a diff, its value in the other log. */
    twinValue = 0;
    private readonly nodes: number[] = [];
    /** For each of those, its sites. */
    readonly ranges: number[] = [];
    private made: Branch[] = [];
    private leastMade = Infinity;

    private constructor(
        readonly outlook: Outlook,
        readonly frame: number,
        readonly parent: Branch | null,
        readonly value: number,
    ) {
        this.depth = parent ? parent.depth + 1 : 0;
    }

    static root(outlook: Outlook) {
        const { sums, metric } = outlook;
        const root = new Branch(outlook, 0, null, sums.total(metric.value));
        root.nodes.push(0);
        root.ranges.push(0, sums.breakdown.size);
        root.twinValue = metric.twin ? sums.total(1 - metric.value) : 0;
        return root;
    }

    get name() {
        return frameName(this.frame);
    }

    /** Its frames, from the root's branch on. */
    get path(): number[] {
        const frames = [];
        for (let at: Branch = this; at.parent; at = at.parent) frames.push(at.frame);
        return frames.reverse();
    }

    /** In a diff, its old value and its new one. */
    get sides() {
        return this.outlook.metric.value
            ? [this.twinValue, this.value]
            : [this.value, this.twinValue];
    }

    /** What is not in its branches. */
    get ownValue() {
        return this.branches.reduce((left, { value }) => left - value, this.value);
    }

    readonly error = once(() => {
        const isOfType = this.depth === 1 && styles[this.frame] === Style.type;
        const lacks = isOfType ? Unknown.type : this.depth ? Unknown.stack : 0;
        return errorOf(
            this.outlook.sums,
            this.outlook.metric.value,
            () => this.ranges,
            this.name === "[unknown]" ? 0 : lacks,
        );
    });

    /** Puts its branches' nodes into `next`, each with its range of sites. Returns the length. */
    private findNext() {
        const { outlook, nodes, ranges } = this;
        const { breakdown } = outlook.sums;
        const [{ parent, end }, first] = [tree(), breakdown.firstSites()];
        const running = outlook.sums.running(outlook.metric.value);
        let count = 0;
        if (next.length < 3 * breakdown.size) next = new Int32Array(3 * breakdown.size);
        const visit = (node: number, from: number, to: number) => {
            if (!node || (outlook.metric.twin ? from === to : running[from] === running[to]))
                return;
            next[count++] = node;
            next[count++] = from;
            next[count++] = to;
        };
        const shown = (start: number) => {
            let node = start;
            while (outlook.isFolded && isHidden(outlook, node)) node = parent[node];
            return node;
        };
        if (!outlook.isReversed) {
            for (const node of nodes)
                for (let child = node + 1; child < end[node]; ) {
                    const isSkipped = first[child] < first[end[child]] && isHidden(outlook, child);
                    if (!isSkipped) visit(child, first[child], first[end[child]]);
                    child = isSkipped ? child + 1 : end[child];
                }
        } else if (this.parent) {
            for (let at = 0; at < nodes.length; at++)
                visit(shown(parent[nodes[at]]), ranges[2 * at], ranges[2 * at + 1]);
        } else {
            const leaves = breakdown.nodes();
            for (let site = 0; site < leaves.length; site = first[leaves[site] + 1])
                visit(shown(leaves[site]), site, first[leaves[site] + 1]);
        }
        return count;
    }

    /** The heaviest first. */
    get branches() {
        return this.branchesFrom(1);
    }

    /** Those with at least that value. Most are too small to be drawn, and are never made. */
    branchesFrom(least: number) {
        if (least < this.leastMade) this.make(least);
        return least > this.leastMade ? this.made.filter(({ value }) => value >= least) : this.made;
    }

    private make(least: number) {
        const [{ frame }, { sums, metric }] = [tree(), this.outlook];
        const running = sums.running(metric.value);
        const twin = metric.twin ? sums.running(1 - metric.value) : null;
        const fresh = new Map<number, Branch>();
        const count = this.findNext();
        for (let at = 0; at < count; at += 3)
            valuesOfFrames[frame[next[at]]] += running[next[at + 2]] - running[next[at + 1]];
        for (let at = 0; at < count; at += 3) {
            const [node, from, to] = [next[at], next[at + 1], next[at + 2]];
            const value = valuesOfFrames[frame[node]];
            valuesOfFrames[frame[node]] = 0;
            if (value >= least && value < this.leastMade)
                fresh.set(frame[node], new Branch(this.outlook, frame[node], this, value));
            const branch = fresh.get(frame[node]);
            if (!branch) continue;
            if (twin) branch.twinValue += twin[to] - twin[from];
            branch.nodes.push(node);
            branch.ranges.push(from, to);
        }
        this.made = [...this.made, ...[...fresh.values()].sort((a, b) => b.value - a.value)];
        this.leastMade = least;
    }

    /** As far along those frames as its stacks go. A type that another metric had is passed over. */
    follow(path: number[]) {
        let at: Branch = this;
        for (const frame of path) {
            const inner = at.branches.find((branch) => branch.frame === frame);
            if (!inner && styles[frame] !== Style.type) break;
            at = inner ?? at;
        }
        return at;
    }

    /** The path to its first stack, in a view that folds or does not. */
    pathWhen(isFolded: boolean) {
        const [{ parent, frame }, { outlook }] = [tree(), this];
        const [own, leaf] = [this.nodes[0], outlook.sums.breakdown.nodes()[this.ranges[0]]];
        const nodes = [];
        for (let node = outlook.isReversed ? leaf : own; node && this.parent; node = parent[node]) {
            if (!isHidden({ ...outlook, isFolded }, node)) nodes.push(frame[node]);
            if (outlook.isReversed && node === own) break;
        }
        return outlook.isReversed ? nodes : nodes.reverse();
    }

    /** The sums of its stacks alone. */
    readonly sums = once(() => {
        const { sums } = this.outlook;
        if (!this.parent) return sums;
        const mask = new Uint8Array(sums.breakdown.size);
        for (let at = 0; at < this.ranges.length; at += 2)
            mask.fill(1, this.ranges[at], this.ranges[at + 1]);
        return sums.narrowedTo(mask);
    });
}
