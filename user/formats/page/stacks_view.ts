// The view of stacks: the flame graph with its controls, the call tree, and callers and callees.

import { byKey, latest } from "./cache";
import { CallTree } from "./call_tree";
import { cellText, excerptOf } from "./cells";
import { chartsSection } from "./chart_view";
import { data, type Metric } from "./data";
import { figuresOf } from "./derived";
import { button, type Content, element, nameOf, type Part, searchField, section } from "./dom";
import { errorOf, sumOf, Unknown } from "./errors";
import { Flame, styleSwatch } from "./flame";
import { addShortcuts, onKeys } from "./keys";
import { rowIn, WHOLE_STACKS } from "./links";
import { neighboursSection } from "./neighbours_view";
import { selected } from "./selection";
import { charts } from "./series";
import {
    described,
    folding,
    matchedIn,
    matchingFrames,
    metrics,
    type Stacks,
    shownMetric,
    shownStacks,
} from "./stacks";
import { type Changes, go, state } from "./state";
import { isText, tableNamed } from "./table";
import { anyOf } from "./text";
import { Style, styles } from "./tree";

const STYLE_NAMES = {
    mine: "your code",
    managed: "libraries",
    native: "native",
    kernel: "kernel",
    type: "types",
};

function legend() {
    const items = Object.entries(STYLE_NAMES)
        .map(([style, name]) => [Style[style as keyof typeof STYLE_NAMES], name] as const)
        .filter(([style]) => styles.includes(style))
        .map(([style, name]) => element("li", {}, styleSwatch(style), name));
    const ofDiff = "Red grew and blue shrank. Pick the old log's metric to see what has gone.";
    return element(
        "ul",
        { class: "legend" },
        ...(data.isDiff ? [element("li", {}, ofDiff)] : items),
    );
}

function crumb(words: string, name: string, undo: Changes) {
    const remove = button("×", () => go(undo), {
        class: "plain",
        "aria-label": `Remove: ${words} ${name}`,
    });
    return element("li", {}, `${words} `, nameOf(name), remove);
}

/** What narrows the stacks, and the source of a row's line. */
function narrowingOf({ isOfRow, zoomed, other }: Stacks): Content[] {
    const { name, row } = rowIn("row");
    const table = isOfRow ? tableNamed(name) : undefined;
    const crumbs = [zoomed, other]
        .filter(({ parent }) => parent)
        .map(({ name, outlook: { isReversed } }) =>
            crumb("Zoomed to", name, { [isReversed ? "zoomReversed" : "zoom"]: null, node: null }),
        );
    if (table && row < table.size) {
        const figures = figuresOf(table, selected());
        const named = table.source.columns.filter((column) => column.label && isText(column));
        const words = named.map((column) => cellText(figures, column, row)).filter(Boolean);
        crumbs.unshift(
            crumb(`${table.source.title}:`, words.join(" · ") || "one row", { row: null }),
        );
    }
    const source = table?.excerpt(row) ? [excerptOf(table, row)] : [];
    return crumbs.length ? [element("ul", { class: "crumbs" }, ...crumbs), ...source] : [];
}

function foundIn({ zoomed, metric }: Stacks, query: string): Content[] {
    const { sums, ranges } = matchedIn(zoomed, matchingFrames(query));
    const value = sumOf(sums.running(metric.value), ranges);
    const error = errorOf(sums, metric.value, () => ranges, Unknown.stack);
    return value
        ? ["Matched ", ...described(metric, value, error, zoomed.value), " of what is shown"]
        : ["No match"];
}

function flameSection(): Part {
    const flame = new Flame();
    const search = searchField("search", "Search the stacks", "Search: Shop.*");
    const [found, remark, narrowing] = [
        element("output", { id: "flame-found" }),
        element("span", { class: "remark" }),
        element("div", {}),
    ];
    const chooser = element(
        "select",
        { id: "flame-metric", "aria-label": "Metric" },
        ...metrics.map(({ name, title }) =>
            element("option", { value: name }, name.endsWith(", old") ? `${title}, old` : title),
        ),
    );
    const reverse = () => go({ reversed: state("reversed") === null ? "" : null, node: null });
    const fold = () => go(folding(shownStacks()));
    const reset = () => go({ ...WHOLE_STACKS, folded: null });
    const reverser = button("Reversed", reverse, { id: "flame-reverse" });
    const folder = button("Fold libraries", fold, { id: "flame-fold" });
    const node = section(
        "flame",
        "Flame graph",
        remark,
        chooser,
        reverser,
        folder,
        button("Reset", reset, { id: "flame-reset" }),
        search.node,
    );

    search.node.id = "flame-search";
    folder.hidden = !styles.includes(Style.mine);
    node.append(narrowing, found, flame.node, legend());
    chooser.addEventListener("change", () => go({ metric: chooser.value }));
    onKeys(search.node, { Enter: () => flame.nextMatch() });
    onKeys(flame.view, { Escape: reset });
    addShortcuts(node, {
        "/": () => search.node.select(),
        r: reverse,
        f: fold,
        n: () => flame.nextMatch(),
    });

    const showNarrowing = latest((..._: unknown[]) =>
        narrowing.replaceChildren(...narrowingOf(shownStacks())),
    );
    const update = () => {
        const stacks = shownStacks();
        const { metric, isReversed, isFolded, sums } = stacks.root.outlook;
        const ignored = selected().ignoredBy(sums.breakdown.source.dimensions);
        search.update();
        chooser.value = metric.name;
        reverser.ariaPressed = `${isReversed}`;
        folder.ariaPressed = `${isFolded}`;
        remark.textContent = !stacks.root.value
            ? "Nothing in this selection"
            : ignored.length
              ? `Not narrowed by ${anyOf(ignored)}`
              : "";
        found.replaceChildren(...(search.query ? foundIn(stacks, search.query) : []));
        showNarrowing(stacks.zoomed);
        flame.update();
    };
    return { node, update };
}

/** That of the metric that is shown, if it has one. */
function chartOfShownMetric(): Part {
    const node = element("div", {});
    const partOf = byKey((metric: Metric) => {
        const own = charts.filter((chart) => chart.metric === metric);
        return own.length ? [chartsSection(own)] : [];
    });
    const show = latest((parts: Part[]) => node.replaceChildren(...parts.map((part) => part.node)));
    const update = () => {
        show(partOf(shownMetric()));
        for (const part of partOf(shownMetric())) part.update();
    };
    return { node, update };
}

export function stacksView(): Part[] {
    const below = [new CallTree(), neighboursSection()];
    const update = () => {
        for (const part of below) part.update();
    };
    return [
        chartOfShownMetric(),
        flameSection(),
        { node: element("div", { class: "beside" }, ...below.map(({ node }) => node)), update },
    ];
}
