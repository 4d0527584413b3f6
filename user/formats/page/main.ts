// Shows the view that the URL names, and shows it anew whenever that changes.

import { data } from "./data";
import { byId, link } from "./dom";
import { addShortcuts, setUpHelp } from "./keys";
import { OVERVIEW, toView } from "./links";
import { selectionBar } from "./selection_bar";
import { go, onStateChange, state } from "./state";
import { setUpTheme } from "./theme";
import { partsOf, viewNames } from "./views";

const main = byId("view");
const bar = selectionBar();
const links = viewNames.map((name) => link(name, toView(name)));
let shown = { view: "", target: "" };

/** After a link was followed, the reader goes on from where it led. */
function moveTo(at: string | null) {
    const target = (at && document.getElementById(`${at}-title`)) || main;
    if (!links.includes(document.activeElement as HTMLAnchorElement))
        target.focus({ preventScroll: true });
    if (target === main) window.scrollTo(0, 0);
    else target.closest("section")?.scrollIntoView({ block: "start" });
    main.querySelector(".marked")?.scrollIntoView({ block: "nearest" });
}

function show() {
    const view = viewNames.find((name) => name === state("view")) ?? OVERVIEW;
    const target = ["at", "mark", "type", "snapshot"].map(state).join();
    const [parts, focused] = [partsOf(view), document.activeElement];
    const home = focused?.closest("section")?.querySelector("h2");
    if (view !== shown.view) main.replaceChildren(...parts.map(({ node }) => node));
    for (const part of [bar, ...parts]) part.update();
    for (const [at, one] of links.entries())
        one.ariaCurrent = viewNames[at] === view ? "page" : null;
    document.title = `${data.title}${view === OVERVIEW ? "" : ` · ${view}`} · allocbpf`;

    if (view !== shown.view || target !== shown.target) {
        if (shown.view || state("at")) moveTo(state("at"));
    } else if (focused && !focused.isConnected) {
        // It was drawn anew, or is gone.
        (document.getElementById(focused.id) ?? home ?? main).focus({ preventScroll: true });
    }
    shown = { view, target };
}

function step(by: number) {
    const at = viewNames.indexOf(shown.view) + by + viewNames.length;
    go(toView(viewNames[at % viewNames.length]));
}

byId("title").textContent = data.title;
byId("views").append(...links);
byId("skip").addEventListener("click", () => main.focus());
new ResizeObserver(([{ target }]) => {
    document.documentElement.style.setProperty("--header", `${target.clientHeight}px`);
}).observe(byId("header"));
setUpTheme();
setUpHelp();
addShortcuts(document.body, { "[": () => step(-1), "]": () => step(1) });
onStateChange(show);
show();
main.removeAttribute("aria-busy");
