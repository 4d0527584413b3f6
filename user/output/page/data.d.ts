// What html.c writes into the page.

type Unit =
    "text" | "word" | "stack" | "method" | "type" | "id" | "count" | "bytes" | "ns" | "moment";
type TreeName = "alloc" | "cpu" | "live" | "throws";
type Cell = string | number | string[] | number[];

interface TableData {
    name: string;
    title: string;
    /** Where its methods and types are. */
    tree: TreeName;
    columns: { label: string; unit: Unit }[];
    rows: Cell[][];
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

interface TreeData {
    /** The style is an enum frame_style. */
    frames: [name: string, style: number][];
    /** For each node: how far back its parent is, its frame, and its own bytes and count. */
    nodes: number[];
}

interface PageData {
    report: {
        title: string;
        metric: string;
        summary: [label: string, text: string][];
        warnings: string[];
        verdict: { passed: boolean; text: string } | null;
        timeline: TimelineData;
        tables: TableData[];
    };
    trees: Record<TreeName, TreeData>;
}
