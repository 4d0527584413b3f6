// What the charts show: a value for each stretch of time, of all that is selected but for time.

import { type Bins, binsOfRounds, evenBins } from "./bins";
import { weakly } from "./cache";
import { data, type Metric } from "./data";
import { figuresOf } from "./derived";
import { breakdownNamed, Rule, type Sums, sumsNamed, Value } from "./facts";
import { By, hasTime, type Selection, selectedAtAnyTime } from "./selection";
import { type Table, tableNamed } from "./table";
import { humanBytes, humanCount, humanNumber, humanTime } from "./text";
import { frameName, tree } from "./tree";

const MAX_SERIES = 6;
const LEAST_TICKS = 10; // of one core in a bin

export interface Series {
    name: string;
    colour: string;
    values: Float64Array;
}

export interface Chart {
    id: string;
    title: string;
    /** Beside the overview. */
    views: (string | undefined)[];
    metric?: Metric;
    isRate?: boolean;
    bins: Bins;
    spell(value: number): string;
    /** They are stacked. */
    series(selection: Selection): Series[];
}

function one(name: string, colour: string, values: Float64Array): Series[] {
    return [{ name, colour, values }];
}

/** For each group of sites. */
function binned(
    sums: Sums | undefined,
    value: number,
    bins: Bins,
    groupOf: (site: number) => number,
    groups: number,
) {
    const all = Array.from({ length: groups }, () => new Float64Array(bins.count));
    const cells = sums?.breakdown.cells(value);
    if (!sums || !cells) return all;
    const [[begins, ends], steps] = [sums.ranges(), sums.breakdown.steps()];
    for (let site = 0; site < begins.length; site++) {
        if (begins[site] === ends[site]) continue;
        const values = all[groupOf(site)];
        for (let cell = begins[site]; cell < ends[site]; cell++) {
            const bin = bins.atStep(steps[cell]);
            values[bin] =
                value === Value.longest
                    ? Math.max(values[bin], cells[cell])
                    : values[bin] + cells[cell];
        }
    }
    return all;
}

const lastColours = new Map<string, number>();

/** As far as it can, a name keeps its colour from chart to chart and in any selection. */
function coloursOf(names: string[]) {
    const free = new Set(Array.from({ length: MAX_SERIES }, (_, at) => at));
    const kept = names.map((name) =>
        free.delete(lastColours.get(name) ?? -1) ? lastColours.get(name) : undefined,
    );
    return names.map((name, at) => {
        const colour = kept[at] ?? [...free][0];
        free.delete(colour);
        if (!lastColours.has(name)) lastColours.set(name, colour);
        return colour;
    });
}

/** The heaviest few keys each have a series, and the others share one. */
function stacked<Key>(
    sums: Sums | undefined,
    value: number,
    bins: Bins,
    keyOf: (sums: Sums) => (site: number) => Key,
    nameOf: (key: Key) => string,
): Series[] {
    if (!sums) return [];
    const [key, totals, bySite] = [keyOf(sums), new Map<Key, number>(), sums.raw(value)];
    for (let site = 0; site < bySite.length; site++)
        if (bySite[site]) totals.set(key(site), (totals.get(key(site)) ?? 0) + bySite[site]);
    const top = [...totals]
        .sort((a, b) => b[1] - a[1])
        .slice(0, MAX_SERIES)
        .map(([own]) => own);
    const groupOf = (site: number) => (top.indexOf(key(site)) + MAX_SERIES + 1) % (MAX_SERIES + 1);
    const colours = coloursOf(top.map(nameOf));
    return binned(sums, value, bins, groupOf, MAX_SERIES + 1)
        .map((values, at) => ({
            name: at < top.length ? nameOf(top[at]) : "others",
            colour: `--series-${colours[at] ?? MAX_SERIES}`,
            values,
        }))
        .filter(({ values }) => values.some(Boolean));
}

function perSecond(series: Series[], bins: Bins) {
    return series.map((own) => ({
        ...own,
        values: own.values.map((sum, bin) => sum / bins.seconds(bin) || 0),
    }));
}

function asLevels(series: Series[]) {
    for (const { values } of series)
        for (let bin = 1; bin < values.length; bin++) values[bin] += values[bin - 1];
    return series.map((own) => ({ ...own, values: own.values.map((level) => Math.max(level, 0)) }));
}

function leafOf({ breakdown }: Sums) {
    const [{ frame }, nodes] = [tree(), breakdown.nodes()];
    return (site: number) => frame[nodes[site]];
}

function chartOfMetric(metric: Metric): Chart[] {
    const source = breakdownNamed(metric.breakdown, selectedAtAnyTime())?.source;
    if (!source || !(source.dimensions & By.time) || source.rule >= Rule.ofRoutes) return [];
    const isLevel = source.rule === Rule.level || source.rule === Rule.growth;
    const bins = source.errors
        ? binsOfRounds()
        : evenBins(metric.isClocked ? (LEAST_TICKS * 1e9) / data.hz : 0);
    const rate = (value: number) => {
        if (metric.isClocked) return `${(value / data.hz).toFixed(2)} cores`;
        return metric.unit === "ns"
            ? `${(value / 1e9).toFixed(2)} threads`
            : `${humanNumber(metric.unit, value)}/s`;
    };
    const series = (selection: Selection) => {
        const sums = sumsNamed(metric.breakdown, selection);
        const amounts = metric.origin
            ? stacked(sums, metric.value, bins, leafOf, frameName)
            : one("", "--accent", binned(sums, metric.value, bins, () => 0, 1)[0]);
        return isLevel ? asLevels(amounts) : perSecond(amounts, bins);
    };
    const view = tableNamed(metric.table)?.source.view;
    return [
        {
            id: metric.name,
            title: metric.title,
            views: source.dimensions & By.window ? [view, "Windows", "GC"] : [view],
            metric,
            isRate: !isLevel,
            bins,
            spell: isLevel ? humanBytes : rate,
            series,
        },
    ];
}

