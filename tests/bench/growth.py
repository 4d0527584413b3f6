"""What attaching, stopping and recording cost as a program grows tenfold, and as time goes by."""

from __future__ import annotations

import contextlib
import statistics
import threading
import time
from pathlib import Path
from typing import Iterator

from harness import Recording, Workload, peak_mb, report_of
from real_programs import programs_of, warm
from runtimes import Runtime, title
from twins import MEASURED, check, cpu_seconds, print_head, print_row, verdict

RUN_S, ATTACHES = 3, 5
BASE = {"threads": 20, "depth": 20, "stacks": 1000, "methods": 5000}
LONG_RUN_S, READING_S = 600, 60


def times_to_attach_and_stop(pid: int, log: Path) -> tuple[float, float]:
    """From its start until it records, and from the signal until it has reported and ended."""
    began = time.monotonic()
    with Recording(log, "-p", pid) as recording:
        attach_s = time.monotonic() - began
        time.sleep(0.2)
        began = time.monotonic()
        recording.stop()
    return attach_s, time.monotonic() - began


def print_size(runtime: Runtime, work: Path, name: str, size: dict[str, int]) -> None:
    log, order = work / "bench.mlpd", "{threads} {depth} {stacks}".format(**size)
    with Workload(*runtime.command(work, "Growth")) as program:
        check(int(program.ask(f"methods {size['methods']}")) == size["methods"], "methods")
        with Recording(log, "-p", program.pid) as recording:
            objects = int(program.ask(f"run 1 {order}"))
            before = cpu_seconds(recording.pid)
            objects += int(program.ask(f"run {RUN_S} {order}"))
            own, peak = (cpu_seconds(recording.pid) - before) / RUN_S, peak_mb(recording.pid)
            recording.stop()
        top, log_bytes = report_of(log)["alloc"]["types"][0], log.stat().st_size
        check(top["name"] == "Piece" and abs(top["count"] / objects - 1) < 0.1, (top, objects))
        program.tell(f"run 60 {order}")
        times = [times_to_attach_and_stop(program.pid, log) for _ in range(ATTACHES)]
    attach_ms, stop_ms = (1000 * statistics.median(each) for each in zip(*times))
    print_row(
        *(f"{title(runtime)}, {name}", f"{own:.1%}", f"{peak:.0f}"),
        f"{log_bytes / 1e3 / (RUN_S + 1):.0f}",
        *(f"{attach_ms:.0f} ms", f"{stop_ms:.0f} ms", verdict(max(attach_ms, stop_ms), 300)),
    )


def print_sizes(work: Path) -> None:
    print_head("Program", "Own CPU", "Own MB", "Log, kB/s", "Attach", "Stop", "Target")
    for runtime in MEASURED:
        print_size(runtime, work, "the base", BASE)
        for what, size in BASE.items():
            print_size(runtime, work, f"{what} {10 * size:,}", BASE | {what: 10 * size})


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def keep_compiling(compiler: Workload, recording: Recording, readings: list[float]) -> None:
    began = time.monotonic()
    while len(readings) < LONG_RUN_S // READING_S:
        compiler.ask("0")
        time.sleep(1)
        if time.monotonic() - began > READING_S * (len(readings) + 1):
            readings.append(resident_mb(recording.pid))
    readings.append(peak_mb(recording.pid))
    recording.stop()


@contextlib.contextmanager
def long_runs(work: Path) -> Iterator[None]:
    """They are light, and go on beside the caller's work. Their table comes after that."""
    with contextlib.ExitStack() as stack:
        runs = []
        for runtime in MEASURED:
            name = programs_of(runtime)[0]
            (compiler,) = stack.enter_context(warm(name, runtime, work, 1))
            log, readings = work / f"long-{name}.mlpd", list[float]()
            recording = stack.enter_context(Recording(log, "-p", compiler.pid))
            thread = threading.Thread(target=keep_compiling, args=(compiler, recording, readings))
            thread.start()
            runs.append((f"{title(runtime)}, {name}", log, readings, thread))
        yield
        print_head("Ten minutes of", "MB after 1", "After 5", "After 10", "Peak", "Target", "Log")
        for name, log, readings, thread in runs:
            thread.join()
            check(report_of(log)["complete"], log)
            figures = (f"{readings[i]:.1f}" for i in (0, 4, 9, 10))
            print_row(
                name, *figures, verdict(readings[10], 50), f"{log.stat().st_size / 1e6:.0f} MB"
            )
