"""Reading large logs, beside mprof-report."""

from __future__ import annotations

import re
import statistics
from pathlib import Path

from harness import ALLOCBPF, Word, output_of, report_of, write_source_to_compile
from runtimes import DEBIAN_MONO
from twins import check, children_cpu_seconds, print_head, print_row, verdict

RUNS = 7


def measured(work: Path, *command: Word) -> tuple[str, float, float]:
    """Its output, CPU seconds and peak MB."""
    before = children_cpu_seconds()
    output = output_of("/usr/bin/time", "-o", work / "time", "-f", "%M", *command)
    return output, children_cpu_seconds() - before, int((work / "time").read_text()) * 1024 / 1e6


def print_log(work: Path, name: str, *program: Word) -> None:
    log = work / "mono.mlpd"
    output_of(DEBIAN_MONO.host, f"--profile=log:nodefaults,alloc,output={log}", *program)
    peer = (DEBIAN_MONO.tool("mprof-report"), "--traces", "--maxframes=64", log)
    runs = [(measured(work, ALLOCBPF, "report", log), measured(work, *peer)) for _ in range(RUNS)]
    count = report_of(log)["alloc"]["count"]
    check(re.search(f" in {count}d? objects", runs[0][1][0]), count)
    ratio = statistics.median(ours[1] / theirs[1] for ours, theirs in runs)
    print_row(
        f"{name}, {log.stat().st_size / 1e6:.0f} MB",
        f"{count:,}",
        *(
            f"{statistics.median(r[1] for r in each):.2f} s, {each[0][2]:.0f} MB"
            for each in zip(*runs)
        ),
        *(f"{ratio:.2f}", verdict(ratio, 0.75)),
    )
    log.unlink()


def print_reading(work: Path) -> None:
    print_head("Log", "Objects", "`report`", "`mprof-report`", "Ratio of times", "Target")
    for rounds in 200, 2000:
        print_log(work, "a loop", work / "Load.exe", "plain", f"{rounds}r")
    write_source_to_compile(work / "big.cs", classes=300)
    mcs = DEBIAN_MONO.prefix / "lib/mono/4.5/mcs.exe"
    print_log(work, "mcs", mcs, "-t:library", work / "big.cs")
    print()
