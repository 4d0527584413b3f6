"""What sampling the CPU costs, beside `perf record -g`."""

from __future__ import annotations

import contextlib
import signal
import statistics
import sys
import time
from pathlib import Path

from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    in_pid_namespace,
    report_of,
    share_of,
    stacks_of,
    words,
)
from runtimes import ONE_OF_EACH, Runtime, title
from twins import INSTALLED, cpu_seconds, race, slowdown, verdict

SETTLE_S, STEADY_S = 1, 3
PERF = "perf record -g -F 99 -e cpu-clock --no-buildid-cache"
CROWD, CROWD_S = 200, 10
MEASURED = [runtime for runtime in ONE_OF_EACH if runtime in INSTALLED]


def start(profiler: str, pid: int, work: Path) -> Child:
    if profiler == "allocbpf":
        return Recording(work / "bench.mlpd", "--stat", "-p", pid)
    return Child(*PERF.split(), "-o", work / "perf.data", "-p", pid)


def take_turn(twins: list[Workload], profiler: str, work: Path) -> tuple[float, float]:
    """The first twin's slowdown, and the profiler's share of a core."""
    with contextlib.ExitStack() as stack:
        child = stack.enter_context(start(profiler, twins[0].pid, work)) if profiler else None
        race(twins, f"steady {SETTLE_S}")
        before, started = cpu_seconds(child.pid) if child else 0, time.monotonic()
        ratio = race(twins, f"steady {STEADY_S}")[0]
        if not child:
            return ratio, 0
        own = (cpu_seconds(child.pid) - before) / (time.monotonic() - started)
        child.process.send_signal(signal.SIGINT)
        child.finish()
    if profiler == "allocbpf":
        if (
            share_of(stacks_of(work / "bench.mlpd"), lambda stack: "Known.Spin.Sixty" in stack)
            < 0.95
        ):
            sys.exit("the report is wrong")
    elif (work / "perf.data").stat().st_size < 20000:
        sys.exit("perf recorded nothing")
    return ratio, own


def measure(runtime: Runtime, profiler: str, work: Path, pairs: int) -> list[tuple[float, float]]:
    command, turns = runtime.command(work, "Spin"), []
    with Workload(*command) as one, Workload(*command) as other:
        twins = [one, other]
        for _ in range(2 * pairs):
            turns.append(take_turn(twins, profiler, work))
            twins.reverse()
    return turns


def print_costs(work: Path, pairs: int) -> None:
    print("\n| Runtime | Profiler | Slowdown | Its own CPU | Together | Target |")
    print("|---|---|---|---|---|---|")
    for runtime in MEASURED:
        for profiler in "", "allocbpf", "perf":
            ratios, owns = zip(*measure(runtime, profiler, work, pairs))
            ratio, text = slowdown(list(ratios))
            own = 100 * statistics.median(owns)
            total = 100 * (ratio - 1) + own
            target = verdict(total, 1) if profiler == "allocbpf" else ""
            cells = title(runtime), profiler or "none", text, f"{own:.2f}%", f"{total:.2f}%", target
            print(f"| {' | '.join(cells)} |", flush=True)


def print_crowd(work: Path) -> None:
    """Every process is busy, so that each gets samples and has to be opened."""
    programs = [" ".join(words(*runtime.command(work, "Spin"))) for runtime in MEASURED]
    starts = [f"nice -n 19 {programs[n % len(programs)]} < go{n} > out{n} &" for n in range(CROWD)]
    script = [
        f"cd {work}; ulimit -n $(ulimit -Hn)",
        *(f"mkfifo go{n}; (exec 3> go{n}; sleep 600) &" for n in range(CROWD)),
        *starts,
    ]
    script += [f"until [ -s out{n} ]; do sleep 0.1; done" for n in range(CROWD)]
    script += [f"echo shares 600 > go{n}" for n in range(CROWD)]
    timed = "nice -n -20 /usr/bin/time -f '%M %U %S' -a -o used"
    script += [
        f"{timed} {ALLOCBPF} --stat -d {CROWD_S} -o crowd.mlpd > /dev/null",
        "threads=$(pgrep -d, -f 'Spin[.]')",
        f"{timed} {PERF} --per-thread -m 8 -o perf.data -t $threads -- sleep {CROWD_S}",
    ]
    (work / "crowd.sh").write_text("\n".join(script))
    result = in_pid_namespace(f". {work}/crowd.sh")
    report = report_of(work / "crowd.mlpd")
    named = share_of(stacks_of(work / "crowd.mlpd"), lambda frames: "Known.Spin.Main" in frames)
    if result.returncode or len(report["processes"]) < 0.9 * CROWD or named < 0.8:
        sys.exit(f"the report is wrong: {result.stderr}")

    print(f"\n| {CROWD} busy processes, {CROWD_S} s | MB resident | CPU seconds | Target |")
    print("|---|---|---|---|")
    for name, line in zip(["allocbpf", "perf"], (work / "used").read_text().splitlines()):
        kib, user, system = map(float, line.split())
        target = verdict(kib * 1024 / 1e6, 150) if name == "allocbpf" else ""
        print(f"| {name} | {kib * 1024 / 1e6:.0f} | {user + system:.1f} | {target} |")
