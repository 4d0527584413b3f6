// The flame graph, with its root at the top. The canvas holds only the rows that are scrolled into
// view, since a stack can be thousands of frames deep.

import type { Branch } from "./branches";
import { latest } from "./cache";
import { colour, freshContext, keepDrawn } from "./canvas";
import { element, type Part, swatch } from "./dom";
import { onKeys } from "./keys";
import { described, isOfCalls, matchingFrames, picking, shownStacks, zooming } from "./stacks";
import { adjust, go, state } from "./state";
import { fitName, humanNumber, percentOf } from "./text";
import { Style, styles } from "./tree";

const ROW = 18;
const MIN_WIDTH = 0.75;

interface Box {
    branch: Branch;
    x: number;
    width: number;
}

/** A few shades for each style of frame, so that neighbours differ. */
function palette() {
    const lightness = Number(colour("--lightness"));
    return Object.keys(Style).map((style) =>
        [0, 6, 2, 8, 4, 10].map((more) => `hsl(${colour(`--${style}`)} ${lightness + more}%)`),
    );
}

export function styleSwatch(style: number) {
    return swatch(`hsl(var(--${Object.keys(Style)[style]}) calc(var(--lightness) * 1% + 4%))`);
}

/** The stronger the colour, the larger the change as a part of the box. */
function shadeOfChange({ sides: [old, now] }: Branch, lightness: number) {
    const part = Math.abs(now - old) / Math.max(old, now, 1);
    return `hsl(${now > old ? 2 : 214} ${Math.min(300 * part, 90)}% ${lightness + 6}%)`;
}

export function changeOf({ sides: [old, now], outlook: { metric } }: Branch) {
    const change = `${now < old ? "-" : "+"}${percentOf(Math.abs(now - old), old)}`;
    return `${humanNumber(metric.unit, old)} to ${humanNumber(metric.unit, now)}: ${old ? change : "new"}`;
}

function rowsOf(zoomed: Branch, width: number) {
    const scale = width / zoomed.value;
    const rows: Box[][] = [];
    for (let branch = zoomed.parent; branch; branch = branch.parent)
        rows.push([{ branch, x: 0, width }]);
    rows.reverse();
    for (let row = [{ branch: zoomed, x: 0, width }]; row.length; ) {
        rows.push(row);
        row = row.flatMap((box) => {
            const boxes = [];
            let { x } = box;
            for (const branch of box.branch.branchesFrom(Math.max(MIN_WIDTH / scale, 1))) {
                boxes.push({ branch, x, width: branch.value * scale });
                x += branch.value * scale;
            }
            return boxes;
        });
    }
    return rows;
}

export class Flame implements Part {
    private readonly canvas = element("canvas", {});
    private readonly sheet = element("div", {}, this.canvas);
    private readonly details = element("p", { id: "flame-details", "aria-live": "polite" });
    readonly view = element(
        "div",
        {
            class: "flame",
            tabindex: "0",
            role: "application",
            "aria-label": "Flame graph. The arrows move, and Enter zooms.",
        },
        this.sheet,
    );
    readonly node = element("div", {}, this.details, this.view);
    private readonly layOut = latest(rowsOf);
    private rows: Box[][] = [];
    private stacks = shownStacks();

    constructor() {
        const { canvas, view } = this;
        const pick = (box: Box | undefined) => box && adjust(picking(box.branch));
        const beside = (by: number) => () => {
            const row = this.rows[this.stacks.picked.depth] ?? [];
            pick(row[row.findIndex(({ branch }) => branch === this.stacks.picked) + by]);
        };
        view.addEventListener("scroll", () => this.paint());
        canvas.addEventListener("mousemove", (event) =>
            this.describe(this.branchAt(event) ?? this.stacks.picked),
        );
        canvas.addEventListener("mouseleave", () => this.describe(this.stacks.picked));
        canvas.addEventListener("click", (event) => {
            const branch = this.branchAt(event);
            if (branch) go(zooming(branch));
        });
        onKeys(view, {
            ArrowLeft: beside(-1),
            ArrowRight: beside(1),
            ArrowUp: () => this.stacks.picked.parent && adjust(picking(this.stacks.picked.parent)),
            ArrowDown: () => {
                const { picked } = this.stacks;
                pick(this.rows[picked.depth + 1]?.find(({ branch }) => branch.parent === picked));
            },
            Enter: () => go(zooming(this.stacks.picked)),
        });
        keepDrawn(this.sheet, () => this.update());
    }

