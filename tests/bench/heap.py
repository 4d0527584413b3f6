"""What a snapshot costs the target and the tool, on Leaks.cs, beside Microsoft's tools."""

from __future__ import annotations

import statistics
import time
from pathlib import Path

from harness import ALLOCBPF, Word, Workload, peak_mb, report_of, run
from microsoft_tools import tool
from runtimes import Runtime, title
from twins import MEASURED, check, print_head, print_row, verdict

TIMED = "/usr/bin/time", "-f", "%M"
TREE_NODES = 100
TREE_MB = 0.0224
TURNS = 3


def commands(runtime: Runtime, pid: int, output: Path) -> dict[str, list[Word]]:
    own: dict[str, list[Word]] = {"allocbpf": [ALLOCBPF, "-p", pid, "--heap-shot", "-o", output]}
    if runtime.kind == "Mono":
        return own
    collect: list[Word] = ["collect", "-p", pid, "-o", output]
    return own | {
        "dotnet-dump": [*tool("dotnet-dump"), *collect, "--type", "Heap"],
        "dotnet-gcdump": [*tool("dotnet-gcdump"), *collect, "--timeout", 600],
    }


def measure(
    leaks: Workload, command: list[Word], folder: Path
) -> tuple[float, float, float, float]:
    """The target's longest stall and its growth, and the tool's time and memory."""
    for output in folder.iterdir():
        output.unlink()
    Path(f"/proc/{leaks.pid}/clear_refs").write_text("5")  # the peak starts anew
    before = peak_mb(leaks.pid)
    leaks.ask("stall")
    started = time.monotonic()
    result = run(*TIMED, *command, timeout=None)
    seconds = time.monotonic() - started
    check(not result.returncode, result.stderr)
    stall = leaks.ask("stall")
    while not stall.isdigit():  # createdump writes to the target's output
        stall = leaks.hear()
    stall_ms, own_kb = int(stall) / 1e6, int(result.stderr.split()[-1])
    return stall_ms, peak_mb(leaks.pid) - before, seconds, own_kb * 1024 / 1e6


def print_costs_on(runtime: Runtime, work: Path, megabytes: int) -> None:
    trees, folder = round(megabytes / TREE_MB), work / "heaps"
    folder.mkdir(exist_ok=True)
    with Workload(*runtime.command(work, "Leaks")) as leaks:
        leaks.ask(f"trees {trees}")
        leaks.ask("watch")
        full_ms = statistics.median(int(leaks.ask("collect")) / 1e6 for _ in range(TURNS))
        for name, command in commands(runtime, leaks.pid, folder / "heap.mlpd").items():
            turns = [
                measure(leaks, command, folder) for _ in range(TURNS if name == "allocbpf" else 1)
            ]
            stall_ms, more, seconds, own = (float(statistics.median(one)) for one in zip(*turns))
            (output,), verdicts = folder.iterdir(), ""
            if name == "allocbpf":
                counts = {
                    row["name"]: row["count"] for row in report_of(output)["heap"][0]["types"]
                }
                check(counts["Shop.Node"] == trees * TREE_NODES, counts)
                limits = (stall_ms / full_ms, 0.5), (more, 10), (own / megabytes, 1.5)
                verdicts = "; ".join(verdict(*pair) for pair in limits)
            print_row(
                *(title(runtime), f"{megabytes:,} MB", name, f"{stall_ms:,.0f} ms"),
                *(f"{stall_ms / full_ms:.2f}", f"{more:,.0f} MB", f"{seconds:.1f} s"),
                *(f"{own:,.0f} MB", f"{output.stat().st_size / 1e6:,.0f} MB", verdicts),
            )


def print_costs(work: Path) -> None:
    print_head(
        *("Runtime", "Heap", "Tool", "Pause", "Over a full collection", "The target grows"),
        *("Time", "Own memory", "File", "Targets"),
    )
    for runtime in MEASURED:
        for megabytes in 200, 2000:
            print_costs_on(runtime, work, megabytes)
