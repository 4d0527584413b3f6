"""What recording costs, and how right its figures are. See docs/performance.md."""

import argparse
import os
import tempfile
from pathlib import Path

import allocations
import calls
import costs
import cpu
import exact
import heap
import reports
import threads
from harness import output_of
from runtimes import build_workloads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5, help="pairs of turns in each row of costs")
    parser.add_argument(
        "--only",
        choices=["alloc", "exact", "cpu", "costs", "heap", "threads", "calls", "reports"],
        help="one mode's tables",
    )
    options = parser.parse_args()

    print(output_of("uname", "-rm").strip() + f", {len(os.sched_getaffinity(0))} cores\n")
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        os.environ["TMPDIR"] = directory  # a killed .NET leaves its sockets there
        build_workloads(work)
        if options.only in (None, "alloc"):
            allocations.print_costs(work, options.pairs)
            allocations.print_accuracy(work)
        if options.only in (None, "exact"):
            exact.print_costs(work, options.pairs)
        if options.only in (None, "cpu"):
            cpu.print_costs(work, options.pairs)
            cpu.print_crowd(work)
        if options.only in (None, "costs"):
            costs.print_costs(work, options.pairs)
        if options.only in (None, "heap"):
            heap.print_costs(work)
        if options.only in (None, "threads"):
            threads.print_costs(work, options.pairs)
        if options.only in (None, "calls"):
            calls.print_costs(work, options.pairs)
        if options.only in (None, "reports"):
            reports.print_reading(work)
            reports.print_page(work)


if __name__ == "__main__":
    main()
