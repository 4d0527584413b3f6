// A dialog with the callers and callees of one method or type, each of which leads to its own.

const MAX_NEIGHBOURS = 200;

/**
 * @param {Metric} metric
 * @param {number} frame
 * @param {number[]} trail The frames that led here.
 */
function showNeighbours(metric, frame, trail = []) {
    if (frame <= 0) return;
    const dialog = /** @type {HTMLDialogElement} */ (byId("neighbours"));
    const callers = Branch.root(metric, true, frame);
    const callees = Branch.root(metric, false, frame);

    /** @param {Branch} branch */
    const rowOf = (branch) => {
        const open = () => showNeighbours(metric, branch.frame, [...trail, frame]);
        const kind = branch.style === STYLE_TYPE ? "new " : "";
        const share = element("td", { class: "number" }, percentOf(branch.value, callers.value));
        return element(
            "tr",
            {},
            element("td", { class: "name" }, button(kind + branch.name, open, { class: "link" })),
            element("td", { class: "number" }, metric.brief(branch.value)),
            showShare(share, branch.value, callers.value),
        );
    };

    /**
     * @param {string} id
     * @param {string} title
     * @param {Branch} root
     */
    const listOf = (id, title, root) => {
        const draw = () => {
            dialog.close();
            flame?.show(metric, root.isReversed, frame);
            byId("flame").scrollIntoView();
            flame?.view.focus();
        };
        const heading = [element("h3", {}, title), button("As a flame graph", draw)];
        const rows = root.branches.slice(0, MAX_NEIGHBOURS).map(rowOf);
        const more = root.branches.length - rows.length;
        return element(
            "div",
            rows.length ? { id } : { id, hidden: "" },
            element("div", { class: "heading" }, ...heading),
            element("table", {}, element("tbody", {}, ...rows)),
            more ? `and ${humanCount(more)} more` : "",
        );
    };

    const back = () => showNeighbours(metric, trail[trail.length - 1], trail.slice(0, -1));
    const close = button("Close", () => dialog.close());
    dialog.replaceChildren(
        element(
            "div",
            { class: "heading" },
            element("h2", { class: "name" }, callers.name),
            trail.length ? button("Back", back) : "",
            close,
        ),
        element("p", {}, metric.describe(callers.value)),
        listOf("callers", callers.style === STYLE_TYPE ? "Allocated by" : "Callers", callers),
        listOf("callees", "Callees", callees),
    );
    if (!dialog.open) dialog.showModal();
    close.focus();
}