function chartsOfRequests(): Chart[] {
    const [views, bins] = [[tableNamed("requests")?.source.view], evenBins(data.lengthNs / 64)];
    const sumsOf = (selection: Selection) => sumsNamed("requests", selection);
    const routeOf = (sums: Sums) => (site: number) => sums.breakdown.routeOf(site);
    const rounds = sumsNamed("guesses", selectedAtAnyTime()) ? binsOfRounds() : bins;
    if (!sumsOf(selectedAtAnyTime())) return [];
    return [
        {
            id: "requests",
            title: "Requests",
            views,
            bins: rounds,
            spell: (value) => `${humanCount(value)}/s`,
            series: (selection) =>
                perSecond(stacked(sumsOf(selection), Value.count, rounds, routeOf, String), rounds),
        },
        {
            id: "latency",
            title: "Longest request",
            views,
            bins,
            spell: humanTime,
            series: (selection) =>
                one(
                    "",
                    "--series-3",
                    binned(sumsOf(selection), Value.longest, bins, () => 0, 1)[0],
                ),
        },
    ];
}

/** Without --gc there is no table of pauses. */
export const pauses = tableNamed("pauses") ?? tableNamed("gc");

function chartOfPauses(table: Table): Chart {
    const bins = evenBins();
    const series = (selection: Selection) => {
        const values = new Float64Array(bins.count);
        for (const row of figuresOf(table, selection).rows) {
            const bin = bins.at(table.values("start_ns")[row]);
            values[bin] = Math.max(values[bin], table.values("pause_ns")[row]);
        }
        return one("", "--bad", values);
    };
    return {
        id: "pauses",
        title: "Longest GC pause",
        views: [table.source.view],
        bins,
        spell: humanTime,
        series,
    };
}

type Level = [name: string, colour: string, value: (cell: (key: string) => number) => number];

/** Several processes are added up. Of a bin's readings, the one with the most of `peak` counts, and
 * it holds until that process's next. */
function chartOfReadings(
    table: Table,
    id: string,
    title: string,
    peak: string,
    levels: Level[],
): Chart {
    const bins = evenBins();
    const series = (selection: Selection) => {
        const readings = new Map<number, number[]>();
        const peaks = table.values(peak);
        for (const row of figuresOf(table, selection).rows) {
            const [pid, bin] = [table.values("pid")[row], bins.at(table.values("time_ns")[row])];
            const rows = readings.get(pid) ?? [];
            if (peaks[row] >= (peaks[rows[bin]] ?? 0)) rows[bin] = row;
            readings.set(pid, rows);
        }
        return levels.map(([name, colour, value]) => {
            const values = new Float64Array(bins.count);
            for (const rows of readings.values()) {
                const lastBin = bins.at(bins.startNs(rows.length) + 1e9);
                for (let bin = 0, row = -1; bin <= lastBin; bin++) {
                    row = rows[bin] ?? row;
                    if (row >= 0) values[bin] += value((key) => table.values(key)[row]);
                }
            }
            return { name, colour, values };
        });
    };
    const spell = table.column(peak)?.unit === "bytes" ? humanBytes : humanCount;
    const views = [table.source.view, spell === humanBytes ? "Heap" : "Requests"];
    return { id, title, views, bins, spell, series };
}

function chartsOfTables() {
    const [pool, memory] = [tableNamed("thread_pool"), tableNamed("memory")];
    const parts = ["managed", "native", "code", "loader", "stack", "file"].map(
        (part, at): Level => [
            memory?.column(`${part}_bytes`)?.label ?? "",
            `--series-${at}`,
            (cell) => cell(`${part}_bytes`),
        ],
    );
    const workers: Level[] = [
        ["blocked", "--bad", (cell) => cell("blocked")],
        ["running", "--series-2", (cell) => cell("working") - cell("blocked")],
        ["idle", "--series-6", (cell) => cell("threads") - cell("working")],
    ];
    const queue: Level[] = [["", "--series-1", (cell) => cell("queued")]];
    return [
        pauses && chartOfPauses(pauses),
        pool && chartOfReadings(pool, "pool", "Thread pool", "queued", workers),
        pool && chartOfReadings(pool, "queue", "Queued work items", "queued", queue),
        memory && chartOfReadings(memory, "memory", "Resident memory", "rss_bytes", parts),
    ].flatMap((chart) => chart ?? []);
}

export const charts: Chart[] = (
    hasTime
        ? [...data.facts.metrics.flatMap(chartOfMetric), ...chartsOfRequests(), ...chartsOfTables()]
        : []
).map((chart) => ({ ...chart, series: weakly(chart.series) }));

/** Of metrics with the same stacks, the default one or else the first. */
export const mainCharts = charts.filter(({ metric }) => {
    const alike = data.facts.metrics.filter(({ breakdown }) => breakdown === metric?.breakdown);
    return metric === (alike.find(({ name }) => name === data.metric) ?? alike.at(0));
});

/** The sum of its series in each bin. */
export function heightsOf(chart: Chart, selection: Selection) {
    const series = chart.series(selection);
    return Array.from({ length: chart.bins.count }, (_, bin) =>
        series.reduce((sum, { values }) => sum + values[bin], 0),
    );
}
