"""Measuring what a profiler costs.

A machine drifts by more than the limits that we check. So two copies of a workload run at the same
time and swap cores all along, and they take turns at being the one that is recorded.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import statistics
import time
from typing import Any

from harness import Workload
from runtimes import ONE_OF_EACH, RUNTIMES

INSTALLED = [runtime for runtime in RUNTIMES if runtime.host.exists()]
MEASURED = [runtime for runtime in ONE_OF_EACH if runtime in INSTALLED]
SWAP_S = 0.05
SERVICE_SWAP_S = 0.5  # a swap delays the requests in flight, which must stay far under 1%


def cpu_seconds(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the clock of clock_getcpuclockid


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pin(pid: int, core: int) -> None:
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for tid in os.listdir(f"/proc/{pid}/task"):
            os.sched_setaffinity(int(tid), {core})


def race(twins: list[Workload], order: str) -> tuple[float, Any]:
    """The first twin's CPU time for the same work over the second's, and the first one's answer."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    before = [cpu_seconds(twin.pid) for twin in twins]
    for twin in twins:
        twin.tell(order)
    swap_s = SERVICE_SWAP_S if twins[0].helper_pids else SWAP_S
    while True:
        for twin, core in zip(twins, cores):
            for pid in twin.pid, *twin.helper_pids:
                pin(pid, core)
        cores.reverse()
        if select.select([twin.stdout for twin in twins], [], [], swap_s)[0]:
            break
    answers = [json.loads(twin.hear()) for twin in twins]
    works = [a if isinstance(a, int) else a.get("work", a["bytes"]) for a in answers]
    costs = [(cpu_seconds(t.pid) - b) / work for t, b, work in zip(twins, before, works)]
    return costs[0] / costs[1], answers[0]


def slowdown(ratios: list[float]) -> tuple[float, str]:
    """One twin may be the faster by itself, which a pair of turns cancels."""
    paired = [(a * b) ** 0.5 for a, b in zip(ratios[::2], ratios[1::2])]
    median = statistics.median(paired)
    return median, f"{median:.3f} ({min(paired):.3f}-{max(paired):.3f})"


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def check(is_right: object, what: object) -> None:
    if not is_right:
        raise RuntimeError(f"a wrong answer: {what}")


def verdict(value: float, limit: float) -> str:
    return f"{limit:g}: {'met' if value <= limit else 'MISSED'}"
