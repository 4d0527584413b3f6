// The overview's own sections: the findings, the selection's totals, and the report's summary.

import { latest } from "./cache";
import { data } from "./data";
import { element, errorMark, link, type Part, section } from "./dom";
import { errorOf, Unknown } from "./errors";
import { Rule, type Sums, sumsNamed } from "./facts";
import { findingsIn } from "./findings";
import { STACKS, toView, WHOLE_STACKS } from "./links";
import { type Selection, selected } from "./selection";
import { metrics } from "./stacks";
import { capitalized, humanNumber } from "./text";

function notice(kind: string, text: string) {
    return element("p", { class: `notice ${kind}` }, capitalized(text));
}

function totalsIn(selection: Selection) {
    return metrics.flatMap((metric) => {
        const sums = sumsNamed(metric.breakdown, selection) as Sums;
        const [total, { size, source }] = [sums.total(metric.value), sums.breakdown];
        const isRepeat = metric.twin || source.rule === Rule.ofWaits;
        if (!total || isRepeat || selection.ignoredBy(source.dimensions).length) return [];
        const error = errorOf(
            sums,
            metric.value,
            () => [0, size],
            selection.route === null ? 0 : Unknown.stack,
        );
        const figure = element(
            "b",
            { "data-metric": metric.name, "data-value": `${total}` },
            humanNumber(metric.unit, total),
        );
        const stacks = link(metric.title, {
            ...toView(STACKS),
            ...WHOLE_STACKS,
            metric: metric.name,
        });
        return element("li", {}, element("div", {}, figure, ...errorMark(error)), stacks);
    });
}

export function findingsSection(): Part {
    const { verdict, warnings } = data;
    const [list, totals] = [
        element("ul", { class: "findings" }),
        element("ul", { class: "totals" }),
    ];
    const nothing = element(
        "p",
        { class: "nothing" },
        data.isDiff ? "No row changed by more than the noise." : "Nothing stands out.",
    );
    const node = section("overview", "Findings");
    node.append(
        verdict ? notice(verdict.passed ? "good" : "bad", verdict.text) : "",
        list,
        nothing,
        totals,
        ...warnings.map((text) => notice("warning", text)),
    );
    const draw = latest((selection: Selection) => {
        const items = findingsIn(selection).map(({ sentence, lead }) =>
            element(
                "li",
                {},
                ...sentence(),
                " ",
                link(lead.title, lead.changes, { class: "onward" }),
            ),
        );
        list.replaceChildren(...items);
        nothing.hidden = items.length > 0;
        totals.replaceChildren(...totalsIn(selection));
    });
    return { node, update: () => draw(selected()) };
}

export function summarySection(): Part {
    const title = element("span", {});
    const node = section("summary", title);
    const lines = data.summary.flatMap(([label, text], at) => [
        ...(label || !at ? [element("dt", {}, label)] : []),
        element("dd", {}, text),
    ]);
    node.append(element("dl", {}, ...lines));
    const update = () => {
        title.textContent = selected().dimensions ? "Summary of the whole recording" : "Summary";
    };
    return { node, update };
}
