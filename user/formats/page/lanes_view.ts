// Draws the lanes. Each pixel's column shows the shares of its time, and only the lanes that are
// scrolled into view are drawn, so the cost follows the size of the screen.

import { latest } from "./cache";
import { AXIS_HEIGHT, colour, freshContext, keepDrawn, onDrag, TimeScale } from "./canvas";
import { data, type LanesData } from "./data";
import { button, element, type Part, searchField, section, swatch } from "./dom";
import { onKeys } from "./keys";
import { type Lane, lanesIn, type Slice, STATES, sliceAt } from "./lanes";
import { matcherOf } from "./matcher";
import { By, endNs, type Selection, selected, selectedAtAnyTime, selecting } from "./selection";
import { detailsOf } from "./slice_details";
import { adjust, go, state } from "./state";
import { humanMoment, humanTime } from "./text";

const LEFT = 190;
const HEIGHT = 18;
const LEAST_SPAN_NS = 1000;
const LABEL_COLUMNS = 25;

interface Spot {
    lane: Lane;
    slice: Slice;
}

function drawLane(
    context: CanvasRenderingContext2D,
    lane: Lane,
    scale: TimeScale,
    top: number,
    colours: string[],
) {
    const { width, startNs, lengthNs } = scale;
    const all = STATES.map(() => new Float32Array(width));
    lane.paint(startNs, startNs + lengthNs, (state, fromNs, ownNs, share) => {
        const left = Math.max(0, scale.x(fromNs) - LEFT);
        const right = Math.min(width, scale.x(fromNs + ownNs) - LEFT);
        for (let x = Math.floor(left); share > 0 && x < right; x++)
            all[state][x] += share * (Math.min(x + 1, right) - Math.max(x, left));
    });
    const [height, filled] = [HEIGHT - 2, new Float32Array(width)];
    all.forEach((shares, state) => {
        context.fillStyle = colours[state];
        for (let x = 0, start = 0, low = 0, high = 0; x <= width; x++) {
            const below = Math.round(filled[x] * height);
            filled[x] = Math.min(1, filled[x] + shares[x]);
            const above = Math.round(filled[x] * height);
            if (x < width && below === low && above === high) continue;
            if (high > low)
                context.fillRect(LEFT + start, top + height - high, x - start, high - low);
            start = x;
            low = below;
            high = above;
        }
    });
}

function pinOf({ lane, slice }: Spot) {
    return `${lane.id}@${slice.startNs}`;
}

/** It keeps the id at its end. */
function shortLabel({ label, thread }: Lane) {
    const id = thread ? ` (${thread.id})` : "";
    return label.length > LABEL_COLUMNS
        ? `${label.slice(0, LABEL_COLUMNS - id.length - 1)}…${id}`
        : label;
}

export class LanesView implements Part {
    readonly node: HTMLElement;
    private readonly canvas = element("canvas", {});
    private readonly sheet = element("div", {}, this.canvas);
    private readonly view = element(
        "div",
        {
            class: "lanes",
            tabindex: "0",
            role: "application",
            "aria-label":
                "Threads and cores. The arrows go from slice to slice, and plus and minus zoom.",
        },
        this.sheet,
    );
    private readonly details = element("div", { id: "lanes-details", "aria-live": "polite" });
    private readonly pinner = button("Pin", () => this.togglePin(), { id: "lanes-pin" });
    private readonly range = element("output", { id: "lanes-range" });
    private readonly filter = searchField("filter.lanes", "Filter threads", "Filter: .NET*, 4121");
    private readonly nothing = element("p", { class: "nothing", role: "status" });
    private lanes: Lane[] = [];
    /** The slice whose details are shown. */
    private spot: Spot | null = null;

    constructor(private readonly source: LanesData) {
        const { grainNs, hasMoreWindows } = source;
        const legend = STATES.map(({ name, colour }) =>
            element("li", {}, swatch(`var(${colour})`), name),
        );
        const notes = [
            "A click pins a slice, and a drag selects a range. Ctrl and the wheel zoom, and Shift and the wheel move.",
            grainNs ? `Spans under ${humanTime(grainNs)} are mixed.` : "",
            hasMoreWindows ? "Only the first windows are shown." : "",
            grainNs || hasMoreWindows ? "A report with --from and --to has more detail." : "",
        ];
        const zoomer = (text: string, label: string, factor: number) =>
            button(text, () => this.zoom(factor), { "aria-label": label });
        this.node = section(
            "lanes",
            "Threads and cores",
            this.range,
            zoomer("+", "Zoom in", 2),
            zoomer("−", "Zoom out", 0.5),
            button("Reset", () => this.reset(), { id: "lanes-reset" }),
            this.filter.node,
        );
        const panel = element(
            "div",
            { class: "slice", role: "group", "aria-label": "The slice" },
            this.pinner,
            this.details,
        );
        this.node.append(
            element("div", { class: "with-slice" }, this.view, panel),
            this.nothing,
            element("ul", { class: "legend" }, ...legend),
            element("p", { class: "remark" }, notes.join(" ")),
        );
        keepDrawn(this.sheet, () => this.draw());
        this.listenToPointer();
        this.listenToKeys();
    }

