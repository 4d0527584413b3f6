// The thread pool's lanes of the timeline, from its table. Several processes are added up.

/**
 * @param {number} startNs
 * @param {number} stepNs
 * @param {number} steps
 * @returns {Lane[]}
 */
function poolLanes(startNs, stepNs, steps) {
    const rows = data.report.tables.find(({ name }) => name === "thread_pool")?.rows ?? [];
    /** For each process and step, the reading with the longest queue.
     * @type {Map<number, (number[] | undefined)[]>} */
    const processes = new Map();
    for (const row of rows) {
        const [pid, timeNs, threads, working, blocked, queued] = row.map(Number);
        const step = Math.max(0, Math.min(Math.floor((timeNs - startNs) / stepNs), steps - 1));
        const readings = processes.get(pid) ?? [];
        if (queued >= (readings[step]?.[3] ?? 0))
            readings[step] = [blocked, working - blocked, threads - working, queued];
        processes.set(pid, readings);
    }
    const levels = [0, 1, 2, 3].map(() => new Array(steps).fill(0));
    // A reading holds until the next, and the last for about as long as they are apart.
    const lastSteps = Math.ceil(1e8 / stepNs);
    for (const readings of processes.values()) {
        let held = [0, 0, 0, 0];
        for (let step = 0; step < Math.min(readings.length + lastSteps, steps); step++) {
            held = readings[step] ?? held;
            for (const [index, values] of levels.entries()) values[step] += held[index];
        }
    }
    const [blocked, running, idle, queued] = levels;
    const threads = [
        { name: "blocked workers", colour: "--bad", values: blocked },
        { name: "running workers", colour: "--series-2", values: running },
        { name: "idle workers", colour: "--series-6", values: idle },
    ];
    const queue = [{ name: "queued work items", colour: "--series-1", values: queued }];
    return [
        { title: "Thread pool", height: 60, spell: humanCount, series: threads },
        { title: "Its queue", height: 48, spell: humanCount, series: queue },
    ];
}
