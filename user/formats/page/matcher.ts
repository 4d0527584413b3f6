// What filters and searches take: text in any letter case, a pattern with * and ?, an "exact name"
// or a /regular expression/.

export type Matcher = (name: string) => boolean;

/** The same text in any letter case: ß is ss, a final ς is σ, and İ is i. */
function folded(text: string) {
    return text
        .toLowerCase()
        .toUpperCase()
        .toLowerCase()
        .replaceAll("ς", "σ")
        .replaceAll("i\u0307", "i");
}

function expressionOf(pattern: string) {
    // With u, case is folded in every script, but the syntax is stricter.
    for (const flags of ["iu", "i"]) {
        try {
            return new RegExp(pattern, flags);
        } catch {
            // One that is half typed is taken as text.
        }
    }
    return null;
}

/** As on the command line, it may leave out the namespace. A frame's line may follow it. */
function wildcardsOf(query: string): Matcher {
    const escaped = folded(query).replace(/[\\^$.+()[\]{}|]/g, "\\$&");
    const pattern = escaped.replace(/\*+/g, ".*").replaceAll("?", ".");
    const expression = new RegExp(`(^|[.+ ])${pattern}($|[ (])`, "u");
    return (name) => expression.test(folded(name));
}

export function exactly(name: string) {
    return `"${name}"`;
}

export function matcherOf(query: string): Matcher {
    const exact = /^"(.*)"$/.exec(query)?.[1];
    const pattern = /^\/(.+)\/$/.exec(query)?.[1];
    const expression = pattern && expressionOf(pattern);
    const text = folded(query);
    const hasText = (name: string) => folded(name).includes(text);

    if (exact !== undefined) return (name) => name === exact;
    if (expression) return (name) => expression.test(name);
    if (!/[*?]/.test(query)) return hasText;
    const fits = wildcardsOf(query);
    return (name) => fits(name) || hasText(name);
}
