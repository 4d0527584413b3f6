"""What exact mode adds to an allocation, beside each runtime's own way to see them all."""

from __future__ import annotations

import contextlib
import os
import statistics
from operator import truediv
from pathlib import Path
from typing import Iterator, Optional

from harness import Child, Recording, Word, Workload, counts_of, report_of
from runtimes import Mono, Runtime, title
from twins import INSTALLED, MEASURED, check, cpu_seconds, print_head, print_row, race, slowdown

OBJECTS_IN_A_TURN = 25_000
WARM_UP = 100_000
EVERY_ALLOCATION = "Microsoft-Windows-DotNETRuntime:0x3280001:5"


def start_peer(runtime: Runtime, work: Path, log: Path) -> Workload:
    host, program = runtime.command(work, "Kinds")
    if isinstance(runtime, Mono):
        environment = dict(os.environ, LD_LIBRARY_PATH=str(runtime.prefix / "lib"))
        return Workload(host, f"--profile=log:alloc,output={log}", program, env=environment)
    environment = dict(
        os.environ,
        DOTNET_EnableEventPipe="1",
        DOTNET_EventPipeOutputPath=str(log),
        DOTNET_EventPipeCircularMB="400",
        DOTNET_EventPipeRundown="0",
        DOTNET_EventPipeConfig=EVERY_ALLOCATION,
    )
    return Workload(host, program, env=environment)


@contextlib.contextmanager
def started(
    way: str, runtime: Runtime, work: Path, log: Path
) -> Iterator[tuple[Child, Optional[Child]]]:
    """The process that takes orders, and allocbpf if it is recording."""
    log.unlink(missing_ok=True)
    command: list[Word] = (
        [work / "empty_probe"] if way == "floor" else runtime.command(work, "Kinds")
    )
    if way == "launched":
        with Recording(log, "--exact", "--", *command) as recording:
            recording.hear()
            yield recording, recording
            recording.finish()
        return
    with start_peer(runtime, work, log) if way == "peer" else Workload(*command) as kinds:
        if way == "attached":
            with Recording(log, "--exact", "-p", kinds.pid) as recording:
                yield kinds, recording
                recording.stop()
        else:
            yield kinds, None
        kinds.finish()


def log_of(way: str, work: Path) -> Path:
    return work / ("peer.log" if way == "peer" else f"{way}.mlpd.gz")


def take_turns(
    runtime: Runtime, work: Path, ways: list[str], turns: int
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """For each object: the thread's nanoseconds in each turn, and allocbpf's own."""
    with contextlib.ExitStack() as stack:
        runs = {
            way: stack.enter_context(started(way, runtime, work, log_of(way, work))) for way in ways
        }
        for kinds, _ in runs.values():
            kinds.ask(f"flood {WARM_UP}")
        recorders = {way: recorder.pid for way, (_, recorder) in runs.items() if recorder}
        before = {way: cpu_seconds(pid) for way, pid in recorders.items()}
        times: dict[str, list[float]] = {way: [] for way in ways}
        for _ in range(turns):
            for way, (kinds, _) in runs.items():
                times[way].append(float(kinds.ask(f"flood {OBJECTS_IN_A_TURN}")))
        own_s = {way: cpu_seconds(pid) - before[way] for way, pid in recorders.items()}
    return times, {way: s * 1e9 / (turns * OBJECTS_IN_A_TURN) for way, s in own_s.items()}


def check_count(log: Path, name: str, objects: int) -> None:
    report = report_of(log)
    counts = counts_of(report)
    check((counts[name], report["lost"]) == (objects, 0), counts)


def print_allocating(work: Path, pairs: int) -> None:
    turns = 6 * pairs
    objects = WARM_UP + turns * OBJECTS_IN_A_TURN
    print_head(
        *("Runtime", "Peer adds", "allocbpf adds", "Over the peer's", "Over the floor", "Target"),
        *("Own CPU", "Bytes: peer, ours"),
    )
    for runtime in INSTALLED:
        is_mono = isinstance(runtime, Mono)
        ours = ["launched", "attached"] if is_mono else ["launched"]
        times, own_ns = take_turns(runtime, work, ["alone", "peer", "floor", *ours], turns)
        added = {way: [t - base for t, base in zip(times[way], times["alone"])] for way in times}
        for way in ours:
            check_count(log_of(way, work), "Known.Plain", objects)
            low, ratio, high = statistics.quantiles(map(truediv, added[way], added["peer"]))
            floors = statistics.median(map(truediv, added[way], times["floor"]))
            is_met = ratio <= 0.4 if is_mono else ratio <= 0.5 or floors <= 1.5
            sizes = [log_of(whose, work).stat().st_size / objects for whose in ("peer", way)]
            print_row(
                f"{title(runtime)}, {way}",
                *(f"{statistics.median(added[whose]):.0f} ns" for whose in ("peer", way)),
                *(f"{ratio:.2f} ({low:.2f}-{high:.2f})", f"{floors:.2f}"),
                ("met" if is_met else "MISSED") * (way == "launched"),
                *(f"{own_ns[way]:.0f} ns", f"{sizes[0]:.0f}, {sizes[1]:.2f}"),
            )


def slowdown_when_quiet(runtime: Runtime, work: Path, pairs: int) -> str:
    command, ratios = runtime.command(work, "Spin"), []
    with Workload(*command) as one, Workload(*command) as other:
        twins = [one, other]
        race(twins, "steady 1")
        for _ in range(2 * pairs):
            with Recording(work / "bench.mlpd", "--exact", "-p", twins[0].pid) as recording:
                ratios.append(race(twins, "steady 1")[0])
                recording.stop()
            twins.reverse()
    return slowdown(ratios)[1]


def two_threads_over_one(runtime: Runtime, work: Path, pairs: int) -> str:
    """The target's CPU time for each object."""
    log = work / "bench.mlpd"
    with Recording(log, "--exact", "--", *runtime.command(work, "Growth")) as recording:
        recording.hear()
        (pid,) = Path(f"/proc/{recording.pid}/task/{recording.pid}/children").read_text().split()

        def cost(threads: int) -> float:
            before = cpu_seconds(int(pid))
            recording.ask(f"flood {threads} {2 * OBJECTS_IN_A_TURN // threads}")
            return cpu_seconds(int(pid)) - before

        ratios = [cost(2) / cost(1) for _ in range(4 * pairs)]
        recording.finish()
    check_count(log, "Piece", 16 * pairs * OBJECTS_IN_A_TURN)
    return slowdown(ratios)[1]


def print_costs(work: Path, pairs: int) -> None:
    print_allocating(work, pairs)
    print_head("Runtime", "Slowdown while it does not allocate", "Cost with two threads, over one")
    for runtime in MEASURED:
        figures = (f(runtime, work, pairs) for f in (slowdown_when_quiet, two_threads_over_one))
        print_row(title(runtime), *figures)
