// A table's cells, as text and as elements.

import { type ColumnData, texts } from "./data";
import { type Content, element, errorMark, link, nameOf } from "./dom";
import type { Figures } from "./figures";
import { leadOf } from "./links";
import { isFigure, isText, type Table } from "./table";
import { humanCount, humanMoment, humanNumber, humanTime } from "./text";
import { stackLines } from "./tree";

/** From its root on, with the field by which each step is reached. */
export function pathOf(table: Table, key: string, row: number) {
    const fields = table.items("fields", row).map((field) => texts[field]);
    const steps = table.items(key, row).map((step, at) => {
        const field = fields[at] && (fields[at].startsWith("[") ? fields[at] : `.${fields[at]}`);
        const way = element("span", { class: "field" }, at ? `${field ?? ""} → `.trimStart() : "");
        return element("li", {}, way, nameOf(texts[step]));
    });
    return element("ol", { class: "path" }, ...steps);
}

/** Innermost first. */
export function framesOf(lines: string[]) {
    return element(
        "ol",
        { class: "frames" },
        ...lines.map((line) => element("li", {}, nameOf(line))),
    );
}

/** The innermost that has a line, which is mostly the reader's own, or else the innermost. */
function tellingFrame(lines: string[]) {
    return lines.find((line) => / in .+:\d/.test(line)) ?? lines.at(0);
}

function stackOf(stack: number, isOpen: boolean): Content {
    const lines = stackLines(stack);
    const name = nameOf(tellingFrame(lines) ?? "");
    if (lines.length < 2) return name;
    const details = element("details", {}, element("summary", {}, name));
    const fill = () => details.childElementCount > 1 || details.append(framesOf(lines));
    details.addEventListener("click", fill);
    details.open = isOpen;
    if (isOpen) fill();
    return details;
}

export function excerptOf(table: Table, row: number) {
    const { first, lines } = table.excerpt(row) ?? { first: 0, lines: [] };
    const numbered = lines.map((text, at) =>
        element(
            first + at === table.values("line")[row] ? "mark" : "div",
            {},
            element("span", { class: "line-number" }, `${first + at}`),
            text,
        ),
    );
    const label = `The source around ${table.place(row)}`;
    return element(
        "div",
        { class: "source", role: "group", tabindex: "0", "aria-label": label },
        ...numbered,
    );
}

/** On one line. */
export function cellText(figures: Figures, column: ColumnData, row: number) {
    const [{ table }, { key, unit }] = [figures, column];
    const value = figures.values(key)[row];
    if (unit === "file") return table.place(row);
    if (isText(column)) return texts[value];
    if (isFigure(column)) return humanNumber(unit, value, column.isChange);
    if (unit === "moment") return humanMoment(value);
    if (unit === "flag") return value ? "yes" : "no";
    if (unit === "stack") return tellingFrame(stackLines(value)) ?? "an unknown stack";
    if (unit === "durations") return table.items(key, row).map(humanTime).join(" + ");
    if (column.items)
        return table
            .items(key, row)
            .map((text) => texts[text])
            .join(", ");
    return `${value}`;
}

export function figureCell(column: ColumnData, value: number, error = 0) {
    const { key, unit, isChange } = column;
    const title = `${humanCount(value)} ${unit === "count" ? "" : unit}`.trim();
    return element(
        "td",
        { class: "number", title, "data-key": key, "data-value": `${value}` },
        humanNumber(unit, value, isChange),
        ...errorMark(error),
    );
}

export function isNumber(column: ColumnData) {
    return isFigure(column) || ["id", "moment", "durations"].includes(column.unit);
}

export function cellOf(figures: Figures, column: ColumnData, row: number, isMarked: boolean) {
    const [{ table }, { key, unit }] = [figures, column];
    const value = figures.values(key)[row];
    if (isFigure(column)) return figureCell(column, value, figures.error(key, row));

    const isWord = unit === "word" || unit === "flag";
    const kind = isNumber(column) ? "number" : isWord ? "word" : "wide";
    const cell = element("td", { class: kind, "data-key": key });
    if (unit === "id" || unit === "moment") cell.dataset.value = `${value}`;
    if (unit === "stack" || unit === "path") {
        cell.append(unit === "stack" ? stackOf(value, isMarked) : pathOf(table, key, row));
        return cell;
    }
    const text = cellText(figures, column, row);
    const content = kind === "wide" ? nameOf(text) : text;
    const lead = text && leadOf(table, column, row);
    const changes = () => leadOf(table, column, row)?.changes ?? {};
    const id = `${table.name}-${row}-${key}`;
    cell.append(lead ? link(content, changes, { title: lead.title, id }) : content);
    if (unit === "method" && table.values("inferred")[row]) cell.append(" [inlined?]");
    return cell;
}
