// The tables of routes within a selection. These follow route_rows.c.

import { data } from "./data";
import { errorOfShares, NORMAL_QUANTILE, rangeOf, Unknown } from "./errors";
import { type Sums, sumsNamed, Value } from "./facts";
import { type Figures, UNKNOWN } from "./figures";
import { By, NO_REQUEST } from "./selection";
import type { Table } from "./table";

const BEFORE_ROUTING = "[before routing]";
const GUESS_GROUPS = 32;

/** As enum request_part. */
const PARTS = ["unknown", "running", "gc", "lock", "blocked", "queued", "awaiting"];

function perRequest(sum: number, count: number) {
    return count ? Math.floor((sum + Math.floor(count / 2)) / count) : 0;
}

function rowsByRoute(table: Table) {
    const rows = new Map<string, number>();
    for (let row = 0; row < table.size; row++) rows.set(table.text("route", row), row);
    return rows;
}

function forEachSite(
    routes: Figures,
    sums: Sums | undefined,
    visit: (row: number, site: number, sums: Sums) => void,
) {
    const rows = rowsByRoute(routes.table);
    for (let site = 0; sums && site < sums.breakdown.size; site++) {
        const row = rows.get(sums.breakdown.routeOf(site));
        if (row !== undefined) visit(row, site, sums);
    }
}

/** Each site is a class of latencies, and a percentile is the mean of its class. */
function addPercentiles(routes: Figures) {
    const classes: [meanNs: number, count: number][][] = [];
    forEachSite(routes, sumsNamed("requests", routes.selection), (row, site, sums) => {
        const count = sums.of(Value.count)[site];
        classes[row] ??= [];
        if (count) classes[row].push([Math.floor(sums.of(Value.ns)[site] / count), count]);
    });
    for (const rank of [50, 99])
        routes.set(`p${rank}_ns`, (row) => {
            const all = routes.values("count")[row];
            let left = all - Math.floor((all * (100 - rank)) / 100);
            for (const [meanNs, count] of classes[row]?.sort(([a], [b]) => a - b) ?? []) {
                left -= count;
                if (left <= 0) return meanNs;
            }
            return 0;
        });
}

/** Each request runs the same code before it has a route, and so gets an equal part of that. */
function shareCostsBeforeRouting(routes: Figures) {
    const early = rowsByRoute(routes.table).get(BEFORE_ROUTING);
    const all = sumsNamed("requests", routes.selection.timeAlone())?.total(Value.count);
    if (early === undefined || !all) return;
    for (const key of ["alloc_bytes", "alloc_count"]) {
        const [values, counts] = [routes.values(key), routes.values("count")];
        const shared = values[early];
        for (let row = 0, before = 0; row < values.length; before += counts[row++]) {
            const [from, to] = [before, before + counts[row]].map((n) =>
                Math.floor((shared * n) / all),
            );
            values[row] += to - from;
            values[early] -= to - from;
        }
        const source = routes.sourceOf(key);
        const shareOf = (row: number) =>
            row === early ? 1 - routes.total("count") / all : counts[row] / all;
        routes.setError(key, (row) => {
            if (!source) return 0;
            const { sums, value, rangesOf } = source;
            const [own, lacks] = [
                row === early ? [] : [row],
                routes.table.text("route", row) === UNKNOWN ? 0 : Unknown.stack,
            ];
            return errorOfShares(
                sums,
                value,
                [
                    [rangesOf(own), 1],
                    [rangesOf([early]), shareOf(row)],
                ],
                lacks,
            );
        });
    }
}

function divideTime(routes: Figures) {
    const [sampled, samples] = [routes.values("sampled_ns"), routes.values("time_samples")];
    forEachSite(routes, sumsNamed("request-time", routes.selection), (row, site, sums) => {
        const ns = sums.of(Value.ns)[site];
        routes.values(`${PARTS[sums.breakdown.marks()[site]]}_part`)[row] += ns;
        sampled[row] += ns;
        samples[row] += sums.of(Value.count)[site];
    });
    const [counts, latencies] = [routes.values("count"), routes.values("total_ns")];
    routes.set("total_ns", (row) => (counts[row] ? latencies[row] : sampled[row]));
    for (const part of PARTS) {
        const [own, totals] = [routes.values(`${part}_part`), routes.values("total_ns")];
        routes.set(`${part}_part`, (row) =>
            sampled[row]
                ? (own[row] * totals[row]) / sampled[row]
                : part === "unknown"
                  ? totals[row]
                  : 0,
        );
    }
}

function noGuesses() {
    return { groups: new Float64Array(GUESS_GROUPS), count: 0, seen: 0, variance: 0 };
}

