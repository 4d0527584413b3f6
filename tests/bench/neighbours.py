"""What arming and lifting probes, 20 times a second, does to other processes."""

from __future__ import annotations

import contextlib
import os
import statistics
import time
from pathlib import Path

from harness import Recording, Workload, report_of
from runtimes import Runtime, title
from twins import MEASURED, check, pin, print_head, print_row

KINDS = {"fork": "forks", "map": "maps the runtime"}


def take_turn(load: Workload, neighbour: Workload, log: Path, is_on: bool) -> list[list[int]]:
    with contextlib.ExitStack() as stack:
        recording = stack.enter_context(Recording(log, "-p", load.pid)) if is_on else None
        time.sleep(0.3)
        figures = [[int(word) for word in neighbour.ask(kind).split()] for kind in KINDS]
        if recording:
            recording.stop()
            check(report_of(log)["alloc"]["slots"] > 20, "no slots")
    return figures


def print_runtime(runtime: Runtime, work: Path, turns: int) -> None:
    """The target and allocbpf share one core, so that the neighbour has the other to itself."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with Workload(*runtime.command(work, "Load")) as load:
        with Workload(work / "neighbour", runtime.binary) as neighbour:
            pin(neighbour.pid, max(cores))
            load.tell("plain 3600 300")
            pairs = [
                [take_turn(load, neighbour, work / "bench.mlpd", is_on) for is_on in (False, True)]
                for _ in range(turns)
            ]
    os.sched_setaffinity(0, cores)
    for i, kind in enumerate(KINDS.values()):
        rates = [on[i][0] / off[i][0] for off, on in pairs]
        times = [
            " and ".join(
                f"{statistics.median(p[n][i][k] for p in pairs) / 1e3:.0f}" for n in (0, 1)
            )
            for k in (1, 2)
        ]
        spread = f"{statistics.median(rates):.2f} ({min(rates):.2f}-{max(rates):.2f})"
        print_row(title(runtime), kind, spread, *times)


def print_costs(work: Path, pairs: int) -> None:
    print_head("Target", "Neighbour", "Its rate", "p99 in µs: off, on", "Longest in µs: off, on")
    for runtime in MEASURED:
        print_runtime(runtime, work, pairs + 1)
