// Allocation and the live heap by type, pauses and CPU use over time, each in a lane.
// A new mode adds a lane.

/**
 * @typedef {object} Lane
 * @property {string} title
 * @property {number} height
 * @property {(value: number) => string} spell
 * @property {{ name: string, colour: string, values: number[] }[]} series Stacked; one value a step.
 */

class Timeline {
    static LEFT = 92;
    static GAP = 22;
    static MAX_STEPS = 256;

    /** @param {TimelineData} source */
    constructor(source) {
        this.source = source;
        // A last step that has only just begun joins the one before.
        const given = Math.max(1, Math.round(source.lengthNs / source.stepNs));
        this.joined = Math.ceil(given / Timeline.MAX_STEPS);
        this.stepNs = source.stepNs * this.joined;
        this.steps = Math.max(1, Math.round(given / this.joined));
        this.lanes = [
            this.allocationLane(),
            this.liveLane(),
            this.pauseLane(),
            this.cpuLane(),
            ...poolLanes(source.startNs, this.stepNs, this.steps),
            memoryLane(source.startNs, this.stepNs, this.steps),
        ].filter((lane) => lane.series.some((series) => series.values.some(Boolean)));
        this.cursor = -1;
        this.canvas = element("canvas", {
            tabindex: "0",
            role: "img",
            "aria-label": "Over time. The left and right arrows move through it.",
        });
        this.box = element("div", {}, this.canvas);
        this.legend = element("ul", { class: "legend", "aria-live": "polite" });
        this.canvas.addEventListener("mousemove", (event) =>
            this.moveTo(Math.floor((event.offsetX - Timeline.LEFT) / this.stepWidth)),
        );
        this.canvas.addEventListener("mouseleave", () => this.moveTo(-1));
        this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    }

    /** @param {number[]} amounts */
    perSecond(amounts) {
        const sums = new Array(this.steps).fill(0);
        amounts.forEach((amount, index) => {
            sums[Math.min(Math.floor(index / this.joined), this.steps - 1)] += amount;
        });
        const lastNs = this.source.lengthNs - (this.steps - 1) * this.stepNs || this.stepNs;
        return sums.map(
            (sum, step) => (sum * 1e9) / (step + 1 < this.steps ? this.stepNs : lastNs),
        );
    }

    /** @returns {Lane} */
    allocationLane() {
        const inBytes = data.report.metric !== "objects";
        return {
            title: inBytes ? "Allocation" : "Objects allocated",
            height: 120,
            spell: (value) => `${inBytes ? humanBytes(value) : humanCount(value)}/s`,
            series: this.source.series.map(({ name, bytes, objects }, index) => ({
                name,
                colour: `--series-${index}`,
                values: this.perSecond(inBytes ? bytes : objects),
            })),
        };
    }

    /** @returns {Lane} */
    liveLane() {
        const { stepNs, series } = this.source.live;
        /** @param {number[]} levels */
        const inOurSteps = (levels) =>
            Array.from({ length: this.steps }, (_, step) => {
                const theirs = Math.floor(((step + 1) * this.stepNs) / stepNs) - 1;
                return step + 1 < this.steps
                    ? (levels[Math.min(theirs, levels.length - 1)] ?? 0)
                    : levels[levels.length - 1];
            });
        // A type has the colour that it has among the allocations.
        const slots = this.source.series.map(({ name }) =>
            series.some((other) => other.name === name) ? name : "",
        );
        for (const { name } of series) {
            if (!slots.includes(name))
                slots[slots.includes("") ? slots.indexOf("") : slots.length] = name;
        }
        return {
            title: "Still alive",
            height: 90,
            spell: humanBytes,
            series: series.map(({ name, bytes }) => ({
                name: `live ${name}`,
                colour: `--series-${slots.indexOf(name)}`,
                values: inOurSteps(bytes),
            })),
        };
    }

    /** @returns {Lane} */
    pauseLane() {
        const values = new Array(this.steps).fill(0);
        for (const [startNs, lengthNs] of this.source.pauses) {
            const offset = Math.floor((startNs - this.source.startNs) / this.stepNs);
            const step = Math.max(0, Math.min(offset, this.steps - 1));
            values[step] = Math.max(values[step], lengthNs);
        }
        const series = [{ name: "longest pause", colour: "--bad", values }];
        return { title: "Pauses", height: 40, spell: humanTime, series };
    }

