// The stacks that the URL asks for: of a metric, within the selection, a table's row and the zoom.

import { Branch, isHidden } from "./branches";
import { latest } from "./cache";
import { data, type Metric } from "./data";
import { type Content, errorMark } from "./dom";
import { breakdownNamed, placingsIn, type Sums, sumsNamed, Value } from "./facts";
import { rowIn } from "./links";
import { matcherOf } from "./matcher";
import { type Selection, selected, selectedAtAnyTime } from "./selection";
import { type Changes, state } from "./state";
import { humanCount, humanNumber, percentOf } from "./text";
import { frameName, styles, tree } from "./tree";

export const metrics = data.facts.metrics.filter(
    ({ breakdown, value }) => breakdownNamed(breakdown, selectedAtAnyTime())?.source.values[value],
);

export function shownMetric() {
    const named = (wanted: string | null) => metrics.find(({ name }) => name === wanted);
    return named(state("metric")) ?? named(data.metric) ?? metrics[0];
}

export function isOfCalls({ isTraced, value }: Metric) {
    return isTraced && value === Value.count;
}

export function pathText(path: number[]) {
    return path.join(".") || null;
}

function pathIn(text: string | null) {
    return text ? text.split(".").map(Number) : [];
}

function zoomKey(isReversed: boolean) {
    return isReversed ? "zoomReversed" : "zoom";
}

/** A row counts only in a metric that has its stacks. */
const sumsOf = latest(
    (selection: Selection, metric: Metric, table: string | undefined, row: number) => {
        const all = sumsNamed(metric.breakdown, selection) as Sums;
        const placings = placingsIn(table ?? "", selection).filter(({ breakdown, sums }) =>
            sums.length
                ? breakdown === all.breakdown
                : breakdown.source.values[metric.value] && metric.origin,
        );
        if (!placings.length) return { sums: all, all, isOfRow: false };
        const { breakdown } = placings[0];
        const mask = new Uint8Array(breakdown.size);
        for (const rows of placings.map((placing) => placing.rows()))
            for (let site = 0; site < mask.length; site++)
                mask[site] |= Number(rows[site] === row + 1);
        return { sums: breakdown.in(selection).narrowedTo(mask), all, isOfRow: true };
    },
);

/** A zoom in the other direction still says which stacks are shown. */
const rootOf = latest(
    (
        sums: Sums,
        metric: Metric,
        isReversed: boolean,
        isFolded: boolean,
        otherZoom: string | null,
    ) => {
        const other = Branch.root({ sums, metric, isReversed: !isReversed, isFolded }).follow(
            pathIn(otherZoom),
        );
        return { other, root: Branch.root({ sums: other.sums(), metric, isReversed, isFolded }) };
    },
);

export type Stacks = ReturnType<typeof shownStacks>;

export function shownStacks() {
    const [metric, { name, row }] = [shownMetric(), rowIn("row")];
    const [isReversed, isFolded] = [state("reversed") !== null, state("folded") !== null];
    const { sums, all, isOfRow } = sumsOf(selected(), metric, name, row || 0);
    const { root, other } = rootOf(sums, metric, isReversed, isFolded, state(zoomKey(!isReversed)));
    const zoomed = root.follow(pathIn(state(zoomKey(isReversed))));
    const picked = state("node") === null ? zoomed : root.follow(pathIn(state("node")));
    const frame = Number(state("frame") ?? picked.frame);
    return {
        metric,
        isOfRow,
        root,
        zoomed,
        /** What is zoomed in the other direction. */
        other,
        picked,
        /** The one whose callers and callees are shown, or 0. */
        frame: frame in styles ? frame : 0,
        /** Of the selection. */
        whole: all.total(metric.value),
    };
}

export function picking(branch: Branch): Changes {
    return { node: pathText(branch.path) ?? "", frame: null };
}

export function zooming(branch: Branch): Changes {
    return { [zoomKey(branch.outlook.isReversed)]: pathText(branch.path), node: null, frame: null };
}

export function folding({ zoomed, other }: Stacks): Changes {
    const { isFolded, isReversed } = zoomed.outlook;
    return {
        folded: isFolded ? null : "",
        [zoomKey(isReversed)]: pathText(zoomed.pathWhen(!isFolded)),
        [zoomKey(!isReversed)]: pathText(other.pathWhen(!isFolded)),
        node: null,
    };
}

/** "1.20 MiB (1,258,291 bytes) ±3.0%, 40.0%". */
export function described(
    { unit }: Metric,
    value: number,
    error: number,
    whole: number,
): Content[] {
    const exact = `${humanCount(value)} ${value === 1 && unit !== "ns" ? unit.replace(/s$/, "") : unit}`;
    const amount =
        unit === "bytes" || unit === "ns" ? `${humanNumber(unit, value)} (${exact})` : exact;
    return [amount, ...errorMark(error), `, ${percentOf(value, whole)}`];
}

export const matchingFrames = latest((query: string) => {
    const isMatch = matcherOf(query);
    return styles.map((_, frame) => Number(query !== "" && frame > 0 && isMatch(frameName(frame))));
});

/** The sites of a branch whose stacks show one of those frames. */
export const matchedIn = latest((branch: Branch, frames: Int8Array) => {
    const sums = branch.sums();
    const [{ size, frame, end }, first] = [tree(), sums.breakdown.firstSites()];
    const ranges = [];
    for (let node = 1; node < size; ) {
        const isMatch = frames[frame[node]] && !isHidden(branch.outlook, node);
        if (isMatch) ranges.push(first[node], first[end[node]]);
        node = isMatch ? end[node] : node + 1;
    }
    return { sums, ranges };
});
