// The tree of stacks that all metrics share, and the stacks that are shown as text.

import { once } from "./cache";
import { data, type TreeData, texts, unpack } from "./data";

/** As enum frame_style. */
export const Style = { other: 0, managed: 1, type: 2, native: 3, kernel: 4, mine: 5, process: 6 };

function nodesOf({ back, numbers }: TreeData) {
    const parent = unpack(back, Int32Array);
    for (let node = 0; node < parent.length; node++) parent[node] = node - parent[node];
    return { parent, numbers: unpack(numbers, Int32Array) };
}

const nameIndexes = unpack(data.facts.tree.names, Int32Array);
export const styles = unpack(data.facts.tree.styles, Int8Array);

export function frameName(frame: number) {
    return texts[nameIndexes[frame]];
}

const framesByText = once(() => {
    const frames = [new Int32Array(texts.length), new Int32Array(texts.length)];
    nameIndexes.forEach((text, frame) => {
        if (styles[frame] !== Style.process)
            frames[Number(styles[frame] === Style.type)][text] = frame;
    });
    return frames;
});

/** By the index of its name. 0 if there is none. */
export function frameOfText(text: number, isType: boolean) {
    return framesByText()[Number(isType)][text];
}

export function isLibrary(frame: number) {
    const style = styles[frame];
    return style !== Style.mine && style !== Style.type && style !== Style.process;
}

/** The nodes from each one up to its `end` are its subtree. */
export const tree = once(() => {
    const { parent, numbers: frame } = nodesOf(data.facts.tree);
    const size = parent.length;
    const end = new Int32Array(size);
    for (let node = size - 1; node >= 0; node--) {
        end[node] ||= node + 1;
        end[parent[node]] ||= end[node];
    }
    return { size, parent, frame, end };
});

/** Whether a node is the first with its frame on the way from the root. */
export const outermost = once(() => {
    const { size, frame, end } = tree();
    const coveredUntil = new Int32Array(styles.length);
    const flags = new Uint8Array(size);
    for (let node = 0; node < size; node++) {
        if (node < coveredUntil[frame[node]]) continue;
        coveredUntil[frame[node]] = end[node];
        flags[node] = 1;
    }
    return flags;
});

const textTree = once(() => nodesOf(data.stacks));

/** The frames of a stack that is shown as text, innermost first, as indexes of texts. */
export function stackTexts(stack: number) {
    const { parent, numbers } = textTree();
    const frames = [];
    for (let node = stack; node; node = parent[node]) frames.push(numbers[node]);
    return frames;
}

export function stackLines(stack: number) {
    return stackTexts(stack).map((text) => texts[text]);
}
