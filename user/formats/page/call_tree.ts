// The call tree, in the flame graph's direction and from where that is zoomed.

import type { Branch } from "./branches";
import { type Content, element, errorMark, nameOf, type Part, section, shareCell } from "./dom";
import { changeOf, styleSwatch } from "./flame";
import { onKeys } from "./keys";
import { matchingFrames, picking, type Stacks, shownStacks, zooming } from "./stacks";
import { adjust, go, state } from "./state";
import { humanCount, humanNumber } from "./text";
import { styles } from "./tree";

const FIRST_BRANCHES = 12;
const MORE_BRANCHES = 200;
/** At first it is open along the heaviest stack, while that has this much of the whole. */
const LEAST_OPEN_SHARE = 0.2;
const MOST_OPEN_DEPTH = 24;
const MOST_INDENT = 24;
/** Of a very deep stack, only the part around the picked frame is shown. */
const MOST_CALLERS = 100;

/** A branch, or the rest of its branches. */
type Line = { branch: Branch; rest: number };

export class CallTree implements Part {
    private readonly title = element("span", {});
    private readonly body = element("tbody", {});
    private readonly ownHeader = element("th", { scope: "col", class: "number" });
    private readonly grid: HTMLElement;
    readonly node = section("call-tree", this.title);
    /** How many of its branches each shows, where the reader has said. */
    private readonly shown = new WeakMap<Branch, number>();
    private lines: Line[] = [];
    private stacks = shownStacks();
    private isOnRest = false;

    constructor() {
        const header = (text: string) => element("th", { scope: "col", class: "number" }, text);
        const head = element(
            "tr",
            {},
            header("Total"),
            header("Share"),
            this.ownHeader,
            element("th", { scope: "col" }, "Frame"),
        );
        this.grid = element(
            "table",
            { role: "treegrid", tabindex: "0", "aria-labelledby": "call-tree-title" },
            element("thead", {}, head),
            this.body,
        );
        this.node.append(element("div", { class: "scrolls tall" }, this.grid));
        const move = (by: number) => () =>
            this.pick(this.lines[this.lines.findIndex((line) => this.isPicked(line)) + by]);
        onKeys(this.grid, {
            ArrowUp: move(-1),
            ArrowDown: move(1),
            ArrowRight: () => {
                const { picked } = this.stacks;
                if (this.isOnRest || !this.countOf(picked)) this.open(picked);
                else move(1)();
            },
            ArrowLeft: () => {
                const { picked, zoomed } = this.stacks;
                if (this.countOf(picked) && picked.branches.length) this.close(picked);
                else if (picked.parent && picked !== zoomed)
                    this.pick({ branch: picked.parent, rest: 0 });
            },
            Enter: () =>
                this.isOnRest ? this.open(this.stacks.picked) : go(zooming(this.stacks.picked)),
        });
    }

    private isPicked({ branch, rest }: Line) {
        return branch === this.stacks.picked && this.isOnRest === rest > 0;
    }

    private pick(line: Line | undefined) {
        if (!line) return;
        this.isOnRest = line.rest > 0;
        adjust(picking(line.branch));
        this.body.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
    }

    private countOf(branch: Branch) {
        return this.shown.get(branch) ?? 0;
    }

    private open(branch: Branch) {
        const count = this.countOf(branch);
        this.shown.set(branch, count ? count + MORE_BRANCHES : FIRST_BRANCHES);
        this.pick({ branch: (count && branch.branches[count]) || branch, rest: 0 });
    }

    private close(branch: Branch) {
        this.shown.set(branch, 0);
        this.pick({ branch, rest: 0 });
    }

