// Narrows any table to a selection. Most are sums of facts or lists of events, and a few have
// figures that follow from others.

import { byKey, weakly } from "./cache";
import { data } from "./data";
import { sumsNamed, Value } from "./facts";
import { Figures } from "./figures";
import { pairsOfCalls } from "./neighbours";
import { deriveLatency, derivePerRequest, deriveRoutes } from "./routes";
import { By, type Selection } from "./selection";
import { type Table, tableNamed } from "./table";
import { frameOfText } from "./tree";

export const snapshots = tableNamed("snapshots");

function routesBeside({ selection }: Figures) {
    return figuresOf(tableNamed("requests") as Table, selection);
}

function deriveLifetimes(types: Figures) {
    const figure = (key: string, row: number) => types.values(key)[row];
    types.set("mean_age_ns", (row) =>
        Math.floor(figure("ages_ns", row) / Math.max(figure("freed_count", row), 1)),
    );
    for (const unit of ["bytes", "count"])
        types.set(`unfollowed_${unit}`, (row) => {
            const followed = ["gone", "live", "unjudged"].map((part) =>
                figure(`${part}_${unit}`, row),
            );
            return Math.max(
                followed.reduce((left, part) => left - part, figure(`allocated_${unit}`, row)),
                0,
            );
        });
}

/** The kernel counts idle time in coarse steps, so it can show less than the target alone ran. */
function deriveCores(cores: Figures) {
    const [busy, target, watched] = ["busy_ns", "target_ns", "watched_ns"].map((key) =>
        cores.values(key),
    );
    cores.set("busy_ns", (row) => Math.max(busy[row], target[row]));
    cores.set("idle_ns", (row) => Math.max(watched[row] - Math.max(busy[row], target[row]), 0));
}

function deriveCallers(pairs: Figures) {
    const sums = sumsNamed("calls", pairs.selection);
    if (!sums) return;
    const frameIn = (key: string, row: number) => frameOfText(pairs.table.values(key)[row], false);
    const columns = { count: Value.count, elapsed_ns: Value.ns, application_ns: Value.cpuNs };
    pairs.clear(sums.breakdown.source.dimensions);
    for (const [key, value] of Object.entries(columns)) {
        const figure = pairsOfCalls(sums, value);
        pairs.set(key, (row) => figure(frameIn("caller", row), frameIn("callee", row)));
    }
    pairs.keepRowsWith(Object.keys(columns));
}

function deriveProcesses(processes: Figures) {
    const { selection } = processes;
    processes.clear(By.process);
    for (const { processKey, breakdown, value } of data.facts.metrics) {
        const sums = processKey && sumsNamed(breakdown, selection);
        if (!sums) continue;
        const figures = processes.values(processKey);
        sums.byLabels(value).forEach((sum, labels) => {
            figures[data.facts.labels[labels].processRow] += sum;
        });
        processes.dimensions |= sums.breakdown.source.dimensions;
    }
}

/** From each process's first whole snapshot in the selection to its last. */
function deriveGrowth(growth: Figures) {
    if (!snapshots) return;
    const [types, { table }] = [snapshots.inner("types"), growth];
    const rowOf = new Map([...table.values("name")].map((name, row) => [name, row]));
    const whole = figuresOf(snapshots, growth.selection).rows.filter(
        (row) => !snapshots.values("partial")[row],
    );
    const lastOfEach = (rows: number[]) => [
        ...new Map(rows.map((row) => [snapshots.values("pid")[row], row])).values(),
    ];
    const ends = { old: lastOfEach(whole.toReversed()), new: lastOfEach(whole) };
    growth.clear(By.time | By.process);
    for (const unit of ["bytes", "count"]) {
        for (const [side, rows] of Object.entries(ends)) {
            const sums = growth.values(`${side}_${unit}`);
            for (const type of rows.flatMap((row) => snapshots.innerRows("types", row)))
                sums[rowOf.get(types.values("name")[type]) ?? -1] += types.values(unit)[type];
        }
        const [old, now] = [growth.values(`old_${unit}`), growth.values(`new_${unit}`)];
        growth.set(`delta_${unit}`, (row) => now[row] - old[row]);
    }
    growth.keepRowsWith(whole.length > ends.new.length ? ["old_count", "new_count"] : []);
    const changes = growth.values("delta_bytes");
    growth.rows.sort((a, b) => Math.abs(changes[b]) - Math.abs(changes[a]));
}

const derivations: Record<string, ((figures: Figures) => void) | undefined> = {
    requests: deriveRoutes,
    latency: (figures) => deriveLatency(figures, routesBeside(figures)),
    awaits: (figures) => derivePerRequest(figures, routesBeside(figures)),
    "request-lines": (figures) => derivePerRequest(figures, routesBeside(figures)),
    lifetime: deriveLifetimes,
    cores: deriveCores,
    callers: deriveCallers,
    processes: deriveProcesses,
    growth: deriveGrowth,
};

const figuresIn = weakly((selection: Selection) =>
    byKey((table: Table) => {
        const figures = new Figures(table, selection);
        if (!selection.dimensions || data.isDiff) return figures;
        if (!figures.addUpFacts()) figures.keepSelectedRows();
        derivations[table.name]?.(figures);
        return figures;
    }),
);

/** With nothing selected, they are the report's own. */
export function figuresOf(table: Table, selection: Selection): Figures {
    return figuresIn(selection)(table);
}
