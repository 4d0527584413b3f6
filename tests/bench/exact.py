"""What exact mode adds to an allocation, beside each runtime's own way to see them all."""

from __future__ import annotations

import contextlib
import os
import statistics
from pathlib import Path
from typing import Iterator, Optional

from harness import Child, Recording, Workload, report_of
from runtimes import Mono, Runtime, title
from twins import INSTALLED, cpu_seconds, verdict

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
    command = runtime.command(work, "Kinds")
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


def check(log: Path, objects: int) -> None:
    report = report_of(log)
    counts = {row["name"]: row["count"] for row in report["alloc"]["types"]}
    if (counts["Known.Plain"], report["lost"]) != (objects, 0):
        raise RuntimeError(f"a wrong report: {counts}")


def print_costs(work: Path, pairs: int) -> None:
    turns = 8 * pairs
    objects = WARM_UP + turns * OBJECTS_IN_A_TURN
    print("| Runtime | Peer adds | allocbpf adds | Ratio | Target | Own CPU | Bytes: peer, ours |")
    print("|---|---|---|---|---|---|---|")
    for runtime in INSTALLED:
        ours = ["launched", "attached"] if isinstance(runtime, Mono) else ["launched"]
        times, own_ns = take_turns(runtime, work, ["alone", "peer", *ours], turns)
        added = {way: [t - base for t, base in zip(times[way], times["alone"])] for way in times}
        for way in ours:
            check(log_of(way, work), objects)
            low, ratio, high = statistics.quantiles(
                mine / peers for mine, peers in zip(added[way], added["peer"])
            )
            sizes = [log_of(whose, work).stat().st_size / objects for whose in ("peer", way)]
            print(
                f"| {title(runtime)}, {way} | {statistics.median(added['peer']):.0f} ns "
                f"| {statistics.median(added[way]):.0f} ns | {ratio:.2f} ({low:.2f}-{high:.2f}) "
                f"| {verdict(ratio, 0.6) if way == 'launched' else ''} "
                f"| {own_ns[way]:.0f} ns | {sizes[0]:.0f}, {sizes[1]:.2f} |",
                flush=True,
            )
    print()
