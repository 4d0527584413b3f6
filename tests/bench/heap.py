"""What a snapshot costs the target and allocbpf, on Heap.cs."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

from harness import ALLOCBPF, Recording, Workload, peak_mb, run
from runtimes import ONE_OF_EACH, Runtime, title
from twins import INSTALLED, verdict

TIMED = "/usr/bin/time", "-f", "%M"


def measure(runtime: Runtime, work: Path, objects: int) -> list[str]:
    log = work / "heap.mlpd"
    with Workload(*runtime.command(work, "Heap")) as heap:
        heap.ask(f"keep {objects // 2}")
        heap.ask("collect 2")
        Path(f"/proc/{heap.pid}/clear_refs").write_text("5")  # the peak starts anew
        with Recording(log, "-p", heap.pid, "--gc", "-f", "json") as recording:
            heap.ask("collect")
            plain = json.loads(recording.stop().stdout)["pause_summary"]["max_ns"]
        before = peak_mb(heap.pid)
        with Recording(log, "-p", heap.pid, "--heap-shot") as recording:
            if runtime.kind == "Mono":
                heap.ask("collect")
            recording.finish()
        more = peak_mb(heap.pid) - before
    started = time.monotonic()
    result = run(*TIMED, ALLOCBPF, "report", log, "-f", "json")
    seconds, megabytes = time.monotonic() - started, int(result.stderr.split()[-1]) * 1024 / 1e6
    report = json.loads(result.stdout)
    counts = {row["name"]: row["count"] for row in report["heap"][0]["types"]}
    if counts["Stock.Item"] + counts["Stock.Tag"] != objects or report["warnings"]:
        sys.exit("the report is wrong")
    pause = report["pause_summary"]["max_ns"]
    return [
        f"{pause / 1e9:.2f} s",
        f"{pause / plain:.1f}",
        f"{more:.0f} MB on {before:.0f}",
        f"{log.stat().st_size / 1e6:.0f} MB",
        f"{seconds:.1f} s, {megabytes:.0f} MB",
        f"{verdict(seconds, 10)}; {verdict(megabytes, 500)}" if objects == 5_000_000 else "",
    ]


def print_costs(work: Path) -> None:
    print("\n| Runtime | Objects | Pause | Over a full collection's ", end="")
    print("| The target's memory | Log | `report` | Target |")
    print("|---|---|---|---|---|---|---|---|")
    for runtime in [runtime for runtime in ONE_OF_EACH if runtime in INSTALLED]:
        for millions in 5, 30:
            cells = measure(runtime, work, millions * 1_000_000)
            print(f"| {title(runtime)} | {millions} million | {' | '.join(cells)} |", flush=True)
