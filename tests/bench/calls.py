"""What --calls adds to a call, beside Mono's own profiler, and to methods that do not match."""

from __future__ import annotations

import contextlib
import os
import statistics
import time
from pathlib import Path

from harness import Child, Recording, Workload, report_of
from runtimes import Mono, Runtime, title
from twins import INSTALLED, cpu_seconds

CALLS_IN_A_TURN = 150_049  # of Fib(24)


def start_all(stack: contextlib.ExitStack, runtime: Runtime, work: Path) -> dict[str, Child]:
    host, program = runtime.command(work, "Calls")
    runs: dict[str, Child] = {"alone": stack.enter_context(Workload(host, program))}
    for way, pattern in ("matched", "Known.Fib"), ("other", "Known.Nap"):
        log = work / f"{way}.mlpd"
        runs[way] = stack.enter_context(Recording(log, "--calls", pattern, "--", host, program))
        runs[way].hear()
    if isinstance(runtime, Mono):
        (work / "peer.log").unlink(missing_ok=True)
        option = f"--profile=log:calls,output={work / 'peer.log'}"
        environment = dict(os.environ, LD_LIBRARY_PATH=str(runtime.prefix / "lib"))
        runs["peer"] = stack.enter_context(Workload(host, option, program, env=environment))
    return runs


def measure(runtime: Runtime, work: Path, turns: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        runs = start_all(stack, runtime, work)
        times: dict[str, list[float]] = {way: [] for way in runs}
        before = cpu_seconds(runs["matched"].pid)
        for _ in range(turns):
            for way, child in runs.items():
                times[way].append(float(child.ask("Time")))
        time.sleep(0.1)
        own_ns = (cpu_seconds(runs["matched"].pid) - before) * 1e9 / (turns * CALLS_IN_A_TURN)
        pairs = [[float(runs[way].ask("Time")) for way in ("other", "alone")] for _ in range(200)]
        for child in runs.values():
            child.finish()
    (fib,) = report_of(work / "matched.mlpd")["calls"]
    if fib["count"] != turns * CALLS_IN_A_TURN:
        raise RuntimeError(f"a wrong report: {fib}")
    ns = {way: statistics.median(each) for way, each in times.items()}
    peer = f"{ns['peer'] - ns['alone']:.0f} ns" if "peer" in ns else ""
    return [
        f"{ns['matched'] - ns['alone']:.0f} ns",
        peer,
        f"{own_ns:.0f} ns",
        f"{fib['application_ns'] / fib['count']:.0f} ns, {ns['alone']:.0f} ns",
        f"{statistics.median(other / alone for other, alone in pairs):.3f}",
    ]


def print_costs(work: Path, pairs: int) -> None:
    print("| Runtime | allocbpf adds | `log:calls` adds | Own CPU | Reported, true | Unmatched |")
    print("|---|---|---|---|---|---|")
    for runtime in INSTALLED:
        print(f"| {' | '.join([title(runtime), *measure(runtime, work, 2 * pairs)])} |", flush=True)
    print()
