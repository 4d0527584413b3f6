// The flame graph, with its root at the top. The canvas holds only the rows that are scrolled into
// view, since a stack can be thousands of frames deep.

/** @typedef {{ branch: Branch, x: number, width: number }} FlameBox */

class Flame {
    static ROW = 18;
    static MIN_WIDTH = 0.75;
    static STYLES = ["other", "managed", "type", "native", "kernel"];

    /** @param {Metric} metric */
    constructor(metric) {
        this.metric = metric;
        this.isReversed = false;
        this.root = Branch.root(metric, false, 0);
        this.zoomed = this.root;
        this.selected = this.root;
        /** @type {FlameBox[][]} */
        this.rows = [];
        /** Whether each of the tree's frames matches the search. @type {boolean[]} */
        this.matches = [];

        this.canvas = element("canvas", {});
        this.sheet = element("div", {}, this.canvas);
        this.view = element(
            "div",
            { class: "flame", tabindex: "0", role: "application", "aria-label": "Flame graph" },
            this.sheet,
        );
        this.details = element("p", { id: "flame-details", "aria-live": "polite" });
        this.found = element("output", { id: "flame-found" });
        this.query = element("input", {
            id: "flame-search",
            type: "search",
            placeholder: "Search, or /regex/",
            "aria-label": "Search the flame graph",
        });
        this.reverser = button("Reversed", () => this.reverse(), { id: "flame-reverse" });
        this.chooser = element(
            "select",
            { id: "flame-metric", "aria-label": "Metric" },
            ...metrics.map(({ name }) => element("option", {}, name)),
        );
        this.listen();
    }

    addToPage() {
        const keys =
            "Click or Enter zooms · arrows move · Esc resets · / searches · N next match · " +
            "R reverses · C callers and callees";
        const legend = this.metric.twin
            ? "Red grew and blue shrank. Pick the old log's metric to see what has gone. "
            : "";
        addSection(
            "flame",
            "Flame graph",
            this.found,
            this.query,
            this.chooser,
            this.reverser,
            button("Reset", () => this.show(this.metric, this.isReversed, 0), {
                id: "flame-reset",
            }),
        ).append(this.details, this.view, element("p", { class: "keys" }, legend, keys));
        this.show(this.metric, false, 0);
        keepDrawn(this.sheet, () => this.layOut());
        shortcuts.set("/", () => this.query.select());
        shortcuts.set("r", () => this.reverse());
        shortcuts.set("n", () => this.nextMatch());
    }

    listen() {
        this.view.addEventListener("scroll", () => this.paint());
        this.view.addEventListener("keydown", (event) => this.onKey(event));
        this.canvas.addEventListener("mousemove", (event) =>
            this.describe(this.branchAt(event) ?? this.selected),
        );
        this.canvas.addEventListener("mouseleave", () => this.describe(this.selected));
        this.canvas.addEventListener("click", (event) => this.zoom(this.branchAt(event)));
        this.query.addEventListener("input", () => this.search());
        this.query.addEventListener("keydown", (event) => {
            if (event.key === "Enter") this.nextMatch();
        });
        this.chooser.addEventListener("change", () => {
            const metric = metrics[this.chooser.selectedIndex];
            this.show(
                metric,
                this.isReversed,
                metric.tree === this.metric.tree ? this.root.frame : 0,
            );
        });
    }

    /**
     * @param {Metric} metric
     * @param {boolean} isReversed
     * @param {number} frame The one to start from, or 0.
     */
    show(metric, isReversed, frame) {
        this.metric = metric;
        this.isReversed = isReversed;
        this.chooser.value = metric.name;
        this.reverser.setAttribute("aria-pressed", `${isReversed}`);
        this.root = Branch.root(metric, isReversed, frame);
        this.zoom(this.root);
        this.search();
    }

    reverse() {
        this.show(this.metric, !this.isReversed, this.root.frame);
    }

    /** @param {Branch | undefined} branch */
    zoom(branch) {
        if (!branch) return;
        this.zoomed = branch;
        this.layOut();
        this.select(branch);
    }

    /** @param {Branch | null | undefined} branch */
    select(branch) {
        if (!branch) return;
        const { view } = this;
        const top = branch.depth * Flame.ROW;
        this.selected = branch;
        view.scrollTop = Math.max(
            Math.min(view.scrollTop, top),
            top + 2 * Flame.ROW - view.clientHeight,
        );
        this.describe(branch);
        this.paint();
    }

    /** @param {Branch} branch */
    describe(branch) {
        this.details.replaceChildren(
            element("span", {}, branch.name),
            element("b", {}, this.metric.describe(branch.value)),
            this.metric.twin ? element("span", {}, this.changeOf(branch)) : "",
            this.metric.name === "calls" && branch.frame && !this.isReversed
                ? element("span", {}, "with those of its callees")
                : "",
        );
    }

    /** @param {Branch} branch */
    changeOf(branch) {
        const [old, now] = branch.sides;
        const change = `${now < old ? "-" : "+"}${percentOf(Math.abs(now - old), old)}`;
        return `${this.metric.brief(old)} to ${this.metric.brief(now)}: ${old ? change : "new"}`;
    }

