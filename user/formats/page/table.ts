// The report's tables, as they are for the whole recording.

import { byKey, once } from "./cache";
import { type ColumnData, data, type TableData, texts, type Unit, unpack } from "./data";
import { startsOf } from "./facts";

const TEXT_UNITS: Unit[] = ["text", "word", "file", "method", "type"];
const FIGURE_UNITS: Unit[] = ["count", "bytes", "ns"];

export function isText({ unit }: ColumnData) {
    return TEXT_UNITS.includes(unit);
}

export function isFigure({ unit }: ColumnData) {
    return FIGURE_UNITS.includes(unit);
}

export function rangeFrom(first: number, end: number) {
    return Array.from({ length: end - first }, (_, at) => first + at);
}

export class Table {
    readonly name: string;
    readonly size: number;

    constructor(readonly source: TableData) {
        this.name = source.name;
        this.size = source.columns[0].values[1];
    }

    readonly ownRows = once(() => rangeFrom(0, this.source.ownRows ?? this.size));

    readonly column = byKey((key: string) => this.source.columns.find((one) => one.key === key));

    columnOf(unit: Unit) {
        return this.source.columns.find((one) => one.unit === unit);
    }

    /** Zeros for a column that it lacks. */
    readonly values = byKey((key: string) => {
        const column = this.column(key);
        return column ? unpack(column.values, Float64Array) : new Float64Array(this.size);
    });

    text(key: string, row: number) {
        return texts[this.values(key)[row]];
    }

    private readonly errors = byKey((key: string) => {
        const place = this.column(key)?.errors;
        return place && unpack(place, Int32Array);
    });

    error(key: string, row: number) {
        return (this.errors(key)?.[row] ?? 0) / 1000;
    }

    private readonly starts = byKey((key: string) => startsOf(this.values(key)));

    private readonly allItems = byKey((key: string) =>
        unpack(this.column(key)?.items ?? [0, 0], Float64Array),
    );

    /** Of a cell that is a list. */
    items(key: string, row: number) {
        return [...this.allItems(key).subarray(this.starts(key)[row], this.starts(key)[row + 1])];
    }

    /** The tables in a column's cells, as one. */
    readonly inner: (key: string) => Table = byKey(
        (key: string) => new Table(this.column(key)?.table as TableData),
    );

    /** Those of its rows that are in one cell. */
    innerRows(key: string, row: number) {
        return rangeFrom(this.starts(key)[row], this.starts(key)[row + 1]);
    }

    /** "Cart.cs:42", or nothing. */
    place(row: number) {
        const line = this.values("line")[row];
        return line ? `${this.text("file", row).split(/[/\\]/).pop()}:${line}` : "";
    }

    excerpt(row: number) {
        return data.sources[`${this.text("file", row)}:${this.values("line")[row]}`];
    }
}

export const tables = data.tables.map((source) => new Table(source));

export function tableNamed(name: string | undefined) {
    return tables.find((table) => table.name === name);
}
