// What every section builds on. A target's names go into the page only as text nodes.

/** @param {string} id */
function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {PageData} */
const data = JSON.parse(byId("data").textContent ?? "");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 */
function element(tag, attributes, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

/**
 * @param {string} text
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
function button(text, action, attributes = {}) {
    const made = element("button", { type: "button", ...attributes }, text);
    made.addEventListener("click", action);
    return made;
}

/**
 * Adds a section to the end of the page, and to its list of contents.
 * @param {string} id
 * @param {string} title
 * @param {...HTMLElement} controls What stands beside the title.
 */
function addSection(id, title, ...controls) {
    const heading = element("div", { class: "heading" }, element("h2", {}, title), ...controls);
    const section = element("section", { id, "aria-label": title }, heading);
    byId("sections").append(section);
    byId("contents").append(element("a", { href: `#${id}` }, title));
    return section;
}

let leadingSections = 1; // the summary

/**
 * Puts the newest section after the summary, and after any that was moved there before.
 * @param {HTMLElement} section
 */
function moveSectionUp(section) {
    const contents = byId("contents");
    byId("sections").querySelectorAll(":scope > section")[leadingSections - 1].after(section);
    contents.children[leadingSections - 1].after(contents.children[contents.children.length - 1]);
    leadingSections++;
}

/** Keys that work anywhere but in a text field. @type {Map<string, () => void>} */
const shortcuts = new Map();

window.addEventListener("keydown", (event) => {
    const action = shortcuts.get(event.key.toLowerCase());
    const isTyping = event.target instanceof HTMLInputElement;
    if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
});

/** @param {string} name A custom property of page.css. */
function colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * Calls `draw` now, and whenever the size of `box` or the theme changes.
 * @param {HTMLElement} box
 * @param {() => void} draw
 */
function keepDrawn(box, draw) {
    let width = box.clientWidth;
    new ResizeObserver(() => {
        if (box.clientWidth !== width) requestAnimationFrame(draw);
        width = box.clientWidth;
    }).observe(box);
    window.addEventListener("themechange", draw);
    draw();
}

/**
 * Clears a canvas, and gives it that size in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
function freshContext(canvas, width, height) {
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${colour("--mono")}`;
    context.textBaseline = "middle";
    return context;
}

/**
 * Draws a share as a bar behind a cell's text.
 * @param {HTMLElement} cell
 * @param {number} part
 * @param {number} whole
 */
function showShare(cell, part, whole) {
    cell.classList.add("share");
    cell.style.setProperty("--share", percentOf(part, whole));
    return cell;
}
