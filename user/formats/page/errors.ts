// How far the sum of some sites may be off: the wider side of its 95% interval, as a part of it.
// These follow doubt.c.

import { byKey, once, weakly } from "./cache";
import { data, unpack } from "./data";
import { type Breakdown, Rule, type Sums, Value } from "./facts";

/** As enum breakdown_error, and enum unknown_part. */
const Kind = { none: 0, replicates: 1, ticks: 2, samples: 3 };
export const Unknown = { type: 1, stack: 2 };

export const NORMAL_QUANTILE = 1.96;
const STUDENT_QUANTILE = 2.145;
const REPLICATES = 14;
const DEVIATION_COARSENING = 2.02;
const STEPS_IN_AN_OCTAVE = 4;
const BLOCK = 16;

/** What a doubt has after its deviations. */
const [AMOUNT, BYTES, SAMPLES, GUESSED, VARIANCE, WIDTH] = [0, 1, 2, 3, 4, 5].map(
    (at) => REPLICATES + at,
);

/** Pairs: the first site of a range, and the one after its last. */
export type Ranges = ArrayLike<number>;

/** For the bytes or the count: where each cell's deviations are, and what one of those stands for. */
const deviationsOf = weakly((breakdown: Breakdown) =>
    byKey((value: number) => {
        const [source, amounts] = [breakdown.source.errors?.[value], breakdown.cells(value)];
        const units = unpack(source?.fineness ?? [0, 0], Float64Array);
        const starts = new Int32Array(units.length);
        const scales = Array.from(
            { length: 256 },
            (_, steps) => steps && 2 ** (-steps / STEPS_IN_AN_OCTAVE),
        );
        for (let cell = 0, next = 0; cell < units.length; cell++) {
            starts[cell] = next;
            if (units[cell]) next += REPLICATES;
            units[cell] =
                DEVIATION_COARSENING * Math.max(amounts?.[cell] ?? 0, 1) * scales[units[cell]];
        }
        return { starts, units, deviations: unpack(source?.deviations ?? [0, 0], Int8Array) };
    }),
);

/** Returns what adds some sites to a doubt. A count has the bytes' deviations too, in proportion. */
function adderOf(sums: Sums, value: number) {
    const [{ breakdown }, [begins, ends]] = [sums, sums.ranges()];
    const [amounts, bytes, exactBytes, samples, exactSamples, guessed, variance] = [
        value,
        Value.bytes,
        Value.exactBytes,
        Value.samples,
        Value.exactSamples,
        Value.guessedBytes,
        Value.variance,
    ].map(breakdown.cells);
    const { starts, units, deviations } = deviationsOf(breakdown)(Value.bytes);
    const own = value === Value.count ? deviationsOf(breakdown)(value) : null;
    return (doubt: Float64Array, from: number, to: number) => {
        if (!amounts || !bytes || !exactBytes || !exactSamples) return;
        for (let site = from; site < to; site++)
            for (let cell = begins[site]; cell < ends[site]; cell++) {
                const perByte = amounts[cell] / (bytes[cell] || 1);
                const unit = perByte * units[cell];
                for (let at = 0, start = starts[cell]; unit && at < REPLICATES; at++)
                    doubt[at] += unit * deviations[start + at];
                for (let at = 0; own?.units[cell] && at < REPLICATES; at++)
                    doubt[at] += own.units[cell] * own.deviations[own.starts[cell] + at];
                doubt[AMOUNT] += perByte * (bytes[cell] - exactBytes[cell]);
                doubt[BYTES] += bytes[cell] - exactBytes[cell];
                if (samples) doubt[SAMPLES] += samples[cell] - exactSamples[cell];
                if (guessed) doubt[GUESSED] += guessed[cell];
                if (variance) doubt[VARIANCE] += perByte * perByte * variance[cell];
            }
    };
}

/** Returns what adds a range of sites to a doubt. A long one goes by the running sums of blocks. */
const rangeAdders = weakly((sums: Sums) =>
    byKey((value: number) => {
        const addSites = adderOf(sums, value);
        const runningBlocks = once(() => {
            const blocks = Math.floor(sums.breakdown.size / BLOCK);
            const [running, doubt] = [
                new Float64Array((blocks + 1) * WIDTH),
                new Float64Array(WIDTH),
            ];
            for (let block = 1; block <= blocks; block++) {
                addSites(doubt, (block - 1) * BLOCK, block * BLOCK);
                running.set(doubt, block * WIDTH);
            }
            return running;
        });
        return (doubt: Float64Array, from: number, to: number) => {
            if (to - from < 2 * BLOCK) return addSites(doubt, from, to);
            const [first, last, running] = [
                Math.ceil(from / BLOCK),
                Math.floor(to / BLOCK),
                runningBlocks(),
            ];
            addSites(doubt, from, first * BLOCK);
            for (let at = 0; at < WIDTH; at++)
                doubt[at] += running[last * WIDTH + at] - running[first * WIDTH + at];
            addSites(doubt, last * BLOCK, to);
        };
    }),
);

