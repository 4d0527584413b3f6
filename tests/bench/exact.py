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

OBJECTS = 500_000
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


def measure(way: str, runtime: Runtime, work: Path) -> tuple[float, float, float]:
    """For each object: the thread's nanoseconds, allocbpf's own, and the log's bytes."""
    log = work / ("peer.log" if way == "peer" else "exact.mlpd.gz")
    with started(way, runtime, work, log) as (kinds, recorder):
        kinds.ask(f"flood {WARM_UP}")
        own_s = -cpu_seconds(recorder.pid) if recorder else 0
        thread_ns = float(kinds.ask(f"flood {OBJECTS}"))
        own_s += cpu_seconds(recorder.pid) if recorder else 0
    if recorder:
        report = report_of(log)
        counts = {row["name"]: row["count"] for row in report["alloc"]["types"]}
        if (counts["Known.Plain"], report["lost"]) != (OBJECTS + WARM_UP, 0):
            raise RuntimeError(f"a wrong report on {title(runtime)}: {counts}")
    size = log.stat().st_size if way != "alone" else 0
    return thread_ns, own_s * 1e9 / OBJECTS, size / (OBJECTS + WARM_UP)


def print_costs(work: Path, rounds: int) -> None:
    print("| Runtime | Peer adds | allocbpf adds | Ratio | Target | Own CPU | Bytes: peer, ours |")
    print("|---|---|---|---|---|---|---|")
    for runtime in INSTALLED:
        ours = ["launched", "attached"] if isinstance(runtime, Mono) else ["launched"]
        ways = ["alone", "peer", *ours]
        runs = [{way: measure(way, runtime, work) for way in ways} for _ in range(rounds)]
        added = {way: [run[way][0] - run["alone"][0] for run in runs] for way in ways}
        for way in ours:
            ratios = [mine / peers for mine, peers in zip(added[way], added["peer"])]
            ratio = statistics.median(ratios)
            print(
                f"| {title(runtime)}, {way} | {statistics.median(added['peer']):.0f} ns "
                f"| {statistics.median(added[way]):.0f} ns "
                f"| {ratio:.2f} ({min(ratios):.2f}-{max(ratios):.2f}) "
                f"| {verdict(ratio, 0.6) if way == 'launched' else ''} "
                f"| {statistics.median(run[way][1] for run in runs):.0f} ns "
                f"| {runs[0]['peer'][2]:.0f}, {runs[0][way][2]:.2f} |",
                flush=True,
            )
    print()
