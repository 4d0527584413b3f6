"""What sampling allocations costs, beside EventPipe's allocation ticks."""

from __future__ import annotations

import contextlib
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

import eventpipe
from harness import ALLOCBPF, Child, Recording, Workload, errors_of, peak_mb, report_of, worst
from real_programs import Service, programs_of, warm
from runtimes import Mono, Runtime, title
from twins import MEASURED, check, cpu_seconds, print_head, print_row, race, slowdown

FIRST_S, STEADY_S = 1, 2
STEADY_BYTES_PER_S = 200e6
MAX_ERROR = 0.1


@dataclass
class Turn:
    first: float  # CPU time for the same work, over the twin's
    steady: float
    bytes_per_s: float
    p99: Optional[float]  # over the twin's
    own_cores: float = 0
    peak_mb: float = 0


def start_ticks(pid: int, work: Path, has_rundown: bool = False) -> Workload:
    return Workload(sys.executable, eventpipe.__file__, pid, work / "ticks.nettrace", has_rundown)


def start(profiler: str, pid: int, work: Path) -> Child:
    if profiler == "EventPipe":
        return start_ticks(pid, work)
    return Recording(
        work / "bench.mlpd", "-p", pid, by=ALLOCBPF if profiler == "allocbpf" else profiler
    )


def stop_and_check(profiler: Child, work: Path, answer: dict[str, int]) -> None:
    if isinstance(profiler, Recording):
        profiler.stop()
        report = report_of(profiler.log)
        total = report["alloc"]["bytes"]
        if "MakeSmall" in answer:
            check(worst(errors_of(report, answer)) < MAX_ERROR, errors_of(report, answer))
    else:
        profiler.finish()
        total = sum(eventpipe.ticks_of(work / "ticks.nettrace").values())
    check(abs(total / answer["bytes"] - 1) < MAX_ERROR, (total, answer))


def take_turn(twins: list[Workload], order: str, profiler: str, work: Path) -> Turn:
    with contextlib.ExitStack() as stack:
        child = stack.enter_context(start(profiler, twins[0].pid, work)) if profiler else None
        first, first_answer = race(twins, order.format(FIRST_S))
        second_answer = race(twins, order.format(FIRST_S))[1]
        own_before, began = cpu_seconds(child.pid) if child else 0, time.monotonic()
        steady, answer = race(twins, order.format(STEADY_S))
        seconds = time.monotonic() - began
        p99s = [twin.p99_ms for twin in twins if isinstance(twin, Service)]
        turn = Turn(first, steady, answer["bytes"] / seconds, p99s[0] / p99s[1] if p99s else None)
        if child:
            turn.own_cores = (cpu_seconds(child.pid) - own_before) / seconds
            turn.peak_mb = peak_mb(child.pid)
            answers = first_answer, second_answer, answer
            stop_and_check(child, work, {key: sum(a[key] for a in answers) for key in answer})
    return turn


def spin_for(twins: list[Workload], bytes_per_s: float) -> int:
    spin = 300
    for _ in range(3):
        rate = race(twins, f"plain 0.5 {spin}")[1]["bytes"] / 0.5
        spin = round(spin * rate / bytes_per_s)
    return spin


def workloads_of(runtime: Runtime, work: Path) -> Iterator[tuple[str, list[Workload], str]]:
    """Each one's name, twins, and order with room for the seconds."""
    command = runtime.command(work, "Load")
    with Workload(*command) as one, Workload(*command) as other:
        yield "200 MB/s", [one, other], f"plain {{}} {spin_for([one, other], STEADY_BYTES_PER_S)}"
        yield "tight loop", [one, other], "plain {} 0"
    for name in programs_of(runtime):
        with warm(name, runtime, work) as twins:
            yield name, twins, "{}"


def print_turns(name: str, profiler: str, turns: list[Turn]) -> None:
    steady, steady_text = slowdown([turn.steady for turn in turns])
    p99s = [turn.p99 for turn in turns if turn.p99]
    own, peak = statistics.median(t.own_cores for t in turns), max(t.peak_mb for t in turns)
    most_cpu = 0.03 if "200 MB/s" not in name else 0.015 if "Mono" in name else 0.01
    limits = {"time": steady <= 1.02, "own CPU": own <= most_cpu, "memory": peak < 50}
    limits["p99"] = not p99s or slowdown(p99s)[0] <= 1.05
    missed = ", ".join(what for what, is_met in limits.items() if not is_met)
    print_row(
        name,
        f"{statistics.median(turn.bytes_per_s for turn in turns) / 1e6:.0f}",
        profiler or "none",
        f"{slowdown([turn.first for turn in turns])[0]:.3f}",
        steady_text,
        slowdown(p99s)[1] if p99s else "",
        *((f"{own:.1%}", f"{peak:.0f}") if profiler == "allocbpf" else ("", "")),
        (f"MISSED: {missed}" if missed else "met") * (profiler == "allocbpf"),
    )


def take_turns(
    twins: list[Workload], order: str, profilers: list[str], work: Path, pairs: int
) -> dict[str, list[Turn]]:
    turns: dict[str, list[Turn]] = {profiler: [] for profiler in profilers}
    for _ in range(2 * pairs):
        for profiler in profilers:
            turns[profiler].append(take_turn(twins, order, profiler, work))
        twins.reverse()
    return turns


def print_costs(work: Path, pairs: int) -> None:
    print_head(
        *("Workload", "MB/s", "Profiler", "First second", "After 2 s", "p99"),
        *("Own CPU", "Own MB", "Targets"),
    )
    for runtime in MEASURED:
        for name, twins, order in workloads_of(runtime, work):
            profilers = [""] * (name != "200 MB/s") + ["allocbpf"]
            profilers += [] if isinstance(runtime, Mono) else ["EventPipe"]
            for profiler, turns in take_turns(twins, order, profilers, work, pairs).items():
                print_turns(f"{title(runtime)}, {name}", profiler, turns)


def print_against(other: Path, work: Path, pairs: int) -> None:
    """Each cell has this build's figure, and then the other's."""
    print_head("Workload", "After 2 s", "Own CPU", "Own MB")
    for runtime in MEASURED:
        for name, twins, order in workloads_of(runtime, work):
            both = take_turns(twins, order, ["allocbpf", str(other)], work, pairs).values()
            print_row(
                f"{title(runtime)}, {name}",
                " / ".join(slowdown([turn.steady for turn in turns])[1] for turns in both),
                " / ".join(
                    f"{statistics.median(t.own_cores for t in turns):.2%}" for turns in both
                ),
                " / ".join(f"{max(t.peak_mb for t in turns):.0f}" for turns in both),
            )
