// What a slice of a lane is, its whole stack, and where it leads.

import { framesOf } from "./cells";
import { data } from "./data";
import { type Content, element, link } from "./dom";
import { type Lane, type Slice, STATES, State } from "./lanes";
import { type Lead, STACKS, toCause, toTable, toView, WHOLE_STACKS } from "./links";
import { selecting } from "./selection";
import { metrics } from "./stacks";
import { tableNamed } from "./table";
import { humanMoment, humanTime, percentOf } from "./text";
import { stackLines } from "./tree";

function sentenceOf(
    lane: Lane,
    { lengthNs, runningNs, runnableNs, state, isMixed, detail, name }: Slice,
) {
    const length = humanTime(lengthNs);
    if (lane.kind === "core") return `${percentOf(runningNs, lengthNs)} busy for ${length}`;
    if (lane.kind === "marks")
        return name === undefined ? `Paused for ${length}` : `Window ${name} took ${length}`;
    if (isMixed)
        return `${length} of short spans: ${percentOf(runningNs, lengthNs)} running, ${percentOf(runnableNs, lengthNs)} runnable`;
    if (state === State.running) return `Running for ${length} on core ${detail}`;
    return state === State.runnable
        ? `Waiting ${length} for a core`
        : `Blocked for ${length}: ${STATES[state].name}`;
}

function leadsOf({ kind, thread }: Lane, slice: Slice): (Lead | null | undefined | false)[] {
    const { startNs, lengthNs, state, waker, name } = slice;
    const [then, holders] = [selecting(startNs, startNs + lengthNs), tableNamed("holders")];
    const source = data.lanes?.threads.find(({ id, pid }) => id === waker && pid === thread?.pid);
    const cpu = metrics.find(({ isClocked }) => isClocked);
    return [
        source && {
            title: `Woken by ${source.name} (${waker})`,
            changes: {
                pin: `${source.pid}.${waker}@${startNs + lengthNs - 1}`,
                thread: null,
                "filter.lanes": null,
            },
        },
        thread &&
            state === State.lock &&
            holders && {
                title: "Who held the lock",
                changes: { ...toTable(holders), ...then, thread: null },
            },
        state === State.gc && toCause(thread?.pid ?? slice.detail, startNs, lengthNs),
        thread &&
            state === State.running &&
            cpu && {
                title: "What it ran",
                changes: {
                    ...toView(STACKS),
                    ...WHOLE_STACKS,
                    ...then,
                    metric: cpu.name,
                    thread: thread.id,
                },
            },
        kind === "marks" &&
            name !== undefined && { title: "Select this window", changes: { window: name } },
        { title: "Select this time", changes: then },
        thread && { title: "Select this thread", changes: { thread: thread.id } },
    ];
}

export function detailsOf(lane: Lane, slice: Slice): Content[] {
    const hasStack = lane.thread && slice.state >= State.lock && !slice.isMixed;
    const leads = leadsOf(lane, slice).flatMap((lead) =>
        lead ? element("li", {}, link(lead.title, lead.changes)) : [],
    );
    return [
        element("h3", {}, lane.label),
        element("p", {}, `${sentenceOf(lane, slice)}, from ${humanMoment(slice.startNs)}`),
        element("ul", { class: "leads" }, ...leads),
        hasStack ? framesOf(stackLines(slice.detail)) : "",
    ];
}
