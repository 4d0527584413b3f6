"""What --contention and --timeline cost a target and its neighbour, on Locks.cs."""

from __future__ import annotations

import os
import statistics
import time
from pathlib import Path

from consumers import start_chromium
from harness import ALLOCBPF, Recording, Workload, output_of, report_of
from page import Page
from runtimes import title
from selenium.webdriver import Keys
from twins import MEASURED, cpu_seconds, pin, race, slowdown

MODES = "--contention", "--timeline"
SWITCHES_IN_A_ROUND = 2
ZOOMS = 10


def free_lock_slowdown(twins: list[Workload], mode: str, log: Path, pairs: int) -> str:
    ratios = []
    for _ in range(2 * pairs):
        with Recording(log, "-p", twins[0].pid, mode) as recording:
            ratios.append(race(twins, "Free")[0])
            recording.stop()
        twins.reverse()
    return slowdown(ratios)[1]


def switch_us(rally: Workload) -> float:
    return 1e6 / SWITCHES_IN_A_ROUND / int(rally.ask("Rally"))


def flood(twins: list[Workload], mode: str, log: Path, pairs: int) -> list[str]:
    """Both twins switch as fast as one core lets them, by turns, and the first is recorded."""
    cores = sorted(os.sched_getaffinity(0))
    turns, lost = [], 0
    for twin in twins:
        pin(twin.pid, cores[0])
    for _ in range(pairs):
        alone = [switch_us(twin) for twin in twins]
        with Recording(log, "-p", twins[0].pid, mode) as recording:
            pin(recording.pid, cores[-1])
            neighbour, before = switch_us(twins[1]), cpu_seconds(recording.pid)
            target = switch_us(twins[0])
            own = cpu_seconds(recording.pid) - before
            recording.stop()
        turns.append((alone[0], target - alone[0], target / alone[0], neighbour / alone[1], own))
        lost += report_of(log)["lost"]
    base, added, ratio, beside, own = (float(statistics.median(each)) for each in zip(*turns))
    rate = f"{1e6 / (base + added):,.0f}"
    return [rate, f"{ratio:.2f} ({added:+.2f} µs)", f"{beside:.2f}", f"{own:.0%}", f"{lost:,}"]


def print_page(log: Path) -> None:
    page = log.with_suffix(".html")
    output_of(ALLOCBPF, "report", log, "-o", page)
    switches = sum(row["switches"] for row in report_of(log)["timeline"]["threads"])
    with start_chromium() as browser:
        started = time.monotonic()
        view = Page(browser, path=page).view("Threads")
        lanes, opened = view.find(".lanes"), time.monotonic()
        lanes.send_keys(*["+", Keys.ESCAPE] * (ZOOMS // 2))
        zoom_ms = 1000 * (time.monotonic() - opened) / ZOOMS
    print(f"\n{switches:,} switches make a page of {page.stat().st_size / 1e6:.1f} MB", end=" ")
    print(f"that opens in {opened - started:.2f} s and zooms in {zoom_ms:.0f} ms.")


def print_costs(work: Path, pairs: int) -> None:
    log = work / "bench.mlpd"
    print("| Runtime | Mode | Free lock | Switches/s | Target | Neighbour | Own CPU | Lost |")
    print("|---|---|---|---|---|---|---|---|")
    for runtime in MEASURED:
        for mode in MODES:
            command = runtime.command(work, "Locks")
            with Workload(*command) as one, Workload(*command) as other:
                cells = [title(runtime), mode, free_lock_slowdown([one, other], mode, log, pairs)]
                cells += flood([one, other], mode, log, pairs)
            print(f"| {' | '.join(cells)} |", flush=True)
    print_page(log)
