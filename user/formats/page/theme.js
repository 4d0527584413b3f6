// Light or dark: as the system has it, until the button says otherwise. It comes before any drawing.

{
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const { dataset } = document.documentElement;

    /** @param {boolean} isDark */
    const setTheme = (isDark) => {
        dataset.theme = isDark ? "dark" : "light";
        window.dispatchEvent(new Event("themechange"));
    };
    const switchTheme = () => setTheme(dataset.theme !== "dark");

    setTheme(prefersDark.matches);
    prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
    byId("theme").addEventListener("click", switchTheme);
    shortcuts.set("t", switchTheme);
}
