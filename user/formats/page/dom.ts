// What every view builds on. A target's names go into the page only as text nodes.

import { adjust, type Changes, go, state, urlWith } from "./state";
import { humanError, percentOf } from "./text";

export type Content = Node | string;
type Attributes = Record<string, string>;

/** Something on the page, which brings itself up to date with the URL. */
export interface Part {
    node: HTMLElement;
    update(): void;
}

const TOO_UNCERTAIN_TO_RANK = 0.5; // as in the text report

export function byId(id: string) {
    return document.getElementById(id) as HTMLElement;
}

export function element<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    attributes: Attributes,
    ...children: Content[]
) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

export function button(content: Content, action: () => void, attributes: Attributes = {}) {
    const made = element("button", { type: "button", ...attributes }, content);
    made.addEventListener("click", action);
    return made;
}

/** It can be copied or opened in a new tab, so its address follows the URL while it is at hand. */
export function link(
    content: Content,
    changes: Changes | (() => Changes),
    attributes: Attributes = {},
) {
    const now = () => (typeof changes === "function" ? changes() : changes);
    const made = element("a", { href: urlWith(now()), ...attributes }, content);
    for (const name of ["pointerenter", "focus"])
        made.addEventListener(name, () => made.setAttribute("href", urlWith(now())));
    made.addEventListener("click", (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go(now());
    });
    return made;
}

/** A field whose text is in the URL under that key. */
export function searchField(key: string, label: string, placeholder: string) {
    const node = element("input", { type: "search", placeholder, "aria-label": label });
    node.addEventListener("input", () => adjust({ [key]: node.value || null }));
    return {
        node,
        get query() {
            return (state(key) ?? "").trim();
        },
        update() {
            if (node.value !== (state(key) ?? "")) node.value = state(key) ?? "";
        },
    };
}

export function section(id: string, title: Content, ...controls: Content[]) {
    const heading = element("h2", { id: `${id}-title`, tabindex: "-1" }, title);
    return element(
        "section",
        { id, "aria-labelledby": heading.id },
        element("div", { class: "heading" }, heading, ...controls),
    );
}

/** A name that breaks only where its parts end. */
export function nameOf(text: string) {
    const parts = text.split(/(?<=[^.]\.|\S\(|[,</+])/);
    const broken = parts.flatMap((part, at) => (at ? [element("wbr", {}), part] : [part]));
    return element("span", { class: "name" }, ...broken);
}

export function errorMark(error: number): Content[] {
    const isUnsure = error > TOO_UNCERTAIN_TO_RANK;
    const title = isUnsure ? "Too uncertain to rank" : "95% interval";
    const text = ` ${humanError(error)}${isUnsure ? "?" : ""}`;
    return error ? [element("span", { class: "error", title }, text)] : [];
}

/** A cell with a share, as a number and as a bar. */
export function shareCell(part: number, whole: number) {
    const cell = element("td", { class: "number share" }, percentOf(part, whole));
    cell.style.setProperty("--share", percentOf(Math.max(part, 0), whole));
    return cell;
}

export function swatch(background: string) {
    const made = element("i", { class: "swatch" });
    made.style.background = background;
    return made;
}
