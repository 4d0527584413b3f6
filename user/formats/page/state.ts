// All that the page shows follows from the pairs after the # of its URL.

/** What to set, and with null what to remove. */
export type Changes = Record<string, string | number | null>;

/** A browser refuses a page that changes its URL at every repeat of a key. */
const URL_DELAY_MS = 100;

let pairs = new URLSearchParams(location.hash.slice(1));
let delayed = 0;
let listener = () => {};

export function state(key: string) {
    return pairs.get(key);
}

export function onStateChange(show: () => void) {
    listener = show;
}

function changed(changes: Changes) {
    const next = new URLSearchParams(pairs);
    for (const [key, value] of Object.entries(changes)) {
        if (value === null) next.delete(key);
        else next.set(key, `${value}`);
    }
    return next;
}

export function urlWith(changes: Changes) {
    return `#${changed(changes)}`;
}

function writeUrl() {
    clearTimeout(delayed);
    delayed = 0;
    history.replaceState(null, "", `#${pairs}`);
}

/** A step that Back undoes. */
export function go(changes: Changes) {
    const next = changed(changes);
    if (delayed) writeUrl();
    if (`${next}` !== `${pairs}`) history.pushState(null, "", `#${next}`);
    pairs = next;
    listener();
}

/** A part of the last step, such as a letter typed. */
export function adjust(changes: Changes) {
    pairs = changed(changes);
    delayed ||= setTimeout(writeUrl, URL_DELAY_MS);
    listener();
}

window.addEventListener("popstate", () => {
    clearTimeout(delayed);
    delayed = 0;
    pairs = new URLSearchParams(location.hash.slice(1));
    listener();
});
