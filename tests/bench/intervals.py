"""Whether the intervals of sampled figures hold the exact ones, over many runs of real programs."""

from __future__ import annotations

import json
import math
import statistics
import time
from pathlib import Path
from typing import Any

from accuracy import EXACT_S, LEAST_SHARE, SAMPLED_S
from harness import Recording, Workload, report_of
from known import Estimate, estimate_of
from real_programs import programs_of, warm
from runtimes import Runtime, title
from twins import MEASURED, check, cpu_seconds, print_head, print_row

TABLES = {"types": "bytes", "exclusive": "self_bytes", "inclusive": "total_bytes"}
LEAST_HELD, MAX_WIDTH = 0.9, 2


def rows_of(report: Any, table: str) -> dict[str, Any]:
    rows = report["alloc"]["types" if table == "types" else "methods"]
    return {row["name"]: row for row in rows}


def figures_of(exact: Any, sampled: Any, table: str) -> dict[str, Estimate]:
    """Both totals are the runtime's count, so the exact shares give the true figures."""
    key, found, figures = TABLES[table], rows_of(sampled, table), {}
    for name, row in rows_of(exact, table).items():
        share = row[key] / exact["alloc"]["bytes"]
        if share >= LEAST_SHARE:
            truth = share * sampled["alloc"]["bytes"]
            figures[name] = estimate_of(found.get(name, {}), key, truth)
    return figures


def record(program: Workload, log: Path, seconds: int, *options: str) -> tuple[Any, float]:
    """The report, and the share of a core that allocbpf took."""
    with Recording(log, "-p", program.pid, *options) as recording:
        before, began = cpu_seconds(recording.pid), time.monotonic()
        counted = json.loads(program.ask(str(seconds)))["bytes"]
        own = (cpu_seconds(recording.pid) - before) / (time.monotonic() - began)
        recording.stop()
    report = report_of(log)
    check(abs(report["alloc"]["bytes"] / counted - 1) < 0.05, report["warnings"])
    return report, own


def width_over_spread(runs: list[dict[str, Estimate]]) -> float:
    """For the median row: its interval, over the one that its errors in all runs call for."""
    return statistics.median(
        statistics.mean(run[name].high - run[name].low for run in runs)
        / (2 * 1.96 * math.sqrt(statistics.mean(run[name].error ** 2 for run in runs)) + 1e-9)
        for name in runs[0]
    )


def print_table(name: str, table: str, runs: list[dict[str, Estimate]]) -> None:
    worst = sorted(max(abs(figure.error) for figure in run.values()) for run in runs)
    figures = [figure for run in runs for figure in run.values()]
    held = statistics.mean(figure.low <= 0 <= figure.high for figure in figures)
    width = width_over_spread(runs)
    print_row(
        *(name, table, len(runs[0]), f"{statistics.median(worst):.1%}", f"{worst[-1]:.1%}"),
        f"{statistics.median((figure.high - figure.low) / 2 for figure in figures):.1%}",
        *(f"{held:.0%}", f"{width:.1f}"),
        "met" if held >= LEAST_HELD and width <= MAX_WIDTH else "MISSED",
    )


def print_program(name: str, runtime: Runtime, work: Path, count: int) -> None:
    log = work / f"{name}.mlpd"
    with warm(name, runtime, work, 1) as (program,):
        exact = record(program, log, 4 * EXACT_S, "--exact")[0]
        runs = [record(program, log, SAMPLED_S) for _ in range(count)]
    name = f"{title(runtime)}, {name}"
    for table in TABLES:
        print_table(name, table, [figures_of(exact, report, table) for report, _ in runs])
    unknown = statistics.median(
        rows_of(report, "exclusive").get("[unknown]", {}).get("self_bytes", 0)
        / report["alloc"]["bytes"]
        for report, _ in runs
    )
    own = statistics.median(own for _, own in runs)
    print_row(name, f"{unknown:.1%} without a stack; own CPU {own:.1%}", *[""] * 7)


def print_intervals(work: Path, runs: int) -> None:
    print_head(
        *("Program", "Table", "Rows", "Worst row, median run", "Worst of all", "Usual ±"),
        *("Held", "Width over spread", "Targets"),
    )
    for runtime in MEASURED:
        for name in programs_of(runtime):
            print_program(name, runtime, work, runs)
