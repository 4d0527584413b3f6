// A section for a table: sorted and filtered, with totals and shares, a page of rows at a time.

import { byKey, latest } from "./cache";
import { cellOf, excerptOf, figureCell, isNumber } from "./cells";
import { type ColumnData, data, texts } from "./data";
import { button, element, type Part, searchField, section, shareCell } from "./dom";
import type { Figures } from "./figures";
import { rowIn } from "./links";
import { matcherOf } from "./matcher";
import { By } from "./selection";
import { adjust, go, state } from "./state";
import { isFigure, isText, type Table } from "./table";
import { anyOf, humanCount } from "./text";
import { stackTexts } from "./tree";

const FIRST_ROWS = 15;
const MORE_ROWS = 200;

const { compare } = new Intl.Collator("en", { numeric: true });

/** A line is in its file's cell, and the mark of an inferred frame in its method's. */
function isShown(table: Table, { key, label, unit }: ColumnData) {
    if (!label || unit === "line" || unit === "inferred" || unit === "table") return false;
    if (key === "pid") return data.processes.length > 1 || table.name === "processes";
    return unit !== "file" || table.values("line").some(Boolean);
}

/** The texts in a cell, by their indexes. */
function textsIn(table: Table, column: ColumnData, row: number) {
    const value = table.values(column.key)[row];
    if (column.unit === "stack") return stackTexts(value);
    if (column.unit === "texts" || column.unit === "path") return table.items(column.key, row);
    return isText(column) ? [value] : [];
}

function filtered({ table, rows }: Figures, columns: ColumnData[], query: string) {
    const isMatch = matcherOf(query);
    const matches = byKey((text: number) => isMatch(texts[text]));
    const has = (column: ColumnData, row: number) =>
        column.unit === "id"
            ? `${table.values(column.key)[row]}` === query
            : column.unit === "file"
              ? isMatch(table.place(row))
              : textsIn(table, column, row).some(matches);
    return query ? rows.filter((row) => columns.some((column) => has(column, row))) : rows;
}

/** `order` is a column's key, after a minus if it descends. */
function sorted(figures: Figures, rows: number[], order: string) {
    const { table } = figures;
    const [sign, column] = [order.startsWith("-") ? -1 : 1, table.column(order.replace(/^-/, ""))];
    if (!column) return rows;
    const values = figures.values(column.key);
    if (isNumber(column)) return rows.toSorted((a, b) => sign * (values[a] - values[b]));
    const textOf = byKey((row: number) =>
        column.unit === "file" ? table.place(row) : (texts[textsIn(table, column, row)[0]] ?? ""),
    );
    return rows.toSorted((a, b) => sign * compare(textOf(a), textOf(b)));
}

/** In a column with errors, an exact figure leaves the room of one. */
function alignErrors(rows: Element[]) {
    const cells = rows.flatMap((row) => [...row.querySelectorAll<HTMLElement>("[data-value]")]);
    const estimated = new Set(
        cells
            .filter((cell) => cell.firstElementChild?.matches(".error"))
            .map(({ dataset }) => dataset.key),
    );
    for (const cell of cells)
        cell.classList.toggle("exact", estimated.has(cell.dataset.key) && !cell.firstElementChild);
}

export class TableView implements Part {
    readonly node: HTMLElement;
    private readonly columns: ColumnData[];
    /** The column that shares are of. */
    private readonly weight?: ColumnData;
    private readonly headers = new Map<string, HTMLElement>();
    private readonly body = element("tbody", {});
    private readonly foot = element("tfoot", {});
    private readonly notes = element("ul", { class: "notes" });
    private readonly remark = element("span", { class: "remark" });
    private readonly nothing = element("p", { class: "nothing", role: "status" });
    private readonly title = element("span", {});
    private readonly filter;
    private readonly more;

    constructor(
        private readonly table: Table,
        private readonly figures: () => Figures,
        private readonly titleNow = () => table.source.title,
    ) {
        const { name, source } = table;
        const weight = table.column(source.weight ?? "");
        this.columns = source.columns.filter((column) => isShown(table, column));
        this.weight = weight?.hasTotal && !weight.isChange ? weight : undefined;
        this.filter = searchField(
            `filter.${name}`,
            `Filter ${source.title}`,
            "Filter: Shop.*, 4121",
        );
        this.more = button("", () => adjust({ [`rows.${name}`]: this.count + MORE_ROWS }));

        const head = element(
            "tr",
            {},
            ...this.cells(
                (column) => this.headerOf(column),
                () => element("th", { scope: "col", class: "number" }, "Share"),
            ),
        );
        const grid = element("table", {}, element("thead", {}, head), this.body, this.foot);
        this.node = section(name, this.title, this.remark, this.filter.node);
        this.node.dataset.path = source.path ?? "";
        this.node.append(
            element("div", { class: "scrolls" }, grid),
            this.nothing,
            this.notes,
            this.more,
        );
    }

    private get order() {
        const { weight, isInOrder } = this.table.source;
        return state(`sort.${this.table.name}`) ?? (weight && !isInOrder ? `-${weight}` : "");
    }

    private get count() {
        return Math.max(Number(state(`rows.${this.table.name}`)) || 0, FIRST_ROWS);
    }

