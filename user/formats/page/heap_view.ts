// The heap's view: each snapshot has tables of its own, and a type leads to what keeps it alive.

import { byKey, latest, weakly } from "./cache";
import { pathOf } from "./cells";
import { data, type TableData, texts } from "./data";
import { figuresOf, snapshots } from "./derived";
import { button, type Content, element, nameOf, type Part, section, shareCell } from "./dom";
import { Figures } from "./figures";
import { By, type Selection, selected } from "./selection";
import { go, state } from "./state";
import { Table } from "./table";
import { TableView } from "./table_view";
import { humanBytes, humanCount, humanMoment } from "./text";

/** The columns of the table of snapshots, and the tables of all snapshots that they replace. */
const OWN_TABLES = { retainers: "retainers", causes: "findings", types: "heap" };

export function isOfSnapshots(table: Table) {
    return (
        snapshots !== undefined &&
        table !== snapshots &&
        Object.values(OWN_TABLES).includes(table.name)
    );
}

/** The one that the URL has, or else the last whole one in the selection. -1 if it has none. */
function shownSnapshot(all: Table, selection: Selection) {
    const { rows } = figuresOf(all, selection);
    const asked = rows.find((row) => `${row}` === state("snapshot"));
    return asked ?? rows.findLast((row) => !all.values("partial")[row]) ?? rows.at(-1) ?? -1;
}

const tableIn = byKey((key: string) => {
    const source = snapshots?.column(key)?.table as TableData;
    return new Table({
        ...source,
        name: key === "types" ? "heap" : source.name,
        view: snapshots?.source.view,
    });
});

const figuresIn = weakly((selection: Selection) =>
    byKey((key: string) =>
        byKey((snapshot: number) => {
            const figures = new Figures(
                tableIn(key),
                selection,
                snapshot < 0 ? [] : snapshots?.innerRows(key, snapshot),
            );
            figures.dimensions = By.time | By.process;
            return figures;
        }),
    ),
);

/** Of the snapshot that is shown. */
export function snapshotFigures(selection: Selection) {
    const all = snapshots;
    return all
        ? Object.keys(OWN_TABLES).map((key) =>
              figuresIn(selection)(key)(shownSnapshot(all, selection)),
          )
        : [];
}

function titleOf(all: Table, snapshot: number) {
    const process =
        data.processes.length > 1 &&
        data.processes.find(([pid]) => pid === all.values("pid")[snapshot]);
    const moment = data.lengthNs ? ` at ${humanMoment(all.values("start_ns")[snapshot])}` : "";
    return snapshot < 0 ? "" : `${process ? ` of ${process[1]}` : ""}${moment}`;
}

function pathsOf(types: Table, row: number): Content {
    const paths = types.inner("paths");
    const rows = types
        .innerRows("paths", row)
        .map((path) =>
            element(
                "tr",
                {},
                element("td", { class: "wide" }, pathOf(paths, "path", path)),
                element("td", { class: "number" }, humanCount(paths.values("count")[path])),
                shareCell(paths.values("count")[path], types.values("count")[row]),
            ),
        );
    const head = [
        ["From the root to the object", ""],
        ["Objects", "number"],
        ["Share", "number"],
    ].map(([text, kind]) => element("th", { scope: "col", class: kind }, text));
    return element(
        "table",
        {},
        element("thead", {}, element("tr", {}, ...head)),
        element("tbody", {}, ...rows),
    );
}

function retainersOf({ table, rows }: Figures, type: string): Content[] {
    const holds = (row: number) =>
        [
            table.text("held_type", row),
            ...table.items("path", row).map((step) => texts[step]),
        ].includes(type);
    const items = rows
        .filter(holds)
        .map((row) =>
            element(
                "li",
                {},
                nameOf(table.text("text", row)),
                ` retains ${humanBytes(table.values("retained_bytes")[row])}`,
            ),
        );
    return items.length ? [element("ul", {}, ...items)] : [];
}

function pathsSection(all: Table): Part {
    const [title, content] = [element("span", {}), element("div", { class: "scrolls" })];
    const node = section(
        "paths",
        title,
        button("Close", () => go({ type: null, at: "heap" })),
    );
    const draw = latest((type: string, retainers: Figures, { table, rows }: Figures) => {
        const row = rows.find((one) => table.text("name", one) === type);
        title.replaceChildren(
            "What keeps ",
            nameOf(type),
            ` alive${titleOf(all, shownSnapshot(all, selected()))}`,
        );
        content.replaceChildren(
            ...retainersOf(retainers, type),
            row === undefined
                ? element("p", { class: "nothing" }, "This snapshot has none.")
                : pathsOf(table, row),
        );
    });
    node.append(content);
    const update = () => {
        const [type, [retainers, , types]] = [state("type"), snapshotFigures(selected())];
        node.hidden = type === null;
        if (type !== null) draw(type, retainers, types);
    };
    return { node, update };
}

/** What follows the table of snapshots. */
export function snapshotParts(all: Table): Part[] {
    const views = Object.keys(OWN_TABLES).flatMap((key, at) => {
        const table = tableIn(key);
        const title = () => table.source.title + titleOf(all, shownSnapshot(all, selected()));
        return table.size ? new TableView(table, () => snapshotFigures(selected())[at], title) : [];
    });
    return [pathsSection(all), ...views];
}