    private get matches() {
        return matchingFrames((state("search") ?? "").trim());
    }

    nextMatch() {
        const found = this.rows.flat().filter(({ branch }) => this.matches[branch.frame]);
        const at = found.findIndex(({ branch }) => branch === this.stacks.picked);
        if (found.length) adjust(picking(found[(at + 1) % found.length].branch));
        this.view.focus();
    }

    private branchAt({ offsetX, offsetY }: MouseEvent) {
        const row = this.rows[Math.floor((offsetY + this.view.scrollTop) / ROW)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.branch;
    }

    private readonly describe = latest((branch: Branch) => {
        const { metric, isReversed } = branch.outlook;
        const hasCallees = isOfCalls(metric) && branch.frame && !isReversed;
        this.details.replaceChildren(
            element("span", {}, branch.name),
            element("b", {}, ...described(metric, branch.value, branch.error(), this.stacks.whole)),
            metric.twin ? element("span", {}, changeOf(branch)) : "",
            hasCallees ? element("span", {}, "with those of its callees") : "",
        );
    });

    private readonly reveal = latest(({ depth }: Branch) => {
        const { view } = this;
        view.scrollTop = Math.max(
            Math.min(view.scrollTop, depth * ROW),
            (depth + 2) * ROW - view.clientHeight,
        );
    });

    update() {
        this.stacks = shownStacks();
        this.rows = this.layOut(this.stacks.zoomed, this.sheet.clientWidth);
        this.sheet.style.height = `${this.rows.length * ROW}px`;
        this.reveal(this.stacks.picked);
        this.describe(this.stacks.picked);
        this.paint();
    }

    private paint() {
        const [{ scrollTop, clientHeight }, { metric, zoomed, picked, frame }] = [
            this.view,
            this.stacks,
        ];
        const height = Math.min(clientHeight, this.rows.length * ROW);
        const context = freshContext(this.canvas, this.sheet.clientWidth, height);
        const first = Math.floor(scrollTop / ROW);
        const boxes = this.rows.slice(first, first + Math.ceil(height / ROW) + 1).flat();
        const [shades, match, { matches }] = [palette(), colour("--match"), this];
        const lightness = Number(colour("--lightness"));
        const topOf = (branch: Branch) => branch.depth * ROW - scrollTop;

        for (const { branch, x, width } of boxes) {
            const own = shades[styles[branch.frame]];
            const shade = metric.twin
                ? shadeOfChange(branch, lightness)
                : own[branch.frame % own.length];
            context.globalAlpha = branch.depth < zoomed.depth ? 0.55 : 1;
            context.fillStyle = matches[branch.frame] ? match : shade;
            context.fillRect(x, topOf(branch), width > 2 ? width - 1 : width, ROW - 1);
        }

        const column = context.measureText("m").width;
        const isOutlined = (branch: Branch) =>
            state("frame") ? branch.frame === frame : branch === picked;
        context.globalAlpha = 1;
        context.fillStyle = colour("--text");
        context.strokeStyle = colour("--text");
        for (const { branch, x, width } of boxes) {
            const label = fitName(branch.name, Math.floor((width - 6) / column));
            if (label) context.fillText(label, x + 3, topOf(branch) + ROW / 2);
            if (isOutlined(branch))
                context.strokeRect(x + 0.5, topOf(branch) + 0.5, Math.max(1, width - 2), ROW - 2);
        }
    }
}
