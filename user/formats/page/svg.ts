// Zoom and search in the flame graph of svg.c.

import { matcherOf } from "./matcher";
import { fitName } from "./text";

{
    const COLUMN = 7.25;
    const PADDING = 3;
    const details = document.getElementById("details") as Element;
    const boxes = [...document.querySelectorAll("#frames > g")].map((group) => {
        const [title, rect, label] = group.children;
        const text = title.textContent ?? "";
        const number = (name: string) => Number(rect.getAttribute(name));
        return {
            group,
            rect,
            label,
            text,
            name: text.slice(0, text.lastIndexOf(" (")),
            x: number("x"),
            y: number("y"),
            width: number("width"),
            fill: rect.getAttribute("fill") ?? "",
        };
    });
    const root = boxes[0];

    const zoom = (target: typeof root) => {
        const scale = root.width / target.width;
        for (const box of boxes) {
            const left = Math.max(box.x, target.x);
            const overlap = Math.min(box.x + box.width, target.x + target.width) - left;
            const x = root.x + (left - target.x) * scale;
            const width = Math.max(overlap, 0) * scale;
            box.group.setAttribute("display", overlap > 0.01 ? "inline" : "none");
            box.group.setAttribute("opacity", box.y > target.y ? "0.6" : "1");
            box.rect.setAttribute("x", `${x}`);
            box.rect.setAttribute("width", `${width}`);
            box.label.setAttribute("x", `${x + PADDING}`);
            box.label.textContent = fitName(box.name, Math.floor((width - 2 * PADDING) / COLUMN));
        }
    };

    const search = (query: string) => {
        const matches = matcherOf(query);
        for (const box of boxes)
            box.rect.setAttribute("fill", query && matches(box.name) ? "#e879f9" : box.fill);
    };

    for (const box of boxes) {
        box.group.setAttribute("cursor", "pointer");
        box.group.addEventListener("click", () => zoom(box));
        box.group.addEventListener("mouseover", () => {
            details.textContent = box.text;
        });
    }
    details.textContent = "Click to zoom, Ctrl-F to search, Escape to undo both.";
    window.addEventListener("keydown", (event) => {
        if (event.key === "Escape") {
            zoom(root);
            search("");
        } else if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
            event.preventDefault();
            search(prompt("Text, or a /regular expression/") ?? "");
        }
    });
}
