// A lane for each thread and core, and those of GCs and windows. Each is a list of slices.

import { byKey, once } from "./cache";
import { type LaneData, type LanesData, unpack } from "./data";
import { figuresOf } from "./derived";
import type { Selection } from "./selection";
import { pauses } from "./series";

/** The first are those of enum span_state. */
export const STATES = [
    { name: "running", colour: "--series-2" },
    { name: "runnable", colour: "--series-4" },
    { name: "lock", colour: "--bad" },
    { name: "I/O", colour: "--series-0" },
    { name: "sleep", colour: "--series-5" },
    { name: "GC", colour: "--series-3" },
    { name: "other wait", colour: "--line" },
    { name: "busy with others", colour: "--series-6" },
    { name: "window", colour: "--series-1" },
];
export const State = { running: 0, runnable: 1, lock: 2, gc: 5, others: 7, window: 8 };

export interface Slice {
    startNs: number;
    lengthNs: number;
    /** In a core's lane, the time that it was busy. */
    runningNs: number;
    runnableNs: number;
    state: number;
    /** It stands for several short ones. */
    isMixed: boolean;
    /** Its stack if it is blocked, its core if it runs, and the process of a pause or a window. */
    detail: number;
    waker: number;
    name?: string;
}

export type Paint = (state: number, startNs: number, lengthNs: number, share: number) => void;

export interface Lane {
    /** In the URL. */
    id: string;
    label: string;
    kind: "marks" | "core" | "thread";
    thread?: LaneData;
    slices(): Slice[];
    paint(fromNs: number, toNs: number, paint: Paint): void;
}

const FIELDS = 8;

const slicesOf = byKey(({ spans }: LaneData) => {
    const [numbers, slices] = [unpack(spans, Float64Array), [] as Slice[]];
    for (let at = 0, endNs = 0; at < numbers.length; at += FIELDS) {
        const [gapNs, lengthNs, runningNs, runnableNs, state, mixed, detail, waker] =
            numbers.subarray(at, at + FIELDS);
        slices.push({
            startNs: endNs + gapNs,
            lengthNs,
            runningNs,
            runnableNs,
            state,
            isMixed: mixed > 0,
            detail,
            waker,
        });
        endNs += gapNs + lengthNs;
    }
    return slices;
});

/** The index of the last that begins by then, or of the first. */
export function sliceAt(slices: Slice[], atNs: number) {
    let [low, high] = [0, slices.length];
    while (high - low > 1) {
        const middle = (low + high) >> 1;
        if (slices[middle].startNs <= atNs) low = middle;
        else high = middle;
    }
    return low;
}

function forEachWithin(
    slices: Slice[],
    fromNs: number,
    toNs: number,
    visit: (slice: Slice, at: number) => void,
) {
    for (let at = sliceAt(slices, fromNs); at < slices.length && slices[at].startNs < toNs; at++)
        visit(slices[at], at);
}

function threadLane(thread: LaneData): Lane {
    return {
        id: `${thread.pid}.${thread.id}`,
        label: `${thread.name} (${thread.id})`,
        kind: "thread",
        thread,
        slices: () => slicesOf(thread),
        paint: (fromNs, toNs, paint) =>
            forEachWithin(
                slicesOf(thread),
                fromNs,
                toNs,
                ({ startNs, lengthNs, runningNs, runnableNs, state }) => {
                    paint(State.running, startNs, lengthNs, runningNs / lengthNs);
                    paint(State.runnable, startNs, lengthNs, runnableNs / lengthNs);
                    paint(state, startNs, lengthNs, 1 - (runningNs + runnableNs) / lengthNs);
                },
            ),
    };
}

/** A core's busy time is known only by the slice. What those threads did not use was others'. */
function coreLane(core: LaneData, runsByCore: () => Map<number, Slice[]>): Lane {
    const runs = () => runsByCore().get(core.id) ?? [];
    const othersNs = once(() => {
        const left = slicesOf(core).map(({ runningNs }) => runningNs);
        for (const { startNs, lengthNs, runningNs } of runs())
            forEachWithin(slicesOf(core), startNs, startNs + lengthNs, (busy, at) => {
                const sharedNs =
                    Math.min(startNs + lengthNs, busy.startNs + busy.lengthNs) -
                    Math.max(startNs, busy.startNs);
                left[at] -= (Math.max(0, sharedNs) * runningNs) / lengthNs;
            });
        return left;
    });
    return {
        id: `core.${core.id}`,
        label: `Core ${core.id}`,
        kind: "core",
        slices: () => slicesOf(core),
        paint(fromNs, toNs, paint) {
            forEachWithin(slicesOf(core), fromNs, toNs, ({ startNs, lengthNs }, at) =>
                paint(State.others, startNs, lengthNs, othersNs()[at] / lengthNs),
            );
            for (const { startNs, lengthNs, runningNs } of runs())
                paint(State.running, startNs, lengthNs, runningNs / lengthNs);
        },
    };
}

/** Each is drawn wide enough to be seen. */
function markLane(
    label: string,
    state: number,
    marks: [number, number, string | undefined, number][],
): Lane[] {
    const slices = marks
        .map(([startNs, lengthNs, name, detail]) => ({
            startNs,
            lengthNs,
            runningNs: 0,
            runnableNs: 0,
            state,
            isMixed: false,
            detail,
            waker: 0,
            name,
        }))
        .sort((a, b) => a.startNs - b.startNs);
    const paint = (fromNs: number, toNs: number, add: Paint) => {
        for (const { startNs, lengthNs } of slices)
            add(state, startNs, Math.max(lengthNs, (toNs - fromNs) / 600), 1);
    };
    return slices.length ? [{ id: label, label, kind: "marks", slices: () => slices, paint }] : [];
}

function pauseLane(selection: Selection) {
    const table = pauses;
    const marks = (table ? figuresOf(table, selection).rows : []).map(
        (row): [number, number, undefined, number] => {
            const [startNs, lengthNs, pid] = ["start_ns", "pause_ns", "pid"].map(
                (key) => table?.values(key)[row] ?? 0,
            );
            return [startNs, lengthNs, undefined, pid];
        },
    );
    return markLane("GC pauses", State.gc, marks);
}

export function lanesIn(source: LanesData, selection: Selection): Lane[] {
    const threads = source.threads.filter(
        ({ pid, id, name }) => selection.hasProcess(pid) && selection.hasThread(id, [name]),
    );
    const windows = source.windows.filter(
        ([, , id, pid]) => selection.hasProcess(pid) && (selection.window ?? id) === id,
    );
    const runsByCore = once(() => {
        const runs = new Map(source.cores.map(({ id }) => [id, [] as Slice[]]));
        for (const thread of threads)
            for (const slice of slicesOf(thread))
                if (slice.runningNs) runs.get(slice.detail)?.push(slice);
        return runs;
    });
    return [
        ...pauseLane(selection),
        ...markLane("Windows", State.window, windows),
        ...source.cores.map((core) => coreLane(core, runsByCore)),
        ...threads.map(threadLane),
    ];
}
