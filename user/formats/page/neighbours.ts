// Callers and callees. A pair counts once for each stack that has it, at any depth of a recursion.

import { type Sums, Value } from "./facts";
import { styles, tree } from "./tree";

export interface Neighbour {
    frame: number;
    value: number;
    /** Of its sites, as errors.ts takes them. */
    ranges: number[];
}

/** A count of calls is of the callee's alone, and so never counts twice. */
function forEachPair(
    sums: Sums,
    value: number,
    isOfCalls: boolean,
    keyOf: (caller: number, callee: number) => number,
    visit: (key: number, value: number, from: number, to: number) => void,
) {
    const { size, parent, frame, end } = tree();
    const [first, running] = [sums.breakdown.firstSites(), sums.running(value)];
    const coveredUntil = new Map<number, number>();
    for (let node = 1; node < size; ) {
        const from = first[node];
        if (running[first[end[node]]] === running[from]) {
            node = end[node];
            continue;
        }
        const key = keyOf(frame[parent[node]], frame[node]);
        if (key >= 0 && (isOfCalls || node >= (coveredUntil.get(key) ?? 0))) {
            const to = first[isOfCalls ? node + 1 : end[node]];
            coveredUntil.set(key, end[node]);
            if (running[to] > running[from]) visit(key, running[to] - running[from], from, to);
        }
        node++;
    }
}

function neighboursBy(
    sums: Sums,
    value: number,
    isOfCalls: boolean,
    keyOf: (caller: number, callee: number) => number,
) {
    const found = new Map<number, Neighbour>();
    forEachPair(sums, value, isOfCalls, keyOf, (frame, more, from, to) => {
        const neighbour = found.get(frame) ?? { frame, value: 0, ranges: [] };
        found.set(frame, neighbour);
        neighbour.value += more;
        neighbour.ranges.push(from, to);
    });
    return [...found.values()].sort((a, b) => b.value - a.value);
}

export function neighboursOf(sums: Sums, value: number, isOfCalls: boolean, frame: number) {
    const by = (keyOf: (caller: number, callee: number) => number) =>
        neighboursBy(sums, value, isOfCalls, keyOf);
    return {
        own: by((_, callee) => (callee === frame ? frame : -1)).at(0),
        callers: by((caller, callee) => (callee === frame && caller ? caller : -1)),
        callees: by((caller, callee) => (caller === frame ? callee : -1)),
    };
}

/** For every caller and callee of traced calls. */
export function pairsOfCalls(sums: Sums, value: number) {
    const keyOf = (caller: number, callee: number) => caller * styles.length + callee;
    const pairs = new Map<number, number>();
    forEachPair(sums, value, value === Value.count, keyOf, (key, more) =>
        pairs.set(key, (pairs.get(key) ?? 0) + more),
    );
    return (caller: number, callee: number) => pairs.get(keyOf(caller, callee)) ?? 0;
}
