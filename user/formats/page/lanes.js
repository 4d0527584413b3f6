// A lane for each core and thread, under those of GCs and windows. Each pixel's column shows
// the shares of its time, so drawing follows the width of the screen.

const STATES = [
    { name: "running", colour: "--series-2" },
    { name: "runnable", colour: "--series-4" },
    { name: "lock", colour: "--bad" },
    { name: "I/O", colour: "--series-0" },
    { name: "sleep", colour: "--series-5" },
    { name: "GC", colour: "--series-3" },
    { name: "other wait", colour: "--line" },
    { name: "busy with others", colour: "--series-6" },
    { name: "window", colour: "--series-1" },
];
const [RUNNING, RUNNABLE, COLLECTION, OTHERS, WINDOW] = [0, 1, 5, 7, 8];
const SPAN = 7;

/**
 * @typedef {object} Row
 * @property {string} label
 * @property {(add: (state: number, startNs: number, lengthNs: number, share: number) => void) => void} paint
 * @property {(atNs: number, reachNs: number) => string[]} describe
 */

/**
 * The offset of the last span that begins by then, or of the first.
 * @param {number[]} spans
 * @param {number} atNs
 */
function spanAt(spans, atNs) {
    let [low, high] = [0, spans.length / SPAN];
    while (high - low > 1) {
        const middle = (low + high) >> 1;
        if (spans[middle * SPAN] <= atNs) low = middle;
        else high = middle;
    }
    return low * SPAN;
}

/** @param {number} coded */
const stateOf = (coded) => (coded < 0 ? -1 - coded : coded);

/**
 * A core's busy time is known only by the span. This leaves in each what was not the target's.
 * @param {LanesData} source
 */
function busyWithOthers({ cores, threads }) {
    const others = new Map(cores.map(({ id, spans }) => [id, [...spans]]));
    for (const { spans: own } of threads)
        for (let run = 0; run < own.length; run += SPAN) {
            const busy = (own[run + 2] && others.get(own[run + 5])) || [];
            const [startNs, endNs] = [own[run], own[run] + own[run + 1]];
            for (let at = spanAt(busy, startNs); at < busy.length && busy[at] < endNs; at += SPAN) {
                const sharedNs =
                    Math.min(endNs, busy[at] + busy[at + 1]) - Math.max(startNs, busy[at]);
                busy[at + 2] -= (Math.max(0, sharedNs) * own[run + 2]) / own[run + 1];
            }
        }
    return others;
}

class Lanes {
    static LEFT = 190;
    static HEIGHT = 18;
    static AXIS = 20;
    static MORE_THREADS = 30;

    /**
     * @param {LanesData} source
     * @param {TimelineData} whole
     */
    constructor(source, whole) {
        this.source = source;
        this.others = busyWithOthers(source);
        this.whole = whole;
        this.startNs = this.whole.startNs;
        this.lengthNs = this.whole.lengthNs;
        this.shown = Lanes.MORE_THREADS;
        this.selected = -1;
        /** @type {Row[]} */
        this.rows = [];
        this.names = new Map(source.threads.map(({ id, name }) => [id, name]));
        this.canvas = element("canvas", {
            tabindex: "0",
            role: "img",
            "aria-label": "Threads and cores. Plus and minus zoom, and the arrows move.",
        });
        this.box = element("div", {}, this.canvas);
        this.details = element("p", { id: "lanes-details", class: "lines", "aria-live": "polite" });
        this.range = element("output", { id: "lanes-range" });
        this.query = element("input", {
            type: "search",
            placeholder: "Filter",
            "aria-label": "Filter threads",
        });
        this.more = button("Show more threads", () => {
            this.shown += Lanes.MORE_THREADS;
            this.draw();
        });
        this.listen();
    }

    get width() {
        return Math.max(1, this.box.clientWidth - Lanes.LEFT);
    }

