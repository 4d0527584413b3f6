// The stretches of time that a chart has a value for. Each is a number of whole steps.

import { data } from "./data";
import { endNs, stepNs, timeOfStep } from "./selection";

const MAX_BINS = 256;
const LEAST_ROUND_NS = 0.5e9;

export class Bins {
    readonly count: number;
    private readonly ofStep: Int32Array;

    /** `edges` are the steps at which they begin, and the one after the last.
     * `lengthsNs` is the time that each one's amounts stand for, if that is not its own. */
    constructor(
        readonly edges: number[],
        private readonly lengthsNs?: number[],
    ) {
        this.count = edges.length - 1;
        this.ofStep = new Int32Array(edges[this.count]);
        for (let bin = 0; bin < this.count; bin++)
            this.ofStep.fill(bin, edges[bin], edges[bin + 1]);
    }

    atStep(step: number) {
        return step < this.ofStep.length ? this.ofStep[Math.max(step, 0)] : this.count - 1;
    }

    at(ns: number) {
        return this.atStep(Math.floor((ns - data.startNs) / stepNs));
    }

    startNs(bin: number) {
        return Math.min(timeOfStep(this.edges[bin]), endNs);
    }

    seconds(bin: number) {
        return (this.lengthsNs?.[bin] ?? this.startNs(bin + 1) - this.startNs(bin)) / 1e9;
    }
}

const stepCount = Math.min(Math.ceil(data.lengthNs / stepNs), data.facts.steps);

/** A last one that has only just begun joins the one before. */
export function evenBins(leastNs = 0) {
    const least = Math.max(stepCount / MAX_BINS, leastNs / stepNs, 1);
    const width = 2 ** Math.ceil(Math.log2(least));
    const count = Math.max(1, Math.round(stepCount / width));
    return new Bins([...Array.from({ length: count }, (_, bin) => bin * width), stepCount]);
}

/** An estimate stands for a whole round, and has the time of its last sample. */
export function binsOfRounds() {
    const [edges, lengthsNs] = [[0], [] as number[]];
    const leastNs = Math.max(LEAST_ROUND_NS, data.lengthNs / MAX_BINS);
    let lastNs = 0;
    for (const ns of data.facts.roundEndsNs) {
        const edge = Math.floor(ns / stepNs) + 1;
        if (ns - lastNs < leastNs || data.lengthNs - ns < leastNs / 2 || edge >= stepCount)
            continue;
        edges.push(edge);
        lengthsNs.push(ns - lastNs);
        lastNs = ns;
    }
    return new Bins([...edges, stepCount], [...lengthsNs, data.lengthNs - lastNs]);
}
