// The callers and callees of one frame, within what the flame graph shows.

import type { Branch } from "./branches";
import { latest } from "./cache";
import { element, errorMark, link, nameOf, type Part, section, shareCell } from "./dom";
import { errorOf, Unknown } from "./errors";
import { type Neighbour, neighboursOf } from "./neighbours";
import { described, isOfCalls, shownStacks } from "./stacks";
import { humanCount, humanNumber } from "./text";
import { frameName, Style, styles } from "./tree";

const MAX_NEIGHBOURS = 200;

export function neighboursSection(): Part {
    const [title, content] = [element("span", {}), element("div", { class: "scrolls tall" })];
    const node = section("neighbours", title);
    node.append(content);

    const draw = latest((zoomed: Branch, frame: number, whole: number) => {
        const [sums, { metric }] = [zoomed.sums(), zoomed.outlook];
        const words = metric.isOfObjects ? ["Held by", "Holds"] : ["Callers", "Callees"];
        title.textContent = metric.isOfObjects ? "Holders and held" : "Callers and callees";
        const found = frame ? neighboursOf(sums, metric.value, isOfCalls(metric), frame) : null;
        if (!found) {
            content.replaceChildren(
                element("p", { class: "nothing" }, "Pick a frame in the flame graph or the tree."),
            );
            return;
        }
        const { own = { value: 0, ranges: [] }, callers, callees } = found;
        const isType = (one: number) => styles[one] === Style.type;
        const errorIn = (ranges: number[], lacks = Unknown.stack) =>
            errorOf(sums, metric.value, () => ranges, lacks);

        const listOf = (id: string, heading: string, all: Neighbour[], base: number) => {
            const rows = all.slice(0, MAX_NEIGHBOURS).map((other) => {
                const name = link(nameOf(frameName(other.frame)), {
                    frame: other.frame,
                    node: null,
                });
                const amount = [
                    humanNumber(metric.unit, other.value),
                    ...errorMark(errorIn(other.ranges)),
                ];
                return element(
                    "tr",
                    {},
                    element(
                        "td",
                        { class: "wide" },
                        isType(other.frame) && metric.deed ? `${metric.deed} ` : "",
                        name,
                    ),
                    element("td", { class: "number", "data-value": `${other.value}` }, ...amount),
                    shareCell(other.value, base),
                );
            });
            const more =
                all.length > rows.length ? `and ${humanCount(all.length - rows.length)} more` : "";
            const table = element(
                "table",
                {},
                element("caption", {}, heading),
                element("tbody", {}, ...rows),
            );
            return rows.length ? element("div", { id }, table, more) : "";
        };
        // A method may make more calls than it gets.
        const made = isOfCalls(metric)
            ? callees.reduce((sum, { value }) => sum + value, 0)
            : own.value;
        const error = errorIn(own.ranges, isType(frame) ? Unknown.type : Unknown.stack);
        content.replaceChildren(
            element("h3", {}, nameOf(frameName(frame))),
            element(
                "p",
                { id: "neighbours-value" },
                `${metric.verb}: `,
                ...described(metric, own.value, error, whole),
            ),
            listOf(
                "neighbours-callers",
                (isType(frame) && metric.origin) || words[0],
                callers,
                own.value,
            ),
            listOf("neighbours-callees", words[1], callees, made),
        );
    });
    const update = () => {
        const { zoomed, frame, whole } = shownStacks();
        draw(zoomed, frame, whole);
    };
    return { node, update };
}