    /** Opens the heaviest stack once, and the way to the picked branch. Returns the top line's. */
    private openFor({ zoomed, picked }: Stacks) {
        const isHeavy = (branch: Branch) =>
            branch.value >= LEAST_OPEN_SHARE * zoomed.value &&
            branch.depth < zoomed.depth + MOST_OPEN_DEPTH;
        for (let at = zoomed; at && isHeavy(at) && !this.shown.has(at); at = at.branches[0])
            this.shown.set(at, FIRST_BRANCHES);
        let top = picked;
        for (
            ;
            top.parent && top.depth > Math.max(zoomed.depth, picked.depth - MOST_CALLERS);
            top = top.parent
        ) {
            const least = Math.max(top.parent.branches.indexOf(top) + 1, FIRST_BRANCHES);
            this.shown.set(top.parent, Math.max(this.countOf(top.parent), least));
        }
        return top.depth > zoomed.depth ? top : zoomed;
    }

    private linesFrom(top: Branch) {
        const [lines, waiting] = [[] as Line[], [{ branch: top, rest: 0 }]];
        for (let line = waiting.pop(); line; line = waiting.pop()) {
            lines.push(line);
            const { branch } = line;
            const count = line.rest ? 0 : this.countOf(branch);
            if (count && branch.branches.length > count)
                waiting.push({ branch, rest: branch.branches.length - count });
            for (const next of branch.branches.slice(0, count).reverse())
                waiting.push({ branch: next, rest: 0 });
        }
        return lines;
    }

    private figuresOf(branch: Branch) {
        const { metric, isReversed } = branch.outlook;
        const number = (value: number, ...more: Content[]) =>
            element(
                "td",
                { class: "number", "data-value": `${value}` },
                humanNumber(metric.unit, value),
                ...more,
            );
        const own = isReversed ? (branch.depth === 1 ? branch.value : 0) : branch.ownValue;
        return [
            number(branch.value, ...errorMark(branch.error())),
            shareCell(branch.value, this.stacks.whole),
            metric.twin
                ? element("td", { class: "number" }, changeOf(branch))
                : own
                  ? number(own)
                  : element("td", {}),
        ];
    }

    private rowOf(line: Line, level: number, index: number) {
        const { branch, rest } = line;
        const [isOpen, canOpen] = [this.countOf(branch) > 0, !rest && branch.branches.length > 0];
        const isMatch = matchingFrames((state("search") ?? "").trim())[branch.frame];
        const twist = element(
            "span",
            { class: "twist", "aria-hidden": "true" },
            canOpen ? (isOpen ? "▾" : "▸") : "",
        );
        const name = rest
            ? [`and ${humanCount(rest)} more`]
            : [
                  styleSwatch(styles[branch.frame]),
                  isMatch ? element("mark", {}, nameOf(branch.name)) : nameOf(branch.name),
              ];
        const cell = element("td", { class: "wide frame" }, twist, ...name);
        cell.style.setProperty("--level", `${Math.min(level, MOST_INDENT)}`);
        const row = element(
            "tr",
            {
                id: `call-tree-${index}`,
                "aria-level": `${level + 1}`,
                "aria-selected": `${this.isPicked(line)}`,
            },
            ...(rest ? [element("td", { colspan: "3" })] : this.figuresOf(branch)),
            cell,
        );
        if (canOpen) row.ariaExpanded = `${isOpen}`;
        if (this.isPicked(line)) this.grid.setAttribute("aria-activedescendant", row.id);
        row.addEventListener("click", ({ target, detail }) => {
            if (detail > 1 && target !== twist && !rest) go(zooming(branch));
            else if (rest || (canOpen && !isOpen)) this.open(branch);
            else if (target === twist) this.close(branch);
            else this.pick(line);
        });
        return row;
    }

    update() {
        this.stacks = shownStacks();
        const { metric, isReversed } = this.stacks.root.outlook;
        const top = this.openFor(this.stacks);
        this.lines = this.linesFrom(top);
        this.isOnRest &&= this.lines.some((line) => this.isPicked(line));
        this.title.textContent = `${isReversed ? "Reversed tree" : metric.isOfObjects ? "Tree of holders" : "Call tree"}`;
        this.ownHeader.textContent = metric.twin ? "Change" : "Own";
        this.grid.removeAttribute("aria-activedescendant");
        this.body.replaceChildren(
            ...this.lines.map((line, at) =>
                this.rowOf(line, line.branch.depth - top.depth + Number(line.rest > 0), at),
            ),
        );
    }
}