    /** The selected range, unless it is zoomed. */
    private get scale() {
        const [startNs, lengthNs] = (state("span") ?? "").split("_").map(Number);
        const { fromNs, lengthNs: selectedNs } = selected();
        const width = Math.max(1, this.sheet.clientWidth - LEFT);
        return lengthNs >= LEAST_SPAN_NS && startNs + lengthNs <= endNs + 1
            ? new TimeScale(startNs, lengthNs, LEFT, width)
            : new TimeScale(fromNs, Math.max(selectedNs, 1), LEFT, width);
    }

    private spanAt(startNs: number, lengthNs = this.scale.lengthNs) {
        const start = Math.max(data.startNs, Math.min(startNs, endNs - lengthNs));
        return { span: `${Math.round(start)}_${Math.floor(lengthNs)}` };
    }

    /** `atNs` stays where it is. */
    private zoom(factor: number, atNs?: number) {
        const { startNs, lengthNs } = this.scale;
        const middleNs = this.spot ? this.spot.slice.startNs + this.spot.slice.lengthNs / 2 : -1;
        const isShown = middleNs >= startNs && middleNs <= startNs + lengthNs;
        const fixedNs = atNs ?? (isShown ? middleNs : startNs + lengthNs / 2);
        const nextNs = Math.min(Math.max(lengthNs / factor, LEAST_SPAN_NS), data.lengthNs);
        adjust(this.spanAt(fixedNs - ((fixedNs - startNs) * nextNs) / lengthNs, nextNs));
    }

    private pan(share: number) {
        adjust(this.spanAt(this.scale.startNs + share * this.scale.lengthNs));
    }

    private reset() {
        go({ span: null, pin: null, "filter.lanes": null });
    }

    private togglePin() {
        go({ pin: this.spot && state("pin") === null ? pinOf(this.spot) : null });
    }

    private laneAt({ offsetY }: MouseEvent): Lane | undefined {
        return offsetY < AXIS_HEIGHT
            ? undefined
            : this.lanes[Math.floor((offsetY - AXIS_HEIGHT + this.view.scrollTop) / HEIGHT)];
    }

    /** The nearest slice, if any is within `reachNs`. */
    private spotAt(lane: Lane | undefined, atNs: number, reachNs = Infinity): Spot | null {
        const slices = lane?.slices() ?? [];
        const at = sliceAt(slices, atNs);
        const distance = ({ startNs, lengthNs }: Slice) =>
            Math.max(startNs - atNs, atNs - startNs - lengthNs + 1, 0);
        const [slice] = slices.slice(at, at + 2).sort((a, b) => distance(a) - distance(b));
        return lane && slice && distance(slice) <= reachNs ? { lane, slice } : null;
    }

    private spotUnder(event: MouseEvent) {
        const { scale } = this;
        return event.offsetX < LEFT
            ? null
            : this.spotAt(
                  this.laneAt(event),
                  scale.ns(event.offsetX),
                  (3 * scale.lengthNs) / scale.width,
              );
    }

    private listenToPointer() {
        const { canvas } = this;
        onDrag(
            canvas,
            (fromX, toX, isDone) => {
                const [fromNs, toNs] = [this.scale.ns(fromX), this.scale.ns(toX)];
                if (isDone)
                    go({ ...selecting(fromNs, toNs), ...this.spanAt(fromNs, toNs - fromNs) });
                else this.draw([fromNs, toNs]);
            },
            (event) => {
                const [spot, thread] = [this.spotUnder(event), this.laneAt(event)?.thread];
                if (spot) go({ pin: pinOf(spot) === state("pin") ? null : pinOf(spot) });
                else if (thread && event.offsetX < LEFT) go({ thread: thread.id });
            },
        );
        canvas.addEventListener("pointermove", (event) => {
            const spot = !event.buttons && state("pin") === null && this.spotUnder(event);
            if (!spot || spot.slice === this.spot?.slice) return;
            this.spot = spot;
            this.showSpot();
        });
        canvas.addEventListener(
            "wheel",
            (event) => {
                const sideways = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
                if (event.ctrlKey || event.metaKey)
                    this.zoom(event.deltaY < 0 ? 1.5 : 1 / 1.5, this.scale.ns(event.offsetX));
                else if (event.shiftKey || Math.abs(sideways) > Math.abs(event.deltaY))
                    this.pan(sideways / this.scale.width);
                else return;
                event.preventDefault();
            },
            { passive: false },
        );
        this.view.addEventListener("scroll", () => this.draw());
    }

    /** The keys pin what they come to, and keep it in view. */
    private goTo(spot: Spot | null) {
        if (!spot) return;
        const { startNs, lengthNs } = this.scale;
        const { slice } = spot;
        const isShown =
            slice.startNs < startNs + lengthNs && slice.startNs + slice.lengthNs > startNs;
        adjust({ pin: pinOf(spot), ...(isShown ? {} : this.spanAt(slice.startNs - lengthNs / 2)) });
    }

