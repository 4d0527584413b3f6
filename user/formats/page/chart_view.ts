// Charts over time, on which a drag or the keys select a range.

import { AXIS_HEIGHT, colour, freshContext, keepDrawn, onDrag, TimeScale } from "./canvas";
import { data } from "./data";
import { element, type Part, section, swatch } from "./dom";
import { breakdownNamed } from "./facts";
import { onKeys } from "./keys";
import { ALL_TIME, By, endNs, selected, selectedAtAnyTime, selecting } from "./selection";
import { type Chart, heightsOf } from "./series";
import { adjust, go } from "./state";
import { fitName, humanMoment } from "./text";

const LEFT = 96;
const LEGEND_COLUMNS = 22;

class ChartView implements Part {
    readonly node: HTMLElement;
    private readonly canvas: HTMLCanvasElement;
    private readonly legend = element("ul", { class: "legend" });
    /** The bin whose values are shown, or -1. */
    private cursor = -1;
    /** Where a range that is made with the keys began. */
    private anchor = -1;

    constructor(
        private readonly chart: Chart,
        private readonly hasAxis: boolean,
        private readonly preview: (range: [number, number] | null) => void,
    ) {
        const label = `${chart.title} over time. The arrows read it, and with Shift select a range.`;
        this.canvas = element("canvas", {
            tabindex: "0",
            role: "application",
            "aria-label": label,
        });
        const caption = element(
            "div",
            { class: "caption" },
            element("h3", {}, chart.title),
            this.legend,
        );
        this.node = element(
            "div",
            { id: `chart-${chart.id}`, class: "chart" },
            caption,
            this.canvas,
        );
        keepDrawn(this.node, () => this.draw());
        this.listen();
    }

    private get scale() {
        return new TimeScale(
            data.startNs,
            data.lengthNs,
            LEFT,
            Math.max(this.node.clientWidth - LEFT, 1),
        );
    }

    private binAt(x: number) {
        return this.chart.bins.at(this.scale.ns(x));
    }

    private timesOf(one: number, other: number): [number, number] {
        const { bins } = this.chart;
        return [bins.startNs(Math.min(one, other)), bins.startNs(Math.max(one, other) + 1)];
    }

    private listen() {
        const { canvas, chart } = this;
        const select = (from: number, to: number) => go(selecting(...this.timesOf(from, to)));
        const move = (by: number) => () => {
            this.anchor = -1;
            this.moveTo(Math.max(0, Math.min(this.cursor + by, chart.bins.count - 1)));
        };
        const extend = (by: number) => () => {
            const anchor = this.anchor < 0 ? Math.max(this.cursor, 0) : this.anchor;
            const change = this.anchor < 0 ? go : adjust;
            move(by)();
            this.anchor = anchor;
            change(selecting(...this.timesOf(anchor, this.cursor)));
        };
        onDrag(
            canvas,
            (fromX, toX, isDone) => {
                this.preview(isDone ? null : this.timesOf(this.binAt(fromX), this.binAt(toX)));
                if (isDone) select(this.binAt(fromX), this.binAt(toX));
            },
            ({ offsetX }) => offsetX >= LEFT && select(this.binAt(offsetX), this.binAt(offsetX)),
        );
        canvas.addEventListener("pointermove", ({ offsetX, buttons }) => {
            if (!buttons) this.moveTo(offsetX < LEFT ? -1 : this.binAt(offsetX));
        });
        canvas.addEventListener("pointerleave", () => this.moveTo(-1));
        canvas.addEventListener("focus", () => this.legend.setAttribute("aria-live", "polite"));
        canvas.addEventListener("blur", () => this.legend.removeAttribute("aria-live"));
        onKeys(canvas, {
            ArrowLeft: move(-1),
            ArrowRight: move(1),
            PageUp: move(-10),
            PageDown: move(10),
            Home: move(-Infinity),
            End: move(Infinity),
            "Shift+ArrowLeft": extend(-1),
            "Shift+ArrowRight": extend(1),
            Enter: () => this.cursor >= 0 && select(this.cursor, this.cursor),
            Escape: () => go(ALL_TIME),
        });
    }

