// A section for each table: sortable, with a filter, and a page of rows at a time.

class Table {
    static FIRST_ROWS = 15;
    static MORE_ROWS = 200;
    static TOO_UNCERTAIN_TO_RANK = 50; // percent, as in the text report

    /** @param {TableData} source */
    constructor(source) {
        this.source = source;
        this.rows = source.rows;
        this.numbers = new Map(source.rows.map((row, number) => [row, number]));
        this.metric = allMetrics.find(({ name }) => name === source.metric);
        this.shown = Table.FIRST_ROWS;
        this.sortedBy = -1;
        this.isDescending = false;
        this.largest = source.columns.map((_, index) =>
            source.rows.reduce((most, row) => Math.max(most, Number(row[index]) || 0), 0),
        );
        /** @param {Unit} wanted */
        const columnOf = (wanted) => source.columns.findIndex(({ unit }) => unit === wanted);
        // The first is shown in its file's cell, and the second in its method's.
        this.line = columnOf("line");
        this.inferred = columnOf("inferred");
        this.columns = [...source.columns.keys()].filter(
            (at) => at !== this.line && at !== this.inferred,
        );
        const file = columnOf("file");
        if (file >= 0 && !source.rows.some((row) => row[this.line]))
            this.columns.splice(this.columns.indexOf(file), 1);
        /** The rows whose source is shown. At first, the heaviest that has any. */
        this.opened = new Set(source.rows.filter((_, at) => source.sources[at]).slice(0, 1));
        this.notes = element("ul", { class: "notes" });
        this.headers = source.columns.map(({ label }, index) =>
            element(
                "th",
                { scope: "col", class: this.isNumeric(index) ? "number" : "" },
                button(label, () => this.sortBy(index), { class: "link" }),
            ),
        );
        this.body = element("tbody", {});
        this.more = button("", () => {
            this.shown += Table.MORE_ROWS;
            this.draw();
        });
        this.query = element("input", {
            type: "search",
            placeholder: "Filter",
            "aria-label": `Filter ${source.title}`,
        });
        this.query.addEventListener("input", () => this.draw());
    }

    addToPage() {
        const { name } = this.source;
        const headers = this.columns.map((at) => this.headers[at]);
        const head = element("thead", {}, element("tr", {}, ...headers));
        const id = byId(name) ? `${name}-table` : name;
        const section = addSection(id, this.source.title, this.query);
        section.append(
            element("div", { class: "scrolls" }, element("table", {}, head, this.body)),
            this.notes,
            this.more,
        );
        if (this.source.isLeading) moveSectionUp(section);
        this.draw();
    }

    /** @param {number} column */
    isNumeric(column) {
        return typeof this.source.rows[0][column] === "number";
    }

    /** @param {number} column */
    sortBy(column) {
        const isNumeric = this.isNumeric(column);
        const { compare } = new Intl.Collator("en", { numeric: true });
        this.isDescending = this.sortedBy === column ? !this.isDescending : isNumeric;
        this.sortedBy = column;
        const sign = this.isDescending ? -1 : 1;
        this.rows = this.source.rows.toSorted(
            ({ [column]: a }, { [column]: b }) =>
                sign * (isNumeric ? Number(a) - Number(b) : compare(`${a}`, `${b}`)),
        );
        for (const header of this.headers) header.removeAttribute("aria-sort");
        this.headers[column].setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
        this.draw();
    }

    /**
     * @param {Cell[]} row
     * @param {number} frame
     */
    open(row, frame) {
        const { name, title, columns, rows } = this.source;
        const metric = [flame?.metric, ...metrics].find(
            (other) => other && other.source.stacks === this.metric?.source.stacks,
        );
        const figures = this.columns.flatMap((at) =>
            Array.isArray(row[at])
                ? []
                : `${columns[at].label} ${this.cellOf(row, at).textContent}`,
        );
        if (metric)
            showNeighbours(
                metric.ofRow(name, rows.indexOf(row)),
                frame,
                `${title}: ${figures.join(" · ")}`,
            );
    }

    /**
     * @param {Cell[]} row
     * @param {number} column
     */
    errorOf(row, column) {
        const percent =
            (this.source.columns[column].errors?.[this.numbers.get(row) ?? 0] ?? 0) / 10;
        const isUnsure = percent > Table.TOO_UNCERTAIN_TO_RANK;
        const size = percent > 999 ? ">999" : percent.toFixed(percent < 10 ? 1 : 0);
        const title = isUnsure ? "Too uncertain to rank" : "95% interval";
        return percent
            ? [element("span", { class: "error", title }, ` ±${size}%${isUnsure ? "?" : ""}`)]
            : [];
    }

