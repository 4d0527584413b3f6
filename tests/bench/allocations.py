"""What sampling allocations costs, and how right its figures are."""

from __future__ import annotations

import contextlib
import statistics
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from harness import (
    Child,
    Recording,
    Word,
    Workload,
    errors_of,
    made_by,
    peak_mb,
    record_load,
    report_of,
    worst,
    write_source_to_compile,
)
from runtimes import DEBIAN_MONO, DOTNETS, ONE_OF_EACH, Runtime, title
from twins import INSTALLED, cpu_seconds, race, slowdown, verdict

FIRST_S, STEADY_S = 1, 3
STEADY_BYTES_PER_S = 200e6
MAX_ERROR = 0.1


@dataclass
class Figures:
    first: list[float] = field(default_factory=list)  # CPU time for the same work, over the twin's
    steady: list[float] = field(default_factory=list)
    own_cpu: list[float] = field(default_factory=list)  # allocbpf's, in cores
    start_s: list[float] = field(default_factory=list)
    peak_mb: list[float] = field(default_factory=list)
    rate: list[float] = field(default_factory=list)


def measure_once(twins: list[Workload], spin: int, log: Optional[Path], figures: Figures) -> None:
    with contextlib.ExitStack() as stack:
        started = time.monotonic()
        recording = stack.enter_context(Recording(log, "-p", twins[0].pid)) if log else None
        figures.start_s.append(time.monotonic() - started)
        first, first_answer = race(twins, f"plain {FIRST_S} {spin}")
        own_before = cpu_seconds(recording.pid) if recording else 0
        steady, answer = race(twins, f"plain {STEADY_S} {spin}")
        figures.first.append(first)
        figures.steady.append(steady)
        figures.rate.append(answer["bytes"] / STEADY_S)
        if not recording:
            return
        figures.own_cpu.append((cpu_seconds(recording.pid) - own_before) / STEADY_S)
        figures.peak_mb.append(peak_mb(recording.pid))
        recording.stop()
        errors = errors_of(
            report_of(recording.log), {k: answer[k] + first_answer[k] for k in answer}
        )
        if worst(errors) > MAX_ERROR:
            sys.exit(f"the report is wrong: {errors}")


def spin_for(twins: list[Workload], bytes_per_s: float) -> int:
    spin = 300
    for _ in range(3):
        rate = race(twins, f"plain 0.5 {spin}")[1]["bytes"] / 0.5
        spin = round(spin * rate / bytes_per_s)
    return spin


def measure(runtime: Runtime, work: Path, is_tight: bool, is_recorded: bool, pairs: int) -> Figures:
    figures = Figures()
    command = runtime.command(work, "Load")
    with Workload(*command) as one, Workload(*command) as other:
        twins = [one, other]
        spin = 0 if is_tight else spin_for(twins, STEADY_BYTES_PER_S)
        race(twins, f"plain 0.5 {spin}")
        for _ in range(2 * pairs):
            measure_once(twins, spin, work / "bench.mlpd" if is_recorded else None, figures)
            twins.reverse()
    return figures


def compile_peak_mb(work: Path, *compiler: Word) -> float:
    """allocbpf's memory on a real program, with its many types and deep stacks."""
    source = work / "big.cs"
    write_source_to_compile(source)
    arguments = ("-t:library", f"-out:{work / 'big.dll'}", source)
    command = ("sh", "-c", '"$@" && echo compiled && read _', "-", *compiler, *arguments)
    recording: Child
    with Recording(work / "bench.mlpd", "--", *command) as recording:
        recording.hear()
        return peak_mb(recording.pid)


def print_costs(work: Path, pairs: int) -> None:
    rows: list[tuple[str, bool, Optional[float]]] = [
        ("200 MB/s, no profiler", False, None),
        ("tight loop, no profiler", True, None),
        ("200 MB/s", False, 1.02),
        ("tight loop", True, 1.05),
    ]
    starts: list[float] = []
    peaks: list[float] = []

    print("| Runtime | Workload | MB/s | First second | After it | Target | allocbpf's CPU |")
    print("|---|---|---|---|---|---|---|")
    for runtime in INSTALLED:
        for name, is_tight, limit in rows:
            if not limit and runtime not in ONE_OF_EACH:
                continue
            figures = measure(runtime, work, is_tight, bool(limit), pairs)
            steady, steady_text = slowdown(figures.steady)
            own = f"{statistics.median(figures.own_cpu):.1%} of a core" if limit else ""
            print(
                f"| {title(runtime)} | {name} | {statistics.median(figures.rate) / 1e6:.0f} "
                f"| {slowdown(figures.first)[1]} | {steady_text} "
                f"| {verdict(steady, limit) if limit else ''} | {own} |",
                flush=True,
            )
            starts += figures.start_s if limit else []
            peaks += figures.peak_mb

    sdks = [dotnet for dotnet in DOTNETS if dotnet in INSTALLED]
    print("\n| allocbpf | Median | Worst | Target |\n|---|---|---|---|")
    for name, values, most in [
        ("seconds until it records", starts, 1),
        ("MB resident, on the loops", peaks, 64),
        ("MB resident, on mcs", [compile_peak_mb(work, DEBIAN_MONO.tool("mcs"))], 64),
        ("MB resident, on Roslyn", [compile_peak_mb(work, *sdk.csc()) for sdk in sdks], 64),
    ]:
        if not values:
            continue
        median, highest = statistics.median(values), max(values)
        print(f"| {name} | {median:.3g} | {highest:.3g} | {verdict(highest, most)} |")


def worst_errors(runtime: Runtime, work: Path, order: str, overhead: int) -> tuple[float, float]:
    """Of any type, and of any method, with a share of 5% or more."""
    with Workload(*runtime.command(work, "Load")) as load:
        report, answer = record_load(work / "bench.mlpd", load, order, "--overhead", overhead)
    errors = errors_of(report, answer)
    methods = {name: errors.pop(name) for name in list(errors) if name.startswith("Make")}
    if order.startswith("sites"):
        found = {row["name"]: row["total_bytes"] for row in report["alloc"]["methods"]}
        half = answer["MakeMedium"] * made_by(runtime.array_bytes)["MakeMedium"][1] / 2
        for name in "OneSite", "OtherSite":
            methods[name] = found.get(f"Known.Worker.{name}", 0) / half - 1
    return worst(errors), worst(methods)


def print_accuracy(work: Path) -> None:
    print("\n| Workload | Mono | .NET |\n|---|---|---|")
    for name, order, overhead in [
        ("a cycle of five types on two threads, 2 GB at `--overhead 100`", "cycle 1750r", 100),
        ("the same for 10 s at full speed", "cycle 10", 2),
        ("the same for 10 s at a tenth of that", "cycle 10 1000", 2),
        ("a fast thread beside a slow one, 5 s", "unequal 5 100", 2),
        ("phases of milliseconds whose rates differ tenfold, 10 s", "phases 10 300", 2),
        ("one type from two sites in lock step, one thread, 5 s", "sites 5 300", 2),
        ("the same on two threads", "sites2 5 300", 2),
    ]:
        cells = []
        for kind in "Mono", ".NET":
            runs = [worst_errors(r, work, order, overhead) for r in INSTALLED if r.kind == kind]
            cells.append(" / ".join(f"{max(errors):.1%}" for errors in zip(*runs)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
