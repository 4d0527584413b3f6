// The views, and the sections that each has. A view is made when it is first shown.

import { byKey } from "./cache";
import { chartsSection } from "./chart_view";
import { data } from "./data";
import { figuresOf, snapshots } from "./derived";
import type { Part } from "./dom";
import { prepareFor } from "./figures";
import { isOfSnapshots, snapshotParts } from "./heap_view";
import { LanesView } from "./lanes_view";
import { OVERVIEW, STACKS } from "./links";
import { findingsSection, summarySection } from "./overview";
import { hasTime, selected } from "./selection";
import { mainCharts } from "./series";
import { metrics } from "./stacks";
import { stacksView } from "./stacks_view";
import { tableNamed, tables } from "./table";
import { TableView } from "./table_view";

/** By then the view has been drawn, and is being read. */
const PREPARING_DELAY_MS = 100;

const viewsOfTables = tables.map(({ source }) => source.view ?? OVERVIEW);

export const viewNames = [
    ...new Set([OVERVIEW, ...(metrics.length ? [STACKS] : []), ...viewsOfTables]),
];

function tablesIn(view: string): Part[] {
    const rankOf = (table: (typeof tables)[0]) =>
        table === snapshots ? Infinity : table.source.rank;
    const own = tables.filter((table) => table.source.view === view && !isOfSnapshots(table));
    for (const table of own) setTimeout(() => prepareFor(table, selected()), PREPARING_DELAY_MS);
    return own
        .sort((a, b) => rankOf(b) - rankOf(a) || 0)
        .flatMap((table) => [
            new TableView(table, () => figuresOf(table, selected())),
            ...(table === snapshots ? snapshotParts(table) : []),
        ]);
}

export const partsOf = byKey((view: string): Part[] => {
    if (view === STACKS) return stacksView();
    const charts = mainCharts.filter(({ views }) => view === OVERVIEW || views.includes(view));
    const hasLanes = hasTime && view === tableNamed("timeline")?.source.view;
    return [
        ...(view === OVERVIEW ? [findingsSection()] : []),
        ...(charts.length ? [chartsSection(charts)] : []),
        ...(view === OVERVIEW ? [summarySection()] : []),
        ...(hasLanes && data.lanes ? [new LanesView(data.lanes)] : []),
        ...tablesIn(view),
    ];
});