    listen() {
        /** @param {MouseEvent} event */
        const shareOf = (event) => (event.offsetX - Lanes.LEFT) / this.width;
        this.query.addEventListener("input", () => this.draw());
        this.canvas.addEventListener(
            "wheel",
            (event) => {
                if (!event.ctrlKey && document.activeElement !== this.canvas) return;
                event.preventDefault();
                this.zoom(event.deltaY < 0 ? 1.5 : 1 / 1.5, shareOf(event));
            },
            { passive: false },
        );
        this.canvas.addEventListener("dblclick", (event) => this.zoom(4, shareOf(event)));
        this.canvas.addEventListener("mousemove", (event) => {
            if (event.buttons)
                this.show(
                    this.startNs - (event.movementX / this.width) * this.lengthNs,
                    this.lengthNs,
                );
            this.describe(Math.floor((event.offsetY - Lanes.AXIS) / Lanes.HEIGHT), shareOf(event));
        });
        this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        /** @param {number} by */
        const select = (by) => {
            this.selected = Math.max(0, Math.min(this.selected + by, this.rows.length - 1));
            this.draw();
        };
        const action = {
            "+": () => this.zoom(2, 0.5),
            "=": () => this.zoom(2, 0.5),
            "-": () => this.zoom(0.5, 0.5),
            ArrowLeft: () => this.show(this.startNs - this.lengthNs / 10, this.lengthNs),
            ArrowRight: () => this.show(this.startNs + this.lengthNs / 10, this.lengthNs),
            ArrowUp: () => select(-1),
            ArrowDown: () => select(1),
            Escape: () => this.zoom(0, 0.5),
        }[event.key];
        if (!action || event.ctrlKey || event.metaKey) return;
        event.preventDefault();
        action();
        this.describe(this.selected, 0.5);
    }

    /**
     * @param {number} factor
     * @param {number} share Of the width, where the time stays.
     */
    zoom(factor, share) {
        const lengthNs = Math.min(Math.max(this.lengthNs / factor, 1000), this.whole.lengthNs);
        this.show(this.startNs + (this.lengthNs - lengthNs) * share, lengthNs);
    }

    /**
     * @param {number} startNs
     * @param {number} lengthNs
     */
    show(startNs, lengthNs) {
        const latestNs = this.whole.startNs + this.whole.lengthNs - lengthNs;
        this.startNs = Math.max(this.whole.startNs, Math.min(startNs, latestNs));
        this.lengthNs = lengthNs;
        this.draw();
    }

    /**
     * @param {number[]} spans
     * @param {(at: number) => void} visit
     */
    forEachShown(spans, visit) {
        const endNs = this.startNs + this.lengthNs;
        for (
            let at = spanAt(spans, this.startNs);
            at < spans.length && spans[at] < endNs;
            at += SPAN
        )
            visit(at);
    }

    /**
     * @param {string} label
     * @param {number} state
     * @param {[number, number, string?][]} marks
     * @returns {Row}
     */
    markRow(label, state, marks) {
        return {
            label,
            paint: (add) => {
                for (const [startNs, lengthNs] of marks)
                    add(state, startNs, Math.max(lengthNs, this.lengthNs / this.width), 1);
            },
            describe: (atNs, reachNs) =>
                marks
                    .filter(
                        ([startNs, lengthNs]) =>
                            startNs - reachNs <= atNs && atNs <= startNs + lengthNs + reachNs,
                    )
                    .slice(0, 5)
                    .map(([, lengthNs, id]) => `${id ?? "pause"}: ${humanTime(lengthNs)}`),
        };
    }