    /** @returns {Lane} */
    cpuLane() {
        // A step has few samples, so each is averaged with its neighbours.
        const reach = Math.ceil(5e9 / this.source.hz / this.stepNs) - 1;
        const values = this.perSecond(this.source.cpu).map((_, step, all) => {
            const near = all.slice(Math.max(0, step - reach), step + reach + 1);
            return near.reduce((sum, rate) => sum + rate, 0) / near.length / this.source.hz || 0;
        });
        const series = [{ name: "CPU", colour: "--accent", values }];
        return { title: "CPU", height: 48, spell: (value) => `${value.toFixed(2)} cores`, series };
    }

    get stepWidth() {
        return (this.box.clientWidth - Timeline.LEFT) / this.steps;
    }

    /** @param {number} step */
    moveTo(step) {
        this.cursor = Math.max(-1, Math.min(step, this.steps - 1));
        this.draw();
        this.showLegend();
    }

    /** @param {KeyboardEvent} event */
    onKey(event) {
        const stride = event.shiftKey ? 10 : 1;
        const step = {
            ArrowLeft: Math.max(0, this.cursor - stride),
            ArrowRight: this.cursor + stride,
            Home: 0,
            End: this.steps,
            Escape: -1,
        }[event.key];
        if (step === undefined) return;
        event.preventDefault();
        this.moveTo(step);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Lane} lane
     * @param {number} top
     */
    drawLane(context, lane, top) {
        const { stepWidth } = this;
        const sums = lane.series[0].values.map((_, step) =>
            lane.series.reduce((sum, series) => sum + series.values[step], 0),
        );
        const most = Math.max(...sums);
        const base = top + lane.height;
        // From the top down, each over the one above, so that no seams show.
        for (const series of lane.series.toReversed()) {
            context.beginPath();
            context.moveTo(Timeline.LEFT, base);
            sums.forEach((sum, step) => {
                const y = base - (sum > 0 ? Math.max(1, (sum / most) * lane.height) : 0);
                context.lineTo(Timeline.LEFT + step * stepWidth, y);
                context.lineTo(Timeline.LEFT + (step + 1) * stepWidth, y);
                sums[step] -= series.values[step];
            });
            context.lineTo(Timeline.LEFT + this.steps * stepWidth, base);
            context.fillStyle = colour(series.colour);
            context.fill();
        }
        context.fillStyle = colour("--line");
        context.fillRect(Timeline.LEFT, base, this.steps * stepWidth, 1);
        context.fillStyle = colour("--faint");
        context.textAlign = "right";
        context.fillText(lane.spell(most), Timeline.LEFT - 6, top + 5);
        context.fillText("0", Timeline.LEFT - 6, base - 4);
        context.textAlign = "left";
        context.fillText(lane.title, Timeline.LEFT, top - 9);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} y
     */
    drawAxis(context, y) {
        const { startNs, lengthNs } = this.source;
        const width = this.steps * this.stepWidth;
        const least = (lengthNs * 90) / width;
        const power = 10 ** Math.floor(Math.log10(least));
        const tick = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
        for (let at = Math.ceil(startNs / tick) * tick; at < startNs + lengthNs; at += tick) {
            const x = Timeline.LEFT + ((at - startNs) / lengthNs) * width;
            context.fillRect(x, y, 1, 5);
            if (x + 50 < Timeline.LEFT + width) context.fillText(`${at / 1e9} s`, x + 4, y + 10);
        }
    }

    showLegend() {
        const { cursor } = this;
        const items = this.lanes.flatMap((lane) =>
            lane.series.map((series) => {
                const swatch = element("i", { style: `background: var(${series.colour})` });
                const value = cursor < 0 ? "" : lane.spell(series.values[cursor]);
                const name = fitName(series.name, 48);
                return element("li", { title: series.name }, swatch, name, element("b", {}, value));
            }),
        );
        const time = humanTime(this.source.startNs + cursor * this.stepNs);
        if (cursor >= 0) items.push(element("li", {}, "at", element("b", {}, time)));
        this.legend.replaceChildren(...items);
    }

    draw() {
        const height = this.lanes.reduce((sum, lane) => sum + lane.height + Timeline.GAP, 0);
        const context = freshContext(this.canvas, this.box.clientWidth, height + 20);
        let top = Timeline.GAP;
        for (const lane of this.lanes) {
            this.drawLane(context, lane, top);
            top += lane.height + Timeline.GAP;
        }
        this.drawAxis(context, height);
        context.fillStyle = colour("--text");
        if (this.cursor >= 0)
            context.fillRect(Timeline.LEFT + (this.cursor + 0.5) * this.stepWidth, 0, 1, height);
    }
}

if (data.timeline) {
    const timeline = new Timeline(data.timeline);
    if (timeline.lanes.length) {
        addSection("timeline", "Over time").append(timeline.box, timeline.legend);
        timeline.showLegend();
        keepDrawn(timeline.box, () => timeline.draw());
    }
}
