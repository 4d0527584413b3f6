"""Allocations that are easy to miss, or to count though they never were."""

import pytest
from harness import (
    ALLOCBPF,
    Recording,
    Workload,
    counts_of,
    output_of,
    report_of,
    stacks_of,
)
from runtimes import case

THREADS = 2000


def warnings_of(report):
    """All but the one that a short recording has few samples."""
    return [text for text in report["warnings"] if not text.startswith("the top rows are known")]


def test_threads_that_end_before_they_fill_a_buffer(runtime, programs, log):
    output_of(ALLOCBPF, "-o", log, "--", *case(runtime, programs, "BriefThreads"), THREADS)

    stacks = stacks_of(log)
    made = ("Read", "Request", 24), ("Add", "Line", 60 * 32), ("Close", "Receipt", 96)
    for method, name, size in made:
        end = ("BriefThreads.Serve", f"BriefThreads.{method}", name)
        found = sum(n for frames, n in stacks.items() if frames[-3:] == end)
        assert found == pytest.approx(THREADS * size, rel=0.1), name
    assert warnings_of(report_of(log)) == []


@pytest.mark.parametrize("mode", [(), ("--exact",)], ids=["sampled", "exact"])
def test_an_array_that_there_is_no_memory_for(runtime, programs, log, monkeypatch, mode):
    monkeypatch.setenv("DOTNET_GCHeapHardLimit", "0x10000000")
    monkeypatch.setenv("MONO_GC_PARAMS", "max-heap-size=256m")
    command = case(runtime, programs, "OutOfMemory")
    output_of(ALLOCBPF, "-o", log, *mode, "--gc", "--lifetime", "--", *command)

    report = report_of(log)
    assert counts_of(report)["Fits[]"] == 3 and report["alloc"]["bytes"] < 5e6
    assert "Fits[]" in str(report["large"]) and "TooMuch" not in str(report)
    (fits,) = [row for row in report["lifetime"] if row["name"] == "Fits[]"]
    assert fits["freed_count"] + fits["live_count"] == 3 and fits["live_count"] >= 1
    assert warnings_of(report) == []


def test_thousands_of_the_smallest_types_in_turn(runtime, programs, log):
    with Workload(*case(runtime, programs, "ManyTypes")) as workload:
        with Recording(log, "-p", workload.pid) as recording:
            workload.ask("5000")
            recording.stop()

    report = report_of(log)
    counts = [n for name, n in counts_of(report).items() if name.startswith("Tiny<")]
    assert warnings_of(report) == []
    assert sum(counts) == pytest.approx(2000 * 5000, rel=0.02)
