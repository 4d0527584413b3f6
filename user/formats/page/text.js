// Numbers and names as people read them. They match human.c and fit.c.

/**
 * @param {number} number
 * @param {number} step
 * @param {string[]} units
 */
function scaled(number, step, units) {
    let unit = 0;
    let left = number;
    for (; left >= 999.5 && unit + 1 < units.length; unit++) left /= step;
    const decimals = unit === 0 || left >= 99.95 ? 0 : left >= 9.995 ? 1 : 2;
    return `${left.toFixed(decimals)} ${units[unit]}`;
}

/** @param {number} bytes */
function humanBytes(bytes) {
    return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
}

/** @param {number} ns */
function humanTime(ns) {
    return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} count */
function humanCount(count) {
    return Math.round(count).toLocaleString("en-US");
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percentOf(part, whole) {
    return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

const WIDE_CHARACTER = /[\u1100-\u115f\u2e80-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{3ffff}]/u;

/**
 * A name in so many columns of a monospaced font. It first loses its namespaces, then its type.
 * @param {string} name
 * @param {number} columns
 */
function fitName(name, columns) {
    if (columns < 3) return "";
    /** @param {string} character */
    const widthOf = (character) => (WIDE_CHARACTER.test(character) ? 2 : 1);
    /** @param {string} text */
    const fits = (text) =>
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

/**
 * The same text in any letter case: ß is ss, a final ς is σ, and İ is i.
 * @param {string} text
 */
function folded(text) {
    return text
        .toLowerCase()
        .toUpperCase()
        .toLowerCase()
        .replaceAll("ς", "σ")
        .replaceAll("i\u0307", "i");
}

/**
 * Text is looked for in any letter case, and /this/ is a regular expression.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function matcherOf(query) {
    const pattern = /^\/(.+)\/$/.exec(query);
    // With u, case is folded in every script, but the syntax is stricter.
    for (const flags of ["iu", "i"]) {
        try {
            const expression = pattern && new RegExp(pattern[1], flags);
            if (expression) return (name) => expression.test(name);
        } catch {
            // One that is half typed is taken as text.
        }
    }
    const text = folded(query);
    return (name) => folded(name).includes(text);
}
