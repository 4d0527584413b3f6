"""--all on a host with many processes: idle ones, and ones that come and go."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import Any, Iterator

from host import Host
from runtimes import DEBIAN_MONO, ONE_OF_EACH, line_for
from twins import print_head, print_row, verdict

SETTLING_S, MEASURED_S = 20, 60
LIFE_S, PERIODS = 2, 6
OPTIONS = "--all", "--every", "1m", "--keep", 3, "-o", "host.mlpd.gz", "--listen", 0


@contextlib.contextmanager
def watched_host(work: Path) -> Iterator[tuple[Host, Any]]:
    os.chdir(work)
    with Host() as host:
        yield host, host.agent(*OPTIONS)


def own_mb(agent: Any) -> float:
    return float(agent.metric("own_resident_memory_bytes")) / 1e6


def cores_over(agent: Any, seconds: float) -> float:
    before = agent.metric("own_cpu_seconds_total")
    time.sleep(seconds)
    return float(agent.metric("own_cpu_seconds_total") - before) / seconds


def print_idle(work: Path, counts: tuple[int, ...] = (40, 400)) -> None:
    print_head("Idle processes, half .NET and half Mono", "Of a core", "Target", "Memory", "Target")
    with watched_host(work) as (host, agent):
        for started in range(1, max(counts) + 1):
            host.workload(*ONE_OF_EACH[started % 2].command(work, "Steady"), "idle", 0, 0)
            if started not in counts:
                continue
            while len(agent.targets()) < started:
                time.sleep(1)
            time.sleep(SETTLING_S)
            percent, mb, scale = 100 * cores_over(agent, MEASURED_S), own_mb(agent), started / 40
            print_row(
                f"{started}",
                f"{percent:.2f}%",
                verdict(percent, 2 * scale),
                f"{mb:.0f} MB",
                verdict(mb, 150 * scale),
            )


def print_churn(work: Path, count: int = 5000, seconds: float = 3600) -> None:
    print_head(f"Processes so far, of {count:,} in {seconds:.0f} s", "Least memory", "Most memory")
    program = line_for(DEBIAN_MONO, work, "Steady", "own")
    with watched_host(work) as (host, agent):
        shell = host.workload("sh", "-c", "echo ready; exec sh")
        start, readings = time.monotonic(), []
        for number in range(1, count + 1):
            shell.tell(f"{program} {number} {LIFE_S} >/dev/null &")
            time.sleep(max(start + seconds * number / count - time.monotonic(), 0))
            readings.append(own_mb(agent))
            if number % (count // PERIODS) == 0:
                print_row(f"{number:,}", f"{min(readings):.0f} MB", f"{max(readings):.0f} MB")
                readings = []
        print_row("of a core", f"{100 * agent.metric('own_cpu_seconds_total') / seconds:.1f}%", "")
