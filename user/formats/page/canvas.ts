// Canvases that follow the theme and their box's width.

import { humanTime } from "./text";

export const AXIS_HEIGHT = 18;
const TICK_WIDTH = 90;

/** Of a custom property in page.css. */
export function colour(name: string) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/** Calls `draw` whenever the width of `box` or the theme changes. */
export function keepDrawn(box: HTMLElement, draw: () => void) {
    let width = 0;
    const redraw = () => box.isConnected && draw();
    new ResizeObserver(() => {
        if (width && box.clientWidth && box.clientWidth !== width) requestAnimationFrame(redraw);
        width = box.clientWidth || width;
    }).observe(box);
    window.addEventListener("themechange", redraw);
}

/** Clears a canvas, and gives it that size in CSS pixels. */
export function freshContext(canvas: HTMLCanvasElement, width: number, height: number) {
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = canvas.getContext("2d") as CanvasRenderingContext2D;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${colour("--mono")}`;
    context.textBaseline = "middle";
    return context;
}

/** A stretch of time, across a part of a canvas. */
export class TimeScale {
    constructor(
        readonly startNs: number,
        readonly lengthNs: number,
        readonly left: number,
        readonly width: number,
    ) {}

    x(ns: number) {
        return this.left + ((ns - this.startNs) / this.lengthNs) * this.width;
    }

    ns(x: number) {
        const share = Math.max(0, Math.min((x - this.left) / this.width, 1));
        return this.startNs + share * this.lengthNs;
    }

    drawAxis(context: CanvasRenderingContext2D, top: number) {
        const least = (this.lengthNs * TICK_WIDTH) / this.width;
        const power = 10 ** Math.floor(Math.log10(least));
        const tick = power * ([1, 2, 5].find((times) => times * power >= least) ?? 10);
        const digits = Math.max(0, Math.min(9 - Math.floor(Math.log10(tick)), 9));
        context.fillStyle = colour("--faint");
        for (let n = 0; n * TICK_WIDTH <= this.width; n++) {
            const ns = (Math.ceil(this.startNs / tick) + n) * tick;
            const label = tick < 1000 ? humanTime(ns) : `${(ns / 1e9).toFixed(digits)} s`;
            if (ns >= this.startNs + this.lengthNs) break;
            context.fillRect(this.x(ns), top, 1, 6);
            if (this.x(ns) + 4 + context.measureText(label).width < this.left + this.width)
                context.fillText(label, this.x(ns) + 4, top + 10);
        }
    }

    /** Dims all but that part. */
    drawRange(context: CanvasRenderingContext2D, fromNs: number, toNs: number, height: number) {
        const right = this.left + this.width;
        const [from, to] = [fromNs, toNs].map((ns) =>
            Math.max(this.left, Math.min(this.x(ns), right)),
        );
        context.fillStyle = colour("--card");
        context.globalAlpha = 0.65;
        context.fillRect(this.left, 0, from - this.left, height);
        context.fillRect(to, 0, right - to, height);
        context.globalAlpha = 1;
        context.fillStyle = colour("--accent");
        for (const x of [from, to - 1]) context.fillRect(x, 0, 1, height);
    }
}

const LEAST_DRAG = 4;

/** Tells of a drag across a canvas as it goes, and at its end, or else of the click. */
export function onDrag(
    canvas: HTMLCanvasElement,
    drag: (fromX: number, toX: number, isDone: boolean) => void,
    click: (event: PointerEvent) => void,
) {
    let start: number | null = null;
    let isDragging = false;
    const tell = (x: number, from: number, isDone: boolean) =>
        drag(Math.min(from, x), Math.max(from, x), isDone);
    canvas.addEventListener("pointerdown", (event) => {
        if (event.button) return;
        [start, isDragging] = [event.offsetX, false];
        canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
        isDragging ||= start !== null && Math.abs(event.offsetX - start) >= LEAST_DRAG;
        if (start !== null && isDragging) tell(event.offsetX, start, false);
    });
    canvas.addEventListener("pointerup", (event) => {
        if (start !== null && isDragging) tell(event.offsetX, start, true);
        else if (start !== null) click(event);
        start = null;
    });
    canvas.addEventListener("pointercancel", () => {
        start = null;
    });
}
