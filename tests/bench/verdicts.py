"""How often diff calls two like runs of a service changed, and how often it finds real growth."""

from __future__ import annotations

import json
import statistics
from pathlib import Path
from typing import Any

from harness import ALLOCBPF, Child, Recording, Workload, run
from runtimes import Dotnet, title
from twins import MEASURED, print_head, print_row

WARM_UP_S, RECORDED_S = 2, 8
ROUTE = "GET /small/{id}"
LIMIT_PERCENT = 10
# Connections to /small and to /large.
USUAL, LOADS, MIXES = (4, 2), [(4, 2), (2, 1), (8, 4), (16, 8)], [(1, 1), (8, 1), (2, 6)]
LOAD_TEST = "--requests --overhead 20"


def load(service: Workload, seconds: int, connections: tuple[int, int]) -> None:
    clients = [
        Child("wrk", "-t1", f"-c{count}", f"-d{seconds}s", service.greeting + path)
        for count, path in zip(connections, ("/small/7", "/large/7"))
    ]
    for client in clients:
        client.finish()


def record(
    runtime: Dotnet, log: Path, mode: str, connections: tuple[int, int], *options: str
) -> Path:
    """Each run has a process of its own, as it would in CI."""
    with Workload(*runtime.command(log.parent, "Requests"), *options) as service:
        load(service, WARM_UP_S, connections)
        with Recording(log, "-p", service.pid, *mode.split()) as recording:
            load(service, RECORDED_S, connections)
            recording.stop()
    return log


def diff_of(old: Path, new: Path) -> Any:
    limit = "--fail-on-growth", LIMIT_PERCENT
    return json.loads(run(ALLOCBPF, "diff", old, new, *limit, "-f", "json").stdout)


def is_found(diff: Any) -> bool:
    routes = diff["requests"]["routes"]
    return any(row["name"] == ROUTE and row["verdict"] == "more" for row in routes)


def print_pairs(name: str, diffs: list[Any], is_grown: bool) -> None:
    statuses = [diff["limits"]["status"] for diff in diffs]
    changed = sum(is_found(diff) if is_grown else diff["verdict"] != "noise" for diff in diffs)
    is_met = changed == len(diffs) if is_grown else changed <= len(diffs) / 20
    rows = [row for diff in diffs for row in diff.get("requests", {}).get("routes", [])]
    own = [row for row in rows if row["name"] == ROUTE]
    change, noise = (
        f"{statistics.median(row[key] / row['scaled_old'] for row in own):.1%}" if own else ""
        for key in ("scaled_delta", "noise")
    )
    print_row(
        *(name, diffs[0]["basis"], len(diffs), change, noise, changed),
        *(statuses.count(status) for status in ("passed", "broken", "unchecked")),
        "met" if is_met else "MISSED",
    )


def print_verdicts(work: Path, pairs: int) -> None:
    print_head(
        *("Runs", "Per", "Pairs", "The route's change", "Its noise", "Called changed"),
        *(f"Within {LIMIT_PERCENT}%", "Over it", "Too short", "Target"),
    )
    for runtime in (runtime for runtime in MEASURED if isinstance(runtime, Dotnet)):

        def runs(name: str, mode: str, loads: list[tuple[int, int]], *options: str) -> list[Path]:
            return [
                record(runtime, work / f"{name}-{n}.mlpd", mode, load, *options)
                for n, load in enumerate(loads)
            ]

        for n, mode in enumerate(["--alloc", "--requests", LOAD_TEST]):
            logs = runs(f"alike{n}", mode, [USUAL] * (pairs + 1))
            print_pairs(f"{title(runtime)}, {mode}", list(map(diff_of, logs, logs[1:])), False)
        mixed = runs("mixed", LOAD_TEST, MIXES * 2)
        print_pairs("against other mixes", list(map(diff_of, logs, mixed)), False)
        grown = runs("grown", LOAD_TEST, (LOADS * pairs)[:pairs], "heavier")
        print_pairs("against a grown route, at four loads", list(map(diff_of, logs, grown)), True)