/** The part of the counts that is estimated: of each row, and of all. */
function guessesOf(routes: Figures, sums: Sums | undefined) {
    const [each, all] = [Array.from({ length: routes.table.size }, noGuesses), noGuesses()];
    forEachSite(routes, sums, (row, site, own) => {
        for (const guesses of [each[row], all]) {
            guesses.groups[own.breakdown.marks()[site]] += own.of(Value.count)[site];
            guesses.count += own.of(Value.count)[site];
            guesses.seen += own.of(Value.samples)[site];
            guesses.variance += own.of(Value.variance)[site];
        }
    });
    return { each, all };
}

/** As bound_count: how far below and above each count the true one may be, as parts of it. */
function countRanges(routes: Figures) {
    const { each } = guessesOf(routes, sumsNamed("guesses", routes.selection));
    const { all } = guessesOf(routes, sumsNamed("guesses", routes.selection.timeAlone()));
    const groups = all.groups.filter(Boolean).length;
    const unseen = Math.max(1 - all.seen / Math.max(all.count, 1), 0);
    return each.map((own, row) => {
        const [count, seen] = [routes.values("count")[row] || 1, routes.values("seen")[row]];
        const share = own.count / Math.max(all.count, 1);
        const squares = Math.hypot(...own.groups.map((n, at) => n - share * all.groups[at])) ** 2;
        const ofBursts = (unseen * squares * groups) / Math.max(groups - 1, 1);
        const ofChance =
            (1 - share) ** 2 * own.variance + share ** 2 * Math.max(all.variance - own.variance, 0);
        const range = rangeOf((NORMAL_QUANTILE * Math.sqrt(Math.max(ofBursts, ofChance))) / count);
        const mayHide = seen && all.seen && count - own.count <= seen - own.seen;
        const hidden = mayHide ? (3 * (all.count / all.seen - 1)) / count : 0;
        return { below: range.below, above: Math.max(range.above, hidden) };
    });
}

export function deriveRoutes(routes: Figures) {
    addPercentiles(routes);
    shareCostsBeforeRouting(routes);
    divideTime(routes);

    const [counts, ranges] = [routes.values("count"), countRanges(routes)];
    const cpuNs =
        routes.table.column("cpu_samples")?.label && sumsNamed("cpu", routes.selection)
            ? routes.values("cpu_samples").map((samples) => samples * Math.floor(1e9 / data.hz))
            : routes.values("running_part");
    routes.set("cpu_ns_per_request", (row) => perRequest(cpuNs[row], counts[row]));
    routes.setError("count", (row) => (counts[row] ? ranges[row].above : 0));
    for (const [each, sum] of [
        ["bytes_per_request", "alloc_bytes"],
        ["objects_per_request", "alloc_count"],
    ]) {
        const sums = routes.values(sum);
        routes.set(each, (row) => perRequest(sums[row], counts[row]));
        routes.setError(each, (row) => {
            const least = Math.max(1 - ranges[row].below, 1 / counts[row]);
            return counts[row] && Math.hypot(routes.error(sum, row), 1 / least - 1);
        });
    }
    routes.keepRowsWith(["seen", "total_ns", "alloc_bytes", "cpu_samples"]);
    const isRoute = (row: number) =>
        ![NO_REQUEST, UNKNOWN].includes(routes.table.text("route", row));
    if (!routes.rows.some(isRoute)) routes.rows = [];
}

/** A figure of the route of one of the table's rows. */
function ofRoute(figures: Figures, routes: Figures) {
    const rows = rowsByRoute(routes.table);
    return (key: string, row: number) =>
        routes.values(key)[rows.get(figures.table.text("route", row)) ?? -1] ?? 0;
}

export function deriveLatency(latency: Figures, routes: Figures) {
    const figure = ofRoute(latency, routes);
    const each = (key: string) => (row: number) =>
        perRequest(figure(key, row), figure("count", row));
    latency.clear(By.time | By.process | By.route);
    latency.set("mean_ns", each("total_ns"));
    latency.set("samples", (row) => figure("time_samples", row));
    latency.set("seen", (row) => figure("seen", row));
    for (const part of PARTS) latency.set(`${part}_ns`, each(`${part}_part`));
    latency.keepRowsWith(["seen", "samples"]);
}

export function derivePerRequest(lines: Figures, routes: Figures) {
    const [figure, times] = [ofRoute(lines, routes), lines.values(lines.table.source.weight ?? "")];
    lines.set("ns_per_request", (row) => perRequest(times[row], figure("count", row)));
}
