// Finds the stretch of a chart that stands out most.

import { element } from "./dom";
import { sumsNamed, Value } from "./facts";
import { type Finding, STACKS, toView, WHOLE_STACKS } from "./links";
import { By, Selection, selecting } from "./selection";
import { type Chart, heightsOf, mainCharts } from "./series";
import { humanMoment } from "./text";

/** The usual rate is the median of so many parts of the time. Single bins may be mostly empty. */
const PARTS = 16;
/** A spike is so many times that, adds that share to the whole, and is more than a few events. */
const LEAST_RATIO = 3;
const LEAST_SHARE = 0.02;
const LEAST_COUNT = 30;

function sum(numbers: number[]) {
    return numbers.reduce((all, number) => all + number, 0);
}

function spikeIn(chart: Chart, selection: Selection): Finding[] {
    const { bins, metric } = chart;
    if (!chart.isRate || !metric) return [];
    const heights = heightsOf(chart, selection);
    const width = Math.ceil(bins.count / PARTS);
    const parts = Array.from({ length: Math.floor(bins.count / width) }, (_, part) =>
        sum(heights.slice(part * width, (part + 1) * width)),
    );
    const usual = parts.sort((a, b) => a - b)[parts.length >> 1] / width;
    const most = Math.max(...heights);
    const isHigh = (bin: number) => heights[bin] > usual + (most - usual) / 4;
    let from = heights.indexOf(most);
    let to = from + 1;
    while (isHigh(from - 1)) from--;
    while (isHigh(to)) to++;

    const above = heights.map((height, bin) => (height - usual) * bins.seconds(bin));
    const share =
        sum(above.slice(from, to)) / sum(heights.map((height, bin) => height * bins.seconds(bin)));
    if (!(most >= LEAST_RATIO * usual && share >= LEAST_SHARE)) return [];
    const { process, thread, route, window } = selection;
    const then = new Selection(bins.edges[from], bins.edges[to], process, thread, route, window);
    if ((sumsNamed(metric.breakdown, then)?.total(Value.count) ?? 0) < LEAST_COUNT) return [];

    const [fromNs, toNs] = [bins.startNs(from), bins.startNs(to)];
    const sentence = () => [
        `${chart.title} peaked at `,
        element("b", {}, chart.spell(most)),
        ` from ${humanMoment(fromNs)} to ${humanMoment(toNs)}, against the usual ${chart.spell(usual)}.`,
    ];
    const changes = {
        ...toView(STACKS),
        ...WHOLE_STACKS,
        ...selecting(fromNs, toNs),
        metric: metric.name,
    };
    return [{ score: share / LEAST_SHARE, sentence, lead: { title: "What it was", changes } }];
}

/** The highest of all charts', since one cause mostly shows in several. None once a range is selected. */
export function spikesIn(selection: Selection) {
    const charts = selection.dimensions & By.time ? [] : mainCharts;
    return charts
        .flatMap((chart) => spikeIn(chart, selection))
        .sort((a, b) => b.score - a.score)
        .slice(0, 1);
}
