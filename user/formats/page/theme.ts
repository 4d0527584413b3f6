// Light or dark: as the system has it, until the button says otherwise.

import { byId } from "./dom";
import { addShortcuts } from "./keys";

export function setUpTheme() {
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const { dataset } = document.documentElement;
    const setTheme = (isDark: boolean) => {
        dataset.theme = isDark ? "dark" : "light";
        window.dispatchEvent(new Event("themechange"));
    };
    const switchTheme = () => setTheme(dataset.theme !== "dark");

    setTheme(prefersDark.matches);
    prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
    byId("theme").addEventListener("click", switchTheme);
    addShortcuts(document.body, { t: switchTheme });
}
