// Most of a page is never looked at, so nothing is worked out before it is needed.

export function once<Result>(make: () => Result) {
    let made: [Result] | undefined;
    return () => {
        made ??= [make()];
        return made[0];
    };
}

export function byKey<Key, Result>(make: (key: Key) => Result) {
    const made = new Map<Key, Result>();
    return (key: Key) => {
        if (!made.has(key)) made.set(key, make(key));
        return made.get(key) as Result;
    };
}

/** Keeps only the last result. */
export function latest<Keys extends unknown[], Result>(make: (...keys: Keys) => Result) {
    let last: [Keys, Result] | undefined;
    return (...keys: Keys) => {
        if (!last || last[0].some((key, at) => key !== keys[at])) last = [keys, make(...keys)];
        return last[1];
    };
}

/** Keeps each result for as long as its key is in use. */
export function weakly<Key extends object, Result>(make: (key: Key) => Result) {
    const made = new WeakMap<Key, Result>();
    return (key: Key) => {
        if (!made.has(key)) made.set(key, make(key));
        return made.get(key) as Result;
    };
}
