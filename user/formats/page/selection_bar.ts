// The fields that show and change the selection.

import { data } from "./data";
import { button, byId, element, type Part } from "./dom";
import {
    ALL_TIME,
    By,
    endNs,
    hasTime,
    NO_REQUEST,
    type Selection,
    selected,
    selecting,
} from "./selection";
import { go, state } from "./state";

type Choice = [value: string, text: string];

const MAX_CHOICES = 2000;
const NOTHING = { ...ALL_TIME, process: null, thread: null, route: null, window: null };

const { compare } = new Intl.Collator("en", { numeric: true });

function distinct(choices: Choice[]) {
    return [...new Map(choices)].sort((a, b) => compare(a[1], b[1]));
}

/** A name that several threads have stands for all of them. */
function threadChoices() {
    const labels = data.facts.labels.filter(({ tid }) => tid);
    const tids = new Map<string, Set<number>>();
    for (const { tid, names } of labels)
        for (const name of names) tids.set(name, (tids.get(name) ?? new Set()).add(tid));
    const shared = [...tids].filter(([, { size }]) => size > 1);
    return [
        ...distinct(shared.map(([name, { size }]) => [name, `${name} (all ${size})`])),
        ...distinct(labels.map(({ tid, names }) => [`${tid}`, `${names.at(-1)} (${tid})`])),
    ];
}

function labelChoices(key: "route" | "window") {
    const values = data.facts.labels.flatMap((labels) => labels[key] ?? []);
    if (key === "route" && values.length) values.push(NO_REQUEST);
    return distinct(values.map((value) => [value, value || "(no id)"]));
}

function chooser(key: string, label: string, choices: Choice[]): Part {
    const option = ([value, text]: Choice) => element("option", { value }, text);
    const all = [["", "All"] as Choice, ...choices.slice(0, MAX_CHOICES)];
    const select = element("select", { id: `select-${key}` }, ...all.map(option));
    select.addEventListener("change", () =>
        go({ [key]: select.selectedIndex ? select.value : null }),
    );
    const node = element("div", {}, element("label", { for: select.id }, label), select);
    const update = () => {
        const value = state(key);
        const find = () => [...select.options].findIndex((one, at) => at && one.value === value);
        if (value !== null && find() < 0) select.append(option([value, value]));
        select.selectedIndex = Math.max(find(), 0);
        select.classList.toggle("set", value !== null);
        node.hidden = choices.length < 2 && value === null;
    };
    return { node, update };
}

function timeFields(): Part {
    const fields = ["from", "to"].map((key) =>
        element("input", { id: `select-${key}`, inputmode: "decimal", autocomplete: "off" }),
    );
    const typed = (at: number, otherwise: number) => {
        const ns = Math.round(1e9 * Number.parseFloat(fields[at].value.replace(",", ".")));
        return Number.isNaN(ns) ? otherwise : /ms\s*$/i.test(fields[at].value) ? ns / 1000 : ns;
    };
    // The field that was not typed in shows a rounded time.
    fields[0].addEventListener("change", () => {
        const [fromNs, { toNs }] = [typed(0, 0), selected()];
        go(selecting(fromNs, toNs > fromNs ? toNs : Infinity));
    });
    fields[1].addEventListener("change", () => {
        const [{ fromNs }, toNs] = [selected(), typed(1, Infinity)];
        go(selecting(fromNs < toNs ? fromNs : 0, toNs));
    });
    const node = element(
        "div",
        {},
        element("label", { for: fields[0].id }, "From"),
        fields[0],
        element("label", { for: fields[1].id }, "to"),
        fields[1],
        "s",
    );
    const update = () => {
        const { fromNs, toNs, dimensions } = selected();
        [fromNs, Math.min(toNs, endNs)].forEach((ns, at) => {
            fields[at].value = `${Number((ns / 1e9).toFixed(3))}`;
            fields[at].classList.toggle("set", Boolean(dimensions & By.time));
        });
    };
    node.hidden = !hasTime;
    return { node, update };
}

/** The options with which `allocbpf report` gives the same figures. */
function optionsOf({ fromStep, fromNs, toNs, process, thread, route }: Selection) {
    const from = fromStep ? `${fromNs / 1e9}s` : null;
    const to = toNs < Infinity ? `${toNs / 1e9}s` : null;
    const quoted = (text: string) =>
        /^[\w.]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
    return Object.entries({ from, to, process, thread, route })
        .flatMap(([name, value]) => (value === null ? [] : `--${name} ${quoted(value)}`))
        .join(" ");
}

export function selectionBar(): Part {
    const processes = distinct(data.processes.map(([pid, label]) => [`${pid}`, label]));
    const parts = [
        timeFields(),
        chooser("process", "Process", data.isDiff ? [] : processes),
        chooser("thread", "Thread", threadChoices()),
        chooser("route", "Route", labelChoices("route")),
        chooser("window", "Window", labelChoices("window")),
    ];
    const clear = button("Select all", () => go(NOTHING), { id: "select-all" });
    const options = element("code", { id: "select-options", title: "The same in allocbpf report" });
    const node = byId("selection");
    node.append(...parts.map((part) => part.node), clear, options);
    const update = () => {
        for (const part of parts) part.update();
        node.hidden = parts.every((part) => part.node.hidden);
        options.textContent = optionsOf(selected());
    };
    return { node, update };
}