    /**
     * @param {LaneData} core
     * @param {[number[], number][]} runs The spans in which the target ran there.
     * @returns {Row}
     */
    coreRow({ id, spans }, runs) {
        return {
            label: `Core ${id}`,
            paint: (add) => {
                const others = this.others.get(id) ?? [];
                this.forEachShown(others, (at) =>
                    add(OTHERS, others[at], others[at + 1], others[at + 2] / others[at + 1]),
                );
                for (const [own, at] of runs)
                    add(RUNNING, own[at], own[at + 1], own[at + 2] / own[at + 1]);
            },
            describe: (atNs) => {
                const at = spanAt(spans, atNs);
                return spans.length ? [`${percentOf(spans[at + 2], spans[at + 1])} busy`] : [];
            },
        };
    }

    /**
     * @param {number[]} span
     * @param {number} atNs
     */
    describeSpan([startNs, lengthNs, runningNs, runnableNs, state, detail, waker], atNs) {
        const length = humanTime(lengthNs);
        if (atNs < startNs || atNs > startNs + lengthNs) return [];
        if (state < 0)
            return [
                `${length} of short spans: ${percentOf(runningNs, lengthNs)} running, ${percentOf(runnableNs, lengthNs)} runnable`,
            ];
        if (state <= RUNNABLE)
            return [
                `${STATES[state].name} for ${length}${state === RUNNING ? ` on core ${detail}` : ""}`,
            ];
        const by = waker ? `, woken by ${this.names.get(waker) ?? "thread"} (${waker})` : "";
        return [`blocked for ${length}: ${STATES[state].name}${by}`, ...this.source.stacks[detail]];
    }

    /**
     * @param {LaneData} thread
     * @returns {Row}
     */
    threadRow({ id, name, spans }) {
        return {
            label: `${name} (${id})`,
            paint: (add) =>
                this.forEachShown(spans, (at) => {
                    const [startNs, lengthNs] = [spans[at], spans[at + 1]];
                    const [running, runnable] = [
                        spans[at + 2] / lengthNs,
                        spans[at + 3] / lengthNs,
                    ];
                    add(RUNNING, startNs, lengthNs, running);
                    add(RUNNABLE, startNs, lengthNs, runnable);
                    add(stateOf(spans[at + 4]), startNs, lengthNs, 1 - running - runnable);
                }),
            describe: (atNs) => {
                const at = spanAt(spans, atNs);
                return this.describeSpan(spans.slice(at, at + SPAN), atNs);
            },
        };
    }

    makeRows() {
        const { cores, threads, windows } = this.source;
        const matches = matcherOf(this.query.value.trim());
        const wanted = threads.filter(({ id, name }) => matches(`${name} (${id})`));
        /** @type {Map<number, [number[], number][]>} */
        const runs = new Map(cores.map(({ id }) => [id, []]));
        for (const { spans } of threads)
            this.forEachShown(
                spans,
                (at) => spans[at + 2] && runs.get(spans[at + 5])?.push([spans, at]),
            );
        this.more.hidden = wanted.length <= this.shown;
        return [
            this.markRow("GCs", COLLECTION, this.whole.pauses),
            ...(windows.length ? [this.markRow("Windows", WINDOW, windows)] : []),
            ...cores.map((core) => this.coreRow(core, runs.get(core.id) ?? [])),
            ...wanted.slice(0, this.shown).map((thread) => this.threadRow(thread)),
        ];
    }

    /** @param {Row} row */
    sharesOf(row) {
        const { width, startNs } = this;
        const scale = width / this.lengthNs;
        const shares = STATES.map(() => new Float32Array(width));
        row.paint((state, fromNs, lengthNs, share) => {
            const left = Math.max(0, (fromNs - startNs) * scale);
            const right = Math.min(width, (fromNs + lengthNs - startNs) * scale);
            for (let x = Math.floor(left); share && x < right; x++)
                shares[state][x] += share * (Math.min(x + 1, right) - Math.max(x, left));
        });
        return shares;
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Row} row
     * @param {number} top
     * @param {string[]} colours
     */
    drawRow(context, row, top, colours) {
        const { width } = this;
        const height = Lanes.HEIGHT - 2;
        const filled = new Float32Array(width);
        this.sharesOf(row).forEach((shares, state) => {
            context.fillStyle = colours[state];
            let [start, low, high] = [0, 0, 0];
            for (let x = 0; x <= width; x++) {
                const below = Math.round(filled[x] * height);
                filled[x] = Math.min(1, filled[x] + Math.max(0, shares[x]));
                const above = Math.round(filled[x] * height);
                if (x < width && below === low && above === high) continue;
                if (high > low)
                    context.fillRect(
                        Lanes.LEFT + start,
                        top + height - high,
                        x - start,
                        high - low,
                    );
                [start, low, high] = [x, below, above];
            }
        });
    }

