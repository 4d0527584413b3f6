"""The page of an hour's recording with 200,000 distinct stacks."""

from __future__ import annotations

import random
import time
from pathlib import Path
from typing import Any

from consumers import start_chromium
from harness import ALLOCBPF
from made_up import Log, many_stacks
from reports import measured
from twins import print_head, print_row, verdict

SECONDS, STACKS, THREADS = 3600, 200_000, 16
ESTIMATES_A_SECOND, HOT_STACKS = 110, 200
READING_S = 0.5
OPEN = """const done = arguments[0];
(function wait() {
    if (document.querySelector('main').ariaBusy) setTimeout(wait);
    else requestAnimationFrame(() => setTimeout(done));
})()"""
# Timed in the page, up to the end of the frame that shows it.
GO = """const [hash, done] = arguments, start = performance.now();
history.pushState(null, '', `#${hash}`);
dispatchEvent(new PopStateEvent('popstate'));
requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
VIEWS = {
    "Overview": "view=Overview",
    "Allocations": "view=Allocations",
    "Stacks": "view=Stacks",
    "Stacks, reversed": "view=Stacks&reversed=",
    "Stacks, with callers and a search": "view=Stacks&frame=9&search=Part3",
}
SELECTIONS = ["from=600&to=1200", "from=8", "thread=3", "from=1800&to=1832", "to=3000&thread=5"]


def an_hour() -> Log:
    """As sampling leaves it at the default budget: each stack once, and hot ones all the time."""
    log, generator = Log(exact=0), random.Random(2)
    stacks = list(many_stacks(STACKS))
    picked = stacks + generator.choices(
        stacks[:HOT_STACKS], k=SECONDS * ESTIMATES_A_SECOND - STACKS
    )
    generator.shuffle(picked)
    log.process(7, "big.exe")
    for at, stack in enumerate(picked):
        at_ms = 1000 * (at + 0.5) / ESTIMATES_A_SECOND
        deviations = [generator.randrange(-127, 128) for _ in range(14)]
        size, tid = generator.randrange(10**5, 10**7), generator.randrange(THREADS) + 1
        log.estimate(at_ms, stack, size, deviations, tid=tid)
        if (at + 1) % ESTIMATES_A_SECOND == 0:
            log.collect(at_ms, 1, 0)
            log.extension(1000 * (at + 1) / ESTIMATES_A_SECOND, 0, "progress")
    return log


def time_ms(browser: Any, state: str) -> float:
    time.sleep(READING_S)
    return float(browser.execute_async_script(GO, state))


def print_times(browser: Any, page: Path) -> None:
    start = time.monotonic()
    browser.get(page.as_uri())
    browser.execute_async_script(OPEN)
    seconds = time.monotonic() - start
    print_row("opening it", f"{seconds:.2f} s", verdict(seconds, 2))
    for name, view in VIEWS.items():
        first, *others = [
            time_ms(browser, f"{view}&{selection}") for selection in ["", *SELECTIONS]
        ]
        times = f"{max(others):.0f} ms; {first:.0f} ms to open the view"
        print_row(
            f"the slowest of {len(others)} selections: {name}", times, verdict(max(others), 200)
        )


def print_page(work: Path) -> None:
    page, log = work / "page.html", work / "hour.mlpd"
    an_hour().close(1000 * SECONDS, log)
    _, seconds, peak_mb = measured(work, ALLOCBPF, "report", log, "-o", page)
    size_mb = page.stat().st_size / 1e6
    print_head("The page", "Measured", "Target")
    print_row("writing it", f"{seconds:.1f} s, {peak_mb:.0f} MB", "")
    print_row("its size", f"{size_mb:.1f} MB", verdict(size_mb, 20))
    with start_chromium("--disable-gpu") as browser:
        print_times(browser, page)
    print()
