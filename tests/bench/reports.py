"""Reading large logs, beside mprof-report, and the page with 100,000 stacks."""

from __future__ import annotations

import re
import statistics
import time
from pathlib import Path

from consumers import start_chromium
from harness import ALLOCBPF, Word, output_of, report_of, write_source_to_compile
from made_up import with_many_stacks
from runtimes import DEBIAN_MONO
from twins import check, children_cpu_seconds, print_head, print_row, verdict

RUNS = 7

# Each is timed in the page, up to the frame that shows it.
ACTIONS = {
    "search": "query.value = 'Part' + turn; query.dispatchEvent(new Event('input'))",
    "reverse": "document.getElementById('flame-reverse').click()",
    "zoom": "for (const key of ['Escape', 'ArrowDown', 'Enter']) "
    "view.dispatchEvent(new KeyboardEvent('keydown', {key}))",
    "sort": "document.querySelectorAll('#methods th button')[turn % 3].click()",
    "callers": "document.querySelectorAll('#methods td button')[turn].click()",
}
TIMER = """const [turn, done] = arguments, start = performance.now();
const query = document.getElementById('flame-search'), view = document.querySelector('.flame');
%s; requestAnimationFrame(() => done(performance.now() - start));"""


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


def print_page(work: Path) -> None:
    page = work / "page.html"
    log = with_many_stacks(100_000).close(1000, work / "stacks.mlpd")
    _, seconds, peak_mb = measured(work, ALLOCBPF, "report", log, "-o", page)
    print("| Writing it | Size | Opening it | " + " | ".join(ACTIONS).title() + " |")
    print("|---" * (3 + len(ACTIONS)) + "|")
    with start_chromium("--disable-gpu") as browser:
        start = time.monotonic()
        browser.get(page.as_uri())
        opening = time.monotonic() - start
        slowest = [
            max(browser.execute_async_script(TIMER % action, turn) for turn in range(4))
            for action in ACTIONS.values()
        ]
    cells = [
        f"{seconds:.1f} s, {peak_mb:.0f} MB",
        f"{page.stat().st_size / 1e6:.0f} MB",
        f"{opening:.1f} s",
    ]
    print("| " + " | ".join(cells + [f"{ms:.0f} ms" for ms in slowest]) + " |\n")
