"""What --gc, --lifetime, --jit and --exceptions cost, on Costs.cs."""

from __future__ import annotations

import contextlib
import statistics
import sys
import time
from pathlib import Path

from harness import Recording, Workload, peak_mb, report_of
from runtimes import Runtime, title
from twins import MEASURED, race, slowdown

MODES = ["", "--gc", "--jit", "--exceptions", "--alloc", "--lifetime"]
LEAK_ROUNDS = 12


def take_turn(twins: list[Workload], mode: str, log: Path) -> tuple[float, int]:
    """The first twin's slowdown, and its median pause if the mode shows that."""
    with contextlib.ExitStack() as stack:
        recording = stack.enter_context(Recording(log, "-p", twins[0].pid, mode)) if mode else None
        race(twins, "Work")
        ratio = race(twins, "Work")[0]
        if not recording:
            return ratio, 0
        recording.stop()
    report = report_of(log)
    if mode == "--lifetime" and not report["freed"]:
        sys.exit("the report is wrong")
    return ratio, report.get("pause_summary", {}).get("p50_ns", 0)


def print_slowdowns(work: Path, pairs: int) -> None:
    print("\n| Runtime | Mode | Slowdown | Median pause | Over that of `--alloc` |")
    print("|---|---|---|---|---|")
    for runtime in MEASURED:
        pauses: dict[str, float] = {}
        for mode in MODES:
            command, turns = runtime.command(work, "Costs"), []
            with Workload(*command) as one, Workload(*command) as other:
                twins = [one, other]
                for _ in range(2 * pairs):
                    turns.append(take_turn(twins, mode, work / "bench.mlpd"))
                    twins.reverse()
            pause = pauses[mode] = statistics.median(pause_ns for _, pause_ns in turns)
            more = f"{pause / pauses['--alloc']:.2f}" if mode == "--lifetime" else ""
            ratios = slowdown([ratio for ratio, _ in turns])[1]
            cells = (
                title(runtime),
                mode or "none",
                ratios,
                f"{pause / 1e6:.2f} ms" * (pause > 0),
                more,
            )
            print(f"| {' | '.join(cells)} |", flush=True)


def seconds_for(runtime: Runtime, work: Path, scenario: str, times: int, *modes: str) -> float:
    with Workload(*runtime.command(work, "Costs")) as costs, contextlib.ExitStack() as stack:
        log = work / "bench.mlpd"
        recording = stack.enter_context(Recording(log, "-p", costs.pid, *modes)) if modes else None
        started = time.monotonic()
        for _ in range(times):
            costs.ask(scenario)
        seconds = time.monotonic() - started
        if recording:
            recording.stop()
    return seconds


def print_events(work: Path, pairs: int) -> None:
    print("\n| Runtime | Mode | Loop of | Alone | Recorded | Ratio |")
    print("|---|---|---|---|---|---|")
    loops = [
        ("--exceptions", "Rethrow", 200, 200, "throws"),
        ("--jit", "Compile", 5, 1000, "compilations"),
    ]
    for runtime in MEASURED:
        for mode, scenario, times, each, what in loops:
            runs = [
                [seconds_for(runtime, work, scenario, times, *modes) for modes in ((), (mode,))]
                for _ in range(pairs)
            ]
            alone, recorded = (1e6 * statistics.median(side) / times / each for side in zip(*runs))
            cells = mode, what, f"{alone:.1f} µs", f"{recorded:.1f} µs", f"{recorded / alone:.2f}"
            print(f"| {title(runtime)} | {' | '.join(cells)} |", flush=True)


def print_exact_pauses(work: Path) -> None:
    print("\n| Runtime | Pauses with `--exact` | And `--lifetime` |")
    print("|---|---|---|")
    for runtime in MEASURED:
        cells = []
        for modes in ["--exact"], ["--exact", "--lifetime"]:
            seconds_for(runtime, work, "Churn", 1, *modes)
            pauses = report_of(work / "bench.mlpd")["pause_summary"]
            cells.append(
                f"median {pauses['p50_ns'] / 1e6:.1f} ms, longest {pauses['max_ns'] / 1e6:.0f} ms"
            )
        print(f"| {title(runtime)} | {' | '.join(cells)} |", flush=True)


def print_leak(work: Path) -> None:
    print("\n| Runtime | Leaked in a minute | Estimate | Its rank | MB after 10 s | After 60 s |")
    print("|---|---|---|---|---|---|")
    for runtime in MEASURED:
        log, sizes = work / "bench.mlpd", []
        with Workload(*runtime.command(work, "Costs")) as costs:
            with Recording(log, "-p", costs.pid, "--lifetime") as recording:
                for _ in range(LEAK_ROUNDS):
                    leaked = int(costs.ask("Serve"))
                    sizes.append(peak_mb(recording.pid))
                recording.stop()
        live = report_of(log)["live"]
        rank = [row["stack"][0] for row in live].index("Costs.Program.Leak")
        cells = (
            f"{leaked:,}",
            f"{live[rank]['count']:,}",
            f"{rank + 1}",
            f"{sizes[1]:.1f}",
            f"{sizes[-1]:.1f}",
        )
        print(f"| {title(runtime)} | {' | '.join(cells)} |", flush=True)


def print_costs(work: Path, pairs: int) -> None:
    print_slowdowns(work, pairs)
    print_events(work, pairs)
    print_exact_pauses(work)
    print_leak(work)