    private listenToKeys() {
        const across = (by: number) => () => {
            const { scale, spot } = this;
            const fromNs = Math.max(spot?.slice.startNs ?? 0, scale.startNs);
            const toNs = Math.min(
                spot ? spot.slice.startNs + spot.slice.lengthNs : Infinity,
                scale.startNs + scale.lengthNs,
            );
            const filled = this.lanes.filter((lane) => lane.slices().length);
            const lane = filled[spot ? filled.indexOf(spot.lane) + by : 0];
            this.goTo(this.spotAt(lane, (fromNs + toNs) / 2));
        };
        const along = (by: number) => () => {
            if (!this.spot) return across(0)();
            const { lane, slice } = this.spot;
            this.goTo({
                lane,
                slice: lane.slices()[sliceAt(lane.slices(), slice.startNs) + by] ?? slice,
            });
        };
        onKeys(this.view, {
            "+": () => this.zoom(2),
            "=": () => this.zoom(2),
            "-": () => this.zoom(0.5),
            ArrowUp: across(-1),
            ArrowDown: across(1),
            ArrowLeft: along(-1),
            ArrowRight: along(1),
            "Shift+ArrowLeft": () => this.pan(-0.1),
            "Shift+ArrowRight": () => this.pan(0.1),
            Enter: () => this.togglePin(),
            Escape: () => this.reset(),
        });
    }

    private draw(range?: [number, number]) {
        const [{ scrollTop, clientHeight }, { scale }] = [this.view, this];
        const height = Math.min(clientHeight, AXIS_HEIGHT + this.lanes.length * HEIGHT);
        const context = freshContext(this.canvas, this.sheet.clientWidth, height);
        const colours = STATES.map((state) => colour(state.colour));
        const [first, faint, text] = [
            Math.floor(scrollTop / HEIGHT),
            colour("--faint"),
            colour("--text"),
        ];
        this.lanes.slice(first, first + Math.ceil(height / HEIGHT)).forEach((lane, at) => {
            const top = AXIS_HEIGHT + (first + at) * HEIGHT - scrollTop;
            const slice = state("pin") !== null && lane === this.spot?.lane && this.spot.slice;
            drawLane(context, lane, scale, top, colours);
            context.fillStyle = slice ? text : faint;
            context.fillText(shortLabel(lane), 0, top + HEIGHT / 2);
            if (!slice) return;
            const left = Math.max(scale.x(slice.startNs), LEFT);
            const right = Math.min(scale.x(slice.startNs + slice.lengthNs), LEFT + scale.width);
            context.strokeStyle = text;
            context.lineWidth = 2;
            if (right >= left) context.strokeRect(left, top, Math.max(right - left, 1), HEIGHT - 2);
        });
        const { fromNs, toNs, dimensions } = selected();
        if (range || dimensions & By.time)
            scale.drawRange(context, ...(range ?? [fromNs, toNs]), height);
        context.clearRect(0, 0, LEFT + scale.width, AXIS_HEIGHT);
        scale.drawAxis(context, 0);
    }

    private readonly showDetails = latest((lane?: Lane, slice?: Slice) =>
        this.details.replaceChildren(
            ...(lane && slice
                ? detailsOf(lane, slice)
                : [element("p", { class: "nothing" }, "Point at a slice to see what it is.")]),
        ),
    );

    private showSpot() {
        this.showDetails(this.spot?.lane, this.spot?.slice);
        this.pinner.hidden = !this.spot;
        this.pinner.ariaPressed = `${state("pin") !== null}`;
    }

    private readonly allLanes = latest((selection: Selection) => lanesIn(this.source, selection));

    private readonly reveal = latest((pin: string | null) => {
        const { view, spot } = this;
        const top = pin && spot ? this.lanes.indexOf(spot.lane) * HEIGHT : view.scrollTop;
        view.scrollTop = Math.max(
            Math.min(view.scrollTop, top),
            top + AXIS_HEIGHT + HEIGHT - view.clientHeight,
        );
    });

    update() {
        const [{ query }, { scale }] = [this.filter, this];
        const isMatch = matcherOf(query);
        const [, id, atNs] = /^(.*)@(\d+)$/.exec(state("pin") ?? "") ?? [];
        this.lanes = this.allLanes(selectedAtAnyTime()).filter(
            ({ thread }) => !thread || !query || `${thread.id}` === query || isMatch(thread.name),
        );
        this.spot = id
            ? this.spotAt(
                  this.lanes.find((lane) => lane.id === id),
                  Number(atNs),
              )
            : this.spot;
        if (this.spot && !this.lanes.includes(this.spot.lane)) this.spot = null;
        this.sheet.style.height = `${AXIS_HEIGHT + this.lanes.length * HEIGHT}px`;
        this.nothing.textContent = this.lanes.some(({ thread }) => thread)
            ? ""
            : "No thread matches.";
        this.range.value = `${humanTime(scale.lengthNs)} from ${humanMoment(scale.startNs)}`;
        this.filter.update();
        this.reveal(state("pin"));
        this.showSpot();
        this.draw();
    }
}
