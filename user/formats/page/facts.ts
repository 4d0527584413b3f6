// Adds up the facts of a selection, for each site. See docs/internals/page.md.

import { byKey, once, weakly } from "./cache";
import { type BreakdownData, data, type SumData, unpack } from "./data";
import { By, NO_REQUEST, type Selection } from "./selection";
import { outermost, styles, tree } from "./tree";

/** As enum fact_value. The page gets those of estimates as what is left of the whole. */
export const Value = {
    bytes: 0,
    count: 1,
    samples: 2,
    ns: 3,
    cpuNs: 4,
    longest: 5,
    carried: 6,
    exactBytes: 7,
    exactSamples: 8,
    guessedBytes: 9,
    variance: 10,
};

/** As enum breakdown_rule. */
export const Rule = { sum: 0, level: 1, growth: 2, ofCalls: 3, ofRoutes: 4, ofWaits: 5 };

/** Where each of several lists begins, when they follow one another, and where the last ends. */
export function startsOf(lengths: ArrayLike<number>) {
    const starts = new Int32Array(lengths.length + 1);
    for (let at = 0; at < lengths.length; at++) starts[at + 1] = starts[at] + lengths[at];
    return starts;
}

export interface Placing {
    breakdown: Breakdown;
    table: string;
    sums: SumData[];
    /** For each site, its row from 1, or 0. */
    rows(): Int32Array;
}

export class Breakdown {
    readonly size: number;
    readonly placings: Placing[];

    constructor(readonly source: BreakdownData) {
        this.size = source.nodes[1];
        this.placings = source.placings.map(({ table, sums, rows }) => ({
            breakdown: this,
            table,
            sums,
            rows: once(() => unpack(rows, Int32Array)),
        }));
    }

    readonly labels = once(() => unpack(this.source.labels, Int32Array));
    readonly marks = once(() => unpack(this.source.marks, Int32Array));
    readonly nodes = once(() => startsOf(unpack(this.source.nodes, Int32Array)).subarray(1));

    /** For each site, where its cells begin. */
    readonly starts = once(() => startsOf(unpack(this.source.cells, Int32Array)));

    readonly steps = once(() => {
        const [steps, starts] = [unpack(this.source.steps, Int32Array), this.starts()];
        for (let site = 0; site < this.size; site++)
            for (let cell = starts[site] + 1; cell < starts[site + 1]; cell++)
                steps[cell] += steps[cell - 1];
        return steps;
    });

    /** For each cell. Null if they are all 0. */
    readonly cells = byKey((value: number) => {
        const place = this.source.values[value];
        return place && unpack(place, Float64Array);
    });

    /** For each node, the first site that is not before it. So a subtree's sites are a range. */
    readonly firstSites = once(() => {
        const [{ size }, nodes] = [tree(), this.nodes()];
        const first = new Int32Array(size + 1);
        for (let node = 0, site = 0; node <= size; node++) {
            while (site < this.size && nodes[site] < node) site++;
            first[node] = site;
        }
        return first;
    });

    routeOf(site: number) {
        return data.facts.labels[this.labels()[site]].route ?? NO_REQUEST;
    }

    readonly in = weakly((selection: Selection) => new Sums(this, selection));
}

const all = data.facts.breakdowns.map((source) => new Breakdown(source));

export function breakdownNamed(name: string, selection: Selection) {
    const named = all.filter(({ source }) => source.name === name);
    const wanted = named.find(({ source }) => source.isForRoutes === (selection.route !== null));
    return wanted ?? named.find(({ source }) => !source.isForRoutes);
}

export function sumsNamed(name: string, selection: Selection) {
    return breakdownNamed(name, selection)?.in(selection);
}

export function placingsIn(table: string, selection: Selection) {
    return all
        .filter((breakdown) => breakdown === breakdownNamed(breakdown.source.name, selection))
        .flatMap(({ placings }) => placings.filter((placing) => placing.table === table));
}

/** A breakdown within a selection, and with a `mask` only those of its sites. */
export class Sums {
    constructor(
        readonly breakdown: Breakdown,
        readonly selection: Selection,
        readonly mask?: Uint8Array,
    ) {}

    /** For each site, the cells that are selected: from the first up to the second. */
    readonly ranges = once(() => {
        const { breakdown, selection, mask } = this;
        const [starts, steps, labels] = [breakdown.starts(), breakdown.steps(), breakdown.labels()];
        const { dimensions, rule } = breakdown.source;
        const kept = selection.keptLabels(dimensions);
        const isTimed = dimensions & By.time;
        const from = isTimed && rule !== Rule.level ? selection.fromStep : 0;
        const to = isTimed ? selection.toStep : Infinity;
        const [begins, ends] = [new Int32Array(breakdown.size), new Int32Array(breakdown.size)];
        for (let site = 0; site < breakdown.size; site++) {
            if (!kept[labels[site]] || (mask && !mask[site])) continue;
            let begin = starts[site];
            let end = starts[site + 1];
            while (begin < end && steps[begin] < from) begin++;
            while (begin < end && steps[end - 1] >= to) end--;
            begins[site] = begin;
            ends[site] = end;
        }
        return [begins, ends];
    });