    /** @param {CanvasRenderingContext2D} context */
    drawAxis(context) {
        const { startNs, lengthNs, width } = this;
        const tick = 10 ** Math.ceil(Math.log10((lengthNs * 110) / width));
        const digits = Math.max(0, 9 - Math.round(Math.log10(tick)));
        for (let at = Math.ceil(startNs / tick) * tick; at < startNs + lengthNs; at += tick) {
            const x = Lanes.LEFT + ((at - startNs) / lengthNs) * width;
            context.fillRect(x, 4, 1, Lanes.AXIS - 6);
            context.fillText(`${(at / 1e9).toFixed(digits)} s`, x + 4, 9);
        }
    }

    /**
     * @param {number} index
     * @param {number} share
     */
    describe(index, share) {
        const atNs = this.startNs + share * this.lengthNs;
        const row = share < 0 ? undefined : this.rows[index];
        const [first, ...frames] = row?.describe(atNs, this.lengthNs / this.width) ?? [];
        this.details.textContent =
            row && first ? [`${row.label}: ${first}`, ...frames].join("\n") : "";
    }

    draw() {
        this.rows = this.makeRows();
        const context = freshContext(
            this.canvas,
            this.box.clientWidth,
            Lanes.AXIS + this.rows.length * Lanes.HEIGHT,
        );
        const colours = STATES.map((state) => colour(state.colour));
        const [faint, text] = [colour("--faint"), colour("--text")];
        this.rows.forEach((row, index) => {
            const top = Lanes.AXIS + index * Lanes.HEIGHT;
            this.drawRow(context, row, top, colours);
            context.fillStyle = index === this.selected ? text : faint;
            context.fillText(row.label.slice(0, 25), 0, top + Lanes.HEIGHT / 2);
            if (index === this.selected)
                context.fillRect(Lanes.LEFT + this.width / 2, top, 1, Lanes.HEIGHT);
        });
        context.fillStyle = faint;
        this.drawAxis(context);
        this.range.value = `${humanTime(this.lengthNs)} from ${humanTime(this.startNs)}`;
    }

    addToPage() {
        const { grainNs, hasMoreWindows } = this.source;
        const legend = STATES.map((state) =>
            element(
                "li",
                {},
                element("i", { style: `background: var(${state.colour})` }),
                state.name,
            ),
        );
        const notes = [
            "Double-click, or Ctrl and the wheel, zooms · drag moves · + − and the arrows do too · Esc resets",
            ...(grainNs ? [`Spans under ${humanTime(grainNs)} are mixed`] : []),
            ...(hasMoreWindows ? ["Only the first windows are shown"] : []),
            ...(grainNs || hasMoreWindows ? ["--from and --to give a part in more detail"] : []),
        ];
        addSection(
            "lanes",
            "Threads and cores",
            this.range,
            this.query,
            button("Reset", () => this.zoom(0, 0.5)),
        ).append(
            this.box,
            this.more,
            element("ul", { class: "legend" }, ...legend),
            this.details,
            element("p", { class: "keys" }, notes.join(" · ")),
        );
        keepDrawn(this.box, () => this.draw());
    }
}

if (data.lanes?.threads.length && data.timeline?.lengthNs)
    new Lanes(data.lanes, data.timeline).addToPage();
