// The lane of the timeline that shows where resident memory is. Several processes are added up.

/**
 * @param {number} startNs
 * @param {number} stepNs
 * @param {number} steps
 * @returns {Lane}
 */
function memoryLane(startNs, stepNs, steps) {
    const names = ["managed heap", "native heap", "JIT code", "loader heaps", "stacks", "files"];
    const rows = data.report.tables.find(({ name }) => name === "memory")?.rows ?? [];
    const series = names.map((name, index) => ({
        name,
        colour: `--series-${index}`,
        values: new Array(steps).fill(0),
    }));
    /** The step up to which each process has been drawn. A reading holds since the one before.
     * @type {Map<number, number>} */
    const drawn = new Map();
    for (const row of rows) {
        const [pid, timeNs, , , ...parts] = row.map(Number);
        const end = Math.min(Math.floor((timeNs - startNs) / stepNs) + 1, steps);
        for (let step = drawn.get(pid) ?? Math.max(end - 1, 0); step < end; step++)
            for (const [index, { values }] of series.entries()) values[step] += parts[index];
        drawn.set(pid, Math.max(end, 0));
    }
    return { title: "Memory", height: 72, spell: humanBytes, series };
}
