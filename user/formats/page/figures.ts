// A table within a selection: its rows, their figures and their errors.

import { byKey, once, weakly } from "./cache";
import { errorOf, type Ranges, Unknown } from "./errors";
import { type Placing, placingsIn, startsOf, Value } from "./facts";
import { By, type Selection } from "./selection";
import { isFigure, rangeFrom, type Table } from "./table";
import { frameOfText, outermost, styles, tree } from "./tree";

export const UNKNOWN = "[unknown]";

/** The sites of each row, from 1. */
const sitesByRow = weakly((placing: Placing) => groupsOf(placing.rows(), () => true));

/** The outermost nodes of each frame. */
const nodesByFrame = once(() => {
    const isOutermost = outermost();
    return groupsOf(tree().frame, (node) => isOutermost[node] > 0, styles.length);
});

/** Finds the indexes at which each number is. */
function groupsOf(numbers: Int32Array, counts: (index: number) => boolean, size?: number) {
    const lengths = new Int32Array(size ?? numbers.reduce((a, b) => Math.max(a, b), 0) + 1);
    for (let at = 0; at < numbers.length; at++) if (counts(at)) lengths[numbers[at]]++;
    const starts = startsOf(lengths);
    const [next, indexes] = [starts.slice(), new Int32Array(starts[lengths.length])];
    for (let at = 0; at < numbers.length; at++) if (counts(at)) indexes[next[numbers[at]]++] = at;
    return (number: number) => indexes.subarray(starts[number] ?? 0, starts[number + 1] ?? 0);
}

function rangesOfRows(placing: Placing, rows: number[]): Ranges {
    const groups = rows.map((row) => sitesByRow(placing)(row + 1));
    const ranges = new Int32Array(groups.reduce((count, { length }) => count + 2 * length, 0));
    let next = 0;
    for (const sites of groups)
        for (let at = 0; at < 2 * sites.length; at++) ranges[next++] = sites[at >> 1] + (at & 1);
    return ranges;
}

function rangesOfFrame({ breakdown }: Placing, frame: number): Ranges {
    const [nodes, first, { end }] = [nodesByFrame()(frame), breakdown.firstSites(), tree()];
    const ranges = new Int32Array(2 * nodes.length);
    for (let at = 0; at < ranges.length; at++)
        ranges[at] = first[at & 1 ? end[nodes[at >> 1]] : nodes[at >> 1]];
    return ranges;
}

/** What the first selection in a table would have to work out, apart from its own sums. */
export function prepareFor(table: Table, selection: Selection) {
    for (const placing of placingsIn(table.name, selection)) {
        sitesByRow(placing);
        for (const { value, isTotal } of placing.sums) {
            placing.breakdown.cells(value);
            if (isTotal) rangesOfFrame(placing, 0);
        }
    }
}

export class Figures {
    rows: number[];
    /** Those that it obeys. */
    dimensions = 0;
    /** What takes the place of the table's own figures, unless it has those. */
    private figures: Map<string, Float64Array> | null = null;
    private readonly errors = new Map<string, (row: number) => number>();

    constructor(
        readonly table: Table,
        readonly selection: Selection,
        rows = table.ownRows(),
    ) {
        this.rows = rows;
    }

    values(key: string) {
        const column = this.table.column(key);
        if (!this.figures || (column && !isFigure(column))) return this.table.values(key);
        if (!this.figures.has(key)) this.figures.set(key, new Float64Array(this.table.size));
        return this.figures.get(key) as Float64Array;
    }

    error(key: string, row: number) {
        if (!this.table.column(key)?.errors) return 0;
        return this.figures ? (this.errors.get(key)?.(row) ?? 0) : this.table.error(key, row);
    }

    total(key: string, rows = this.rows) {
        const values = this.values(key);
        return rows.reduce((sum, row) => sum + values[row], 0);
    }

