"""What sampling the CPU costs, beside perf and Mono's own sampler."""

from __future__ import annotations

import os
import signal
import statistics
import time
from pathlib import Path
from typing import Callable

from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    in_pid_namespace,
    output_of,
    report_of,
    share_of,
    stacks_of,
    words,
)
from runtimes import Mono, Runtime, title
from twins import (
    MEASURED,
    check,
    children_cpu_seconds,
    print_head,
    print_row,
    race,
    slowdown,
    verdict,
)

TURN_S = 2
PERF = "perf record -e cpu-clock --no-buildid-cache"
CROWD, CROWD_S = 200, 10


def with_allocbpf(twins: list[Workload], hz: int, file: Path) -> float:
    with Recording(file, "-F", hz, "-p", twins[0].pid) as recording:
        ratio = race(twins, f"steady {TURN_S}")[0]
        check("Known.Spin.Sixty" in recording.stop().stdout, "allocbpf's report")
    return ratio


def with_perf(twins: list[Workload], hz: int, file: Path) -> float:
    options = ("--call-graph", "dwarf", "-F", hz, "-o", file, "-p", twins[0].pid)
    with Child(*PERF.split(), *options) as perf:
        time.sleep(0.3)
        ratio = race(twins, f"steady {TURN_S}")[0]
        perf.process.send_signal(signal.SIGINT)
        perf.finish()
    report = output_of("perf", "report", "--stdio", "-i", file, env={"PATH": os.environ["PATH"]})
    check("%" in report and file.stat().st_size > hz * TURN_S * 1000, "perf's report")
    return ratio


def attach(
    profile: Callable[[list[Workload], int, Path], float],
    twins: list[Workload],
    hz: int,
    file: Path,
) -> tuple[float, float]:
    """The target's slowdown, and the CPU seconds of recording and reporting."""
    before = children_cpu_seconds()
    ratio = profile(twins, hz, file)
    return ratio, children_cpu_seconds() - before


def launch_under_mono(
    mono: Mono, twin: Workload, work: Path, hz: int, file: Path
) -> tuple[float, float]:
    host, program = mono.command(work, "Spin")
    with Workload(host, f"--profile=log:sample={hz},output={file}", program) as spin:
        race([spin, twin], "steady 0.2")
        ratio = race([spin, twin], f"steady {TURN_S}")[0]
        spin.finish()
    before = children_cpu_seconds()
    report = output_of(mono.tool("mprof-report"), "--reports=sample", "--verbose", file)
    check("Sixty" in report, "Mono's report")
    return ratio, children_cpu_seconds() - before


def print_rate(runtime: Runtime, twins: list[Workload], hz: int, work: Path, pairs: int) -> None:
    file = work / "samples.mlpd"
    ways: dict[str, Callable[[], tuple[float, float]]] = {
        "allocbpf": lambda: attach(with_allocbpf, twins, hz, file),
        "perf": lambda: attach(with_perf, twins, hz, file),
    }
    if isinstance(runtime, Mono):
        mono = runtime
        ways["`log:sample`"] = lambda: launch_under_mono(mono, twins[1], work, hz, file)
    turns: dict[str, list[tuple[float, float, int]]] = {way: [] for way in ways}
    for _ in range(2 * pairs):
        for way, measure in ways.items():
            file.unlink(missing_ok=True)
            turns[way].append((*measure(), file.stat().st_size))
        twins.reverse()
    figures = {}
    for way in ways:
        ratios, owns, sizes = zip(*turns[way])
        (ratio, text), own_s = slowdown(list(ratios)), statistics.median(owns)
        figures[way] = text, own_s, (ratio - 1) * TURN_S + own_s, statistics.median(sizes)
    ours = figures["allocbpf"]
    for way, (text, own_s, total_s, size) in figures.items():
        targets = [] if way == "allocbpf" else [f"CPU: {'met' if ours[2] < total_s else 'MISSED'}"]
        targets += [f"file {verdict(ours[3] / size, 0.05)}"] * (way == "perf")
        times = (f"{1000 * seconds:.0f} ms" for seconds in (own_s, total_s))
        print_row(
            title(runtime), hz, way, text, *times, f"{size / 1e3:,.0f} kB", "; ".join(targets)
        )


def print_costs(work: Path, pairs: int) -> None:
    print_head("Runtime", "Hz", "Profiler", "Slowdown", "Own CPU", "Total", "File", "Targets")
    for runtime in MEASURED:
        command = runtime.command(work, "Spin")
        with Workload(*command) as one, Workload(*command) as other:
            race([one, other], "steady 1")
            for hz in 99, 999:
                print_rate(runtime, [one, other], hz, work, max(pairs // 2, 1))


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
        f"{timed} {PERF} -g -F 99 --per-thread -m 8 -o perf.data -t $threads -- sleep {CROWD_S}",
    ]
    (work / "crowd.sh").write_text("\n".join(script))
    result = in_pid_namespace(f". {work}/crowd.sh")
    report = report_of(work / "crowd.mlpd")
    named = share_of(stacks_of(work / "crowd.mlpd"), lambda frames: "Known.Spin.Main" in frames)
    check(not result.returncode and len(report["processes"]) >= 0.9 * CROWD, result.stderr)
    check(named >= 0.8, named)

    print(f"\n| {CROWD} busy processes, {CROWD_S} s | MB resident | CPU seconds | Target |")
    print("|---|---|---|---|")
    for name, line in zip(["allocbpf", "perf"], (work / "used").read_text().splitlines()):
        kib, user, system = map(float, line.split())
        target = verdict(kib * 1024 / 1e6, 150) if name == "allocbpf" else ""
        print(f"| {name} | {kib * 1024 / 1e6:.0f} | {user + system:.1f} | {target} |")
