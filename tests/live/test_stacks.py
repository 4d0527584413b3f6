"""Stacks and names against what the source of Stacks.cs says."""

import contextlib
import os
import re
from pathlib import Path

import pytest
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, stacks_of

GENERIC = "System.Collections.Generic."
THREADING = "System.Threading."


def own(*methods):
    return [f"Shop.Chains.{method}" for method in methods]


CHAINS = {
    "Plain": own("Main", "Plain", "Inner"),
    "Deep": own("Main", "Deep", *["Recurse"] * 1000),
    "Constructor": own("Main", "Constructor") + ["Shop.Cart+Line..ctor"],
    "Generic": own("Main", "Generic") + ["Shop.Box<T>.Fill"],
    "Native": own("Main", "Native") + ["native_outer", "native_inner"] + own("FromNative"),
    "Sparse": own("Main", "Sparse") + ["native_with_hole"] + own("FromNative"),
    "Catch": own("Main", "Catch"),
    "Finally": own("Main", "Finally", "Unwound"),
    "Dynamic": own("Main", "Dynamic", "RunDynamic")
    + [r"DynamicMethod.Made:at\x0a\x1b[31mrun time"],
    "Replaced": own("Main", "Replaced", "Looping", "Inner"),
    "Frameless": own("Main", "Frameless", "WithoutFrame"),
    "PlainFinally": own("Main", "PlainFinally"),
    "Nested": own("Main", "Nested"),
    "CatchFault": own("Main", "CatchFault"),
}

# These go through the class library.
MONO_CHAINS = {
    "Library": own("Main", "Library")
    + [f"{GENERIC}List<T>.BinarySearch"] * 2
    + ["System.Array.BinarySearch"]
    + [f"{GENERIC}ArraySortHelper<T>.{name}" for name in ("BinarySearch", "InternalBinarySearch")]
    + ["Shop.ByAllocating.Compare"],
    "Pooled": ["System.Threading._ThreadPoolWaitCallback.PerformWaitCallback"]
    + ["System.Threading.ThreadPoolWorkQueue.Dispatch"]
    + [f"{THREADING}QueueUserWorkItemCallback.{THREADING}IThreadPoolWorkItem.ExecuteWorkItem"]
    + own("RunPooled"),
    "OnThread": ["System.Threading.ThreadHelper.ThreadStart"]
    + [f"System.Threading.ExecutionContext.{name}" for name in ("Run", "Run", "RunInternal")]
    + ["System.Threading.ThreadHelper.ThreadStart_Context"]
    + own("Plain", "Inner"),
}

# Each one's bytes on Mono and on .NET.
TYPES = {
    f"{GENERIC}List<System.String>": (40, 32),
    f"{GENERIC}Dictionary<System.String,{GENERIC}List<System.Int32[]>>": (80, 80),
    f"{GENERIC}KeyValuePair<Shop.Point,System.Int64>[]": (32 + 3 * 16, 24 + 3 * 16),
    "Shop.Box<System.Byte>+Lid<Shop.Cart+Line>": (16, 24),
    "Shop.Box<System.Double[,]>+Label": (16, 24),
    "System.Int32[,]": (32 + 24 + 2 * 8, 24 + 24 + 2 * 8),
    "System.Int16[,,]": (32 + 8 + 3 * 8, 24 + 8 + 3 * 8),
    "System.String[][]": (32 + 2 * 8, 24 + 2 * 8),
    "System.Nullable<System.Int32>[]": (32 + 2 * 8, 24 + 2 * 8),
    "System.Char*[]": (32 + 8, 24 + 8),
    "Shop.Point": (24, 24),
    "Shop.Größe名前": (16, 24),
}


# A scenario is over in milliseconds. This holds all of it, whether or not allocbpf gets to run.
ROOMY_RING = "--ring-size", "64M"


def record(chains, log, *scenarios, options=()):
    with Recording(log, "-p", chains.pid, "--overhead", 100, *ROOMY_RING, *options) as recording:
        for scenario in scenarios:
            assert chains.ask(scenario) == "done"
        return recording.stop()


def leaf_stacks(log, *options):
    """A thread that has had no sample may leave a part of a buffer to the remainder."""
    stacks = {
        frames[:-1]: n
        for frames, n in stacks_of(log, *options).items()
        if frames[-1] == "Shop.Leaf"
    }
    assert stacks.pop(("[unknown]",), 0) <= 0.01 * sum(stacks.values())
    return set(stacks)


def chain(scenario):
    return (*{**CHAINS, **MONO_CHAINS}[scenario], *own("Allocate"))


def assert_every_chain(chains, log):
    # The large records of these two may crowd out those that follow.
    large = ["Deep", "Sparse"]
    for scenarios in [[name for name in CHAINS if name not in large], large[:1], large[1:]]:
        record(chains, log, *scenarios)

        assert leaf_stacks(log) - {("[unknown]",)} == {chain(scenario) for scenario in scenarios}


def test_stacks_of_code_compiled_after_the_attach(chains, log):
    assert_every_chain(chains, log)


