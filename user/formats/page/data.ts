// What ../html/ writes into the page, and how its numbers are unpacked.

/** Where a column of numbers is. */
export type Place = [offset: number, count: number];

export type Unit =
    | "text"
    | "word"
    | "file"
    | "method"
    | "type"
    | "id"
    | "line"
    | "flag"
    | "inferred"
    | "count"
    | "bytes"
    | "ns"
    | "moment"
    | "stack"
    | "texts"
    | "path"
    | "durations"
    | "table";

export interface ColumnData {
    key: string;
    /** Empty if it is not shown. */
    label: string;
    unit: Unit;
    isChange: boolean;
    hasTotal: boolean;
    leadsTo?: string;
    /** A text's index, a stack's node, the length of a list or a table, or else the number. */
    values: Place;
    /** In thousandths of each figure. */
    errors?: Place;
    /** Those of all its rows, one after another. */
    items?: Place;
    table?: TableData;
}

/** As struct table_type has it. The last three are missing in a table within another. */
export interface TableData {
    name: string;
    title: string;
    metric?: string;
    weight?: string;
    caveat?: string;
    isInOrder: boolean;
    rank: number;
    notes: string[];
    columns: ColumnData[];
    finding?: { text: string; by?: string; notable: number; isRate: boolean };
    view?: string;
    path?: string;
    /** Any later rows have figures only in a selection. */
    ownRows?: number;
}

/** For each node: how far back its parent is, and its frame or its text. */
export interface TreeData {
    back: Place;
    numbers: Place;
}

export interface SumData {
    key: string;
    value: number;
    isTotal: boolean;
}

/** As in breakdown.h. Its sites are in the order of their nodes. */
export interface BreakdownData {
    name: string;
    dimensions: number;
    rule: number;
    error: number;
    isForRoutes: boolean;
    /** For each site. A node is given as how far it is from the last. */
    nodes: Place;
    labels: Place;
    marks: Place;
    cells: Place;
    placings: { table: string; sums: SumData[]; rows: Place }[];
    /** For each cell. A step is given as how far it is from its site's last. */
    steps: Place;
    values: (Place | null)[];
    /** Of the bytes and of the count. Only a cell with a fineness has deviations. */
    errors?: { fineness: Place; deviations: Place }[];
}

/** As struct metric has it. */
export interface Metric {
    name: string;
    title: string;
    unit: string;
    table: string;
    breakdown: string;
    value: number;
    verb: string;
    origin?: string;
    deed?: string;
    processKey?: string;
    /** In a diff, the same metric in the other log. */
    twin?: string;
    isTraced: boolean;
    isClocked: boolean;
    isOfObjects: boolean;
}

export interface Labels {
    processRow: number;
    pid: number;
    tid: number;
    names: string[];
    route?: string;
    window?: string;
}

export interface LaneData {
    id: number;
    name: string;
    pid: number;
    spans: Place;
}

export interface LanesData {
    cores: LaneData[];
    threads: LaneData[];
    /** Spans that are shorter may be mixed. */
    grainNs: number;
    windows: [startNs: number, lengthNs: number, id: string, pid: number][];
    hasMoreWindows: boolean;
}

/** Times count from the start of the recording, and steps from `startNs`. */
interface PageData {
    title: string;
    metric: string;
    summary: [label: string, text: string][];
    warnings: string[];
    verdict: { passed: boolean; text: string } | null;
    processes: [pid: number, label: string][];
    isDiff: boolean;
    startNs: number;
    lengthNs: number;
    hz: number;
    tables: TableData[];
    facts: {
        stepNs: number;
        steps: number;
        roundEndsNs: number[];
        tree: TreeData & { names: Place; styles: Place };
        breakdowns: BreakdownData[];
        metrics: Metric[];
        labels: Labels[];
    };
    lanes: LanesData | null;
    /** Those that are shown as text. */
    stacks: TreeData;
    /** By "FILE:LINE". */
    sources: Record<string, { first: number; lines: string[] } | null | undefined>;
    texts: string[];
    numbers: string;
}

export const data: PageData = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const { texts } = data;

async function inflated(base64: string) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Uint8Array(await new Response(stream).arrayBuffer());
}

const packed = await inflated(data.numbers);

/** Reads what packer_add wrote. */
export function unpack<Numbers extends Float64Array | Int32Array | Int8Array>(
    [offset, count]: Place,
    Kind: new (length: number) => Numbers,
) {
    const numbers = new Kind(count);
    for (let index = 0, at = offset; index < count; index++) {
        const first = packed[at++];
        let size = (first & 0x7f) >> 1;
        for (let byte = first, scale = 64; byte > 0x7f; scale *= 128) {
            byte = packed[at++];
            size += (byte & 0x7f) * scale;
        }
        numbers[index] = first & 1 ? -1 - size : size;
    }
    return numbers;
}
