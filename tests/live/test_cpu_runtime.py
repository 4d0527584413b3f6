"""The runtime's own CPU time, against what each method of RuntimeWork.cs asks of it."""

import csv
import re
from pathlib import Path

import pytest
from harness import ALLOCBPF, output_of, report_of, share_of, stacks_of, write_source_to_compile
from runtimes import case, publish

WORK = {
    "Throw": "[exceptions]",
    "Collect": "[GC]",
    "Allocate": "[allocation]",
    "Compile": "[JIT]",
    "LoadTypes": "[type loading]",
    "Lock": "[locks]",
}
BARE = re.compile(r"(libcoreclr|libclr\w+|libhost\w+|dotnet|mono-sgen|RuntimeWork)(\.so)?\+0x")


def record(log, command, *methods, options=()):
    output_of(ALLOCBPF, "-o", log, "-F", 1999, *options, "--", *command, 0.2, *methods)
    return stacks_of(log, "--metric", "cpu")


def under(stacks, method):
    return {frames: n for frames, n in stacks.items() if f"Known.RuntimeWork.{method}" in frames}


def runtime_samples(log, *options):
    return {row["name"]: row["samples"] for row in report_of(log, *options)["cpu"]["runtime"]}


def bare_frames(stacks):
    """Until the runtime has started, the process is taken for a native one."""
    return [frame for frames in under(stacks, "Main") for frame in frames if BARE.match(frame)]


def check_each_method(stacks):
    assert not bare_frames(stacks)
    for method, work in WORK.items():
        least = 0.2 if method == "LoadTypes" else 0.4  # it asks for them by reflection
        assert share_of(under(stacks, method), lambda frames: work in frames) > least, method
    # Nor is work seen where there is none.
    for method in "Collect", "Allocate", "Lock":
        alien = {"[JIT]", "[exceptions]", "[type loading]"}
        assert share_of(under(stacks, method), alien.intersection) < 0.1, method
    assert share_of(under(stacks, "Idle"), set(WORK.values()).intersection) < 0.1


def test_each_part_of_the_runtime_is_under_the_method_that_keeps_it_busy(runtime, programs, log):
    stacks = record(log, case(runtime, programs, "RuntimeWork"), *WORK, "Idle")
    check_each_method(stacks)

    rows = runtime_samples(log)
    innermost = dict.fromkeys(rows, 0)
    for frames, n in stacks.items():
        for work in [frame for frame in frames if frame in rows][-1:]:
            innermost[work] += n
    assert rows == innermost and set(rows) >= set(WORK.values())


@pytest.mark.long_on("Mono")
def test_the_table_is_the_same_in_each_format_and_view(one_of_each, programs, log):
    record(log, case(one_of_each, programs, "RuntimeWork"), "Collect", options=["--alloc"])

    rows = runtime_samples(log)
    (row,) = [row for row in report_of(log)["cpu"]["runtime"] if row["name"] == "[GC]"]
    assert 0 < row["samples_low"] < row["samples"] < row["samples_high"]
    assert runtime_samples(log, "--just-my-code") == rows
    text = output_of(ALLOCBPF, "report", log).split("CPU in the runtime\n")[1].split("\n\n")[0]
    assert re.search(rf"^ +{rows['[GC]']:,} .* \[GC\]$", text, re.M)
    table = output_of(ALLOCBPF, "report", log, "-f", "csv", "--table", "runtime").splitlines()
    assert {row["name"]: int(row["samples"]) for row in csv.DictReader(table)} == rows


@pytest.mark.long
@pytest.mark.parametrize(
    "settings", [{"gcServer": "1"}, {"GCName": "libclrgc.so"}], ids=["server", "library"]
)
def test_the_other_collectors(dotnet, programs, log, monkeypatch, settings):
    for name, value in settings.items():
        monkeypatch.setenv(f"DOTNET_{name}", value)
    stacks = record(log, case(dotnet, programs, "RuntimeWork"), "Collect", "Collect", "Allocate")

    rows = runtime_samples(log)
    assert not bare_frames(stacks)
    assert rows["[GC]"] > 0.25 * sum(stacks.values()) and rows["[allocation]"]
    assert rows.get("[runtime]", 0) < 0.1 * sum(stacks.values())


@pytest.mark.long
def test_a_single_file_has_the_jit_and_the_host_in_it(dotnet, programs, log, tmp_path):
    case(dotnet, programs, "RuntimeWork")
    program = publish(dotnet, programs, "RuntimeWork", "single-file", tmp_path)

    check_each_method(record(log, [program], *WORK, "Idle"))


@pytest.mark.long
def test_little_of_a_real_compilers_time_is_left_over(runtime, log):
    write_source_to_compile(Path("big.cs"), classes=300)
    compiler = [runtime.tool("mcs")] if runtime.kind == "Mono" else runtime.csc()
    output_of(ALLOCBPF, "-o", log, "-F", 499, "--", *compiler, "-t:library", "big.cs")

    assert runtime_samples(log).get("[runtime]", 0) < 0.1 * report_of(log)["cpu"]["samples"]