def test_people_see_the_names_that_the_source_has(runtime, programs, log):
    output_of(ALLOCBPF, "--exact", "-o", log, "--", *runtime.command(programs, "Sugar"))

    for made, method in (
        ("Async", "Add (async)"),
        ("Iterator", "Items (iterator)"),
        ("Lambda", "Main (lambda)"),
    ):
        text = output_of(ALLOCBPF, "report", log, "--type", f"From{made}")
        assert re.search(
            rf"100.0% +[\d,]+  Sugar.Cart.{re.escape(method)} in Sugar.cs:\d+",
            text.split("Heaviest")[1],
        )
        assert "__" not in text
    assert any("<Add>" in frame for frames in stacks_of(log) for frame in frames)
    # .NET can inline the callers by which an async method could be told.
    assert runtime.kind == "Mono" or b"ab:method form=1" in log.read_bytes()


@pytest.mark.long
def test_the_kernels_walker_gives_every_object_its_stack(runtime, programs, log):
    scenarios = [name for name in CHAINS if name not in ("Deep", "Sparse")]
    output_of(
        ALLOCBPF,
        "--exact",
        "-o",
        log,
        "--",
        *runtime.command(programs, "Stacks"),
        *scenarios,
        "Domains",
    )

    counts = stacks_of(log, "--metric", "objects")
    assert {frames[:-1]: n for frames, n in counts.items() if frames[-1] == "Shop.Leaf"} == {
        chain(scenario): 50000 * (1 + (scenario == "Generic")) for scenario in scenarios
    }
    assert {frames[-2:]: n for frames, n in counts.items() if "Guest+" in frames[-1]} == {
        (f"Shop.Guest.Make{name}", f"Shop.Guest+{name}"): 3 * 50000 for name in ("First", "Second")
    }


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["Deep", "Sparse"])
def test_the_largest_stacks_in_exact_mode(one_of_each, programs, log, scenario):
    output_of(
        ALLOCBPF, "--exact", "-o", log, "--", *one_of_each.command(programs, "Stacks"), scenario
    )

    assert stacks_of(log, "--metric", "objects")[(*chain(scenario), "Shop.Leaf")] == 50000