    /** @param {Cell[]} row */
    sourceOf(row) {
        return this.source.sources[this.numbers.get(row) ?? 0];
    }

    /**
     * @param {Cell[]} row
     * @param {string} path
     */
    placeOf(row, path) {
        const place = row[this.line] ? `${path.split(/[/\\]/).pop()}:${row[this.line]}` : "";
        const cell = element("td", { class: "name word", title: path });
        if (!this.sourceOf(row)) {
            cell.append(place);
            return cell;
        }
        const toggle = () => {
            const isOpen = !this.opened.delete(row);
            if (isOpen) {
                this.opened.add(row);
                cell.parentElement?.after(...this.excerptOf(row));
            } else cell.parentElement?.nextElementSibling?.remove();
            link.setAttribute("aria-expanded", `${isOpen}`);
        };
        const state = { class: "link", "aria-expanded": `${this.opened.has(row)}` };
        const link = button(place, toggle, state);
        cell.append(link);
        return cell;
    }

    /**
     * What goes under a row while its source is shown.
     * @param {Cell[]} row
     */
    excerptOf(row) {
        const source = this.sourceOf(row);
        if (!source || !this.opened.has(row)) return [];
        const lines = source.lines.map((text, at) =>
            element(
                source.first + at === row[this.line] ? "mark" : "div",
                {},
                element("span", { class: "line-number" }, `${source.first + at}`),
                text,
            ),
        );
        const cell = element("td", { colspan: `${this.columns.length}` }, ...lines);
        return [element("tr", { class: "source" }, cell)];
    }

    /**
     * @param {Cell[]} row
     * @param {number} column
     */
    cellOf(row, column) {
        const value = row[column];
        const { unit } = this.source.columns[column];
        if (Array.isArray(value) && unit === "ns")
            return element("td", { class: "number" }, value.map(Number).map(humanTime).join(" + "));
        if (Array.isArray(value) && unit === "stack" && value.length > 1) {
            const callers = element("div", { class: "lines" }, value.slice(1).join("\n"));
            const stack = element("details", {}, element("summary", {}, `${value[0]}`), callers);
            return element("td", { class: "name" }, stack);
        }
        if (unit === "file") return this.placeOf(row, `${value}`);
        if (unit === "word" || typeof value === "boolean")
            return element("td", { class: "word" }, `${value}`);
        if (Array.isArray(value)) return element("td", { class: "name lines" }, value.join("\n"));
        if (typeof value === "string") {
            const frame = unit !== "text" && this.metric?.tree.frameNamed(value, unit === "type");
            const content = frame
                ? button(value, () => this.open(row, frame), { class: "link" })
                : value;
            const mark = unit === "method" && row[this.inferred] ? " [inlined?]" : "";
            return element("td", { class: "name" }, content, mark);
        }
        if (unit === "id") return element("td", { class: "number" }, `${value}`);
        if (unit === "moment")
            return element("td", { class: "number" }, `${(value / 1e9).toFixed(3)} s`);
        const spell = unit === "bytes" ? humanBytes : unit === "ns" ? humanTime : humanCount;
        const title = `${humanCount(value)} ${unit === "count" ? "" : unit}`.trim();
        const text = `${value < 0 ? "-" : ""}${spell(Math.abs(value))}`;
        const cell = element("td", { class: "number", title }, text, ...this.errorOf(row, column));
        return showShare(cell, Math.max(value, 0), this.largest[column]);
    }

    draw() {
        const query = this.query.value.trim();
        const matches = matcherOf(query);
        const rows = query
            ? this.rows.filter((row) =>
                  row.some(
                      (cell) =>
                          (typeof cell === "string" || Array.isArray(cell)) && matches(`${cell}`),
                  ),
              )
            : this.rows;
        const shown = rows.slice(0, this.shown);
        const numbers = new Set(shown.map((row) => this.numbers.get(row)));
        this.body.replaceChildren(
            ...shown.flatMap((row) => [
                element("tr", {}, ...this.columns.map((at) => this.cellOf(row, at))),
                ...this.excerptOf(row),
            ]),
        );
        this.notes.replaceChildren(
            ...Object.entries(this.source.notes)
                .filter(([, owners]) => owners.some((number) => numbers.has(number)))
                .map(([text]) => element("li", {}, text)),
        );
        this.more.hidden = rows.length <= this.shown;
        this.more.textContent = `Show more of ${humanCount(rows.length)}`;
    }
}

for (const source of data.report.tables) {
    if (source.rows.length) new Table(source).addToPage();
}