    private moveTo(bin: number) {
        if (bin === this.cursor) return;
        this.cursor = bin;
        this.update();
    }

    draw(range: [number, number] | null = null) {
        const { chart, scale, cursor } = this;
        const selection = selectedAtAnyTime();
        const [series, heights] = [chart.series(selection), heightsOf(chart, selection)];
        const [most, base] = [Math.max(...heights), series.length > 1 ? 72 : 44];
        const context = freshContext(
            this.canvas,
            this.node.clientWidth,
            base + 1 + (this.hasAxis ? AXIS_HEIGHT : 0),
        );
        const xOf = (bin: number) => scale.x(chart.bins.startNs(bin));
        // From the top down, each over the one above, so that no seams show.
        for (const { values, colour: name } of series.toReversed()) {
            context.beginPath();
            context.moveTo(LEFT, base);
            heights.forEach((height, bin) => {
                const y = base - (height > most / 1e9 ? Math.max(1, (height / most) * base) : 0);
                context.lineTo(xOf(bin), y);
                context.lineTo(xOf(bin + 1), y);
                heights[bin] -= values[bin];
            });
            context.lineTo(xOf(chart.bins.count), base);
            context.fillStyle = colour(name);
            context.fill();
        }
        const { fromNs, toNs, dimensions } = selected();
        if (range || dimensions & By.time)
            scale.drawRange(context, ...(range ?? [fromNs, Math.min(toNs, endNs)]), base);
        context.fillStyle = colour("--line");
        context.fillRect(LEFT, base, scale.width, 1);
        if (this.hasAxis) scale.drawAxis(context, base);
        context.fillStyle = colour("--faint");
        context.textAlign = "right";
        context.fillText(chart.spell(most), LEFT - 6, 7);
        context.fillText("0", LEFT - 6, base - 5);
        context.fillStyle = colour("--text");
        if (cursor >= 0) context.fillRect((xOf(cursor) + xOf(cursor + 1)) / 2, 0, 1, base);
    }

    update() {
        const { chart, cursor } = this;
        const items = chart
            .series(selectedAtAnyTime())
            .map(({ name, colour, values }) =>
                element(
                    "li",
                    { title: name },
                    ...(name ? [swatch(`var(${colour})`), fitName(name, LEGEND_COLUMNS)] : []),
                    element("b", {}, cursor < 0 ? "" : chart.spell(values[cursor])),
                ),
            );
        if (cursor >= 0)
            items.unshift(element("li", {}, `at ${humanMoment(chart.bins.startNs(cursor))}`));
        this.legend.replaceChildren(...items);
        this.draw();
    }
}

/** Estimates are settled about once a second, and a range takes each one whole or not at all. */
function cutsEstimates({ metric, bins }: Chart) {
    const selection = selected();
    const isEstimated = metric && breakdownNamed(metric.breakdown, selection)?.source.errors;
    const cuts = (step: number) => step < Infinity && !bins.edges.includes(step);
    return (
        isEstimated &&
        selection.lengthNs < 10e9 &&
        [selection.fromStep, selection.toStep].some(cuts)
    );
}

export function chartsSection(charts: Chart[]): Part {
    const remark = element("span", { class: "remark" });
    const node = section("charts", "Over time", remark);
    const preview = (range: [number, number] | null) => {
        for (const view of views) view.draw(range);
    };
    const views = charts.map(
        (chart, at) => new ChartView(chart, at === charts.length - 1 || at % 4 === 3, preview),
    );
    node.append(...views.map((view) => view.node));
    const update = () => {
        remark.textContent = charts.some(cutsEstimates)
            ? "Sampled allocations are settled about once a second, so either end can be off by that much"
            : "Drag to select a range";
        for (const view of views) view.update();
    };
    return { node, update };
}