def test_stacks_of_optimised_code(dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_TieredCompilation", "0")
    monkeypatch.setenv("DOTNET_EnableDiagnostics", "0")
    with Workload(*dotnet.command(programs, "Stacks")) as chains:
        assert_every_chain(chains, log)


def test_stacks_of_code_compiled_before_the_attach(runtime, chains, log):
    chains.ask("Plain")
    record(chains, log, "Plain")

    found = stacks_of(log)[(*chain("Plain"), "Shop.Leaf")]
    assert found == pytest.approx(50000 * runtime.least_object_bytes, rel=0.02)


@pytest.mark.parametrize("options", [[], ["-O=-aot"]], ids=["precompiled", "jit"])
def test_stacks_through_monos_class_library(mono, programs, log, options):
    scenarios = ["OnThread"] if options else list(MONO_CHAINS)
    with Workload(mono.host, *options, programs / "Stacks.exe") as chains:
        assert not options or ".dll.so" not in Path(f"/proc/{chains.pid}/maps").read_text()
        record(chains, log, *scenarios)

    assert leaf_stacks(log, "--no-cut") == {chain(scenario) for scenario in scenarios}


@pytest.mark.parametrize("precompiled", ["1", "0"], ids=["precompiled", "jit"])
def test_stacks_through_the_class_library_equal_the_runtimes_own_trace(
    dotnet, programs, log, monkeypatch, precompiled
):
    monkeypatch.setenv("DOTNET_ReadyToRun", precompiled)
    with Workload(*dotnet.command(programs, "Stacks")) as chains:
        for scenario, method in [
            ("Library", f"{GENERIC}ArraySortHelper<T>.InternalBinarySearch"),
            ("Pooled", f"{THREADING}ThreadPoolWorkQueue.Dispatch"),
            ("OnThread", "Shop.Chains.Plain"),
            ("Async", "Shop.Chains+<Resumed>d__"),
        ]:
            record(chains, log, scenario)
            traced = chains.ask("Trace").split(";")[::-1]

            (frames,) = leaf_stacks(log, "--no-inlined", "--no-cut")
            assert any(frame.startswith(method) for frame in frames)
            assert len(frames) == len(traced), (frames, traced)
            assert all(frame.endswith(f".{name}") for frame, name in zip(frames, traced))


def test_a_stack_past_the_limit_says_that_it_is_truncated(chains, log):
    record(chains, log, "TooDeep")

    (frames,) = leaf_stacks(log) - {("[unknown]",)}
    assert frames == ("[truncated]", *own(*["Recurse"] * (len(frames) - 2), "Allocate"))
    assert len(frames) > 2000


def test_an_exception_made_after_a_fault_has_its_stack(chains, log):
    record(chains, log, "Fault")

    faults = {frames for frames in stacks_of(log) if any("Dereference" in f for f in frames)}
    assert {frames[:3] for frames in faults} == {tuple(own("Main", "Fault", "Dereference"))}


@pytest.mark.every_runtime
def test_full_type_names_and_their_sizes(runtime, chains, log):
    record(chains, log, "Types")

    report = report_of(log)
    found = {row["name"]: row["bytes"] for row in report["alloc"]["types"]}
    for name, sizes in TYPES.items():
        size = sizes[runtime.kind == ".NET"]
        assert found.get(name) == pytest.approx(10000 * size, rel=0.1), name
    assert not any("laid out" in warning for warning in report["warnings"])


def test_emitted_types_and_methods_have_their_names(chains, log):
    record(chains, log, "Emitted")

    ends = {frames[-2:] for frames in stacks_of(log)}
    assert ends >= {(f"Made.{name}.Make", f"Made.{name}") for name in ("Early", "Late")}


def test_types_that_were_unloaded_keep_their_own_names(runtime, chains, log):
    record(chains, log, "Domains")

    stacks, least = stacks_of(log), runtime.least_object_bytes
    for method, name, size in [("MakeFirst", "First", least), ("MakeSecond", "Second", 24)]:
        found = {
            frames[-2]: n for frames, n in stacks.items() if frames[-1] == f"Shop.Guest+{name}"
        }
        assert found == {f"Shop.Guest.{method}": pytest.approx(3 * 50000 * size, rel=0.1)}


def test_mono_as_a_library_is_recorded_from_its_start(mono, programs, log):
    library = mono.prefix / "lib" / "libmonosgen-2.0.so.1"
    command = (programs / "embedder", library, programs / "Stacks.exe", "Plain")
    environment = dict(os.environ, MONO_PATH=mono.prefix / "lib/mono/4.5")
    output_of(ALLOCBPF, "-o", log, "--", *command, env=environment)

    (frames,) = leaf_stacks(log)
    assert frames[0] == "_start" and frames[-5:] == ("main", *chain("Plain"))


@contextlib.contextmanager
def with_perf_map(runtime, programs):
    host, program = runtime.command(programs, "Stacks")
    options = ["--jitmap", "-O=-aot"] if runtime.kind == "Mono" else []
    environment = dict(os.environ, DOTNET_PerfMapEnabled="3", DOTNET_ReadyToRun="0")
    with Workload(host, *options, program, env=environment) as chains:
        try:
            yield chains
        finally:
            os.unlink(f"/tmp/perf-{chains.pid}.map")


def test_the_perf_map_gives_the_same_spellings_as_it_grows(runtime, programs, log, tmp_path):
    scenarios = ["Plain", "Constructor", "Generic", "Native", "Library", "OnThread", "Filler"]
    with with_perf_map(runtime, programs) as chains:
        record(chains, log, *scenarios, options=["--symbols", "perf-map"])
    with with_perf_map(runtime, programs) as chains:
        record(chains, tmp_path / "tables.mlpd", *scenarios, options=["--symbols", "runtime"])

    assert leaf_stacks(log) == leaf_stacks(tmp_path / "tables.mlpd")
    assert leaf_stacks(log) >= {chain("Plain"), chain("Generic")} and len(leaf_stacks(log)) == 6


def test_the_loop_of_the_replaced_scenario_really_is_replaced(dotnet, programs):
    with with_perf_map(dotnet, programs) as chains:
        chains.ask("Replaced")

        assert re.search(r"::Looping\(\)\[\w*OSR", Path(f"/tmp/perf-{chains.pid}.map").read_text())


def test_a_perf_map_is_found_where_dotnet_was_told_to_put_it(
    newest_dotnet, programs, log, tmp_path, monkeypatch
):
    monkeypatch.setenv("DOTNET_PerfMapEnabled", "3")
    monkeypatch.setenv("DOTNET_PerfMapJitDumpPath", str(tmp_path))
    with Workload(*newest_dotnet.command(programs, "Stacks")) as chains:
        record(chains, log, "Plain", options=["--symbols", "perf-map"])

    assert leaf_stacks(log) == {chain("Plain")}


def test_perf_map_names_really_come_from_the_map(one_of_each, programs, log):
    with with_perf_map(one_of_each, programs) as chains:
        chains.ask("Plain")
        chains.ask("Filler")
        path = Path(f"/tmp/perf-{chains.pid}.map")
        path.write_text(path.read_text().replace(":Inner", ":Other"))
        record(chains, log, "Plain", options=["--symbols", "perf-map"])

    assert leaf_stacks(log) == {tuple(own("Main", "Plain", "Other", "Allocate"))}


def test_only_the_junk_in_a_runtimes_perf_map_is_counted(one_of_each, programs, log):
    with with_perf_map(one_of_each, programs) as chains:
        with open(f"/tmp/perf-{chains.pid}.map", "r+b") as file:
            file.write(b"?")
        result = record(chains, log, "Plain", "Filler", options=["--symbols", "perf-map"])

    assert result.stderr.count("has 1 bad line, the first at byte 0,") == 1


def test_without_a_perf_map_it_says_how_to_get_one(runtime, chains, log):
    result = record(chains, log, "Plain", options=["--symbols", "perf-map"])

    assert ("--jitmap" if runtime.kind == "Mono" else "DOTNET_PerfMapEnabled") in result.stderr
    assert leaf_stacks(log) == {("[unknown]",) * 4}