    /** For each site, before its rule is applied. */
    readonly raw = byKey((value: number) => {
        const { breakdown } = this;
        const [sums, cells] = [new Float64Array(breakdown.size), breakdown.cells(value)];
        const [begins, ends] = this.ranges();
        for (let site = 0; cells && site < sums.length; site++) {
            let sum = 0;
            for (let cell = begins[site]; cell < ends[site]; cell++)
                sum = value === Value.longest ? Math.max(sum, cells[cell]) : sum + cells[cell];
            sums[site] = sum;
        }
        const carried = value === Value.count && breakdown.cells(Value.carried);
        for (let site = 0; carried && site < sums.length; site++) {
            const cell = begins[site];
            if (cell < ends[site] && breakdown.steps()[cell] === this.selection.fromStep)
                sums[site] += carried[cell];
        }
        return sums;
    });

    /** For each site. */
    readonly of: (value: number) => Float64Array = byKey((value: number) => {
        const [raw, { rule }] = [this.raw(value), this.breakdown.source];
        if (rule === Rule.level || rule === Rule.growth) {
            const bytes = this.raw(Value.bytes);
            return raw.map((sum, site) => (bytes[site] > 0 ? Math.max(sum, 0) : 0));
        }
        if (rule === Rule.ofCalls && value === Value.count) {
            const marks = this.breakdown.marks();
            return raw.map((sum, site) => (marks[site] ? 0 : sum));
        }
        if (rule === Rule.ofRoutes && value === Value.ns) return scaledToLatency(this, raw);
        return rule === Rule.ofWaits && value === Value.ns ? fittedToWaits(this) : raw;
    });

    /** The sum of the sites before each, so that any range of them is one subtraction. */
    readonly running = byKey((value: number) => {
        const sums = this.of(value);
        const running = new Float64Array(sums.length + 1);
        for (let site = 0; site < sums.length; site++)
            running[site + 1] = running[site] + sums[site];
        return running;
    });

    total(value: number) {
        return this.running(value)[this.breakdown.size];
    }

    /** For each frame, of the stacks that have it. */
    readonly byFrame = byKey((value: number) => {
        const [{ size, frame, end }, isOutermost] = [tree(), outermost()];
        const [first, running] = [this.breakdown.firstSites(), this.running(value)];
        const totals = new Float64Array(styles.length);
        for (let node = 1; node < size; ) {
            const total = running[first[end[node]]] - running[first[node]];
            if (isOutermost[node]) totals[frame[node]] += total;
            node = total ? node + 1 : end[node];
        }
        return totals;
    });

    /** For each set of labels. */
    byLabels(value: number) {
        const [sums, labels] = [this.of(value), this.breakdown.labels()];
        const totals = new Float64Array(data.facts.labels.length);
        for (let site = 0; site < sums.length; site++) totals[labels[site]] += sums[site];
        return totals;
    }

    byRoute(value: number) {
        const totals = new Map<string, number>();
        this.byLabels(value).forEach((sum, labels) => {
            const route = data.facts.labels[labels].route ?? NO_REQUEST;
            totals.set(route, (totals.get(route) ?? 0) + sum);
        });
        return totals;
    }

    narrowedTo(mask: Uint8Array) {
        const both = this.mask?.map((isKept, site) => isKept & mask[site]) ?? mask;
        return new Sums(this.breakdown, this.selection, both);
    }
}

/** As route_scale_ns. Requests that are still in flight have time, and no latency yet. */
function scaledToLatency({ breakdown, selection }: Sums, raw: Float64Array) {
    const requests = sumsNamed("requests", selection);
    const [counts, latencies] = [requests?.byRoute(Value.count), requests?.byRoute(Value.ns)];
    const sampled = sumsNamed("request-time", selection)?.byRoute(Value.ns);
    return raw.map((ns, site) => {
        const route = breakdown.routeOf(site);
        const scale = (latencies?.get(route) ?? 0) / (sampled?.get(route) || 1);
        return counts?.get(route) ? Math.floor(ns * scale) : ns;
    });
}

/** As holder_rows_new. */
function fittedToWaits(sums: Sums) {
    const [marks, [begins, ends]] = [sums.breakdown.marks(), sums.ranges()];
    const ofAll = sums.breakdown.in(sums.selection.timeAlone()).raw(Value.ns);
    const byMark = new Map<number, number>();
    const add = (mark: number, ns: number) => byMark.set(mark, (byMark.get(mark) ?? 0) + ns);
    for (let site = 0; site < marks.length; site++) add(marks[site], ofAll[site]);

    const fitted = ofAll.map((ns, site) => {
        const [held, waited] = [byMark.get(marks[site]) ?? 0, byMark.get(marks[site] + 1)];
        if (marks[site] % 2) return 0;
        return waited !== undefined && held > waited ? Math.floor((ns * waited) / held) : ns;
    });
    for (let site = 0; site < marks.length; site++) add(marks[site] | 1, -fitted[site]);
    return fitted.map((ns, site) => {
        const mark = marks[site];
        const own = mark % 2 && ofAll[site] ? Math.max(byMark.get(mark) ?? 0, 0) : ns;
        if (mark % 2 && own) byMark.set(mark, 0);
        return begins[site] < ends[site] ? own : 0;
    });
}
