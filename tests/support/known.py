"""Sampled figures beside what LockStep.cs and Leaks.cs say that they did."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from harness import ALLOCBPF, Word, output_of, report_of
from runtimes import Runtime, case


class Estimate(NamedTuple):
    """As parts of the true figure, less 1."""

    error: float
    low: float
    high: float


def estimate_of(row: dict[str, Any], key: str, truth: float) -> Estimate:
    return Estimate(*(row.get(key + end, 0) / truth - 1 for end in ("", "_low", "_high")))


def launch(log: Path, *arguments: Word) -> tuple[Any, int]:
    """The report, and the number that the program has printed."""
    printed = output_of(ALLOCBPF, "-o", log, *arguments)
    return report_of(log), int(printed.split()[0])


def sites_in_lock_step(
    runtime: Runtime, programs: Path, log: Path, sites: int, *shape: float
) -> list[Estimate]:
    """`shape` is the filler's bytes, the threads and the seconds."""
    command = *case(runtime, programs, "LockStep"), sites, *map(str, shape)
    report, turns = launch(log, "--", *command)
    methods = {row["name"]: row for row in report["alloc"]["methods"]}
    rows = (methods.get(f"Trader.Site{site}", {}) for site in range(sites))
    return [estimate_of(row, "self_count", turns) for row in rows]


def leak_of(
    runtime: Runtime, programs: Path, log: Path, scenario: str, threads: int, seconds: float
) -> tuple[Any, Estimate]:
    """The report, and its live objects of the type that leaks."""
    command = *case(runtime, programs, "Leaks"), scenario, threads, str(seconds)
    report, kept = launch(log, "--lifetime", "--", *command)
    name = "System.Byte[]" if scenario == "TwoSizes" else "Item"
    (row,) = (row for row in report["lifetime"] if row["name"] == name)
    return report, estimate_of(row, "live_count", kept)