    private cells(cell: (column: ColumnData) => HTMLElement, share: (key: string) => HTMLElement) {
        return this.columns.flatMap((column) =>
            column === this.weight ? [cell(column), share(column.key)] : [cell(column)],
        );
    }

    private headerOf(column: ColumnData) {
        const { key, label } = column;
        const [first, second] = isFigure(column) ? [`-${key}`, key] : [key, `-${key}`];
        const sort = () =>
            go({ [`sort.${this.table.name}`]: this.order === first ? second : first });
        const attributes = { scope: "col", class: isNumber(column) ? "number" : "" };
        this.headers.set(key, element("th", attributes, button(label, sort, { class: "plain" })));
        return this.headers.get(key) as HTMLElement;
    }

    private placeCell(row: number, isOpen: boolean) {
        const { table } = this;
        const toggle = () => go({ [`source.${table.name}`]: isOpen ? "" : row });
        const attributes = {
            class: "link",
            id: `${table.name}-${row}-file`,
            "aria-expanded": `${isOpen}`,
        };
        const place = table.place(row);
        return element(
            "td",
            { class: "name word", title: table.text("file", row), "data-key": "file" },
            table.excerpt(row) ? button(place, toggle, attributes) : place,
        );
    }

    private rowsOf(
        figures: Figures,
        row: number,
        whole: number,
        isOpen: boolean,
        isMarked: boolean,
    ) {
        const cells = this.cells(
            (column) =>
                column.unit === "file"
                    ? this.placeCell(row, isOpen)
                    : cellOf(figures, column, row, isMarked),
            (key) => shareCell(figures.values(key)[row], whole),
        );
        const line = element(
            "tr",
            isMarked ? { class: "marked", "aria-current": "true" } : {},
            ...cells,
        );
        if (!isOpen || !this.table.excerpt(row)) return [line];
        const source = element("td", { colspan: `${cells.length}` }, excerptOf(this.table, row));
        return [line, element("tr", { class: "excerpt" }, source)];
    }

    private totalsOf(figures: Figures, rows: number[], whole: number) {
        const cells = this.cells(
            (column) =>
                isFigure(column) && column.hasTotal
                    ? figureCell(
                          column,
                          figures.total(column.key, rows),
                          figures.totalError(column.key, rows),
                      )
                    : element("td", {}),
            (key) => shareCell(figures.total(key, rows), whole),
        );
        const count = `${humanCount(rows.length)} ${rows.length === 1 ? "row" : "rows"}`;
        const span = Math.max(
            cells.findIndex((cell) => cell.hasChildNodes()),
            1,
        );
        const title = element("th", { scope: "row", colspan: `${span}` }, `Total of ${count}`);
        return element("tr", {}, title, ...cells.slice(span));
    }

    private readonly arranged = latest((figures: Figures, query: string, order: string) =>
        sorted(figures, filtered(figures, this.columns, query), order),
    );

    private readonly draw = latest(
        (
            figures: Figures,
            rows: number[],
            count: number,
            source: string | null,
            marked: number,
        ) => {
            const { table } = this;
            const shown = rows.slice(0, count);
            if (!shown.includes(marked) && rows.includes(marked)) shown.unshift(marked);
            const first = shown.includes(marked) ? marked : shown.find((row) => table.excerpt(row));
            const open = source ?? `${first}`;
            const whole = this.weight ? figures.total(this.weight.key) : 0;
            const notes = table.source.notes.flatMap((key) =>
                shown.map((row) => table.text(key, row)),
            );

            this.body.replaceChildren(
                ...shown.flatMap((row) =>
                    this.rowsOf(figures, row, whole, `${row}` === open, row === marked),
                ),
            );
            const hasTotals = table.source.weight && rows.length;
            this.foot.replaceChildren(...(hasTotals ? [this.totalsOf(figures, rows, whole)] : []));
            alignErrors([...this.body.children, ...this.foot.children]);
            this.notes.replaceChildren(
                ...[...new Set(notes)].filter(Boolean).map((text) => element("li", {}, text)),
            );
            this.more.hidden = rows.length <= count;
            this.more.textContent = `Show more of ${humanCount(rows.length)}`;
        },
    );

    update() {
        const [figures, { name }, { order }, mark] = [
            this.figures(),
            this.table,
            this,
            rowIn("mark"),
        ];
        const rows = this.arranged(figures, this.filter.query, order);
        const ignored = figures.selection.ignoredBy(figures.dimensions);
        const caveat = (figures.selection.dimensions & By.time && this.table.source.caveat) || "";

        this.filter.update();
        this.draw(
            figures,
            rows,
            this.count,
            state(`source.${name}`),
            mark.name === name ? mark.row : -1,
        );
        this.title.textContent = this.titleNow();
        this.remark.textContent = ignored.length ? `Not narrowed by ${anyOf(ignored)}` : caveat;
        this.nothing.textContent = rows.length
            ? ""
            : figures.rows.length
              ? `Nothing matches ${this.filter.query}.`
              : figures.selection.dimensions
                ? "Nothing in this selection."
                : "None.";
        for (const [key, header] of this.headers)
            header.ariaSort =
                order === key ? "ascending" : order === `-${key}` ? "descending" : null;
    }
}
