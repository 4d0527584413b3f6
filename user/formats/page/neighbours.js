// A dialog with the callers and callees of one method or type, each of which leads to its own.

const MAX_NEIGHBOURS = 200;

/** @typedef {{ frame: number, value: number }} Neighbour */

/**
 * As in the tables of calls: a count is of calls to the callee alone, and a time counts once for
 * each stack that has the pair, at any depth of a recursion.
 * @param {Metric} metric
 * @param {number} frame
 * @param {boolean} isCallers
 * @returns {Neighbour[]}
 */
function pairsOfCalls(metric, frame, isCallers) {
    const { parent, frame: frameOf, size } = metric.tree;
    /** @type {Map<number, number>} */
    const values = new Map();
    /** @param {number} node */
    const repeatsPair = (node) => {
        for (let above = parent[node]; above; above = parent[above]) {
            if (
                frameOf[above] === frameOf[node] &&
                frameOf[parent[above]] === frameOf[parent[node]]
            )
                return true;
        }
        return false;
    };
    for (let node = 1; node < size; node++) {
        const [own, other] = isCallers ? [node, parent[node]] : [parent[node], node];
        if (frameOf[own] !== frame || !other) continue;
        const value =
            metric.name === "calls"
                ? metric.self[node]
                : repeatsPair(node)
                  ? 0
                  : metric.total[node];
        if (value) values.set(frameOf[other], (values.get(frameOf[other]) ?? 0) + value);
    }
    return [...values]
        .map(([frame, value]) => ({ frame, value }))
        .sort((a, b) => b.value - a.value);
}

/**
 * @param {Metric} metric
 * @param {number} frame
 */
function neighboursOf(metric, frame) {
    const { tree, self } = metric;
    const callers = Branch.root(metric, true, frame);
    if (!metric.source.isTraced) {
        const callees = Branch.root(metric, false, frame).branches;
        return { value: callers.value, callers: callers.branches, callees };
    }
    const calls = self.reduce((sum, own, node) => sum + (tree.frame[node] === frame ? own : 0), 0);
    return {
        value: metric.name === "calls" ? calls : callers.value,
        callers: pairsOfCalls(metric, frame, true),
        callees: pairsOfCalls(metric, frame, false),
    };
}

/**
 * @param {Metric} metric
 * @param {number} frame
 * @param {string} row The figures of the table's row that it was opened from, if any.
 * @param {number[]} trail The frames that led here.
 */
function showNeighbours(metric, frame, row = "", trail = []) {
    if (frame <= 0) return;
    const dialog = /** @type {HTMLDialogElement} */ (byId("neighbours"));
    const { frames } = metric.tree;
    const { value, callers, callees } = neighboursOf(metric, frame);

    /**
     * @param {Neighbour} other
     * @param {number} whole
     */
    const rowOf = (other, whole) => {
        const [name, style] = frames[other.frame];
        const open = () => showNeighbours(metric, other.frame, row, [...trail, frame]);
        const kind = style === STYLE_TYPE && metric.source.origin === "Allocated by" ? "new " : "";
        const share = element("td", { class: "number" }, percentOf(other.value, whole));
        return element(
            "tr",
            {},
            element("td", { class: "name" }, button(kind + name, open, { class: "link" })),
            element("td", { class: "number" }, metric.brief(other.value)),
            showShare(share, other.value, whole),
        );
    };

    /**
     * @param {string} id
     * @param {string} title
     * @param {Neighbour[]} all
     */
    const listOf = (id, title, all) => {
        const draw = () => {
            dialog.close();
            flame?.show(metric, all === callers, frame);
            byId("flame").scrollIntoView();
            flame?.view.focus();
        };
        const heading = [element("h3", {}, title), button("As a flame graph", draw)];
        // A method may make more calls than it gets.
        const isOwnWhole = metric.name === "calls" && all === callees;
        const whole = isOwnWhole ? all.reduce((sum, other) => sum + other.value, 0) : value;
        const rows = all.slice(0, MAX_NEIGHBOURS).map((other) => rowOf(other, whole));
        const more = all.length - rows.length;
        return element(
            "div",
            rows.length ? { id } : { id, hidden: "" },
            element("div", { class: "heading" }, ...heading),
            element("table", {}, element("tbody", {}, ...rows)),
            more ? `and ${humanCount(more)} more` : "",
        );
    };

    const back = () => showNeighbours(metric, trail[trail.length - 1], row, trail.slice(0, -1));
    const close = button("Close", () => dialog.close());
    dialog.replaceChildren(
        element(
            "div",
            { class: "heading" },
            element("h2", { class: "name" }, frames[frame][0]),
            trail.length ? button("Back", back) : "",
            close,
        ),
        element(
            "p",
            { id: "neighbours-value" },
            `${metric.source.verb}: ${metric.describe(value)}`,
        ),
        row ? element("p", { id: "neighbours-row", class: "keys" }, row) : "",
        listOf(
            "neighbours-callers",
            frames[frame][1] === STYLE_TYPE ? `${metric.source.origin}` : "Callers",
            callers,
        ),
        listOf("neighbours-callees", "Callees", callees),
    );
    if (!dialog.open) dialog.showModal();
    close.focus();
}
