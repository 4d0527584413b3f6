// Where a table's cell leads.

import { type ColumnData, data } from "./data";
import type { Content } from "./dom";
import { breakdownNamed } from "./facts";
import { exactly } from "./matcher";
import { hasTime, selected, selecting } from "./selection";
import { type Changes, state } from "./state";
import { type Table, tableNamed } from "./table";
import { frameOfText } from "./tree";

export const OVERVIEW = "Overview";
export const STACKS = "Stacks";

/** All that narrows the view of stacks, beside the selection. */
export const WHOLE_STACKS: Changes = {
    row: null,
    zoom: null,
    zoomReversed: null,
    node: null,
    frame: null,
    search: null,
    reversed: null,
};

export interface Lead {
    title: string;
    changes: Changes;
}

/** A sentence of the overview. */
export interface Finding {
    /** 1 where it begins to matter. */
    score: number;
    sentence(): Content[];
    lead: Lead;
}

export function toView(view: string, at: string | null = null): Changes {
    return { view: view === OVERVIEW ? null : view, at, mark: null };
}

export function toTable(table: Table, filter: string | null = null): Changes {
    return {
        ...toView(table.source.view ?? OVERVIEW, table.name),
        [`filter.${table.name}`]: filter,
    };
}

export function toRow(table: Table, row: number): Changes {
    return { ...toTable(table), mark: `${table.name}:${row}`, [`source.${table.name}`]: null };
}

/** The table and the row that the URL has under that key. */
export function rowIn(key: string) {
    const [, name, row] = /^(.*):(\d+)$/.exec(state(key) ?? "") ?? [];
    return { name, row: Number(row) };
}

/** In the metric that is shown now, if it has the same stacks. */
function toStacks(table: Table, column: ColumnData, row: number): Lead | null {
    const { metrics } = data.facts;
    const own = metrics.find(({ name }) => name === table.source.metric);
    const frame = frameOfText(table.values(column.key)[row], column.unit === "type");
    if (!own || !frame || !breakdownNamed(own.breakdown, selected())) return null;
    const shown = metrics.find(({ name }) => name === (state("metric") ?? data.metric));
    const metric = (shown?.breakdown === own.breakdown ? shown : own).name;
    const isOfMethods = table.source.columns.every(
        ({ unit }) => unit !== "type" && unit !== "line" && unit !== "stack",
    );
    const part = isOfMethods ? null : `${table.name}:${row}`;
    return {
        title: "Its stacks, callers and callees",
        changes: { ...toView(STACKS), ...WHOLE_STACKS, metric, frame, row: part },
    };
}

/** The GC that began in a pause, or else the one in the background that it was a part of. */
export function toCause(pid: number, startNs: number, lengthNs: number): Lead | null {
    const gcs = tableNamed("gc");
    if (!gcs) return null;
    const [starts, pids] = [gcs.values("start_ns"), gcs.values("pid")];
    const row = starts.findLastIndex(
        (ns, at) =>
            pids[at] === pid &&
            ns <= startNs + lengthNs &&
            (ns >= startNs || gcs.text("kind", at) === "background"),
    );
    return row < 0 ? null : { title: "What set it off", changes: toRow(gcs, row) };
}

function fromMoment(table: Table, column: ColumnData, row: number): Lead | null {
    const [times, pids] = [table.values(column.key), table.values("pid")];
    const sites = tableNamed("sites");
    if (table.name === "pauses")
        return toCause(pids[row], times[row], table.values("pause_ns")[row]);
    if (table.name === "snapshots")
        return { title: "This snapshot", changes: { snapshot: row, at: "retainers" } };
    if (table.name === "gc" && sites && hasTime) {
        const before = row ? pids.lastIndexOf(pids[row], row - 1) : -1;
        return {
            title: "What was allocated since the GC before",
            changes: { ...toTable(sites), ...selecting(times[before] ?? 0, times[row]) },
        };
    }
    const lengthNs = table.values("duration_ns")[row];
    return lengthNs && hasTime
        ? {
              title: "All that happened meanwhile",
              changes: { ...toView(OVERVIEW), ...selecting(times[row], times[row] + lengthNs) },
          }
        : null;
}

function toStacksOf(dimension: "route" | "window", value: string): Lead | null {
    if (!value || !data.facts.labels.some((labels) => labels[dimension] !== undefined)) return null;
    return {
        title: "Its flame graph",
        changes: { ...toView(STACKS), ...WHOLE_STACKS, [dimension]: value },
    };
}

export function leadOf(table: Table, column: ColumnData, row: number): Lead | null {
    const { key, unit, leadsTo } = column;
    const [value, text] = [table.values(key)[row], table.text(key, row)];
    const target = tableNamed(leadsTo);
    if (data.isDiff) {
        const frame = frameOfText(value, true) || frameOfText(value, false);
        const metric = data.facts.metrics.find(({ name }) => name === table.source.metric)?.name;
        return frame && metric && unit === "text"
            ? {
                  title: "Its stacks",
                  changes: { ...toView(STACKS), ...WHOLE_STACKS, metric, frame },
              }
            : null;
    }
    if (leadsTo === "paths")
        return { title: "What keeps it alive", changes: { type: text, at: "paths" } };
    if (target) return { title: target.source.title, changes: toTable(target, exactly(text)) };
    if (unit === "method" || unit === "type") return toStacks(table, column, row);
    if (unit === "moment") return fromMoment(table, column, row);
    if (key === "route") return text === "[unknown]" ? null : toStacksOf("route", text);
    if (key === "id") return toStacksOf("window", text);
    if (key === "tid" || key === "waker_tid")
        return { title: "Select this thread", changes: { thread: value } };
    return key === "pid" ? { title: "Select this process", changes: { process: value } } : null;
}
