"""What --requests costs a service that wrk keeps busy."""

from __future__ import annotations

import contextlib
import json
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from harness import Recording, Workload, peak_mb, report_of
from real_programs import Service, warm_up
from runtimes import Dotnet, title
from twins import MEASURED, check, cpu_seconds, print_head, print_row, race, slowdown, verdict

SETTLING_S, STEADY_S = 2, 3
MOST_SLOWDOWN = 1.03
MAX_ERROR = 0.1


class Store(Service):
    """It has the default logging, so each request has an Activity."""

    program, path = "Requests", "/small/7"

    def bytes_in(self, answer: str) -> int:
        return int(json.loads(answer)["bytes"])


class Turn(NamedTuple):
    ratio: float
    requests_per_s: float
    own_cores: float = 0
    peak_mb: float = 0
    count_error: float = 0
    seen: float = 0


def take_turn(twins: list[Workload], mode: str, log: Path) -> Turn:
    with contextlib.ExitStack() as stack:
        recording = stack.enter_context(Recording(log, "-p", twins[0].pid, mode)) if mode else None
        first = race(twins, str(SETTLING_S))[1]
        own_before, began = cpu_seconds(recording.pid) if recording else 0, time.monotonic()
        ratio, answer = race(twins, str(STEADY_S))
        turn = Turn(ratio, answer["work"] / STEADY_S)
        if not recording:
            return turn
        own_cores = (cpu_seconds(recording.pid) - own_before) / (time.monotonic() - began)
        turn = turn._replace(own_cores=own_cores, peak_mb=peak_mb(recording.pid))
        recording.stop()
    if mode != "--requests":
        return turn
    totals = report_of(log)["request_totals"]
    error = totals["count"] / (first["work"] + answer["work"]) - 1
    check(abs(error) < MAX_ERROR, (totals, first, answer))
    return turn._replace(count_error=abs(error), seen=totals["seen"] / totals["count"])


def print_turns(name: str, mode: str, turns: list[Turn]) -> None:
    median, text = slowdown([turn.ratio for turn in turns])
    usual = Turn(*(statistics.median(figures) for figures in zip(*turns)))
    own = f"{usual.own_cores:.1%}", f"{max(turn.peak_mb for turn in turns):.0f}"
    worst = max(turn.count_error for turn in turns)
    counts = f"{usual.seen:.1%}", f"{worst:.2%}", verdict(median, MOST_SLOWDOWN)
    print_row(
        *(name, f"{usual.requests_per_s:,.0f}", mode or "none", text),
        *(own if mode else [""] * len(own)),
        *(counts if mode == "--requests" else [""] * len(counts)),
    )


def print_costs(work: Path, pairs: int) -> None:
    print_head(
        *("Workload", "Requests/s", "Mode", "Slowdown", "Own CPU", "Own MB"),
        *("Seen", "Worst count", "Target"),
    )
    for runtime in (runtime for runtime in MEASURED if isinstance(runtime, Dotnet)):
        for service in Service, Store:
            turns: dict[str, list[Turn]] = {"": [], "--alloc": [], "--requests": []}
            with service(runtime, work) as one, service(runtime, work) as other:
                twins = [one, other]
                warm_up(twins)
                for _ in range(2 * pairs):
                    for mode in turns:
                        turns[mode].append(take_turn(twins, mode, work / "bench.mlpd"))
                    twins.reverse()
            for mode in turns:
                print_turns(f"{title(runtime)}, {service.path}", mode, turns[mode])
