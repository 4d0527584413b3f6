// What html.c writes into the page.

type Unit =
    | "text"
    | "word"
    | "stack"
    | "method"
    | "type"
    | "file"
    | "line"
    | "inferred"
    | "id"
    | "count"
    | "bytes"
    | "ns"
    | "moment";
type Cell = string | number | boolean | string[] | number[];

interface TableData {
    name: string;
    title: string;
    /** In whose stacks its methods and types are. */
    metric: string | null;
    /** An estimate has an error for each row, in thousandths of its figure. */
    columns: { label: string; unit: Unit; errors?: number[] }[];
    rows: Cell[][];
    /** It comes straight after the summary. */
    isLeading: boolean;
    /** Texts that explain rows, each with those rows. */
    notes: Record<string, number[]>;
    /** For each of the first rows, the source around its line. */
    sources: ({ first: number; lines: string[] } | null)[];
}

interface TimelineData {
    /** From the start of the recording, like the pauses. */
    startNs: number;
    lengthNs: number;
    stepNs: number;
    hz: number;
    series: { name: string; bytes: number[]; objects: number[] }[];
    cpu: number[];
    pauses: [startNs: number, lengthNs: number][];
    /** What is live at the end of each of its own steps. */
    live: { stepNs: number; series: { name: string; bytes: number[] }[] };
}

interface MetricData {
    name: string;
    unit: string;
    /** The same for metrics of the same stacks, even if they are in different trees. */
    stacks: string;
    /** What its stacks did, and did to the type that each ends in. */
    verb: string;
    origin: string | null;
    /** Its stacks are calls, and not samples of them. */
    isTraced: boolean;
}

interface TreeData {
    /** Its two values are one metric's old and new. */
    isDiff?: boolean;
    /** One for each of a node's two values, or for the first. */
    metrics: MetricData[];
    /** The style is an enum frame_style. */
    frames: [name: string, style: number][];
    /** For each node: how far back its parent is, its frame, and its own two values. */
    nodes: number[];
    /** By table, where a row has only some of its type's stacks. For each of those: the row, the
     * node, and the row's two values there. */
    parts: Record<string, number[] | undefined>;
}

interface LaneData {
    id: number;
    name: string;
    /** Seven numbers each: its start, length, running and runnable time, its enum span_state or for
     * a mixed one -1 less that, its core or else its stack, and its waker. */
    spans: number[];
}

interface LanesData {
    cores: LaneData[];
    threads: LaneData[];
    /** Spans that are shorter may be mixed. */
    grainNs: number;
    stacks: string[][];
    windows: [startNs: number, lengthNs: number, id: string][];
    hasMoreWindows: boolean;
}

interface PageData {
    report: {
        title: string;
        metric: string;
        summary: [label: string, text: string][];
        warnings: string[];
        verdict: { passed: boolean; text: string } | null;
        tables: TableData[];
    };
    /** A diff has none. */
    timeline: TimelineData | null;
    lanes: LanesData | null;
    trees: TreeData[];
}
