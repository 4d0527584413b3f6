"""Reading large logs, beside mprof-report, and the page with 100,000 stacks."""

from __future__ import annotations

import json
import re
import statistics
import time
from pathlib import Path

from consumers import start_chromium
from harness import ALLOCBPF, Word, output_of
from made_up import with_many_stacks
from runtimes import DEBIAN_MONO

RUNS = 3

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
    output = output_of("/usr/bin/time", "-o", work / "time", "-f", "%U %S %M", *command)
    user, system, peak_kib = map(float, (work / "time").read_text().split())
    return output, user + system, peak_kib * 1024 / 1e6


def print_reading(work: Path) -> None:
    print("| Log | Objects | `report` | `mprof-report --traces` | Ratio of times |")
    print("|---|---|---|---|---|")
    log = work / "mono.mlpd"
    for rounds in 1220, 12200:
        log.unlink(missing_ok=True)
        load = DEBIAN_MONO.command(work, "Load")
        output_of(
            load[0],
            f"--profile=log:nodefaults,alloc,output={log}",
            load[1],
            "plain",
            f"{rounds}r",
            timeout=1200,
        )
        ours, theirs = [], []
        for _ in range(RUNS):
            ours.append(measured(work, ALLOCBPF, "report", log, "-f", "json"))
            theirs.append(
                measured(
                    work,
                    DEBIAN_MONO.tool("mprof-report"),
                    "--reports=alloc",
                    "--traces",
                    "--maxframes=32",
                    log,
                )
            )
        count = json.loads(ours[0][0])["alloc"]["count"]
        if not re.search(f" in {count}d? objects", theirs[0][0]):
            raise RuntimeError(f"mprof-report does not count {count} objects")
        seconds = [statistics.median(run[1] for run in runs) for runs in (ours, theirs)]
        cells = [f"{log.stat().st_size / 1e6:.0f} MB", f"{count:,}"]
        cells += [f"{cpu:.2f} s, {runs[0][2]:.1f} MB" for cpu, runs in zip(seconds, (ours, theirs))]
        print("| " + " | ".join(cells) + f" | {seconds[0] / seconds[1]:.2f} |")
    log.unlink()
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