    /**
     * The stronger the colour, the larger the change as a part of the box.
     * @param {Branch} branch
     * @param {number} lightness
     */
    static shadeOfChange(branch, lightness) {
        const [old, now] = branch.sides;
        const part = Math.abs(now - old) / Math.max(old, now, 1);
        return `hsl(${now > old ? 2 : 214} ${Math.min(300 * part, 90)}% ${lightness + 6}%)`;
    }

    search() {
        const { tree, total } = this.metric;
        const query = this.query.value.trim();
        const isMatch = matcherOf(query);
        this.matches = query ? tree.frames.map(([name], frame) => frame > 0 && isMatch(name)) : [];
        const nodes = query ? tree.topmost((frame) => this.matches[frame]) : [];
        const sum = nodes.reduce((value, node) => value + total[node], 0);
        this.found.value = !query ? "" : sum ? `Matched ${this.metric.describe(sum)}` : "No match";
        this.paint();
    }

    nextMatch() {
        const found = this.rows.flat().filter(({ branch }) => this.matches[branch.frame]);
        const at = found.findIndex(({ branch }) => branch === this.selected);
        this.select(found[(at + 1) % found.length]?.branch);
        this.view.focus();
    }

    /** @param {MouseEvent} event */
    branchAt({ offsetX, offsetY }) {
        const row = this.rows[Math.floor((offsetY + this.view.scrollTop) / Flame.ROW)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.branch;
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const { selected } = this;
        const row = this.rows[selected.depth] ?? [];
        const at = row.findIndex(({ branch }) => branch === selected);
        const action = {
            ArrowLeft: () => this.select(row[at - 1]?.branch),
            ArrowRight: () => this.select(row[at + 1]?.branch),
            ArrowUp: () => this.select(selected.parent),
            ArrowDown: () =>
                this.select(
                    this.rows[selected.depth + 1]?.find(({ branch }) => branch.parent === selected)
                        ?.branch,
                ),
            Enter: () => this.zoom(selected),
            Escape: () => this.show(this.metric, this.isReversed, 0),
            c: () => showNeighbours(this.metric, selected.frame),
        }[event.key];
        if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        action();
    }

    layOut() {
        const width = this.sheet.clientWidth;
        const scale = width / this.zoomed.value;
        this.rows = [];
        for (let branch = this.zoomed.parent; branch; branch = branch.parent)
            this.rows.unshift([{ branch, x: 0, width }]);
        for (let row = [{ branch: this.zoomed, x: 0, width }]; row.length; ) {
            this.rows.push(row);
            row = row.flatMap((box) => {
                const boxes = [];
                let { x } = box;
                for (const branch of box.branch.branches) {
                    if (branch.value * scale < Flame.MIN_WIDTH) break;
                    boxes.push({ branch, x, width: branch.value * scale });
                    x += branch.value * scale;
                }
                return boxes;
            });
        }
        this.sheet.style.height = `${this.rows.length * Flame.ROW}px`;
        this.paint();
    }

    /** A few shades for each style of frame, so that neighbours differ. */
    static palette() {
        const lightness = Number(colour("--lightness"));
        return Flame.STYLES.map((style) =>
            [0, 6, 2, 8, 4, 10].map((more) => `hsl(${colour(`--${style}`)} ${lightness + more}%)`),
        );
    }

    paint() {
        const { scrollTop, clientHeight } = this.view;
        const height = Math.min(clientHeight, this.rows.length * Flame.ROW);
        const context = freshContext(this.canvas, this.sheet.clientWidth, height);
        const first = Math.floor(scrollTop / Flame.ROW);
        const boxes = this.rows.slice(first, first + Math.ceil(height / Flame.ROW) + 1).flat();
        const [palette, match] = [Flame.palette(), colour("--match")];
        const lightness = Number(colour("--lightness"));
        /** @param {Branch} branch */
        const topOf = (branch) => branch.depth * Flame.ROW - scrollTop;

        for (const { branch, x, width } of boxes) {
            const shades = palette[branch.style];
            context.globalAlpha = branch.depth < this.zoomed.depth ? 0.55 : 1;
            const shade = this.metric.twin
                ? Flame.shadeOfChange(branch, lightness)
                : shades[branch.frame % shades.length];
            context.fillStyle = this.matches[branch.frame] ? match : shade;
            context.fillRect(x, topOf(branch), width > 2 ? width - 1 : width, Flame.ROW - 1);
        }

        const column = context.measureText("m").width;
        context.globalAlpha = 1;
        context.fillStyle = colour("--text");
        context.strokeStyle = colour("--text");
        for (const { branch, x, width } of boxes) {
            const label = fitName(branch.name, Math.floor((width - 6) / column));
            if (label) context.fillText(label, x + 3, topOf(branch) + Flame.ROW / 2);
            if (branch === this.selected)
                context.strokeRect(
                    x + 0.5,
                    topOf(branch) + 0.5,
                    Math.max(1, width - 2),
                    Flame.ROW - 2,
                );
        }
    }
}

const flame = metrics.length
    ? new Flame(metrics.find(({ name }) => name === data.report.metric) ?? metrics[0])
    : null;
flame?.addToPage();
