// The one selection: a range of time, a process, a thread, a route and a window.

import { byKey, latest, once } from "./cache";
import { data, type Labels } from "./data";
import { type Changes, state } from "./state";

/** As enum dimension. */
export const By = { time: 1, process: 2, thread: 4, route: 8, window: 16 };
export const NO_REQUEST = "[outside requests]";

export const { stepNs, steps } = data.facts;
export const endNs = data.startNs + data.lengthNs;
export const hasTime = data.lengthNs > 0 && !data.isDiff;

export function timeOfStep(step: number) {
    return data.startNs + step * stepNs;
}

/** Selects the steps that have any of that time. */
export function selecting(fromNs: number, toNs: number): Changes {
    const from = Math.max(0, Math.min(Math.floor((fromNs - data.startNs) / stepNs), steps - 1));
    const to = Math.max(Math.ceil((toNs - data.startNs) / stepNs), from + 1);
    return {
        from: from ? timeOfStep(from) / 1e9 : null,
        to: timeOfStep(to) < endNs ? timeOfStep(to) / 1e9 : null,
        span: null,
    };
}

export const ALL_TIME: Changes = { from: null, to: null, span: null };

export class Selection {
    readonly fromNs: number;
    /** Infinity if it goes to the end. */
    readonly toNs: number;
    /** Those by which it narrows. */
    readonly dimensions: number;

    /** A thread is an id or a name. */
    constructor(
        readonly fromStep: number,
        readonly toStep: number,
        readonly process: string | null = null,
        readonly thread: string | null = null,
        readonly route: string | null = null,
        readonly window: string | null = null,
    ) {
        this.fromNs = timeOfStep(fromStep);
        this.toNs = timeOfStep(toStep);
        const who = { process, thread, route, window };
        this.dimensions = Object.entries(who).reduce(
            (all, [name, value]) => all | (value === null ? 0 : By[name as keyof typeof who]),
            fromStep || toStep < Infinity ? By.time : 0,
        );
    }

    get lengthNs() {
        return Math.max(0, Math.min(this.toNs, endNs) - this.fromNs);
    }

    hasMoment(ns: number) {
        return (!this.fromStep || ns >= this.fromNs) && ns < this.toNs;
    }

    hasProcess(pid: number) {
        return this.process === null || this.process === `${pid}`;
    }

    hasThread(tid: number, names: string[]) {
        return this.thread === null || this.thread === `${tid}` || names.includes(this.thread);
    }

    has(labels: Labels, dimensions: number) {
        const asked = dimensions & this.dimensions;
        return (
            (!(asked & By.process) || this.hasProcess(labels.pid)) &&
            (!(asked & By.thread) || this.hasThread(labels.tid, labels.names)) &&
            (!(asked & By.route) || this.route === (labels.route ?? NO_REQUEST)) &&
            (!(asked & By.window) || this.window === labels.window)
        );
    }

    /** For each set of labels, whether what goes by those dimensions is kept. */
    readonly keptLabels = byKey((dimensions: number) =>
        Uint8Array.from(data.facts.labels, (labels) => Number(this.has(labels, dimensions))),
    );

    readonly timeAlone: () => Selection = once(() =>
        this.dimensions & ~By.time ? new Selection(this.fromStep, this.toStep) : this,
    );

    /** The names of its dimensions that are not among those. */
    ignoredBy(dimensions: number) {
        const ignored = this.dimensions & ~dimensions;
        return Object.entries(By).flatMap(([name, bit]) => (ignored & bit ? [name] : []));
    }
}

type Who = [string | null, string | null, string | null, string | null];

function who(): Who {
    return [state("process"), state("thread"), state("route"), state("window")];
}

/** A URL may have been typed, so any time is taken to the nearest step. */
function stepAt(key: string, otherwise: number) {
    const ns = 1e9 * Number.parseFloat(state(key) ?? "");
    const step = Math.max(0, Math.round((ns - data.startNs) / stepNs));
    return hasTime && ns < endNs ? step : otherwise;
}

const ofAllTime = latest((...parts: Who) => new Selection(0, Infinity, ...parts));
const ofRange = latest(
    (from: number, to: number, ...parts: Who) => new Selection(from, to, ...parts),
);

/** What charts show: the selection at any time. */
export function selectedAtAnyTime() {
    return ofAllTime(...who());
}

/** It is the same object for as long as it stays the same. */
export function selected() {
    const from = stepAt("from", 0);
    const to = Math.max(stepAt("to", Infinity), from + 1);
    return from || to < Infinity ? ofRange(from, to, ...who()) : selectedAtAnyTime();
}
