"""How right sampled figures are, by a workload's arithmetic or by an exact run."""

from __future__ import annotations

import contextlib
import json
import re
from collections import Counter
from pathlib import Path

import eventpipe
from allocations import start_ticks
from harness import (
    Recording,
    Workload,
    errors_of,
    record_load,
    report_of,
    stacks_of,
    worst,
)
from known import leak_of, sites_in_lock_step
from real_programs import programs_of, warm
from runtimes import Mono, Runtime, title
from twins import INSTALLED, MEASURED, check, print_head, print_row

EXACT_S, SAMPLED_S = 5, 30
LOOP_S = 10
LEAST_SHARE, MAX_ERRORS = 0.03, (0.05, 0.15, 0.15)
LOOPS = [(2, 1000, 1), (2, 0, 2), (3, 1000, 2), (3, 0, 8), (5, 0, 1), (5, 1000, 8)]
LEAKS = [("AmongGarbage", 1), ("AmongGarbage", 4), ("AmongArrays", 4), ("TwoSizes", 1)]

Stacks = dict[tuple[str, ...], int]


def worst_errors(runtime: Runtime, work: Path, order: str, overhead: int) -> tuple[float, float]:
    """Of any type, and of any method, with a share of 5% or more."""
    with Workload(*runtime.command(work, "Load")) as load:
        report, answer = record_load(work / "bench.mlpd", load, order, "--overhead", overhead)
    errors = errors_of(report, answer)
    methods = {name: errors.pop(name) for name in list(errors) if name.startswith("Make")}
    return worst(errors), worst(methods)


def print_made_up(work: Path) -> None:
    print_head("Workload", *map(title, MEASURED))
    for name, order, overhead in [
        ("a cycle of five types on two threads, 2 GB at `--overhead 100`", "cycle 1750r", 100),
        ("the same for 10 s at full speed", "cycle 10", 2),
        ("the same for 10 s at a tenth of that", "cycle 10 1000", 2),
        ("a fast thread beside a slow one, 5 s", "unequal 5 100", 2),
        ("phases of milliseconds whose rates differ tenfold, 10 s", "phases 10 300", 2),
    ]:
        pairs = [worst_errors(runtime, work, order, overhead) for runtime in MEASURED]
        print_row(name, *(f"{types:.1%} / {methods:.1%}" for types, methods in pairs))


def print_lock_step(work: Path) -> None:
    print_head("Sites", "Array beside them", "Threads", *map(title, INSTALLED))
    for sites, filler, threads in LOOPS:
        runs = (
            sites_in_lock_step(runtime, work, work / "bench.mlpd", sites, filler, threads, LOOP_S)
            for runtime in INSTALLED
        )
        worsts = (max(abs(site.error) for site in run) for run in runs)
        print_row(sites, filler or "none", threads, *(f"{error:.1%}" for error in worsts))


def print_leaks(work: Path) -> None:
    print_head("Leak", "Threads", *map(title, MEASURED))
    for scenario, threads in LEAKS:
        leaks = (
            leak_of(runtime, work, work / "bench.mlpd", scenario, threads, LOOP_S)[1]
            for runtime in MEASURED
        )
        cells = (f"{leak.error:+.1%} ({leak.low:+.0%} to {leak.high:+.0%})" for leak in leaks)
        print_row(scenario, threads, *cells)


def plain_method(name: str) -> str:
    """The profilers spell type parameters and dynamic methods differently."""
    name, count = name.replace("dynamicClass.", "DynamicMethod."), 1
    while count:
        name, count = re.subn(r"`\d+|\[[^][]*\]|(?<=\w)<[^<>]*>", "", name)
    return name


def plain_type(name: str) -> str:
    """EventPipe names a nested type without the one around it."""
    arguments = re.findall(r"(\w+)[],>]", name.replace("[]", ""))
    own = re.findall(r"\w+", plain_method(name))[-1:]
    return " ".join(own + sorted(arguments)) + "[]" * name.endswith("[]")


def tables_of(stacks: Stacks) -> list[Counter[str]]:
    """Bytes by type, by the method that allocates, and by every method on the stack."""
    types: Counter[str] = Counter()
    own: Counter[str] = Counter()
    total: Counter[str] = Counter()
    plain = {name: plain_method(name) for name in {name for stack in stacks for name in stack}}
    for (*frames, type_name), size in stacks.items():
        types[plain_type(type_name)] += size
        own[plain[frames[-1]] if frames else ""] += size
        total.update(dict.fromkeys({plain[frame] for frame in frames}, size))
    return [types, own, total]


def errors_beside(truth: Stacks, estimate: Stacks, counted: int) -> list[list[float]]:
    """For each table, the relative error of each row with a share that matters."""
    whole = sum(truth.values())
    return [
        [
            abs(found[name] / (size / whole * counted) - 1)
            for name, size in true.items()
            if size >= LEAST_SHARE * whole
        ]
        for true, found in zip(tables_of(truth), tables_of(estimate))
    ]


def compare(name: str, runtime: Runtime, work: Path) -> dict[str, list[list[float]]]:
    log, has_peer = work / "bench.mlpd", not isinstance(runtime, Mono)
    with warm(name, runtime, work, 1 + has_peer) as twins, contextlib.ExitStack() as stack:
        with Recording(log, "--exact", "-p", twins[0].pid) as recording:
            counted = json.loads(twins[0].ask(str(EXACT_S)))["bytes"]
            recording.stop()
        truth = stacks_of(log)
        check(abs(sum(truth.values()) / counted - 1) < 0.05, report_of(log)["warnings"])
        recording = stack.enter_context(Recording(log, "-p", twins[0].pid))
        peer = stack.enter_context(start_ticks(twins[1].pid, work, True)) if has_peer else None
        for twin in twins:
            twin.tell(str(SAMPLED_S))
        counts = [json.loads(twin.hear())["bytes"] for twin in twins]
        recording.stop()
        estimates = {"allocbpf": stacks_of(log)}
        if peer:
            peer.finish()
            estimates["EventPipe"] = eventpipe.ticks_of(work / "ticks.nettrace")
    return {who: errors_beside(truth, estimates[who], n) for who, n in zip(estimates, counts)}


def print_real(work: Path) -> None:
    print_head("Program", "Profiler", "Types", "Methods, self", "Methods, total", "Target")
    for runtime in MEASURED:
        for name in programs_of(runtime):
            for profiler, tables in compare(name, runtime, work).items():
                cells = [f"{max(t):.1%} of {len(t)}" if t else "" for t in tables]
                is_met = all(max(t, default=0) <= most for t, most in zip(tables, MAX_ERRORS))
                target = ("met" if is_met else "MISSED") * (profiler == "allocbpf")
                print_row(f"{title(runtime)}, {name}", profiler, *cells, target)
