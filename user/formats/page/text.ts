// Numbers and names as people read them. They match human.c and fit.c.

function scaled(number: number, step: number, units: string[]) {
    let unit = 0;
    let left = number;
    for (; left >= 999.5 && unit + 1 < units.length; unit++) left /= step;
    const decimals = unit === 0 || left >= 99.95 ? 0 : left >= 9.995 ? 1 : 2;
    return `${left.toFixed(decimals)} ${units[unit]}`;
}

export function humanBytes(bytes: number) {
    return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

export function humanTime(ns: number) {
    return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

const withCommas = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export function humanCount(count: number) {
    return withCommas.format(count);
}

export function humanMoment(ns: number) {
    return `${(ns / 1e9).toFixed(3)} s`;
}

/** Any unit but those two is a count. */
export function humanNumber(unit: string, number: number, isChange = false) {
    const spell = unit === "bytes" ? humanBytes : unit === "ns" ? humanTime : humanCount;
    return (number < 0 ? "-" : isChange && number ? "+" : "") + spell(Math.abs(number));
}

/** Empty for none. */
export function humanError(error: number) {
    const percent = Math.max(100 * error, 0.1);
    return error ? `±${percent > 999 ? ">999" : percent.toFixed(percent < 9.95 ? 1 : 0)}%` : "";
}

export function percentOf(part: number, whole: number) {
    return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

export function capitalized(text: string) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "a, b or c". */
export function anyOf(words: string[]) {
    return new Intl.ListFormat("en-GB", { type: "disjunction" }).format(words);
}

const WIDE_CHARACTER = /[\u1100-\u115f\u2e80-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{3ffff}]/u;

/** A name in so many columns of a monospaced font. It first loses its namespaces, then its type. */
export function fitName(name: string, columns: number) {
    if (columns < 3) return "";
    const widthOf = (character: string) => (WIDE_CHARACTER.test(character) ? 2 : 1);
    const fits = (text: string) =>
        text.length <= 2 * columns && [...text].reduce((n, c) => n + widthOf(c), 0) <= columns;

    let rest = name;
    while (!fits(rest)) {
        const namespace = /^[^.<( ]*\.(?!\.)/.exec(rest);
        if (!namespace) break;
        rest = rest.slice(namespace[0].length);
    }
    if (fits(rest)) return rest;
    let cut = "";
    let used = 1;
    for (const character of rest) {
        used += widthOf(character);
        if (used > columns) break;
        cut += character;
    }
    return `${cut}…`;
}
