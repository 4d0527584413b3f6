// The keyboard: shortcuts for the whole page, and the keys of one element.

import { byId } from "./dom";

type Actions = Record<string, (() => void) | undefined>;

function perform(event: KeyboardEvent, action: (() => void) | undefined) {
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
}

/** A key's name may begin with "Shift+". */
export function onKeys(target: HTMLElement, actions: Actions) {
    target.addEventListener("keydown", (event) =>
        perform(event, (event.shiftKey && actions[`Shift+${event.key}`]) || actions[event.key]),
    );
}

/** They work while `owner` is on the page, but not while someone types or a dialog is open. */
export function addShortcuts(owner: HTMLElement, actions: Actions) {
    window.addEventListener("keydown", (event) => {
        const isTyping = (event.target as Element).closest?.("input, select, textarea");
        if (owner.isConnected && !isTyping && !document.querySelector("dialog[open]"))
            perform(event, actions[event.key.toLowerCase()]);
    });
}

export function setUpHelp() {
    const dialog = byId("help") as HTMLDialogElement;
    byId("show-help").addEventListener("click", () => dialog.showModal());
    addShortcuts(document.body, { "?": () => dialog.showModal() });
}