    /** What adds up to a column, if it is the sum of facts. */
    sourceOf(key: string) {
        for (const placing of placingsIn(this.table.name, this.selection))
            for (const { value } of placing.sums.filter((sum) => sum.key === key))
                return {
                    sums: placing.breakdown.in(this.selection),
                    value,
                    rangesOf: (rows: number[]) => rangesOfRows(placing, rows),
                };
        return null;
    }

    /** Of the total of those rows. */
    totalError(key: string, rows: number[]) {
        const source = this.table.column(key)?.errors && this.sourceOf(key);
        if (!source) return 0;
        const { sums, value, rangesOf } = source;
        const isWhole =
            this.selection.route === null && this.total(key, rows) === sums.total(value);
        const ranges = () => (isWhole ? [0, sums.breakdown.size] : rangesOf(rows));
        return errorOf(sums, value, ranges, isWhole ? 0 : Unknown.stack);
    }

    /** From now on every figure is 0, until it is set. */
    clear(dimensions: number) {
        this.figures = new Map();
        this.dimensions = dimensions;
    }

    set(key: string, figure: (row: number) => number) {
        const values = this.values(key).map((_, row) => figure(row));
        this.figures?.set(key, values);
    }

    setError(key: string, error: (row: number) => number) {
        this.errors.set(key, byKey(error));
    }

    /** Keeps the rows that have any of those figures. */
    keepRowsWith(keys: string[]) {
        const columns = keys.map((key) => this.values(key));
        this.rows = rangeFrom(0, this.table.size).filter((row) =>
            columns.some((values) => values[row]),
        );
    }

    /** For a list of events: keeps the rows whose own cells are selected. */
    keepSelectedRows() {
        const { table, selection } = this;
        const keep = (
            dimension: number,
            key: string | undefined,
            has: (row: number) => boolean,
        ) => {
            if (!key || !table.column(key)) return;
            this.dimensions |= dimension;
            if (selection.dimensions & dimension) this.rows = this.rows.filter(has);
        };
        const moment = table.columnOf("moment")?.key;
        keep(By.time, moment, (row) => selection.hasMoment(table.values(moment ?? "")[row]));
        keep(By.process, "pid", (row) => selection.hasProcess(table.values("pid")[row]));
        keep(By.route, "route", (row) => table.text("route", row) === selection.route);
    }

    /** Returns false if it is no sum of facts. */
    addUpFacts() {
        const placings = placingsIn(this.table.name, this.selection).filter(
            (one) => one.sums.length,
        );
        if (!placings.length) return false;
        this.clear(placings.reduce((all, { breakdown }) => all | breakdown.source.dimensions, 0));
        for (const placing of placings) this.add(placing);
        this.keepRowsWith(placings.flatMap(({ sums }) => sums.map(({ key }) => key)));
        return true;
    }

    private add(placing: Placing) {
        const { table } = this;
        const sums = placing.breakdown.in(this.selection);
        const [name] = table.source.columns;
        const frameOf = (row: number) => frameOfText(table.values(name.key)[row], false);
        const lacks = name.unit === "type" ? Unknown.type : Unknown.stack;
        const unknownOf = (row: number) => (table.text(name.key, row) === UNKNOWN ? 0 : lacks);
        const rangesOf = (row: number, isTotal: boolean) =>
            isTotal ? rangesOfFrame(placing, frameOf(row)) : rangesOfRows(placing, [row]);

        for (const { key, value, isTotal } of placing.sums) {
            this.setError(key, (row) =>
                errorOf(sums, value, () => rangesOf(row, isTotal), unknownOf(row)),
            );
            if (isTotal) {
                const totals = sums.byFrame(value);
                this.set(key, (row) => totals[frameOf(row)]);
                continue;
            }
            const [figures, rows, bySite] = [this.values(key), placing.rows(), sums.of(value)];
            for (let site = 0; site < rows.length; site++) {
                const row = rows[site] - 1;
                if (row < 0) continue;
                if (value === Value.longest) figures[row] = Math.max(figures[row], bySite[site]);
                else figures[row] += bySite[site];
            }
        }
    }
}