/** As sites_remainders: of all that was allocated at the time, whatever else is selected. */
const remaindersOf = weakly((sums: Sums) => {
    const [all, exact] = [sums.raw(Value.bytes), sums.raw(Value.exactBytes)];
    const marks = sums.breakdown.marks();
    const shareOf = (unknown: number) => {
        let [known, rest] = [0, 0];
        for (let site = 0; site < marks.length; site++) {
            if (marks[site] & unknown) rest += all[site] - exact[site];
            else known += all[site] - exact[site];
        }
        return rest / Math.max(known, 1);
    };
    return {
        type: once(() => shareOf(Unknown.type)),
        stack: once(() => shareOf(Unknown.stack)),
        guessed: sums.total(Value.guessedBytes),
    };
});

/** The variance grows with the true figure, so few samples leave more room above than below. */
export function rangeOf(chance: number) {
    const shift = (chance * chance) / 2;
    const half = Math.hypot(chance, shift);
    return { below: half - shift, above: half + shift };
}

export function sumOf(running: Float64Array, ranges: Ranges) {
    let sum = 0;
    for (let at = 0; at < ranges.length; at += 2)
        sum += running[ranges[at + 1]] - running[ranges[at]];
    return sum;
}

/** Of the sum of several parts: each is some sites, and the share of them that counts. */
export function errorOfShares(
    sums: Sums,
    value: number,
    parts: [Ranges, number][],
    unknown: number,
) {
    if (!sums.breakdown.source.errors) return 0;
    const [addRange, doubt] = [rangeAdders(sums)(value), new Float64Array(WIDTH)];
    let figure = 0;
    for (const [ranges, share] of parts) {
        const own = new Float64Array(WIDTH);
        for (let at = 0; at < ranges.length; at += 2) addRange(own, ranges[at], ranges[at + 1]);
        for (let at = 0; at < WIDTH; at++)
            doubt[at] += own[at] * (at === SAMPLES ? 1 : at === VARIANCE ? share * share : share);
        figure += share * sumOf(sums.running(value), ranges);
    }
    const [amount, bytes, guessed] = [doubt[AMOUNT], doubt[BYTES], doubt[GUESSED]];
    if (bytes < 1 || amount <= 0 || figure < 0.5) return 0;

    const isByStack = unknown === Unknown.stack || (unknown && sums.selection.route !== null);
    const remainders = remaindersOf(sums.breakdown.in(sums.selection.timeAlone()));
    const replicated = Math.hypot(...doubt.subarray(0, REPLICATES)) / Math.sqrt(REPLICATES);
    const { below, above } = rangeOf(
        Math.hypot(
            (STUDENT_QUANTILE * replicated) / amount,
            (NORMAL_QUANTILE * Math.sqrt(Math.max(doubt[VARIANCE], 0))) / amount,
            isByStack ? NORMAL_QUANTILE / Math.max(doubt[SAMPLES], 1) : 0,
        ),
    );
    const lacking = isByStack ? remainders.stack() : unknown ? remainders.type() : 0;
    const isGuessed = isByStack && guessed >= 1;
    const [less, more] = isGuessed ? [guessed, Math.max(remainders.guessed - guessed, 0)] : [0, 0];
    const widest = Math.max(Math.min(below + less / bytes, 1), above + lacking + more / bytes);
    return Math.round(widest * amount) / figure;
}

/** Wilson's interval, out of one core's ticks, or if more were busy all that were sampled. */
function byTicks({ breakdown, selection }: Sums, count: number) {
    const sampled = breakdown.in(selection.timeAlone()).total(Value.count);
    const all = Math.max(sampled, Math.floor((selection.lengthNs / 1e9) * data.hz), count, 1);
    const [share, square] = [count / all, NORMAL_QUANTILE ** 2];
    const shrinking = all / (all + square);
    const shift = (square / 2 - square * share) * shrinking;
    const half = Math.sqrt(square * all * share * (1 - share) + square ** 2 / 4) * shrinking;
    return count && Math.round(half + Math.abs(shift)) / count;
}

/** As native.c. For what is alive it stands in for followed.c, and is mostly a little wider. */
function bySamples(sums: Sums, ranges: Ranges) {
    const [bytes, samples] = [Value.bytes, Value.samples].map(sums.of);
    const [marks, isAlive] = [sums.breakdown.marks(), sums.breakdown.source.rule === Rule.level];
    let variance = 0;
    for (let at = 0; at < ranges.length; at += 2)
        for (let site = ranges[at]; site < ranges[at + 1]; site++)
            if (isAlive ? marks[site] : samples[site])
                variance += bytes[site] ** 2 / Math.max(samples[site], 1);
    const chance =
        variance &&
        (NORMAL_QUANTILE * Math.sqrt(variance)) / sumOf(sums.running(Value.bytes), ranges);
    return isAlive ? rangeOf(chance).above : chance;
}

/** `unknown` is what a part of the bytes lacks, and might else have been among those sites. */
export function errorOf(sums: Sums, value: number, ranges: () => Ranges, unknown: number) {
    const kind = sums.breakdown.source.error;
    if (kind === Kind.replicates) return errorOfShares(sums, value, [[ranges(), 1]], unknown);
    if (kind === Kind.ticks) return byTicks(sums, sumOf(sums.running(Value.count), ranges()));
    return kind === Kind.samples ? bySamples(sums, ranges()) : 0;
}
