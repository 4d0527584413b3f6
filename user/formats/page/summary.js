// The title, the summary's lines, the warnings and the verdict.

{
    const { title, summary, warnings, verdict } = data.report;
    document.title = `${title} · allocbpf`;
    byId("title").textContent = title;

    const list = element("dl", {});
    for (const [label, text] of summary) {
        if (label) list.append(element("dt", {}, label));
        list.append(element("dd", {}, text));
    }

    /**
     * @param {string} kind
     * @param {string} text
     */
    const notice = (kind, text) =>
        element("p", { class: `notice ${kind}` }, text[0].toUpperCase() + text.slice(1));

    addSection("summary", "Summary").append(
        list,
        ...(verdict ? [notice(verdict.passed ? "good" : "bad", verdict.text)] : []),
        ...warnings.map((text) => notice("warning", text)),
    );
}
