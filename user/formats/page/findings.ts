// The few things that matter most in the selection, each a sentence with a link. An analysis says
// what its table's heaviest row means, and from what figure on that matters.

import { cellText } from "./cells";
import { data } from "./data";
import { figuresOf } from "./derived";
import { type Content, element, errorMark, nameOf } from "./dom";
import type { Figures } from "./figures";
import { isOfSnapshots, snapshotFigures } from "./heap_view";
import { type Finding, leadOf, toRow } from "./links";
import type { Selection } from "./selection";
import { spikesIn } from "./spikes";
import { isFigure, tables } from "./table";
import { percentOf } from "./text";

const MOST_FINDINGS = 7;
/** The first few are shown however little they matter. */
const LEAST_FINDINGS = 3;
const LEAST_SCORE = 0.1;
/** A row with a line is one that the reader can change, and is preferred to one not far heavier. */
const LEAST_OWN_PART = 0.25;

function fill(figures: Figures, row: number, by: string, key: string): Content[] {
    const { table } = figures;
    const column = table.column(key);
    if (key === "share")
        return [element("b", {}, percentOf(figures.values(by)[row], figures.total(by)))];
    if (key === "place") return table.place(row) ? [" at ", nameOf(table.place(row))] : [];
    if (!column) return [];
    const text = cellText(figures, column, row);
    if (isFigure(column)) return [element("b", {}, text), ...errorMark(figures.error(key, row))];
    return [["id", "moment", "word"].includes(column.unit) || !column.label ? text : nameOf(text)];
}

function findingIn(figures: Figures): Finding[] {
    const { table, selection } = figures;
    const { finding, weight, title } = table.source;
    if (!finding || selection.ignoredBy(figures.dimensions).length) return [];
    const by = finding.by ?? weight ?? "";
    const values = figures.values(by).map((value) => (data.isDiff ? Math.abs(value) : value));
    const counts = (row: number) =>
        table.text("verdict", row) !== "noise" &&
        table.text(table.source.columns[0].key, row) !== "[unknown]";
    const heaviest = (rows: number[]) =>
        rows.reduce(
            (best, next) => (values[next] > (values[best] ?? 0) && counts(next) ? next : best),
            -1,
        );
    const [any, own] = [
        heaviest(figures.rows),
        heaviest(figures.rows.filter((one) => table.values("line")[one])),
    ];
    const row = values[own] >= LEAST_OWN_PART * values[any] ? own : any;
    if (row < 0) return [];

    const seconds = finding.isRate ? Math.max(selection.lengthNs / 1e9, 1e-3) : 1;
    const notable = data.isDiff
        ? Math.max(figures.total("scaled_old") / 10, 1)
        : finding.notable * seconds;
    const sentence = () => [
        data.isDiff ? `${table.source.view}: ` : "",
        ...finding.text
            .split(/\{(\w+)\}/)
            .flatMap((part, at) => (at % 2 ? fill(figures, row, by, part) : part)),
    ];
    const [first] = table.source.columns;
    const onward = first.leadsTo ? leadOf(table, first, row) : null;
    const lead = {
        title: onward?.title ?? title,
        changes: { ...toRow(table, row), ...onward?.changes },
    };
    return [{ score: values[row] / notable, sentence, lead }];
}

/** One for each view, whose tables mostly tell of the same change. That of the verdict comes first. */
function changesIn(selection: Selection) {
    const views = new Map<string | undefined, Finding>();
    for (const table of tables) {
        const [finding] = findingIn(figuresOf(table, selection));
        const isJudged = table.source.metric === data.metric;
        if (finding && !views.has(table.source.view))
            views.set(table.source.view, isJudged ? { ...finding, score: Infinity } : finding);
    }
    return [...views.values()].sort((a, b) => b.score - a.score);
}

export function findingsIn(selection: Selection) {
    if (data.isDiff) return changesIn(selection).slice(0, MOST_FINDINGS);
    const own = tables.filter((table) => table.source.finding && !isOfSnapshots(table));
    const all = [...own.map((table) => figuresOf(table, selection)), ...snapshotFigures(selection)];
    return [...all.flatMap(findingIn), ...spikesIn(selection)]
        .sort((a, b) => b.score - a.score)
        .filter(({ score }, at) => at < (score < LEAST_SCORE ? LEAST_FINDINGS : MOST_FINDINGS));
}
