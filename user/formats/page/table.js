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
        const head = element("thead", {}, element("tr", {}, ...this.headers));
        addSection(byId(name) ? `${name}-table` : name, this.source.title, this.query).append(
            element("div", { class: "scrolls" }, element("table", {}, head, this.body)),
            this.more,
        );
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
        const figures = columns.flatMap(({ label }, at) =>
            Array.isArray(row[at]) ? [] : `${label} ${this.cellOf(row, at).textContent}`,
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
        if (unit === "word") return element("td", { class: "word" }, `${value}`);
        if (Array.isArray(value)) return element("td", { class: "name lines" }, value.join("\n"));
        if (typeof value === "string") {
            const frame = unit !== "text" && this.metric?.tree.frameNamed(value, unit === "type");
            const content = frame
                ? button(value, () => this.open(row, frame), { class: "link" })
                : value;
            return element("td", { class: "name" }, content);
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
                  row.some((cell) => typeof cell !== "number" && matches(`${cell}`)),
              )
            : this.rows;
        this.body.replaceChildren(
            ...rows
                .slice(0, this.shown)
                .map((row) => element("tr", {}, ...row.map((_, at) => this.cellOf(row, at)))),
        );
        this.more.hidden = rows.length <= this.shown;
        this.more.textContent = `Show more of ${humanCount(rows.length)}`;
    }
}

for (const source of data.report.tables) {
    if (source.rows.length) new Table(source).addToPage();
}
