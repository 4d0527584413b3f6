"""What recording costs, and how right its figures are. See docs/performance.md."""

import argparse
import contextlib
import os
import sys
import tempfile
import traceback
from pathlib import Path
from typing import Callable

import accuracy
import allocations
import calls
import costs
import cpu
import exact
import growth
import heap
import hosts
import intervals
import neighbours
import pages
import reports
import routes
import threads
import verdicts
from harness import output_of
from runtimes import DOTNETS, build_for_dotnet, build_for_mono, build_workloads

PROGRAMS = Path(__file__).with_name("programs")

# Each takes the folder of workloads, and the pairs of turns.
PARTS: dict[str, Callable[[Path, int], None]] = {
    "alloc": allocations.print_costs,
    "exact": exact.print_costs,
    "cpu": cpu.print_costs,
    "growth": lambda work, _: growth.print_sizes(work),
    "neighbours": neighbours.print_costs,
    "costs": costs.print_costs,
    "threads": threads.print_costs,
    "requests": routes.print_costs,
    "reports": lambda work, _: reports.print_reading(work),
    "memory": lambda *_: None,  # it goes on beside the parts after it
    "accuracy": lambda work, _: accuracy.print_real(work),
    "arithmetic": lambda work, _: accuracy.print_made_up(work),
    "lock-step": lambda work, _: accuracy.print_lock_step(work),
    "leaks": lambda work, _: accuracy.print_leaks(work),
    "intervals": lambda work, pairs: intervals.print_intervals(work, 5 * pairs),
    "diff": lambda work, pairs: verdicts.print_verdicts(work, 5 * pairs),
    "calls": calls.print_costs,
    "heap": lambda work, _: heap.print_costs(work),
    "page": lambda work, _: pages.print_page(work),
    "idle": lambda work, _: hosts.print_idle(work),
    "churn": lambda work, _: hosts.print_churn(work),
    "crowd": lambda work, _: cpu.print_crowd(work),
}


def build(work: Path) -> None:
    build_workloads(work)
    build_for_mono(work, PROGRAMS)
    if DOTNETS[0].host.exists():
        build_for_dotnet(work / "dotnet", PROGRAMS)
    for source in PROGRAMS.glob("*.c"):
        output_of("gcc", "-O2", "-Wall", "-Werror", "-o", work / source.stem, source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=4, help="pairs of turns in each row of costs")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="these tables")
    parser.add_argument("--against", type=Path, help="only compare sampling with this allocbpf")
    options = parser.parse_args()

    print(output_of("uname", "-rm").strip() + f", {len(os.sched_getaffinity(0))} cores")
    failed = []
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        work = Path(directory)
        os.environ["TMPDIR"] = directory  # a killed .NET leaves its sockets there
        build(work)
        if options.against:
            return allocations.print_against(options.against, work, options.pairs)
        for name in options.only:
            if name == "memory":
                stack.enter_context(growth.long_runs(work))
            try:
                PARTS[name](work, options.pairs)
            except Exception:  # the other tables are still worth their time
                traceback.print_exc()
                failed.append(name)
    if failed:
        sys.exit(f"These failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
