"""Stacks and names against what the source of Stacks.cs says."""

import contextlib
import os
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    DEBIAN_MONO,
    Recording,
    Workload,
    output_of,
    report_of,
    run,
    share_whole_and_named,
    stacks_of,
    write_source_to_compile,
)

LEAF_BYTES = 50000 * 16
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

TYPES = {
    f"{GENERIC}List<System.String>": 40,
    f"{GENERIC}Dictionary<System.String,{GENERIC}List<System.Int32[]>>": 80,
    f"{GENERIC}KeyValuePair<Shop.Point,System.Int64>[]": 32 + 3 * 16,
    "Shop.Box<System.Byte>+Lid<Shop.Cart+Line>": 16,
    "Shop.Box<System.Double[,]>+Label": 16,
    "System.Int32[,]": 32 + 24 + 2 * 8,
    "System.Int16[,,]": 32 + 8 + 3 * 8,
    "System.String[][]": 32 + 2 * 8,
    "System.Nullable<System.Int32>[]": 32 + 2 * 8,
    "Shop.Point": 24,
    "Shop.Größe名前": 16,
}


def record(chains, log, *scenarios, options=()):
    with Recording(log, "-p", chains.pid, "--overhead", 100, *options) as recording:
        for scenario in scenarios:
            assert chains.ask(scenario) == "done"
        return recording.stop()


def leaf_stacks(log):
    return {frames[:-1] for frames in stacks_of(log) if frames[-1] == "Shop.Leaf"}


def chain(scenario):
    return (*CHAINS[scenario], *own("Allocate"))


def test_stacks_of_code_compiled_after_the_attach(chains, log):
    # The deep one comes last: its large records may crowd out those that follow.
    record(chains, log, *sorted(CHAINS, key=lambda scenario: scenario == "Deep"))

    assert leaf_stacks(log) == {chain(scenario) for scenario in CHAINS}


def test_stacks_of_code_compiled_before_the_attach(chains, log):
    chains.ask("Plain")
    record(chains, log, "Plain")

    assert stacks_of(log)[(*chain("Plain"), "Shop.Leaf")] == pytest.approx(LEAF_BYTES, rel=0.02)


def test_the_class_library_has_the_same_names_compiled_either_way(mono, programs, log):
    with Workload(mono.tool("mono"), "-O=-aot", programs / "Stacks.exe") as chains:
        assert ".dll.so" not in Path(f"/proc/{chains.pid}/maps").read_text()
        record(chains, log, "OnThread")

    assert leaf_stacks(log) == {chain("OnThread")}


def test_a_stack_past_the_limit_says_that_it_is_truncated(chains, log):
    record(chains, log, "TooDeep")

    (frames,) = leaf_stacks(log) - {("[unknown]",)}
    assert frames == ("[truncated]", *own(*["Recurse"] * (len(frames) - 2), "Allocate"))
    assert len(frames) > 2000


def test_an_exception_made_after_a_fault_has_its_stack(chains, log):
    record(chains, log, "Fault")

    faults = {frames for frames in stacks_of(log) if any("Dereference" in f for f in frames)}
    assert {frames[:3] for frames in faults} == {tuple(own("Main", "Fault", "Dereference"))}


def test_full_type_names_and_their_sizes(chains, log):
    record(chains, log, "Types")

    report = report_of(log)
    found = {row["name"]: row["bytes"] for row in report["alloc"]["types"]}
    for name, size in TYPES.items():
        assert found.get(name) == pytest.approx(5000 * size, rel=0.1), name
    assert not any("laid out" in warning for warning in report["warnings"])


def test_types_of_unloaded_domains_keep_their_own_names(chains, log):
    record(chains, log, "Domains")

    stacks = stacks_of(log)
    for method, name, size in [("MakeFirst", "First", 16), ("MakeSecond", "Second", 24)]:
        found = {
            frames[-2]: n for frames, n in stacks.items() if frames[-1] == f"Shop.Guest+{name}"
        }
        assert found == {f"Shop.Guest.{method}": pytest.approx(3 * 50000 * size, rel=0.1)}


def test_mono_as_a_library_is_recorded_from_its_start(mono, programs, log):
    library = mono.prefix / "lib" / "libmonosgen-2.0.so.1"
    command = (programs / "embedder", library, programs / "Stacks.exe", "Plain")
    output_of(
        ALLOCBPF,
        "-o",
        log,
        "--",
        *command,
        env=dict(os.environ, MONO_PATH=mono.prefix / "lib/mono/4.5"),
    )

    (frames,) = leaf_stacks(log)
    assert frames[0] == "_start" and frames[-5:] == ("main", *chain("Plain"))


@contextlib.contextmanager
def with_perf_map(mono, programs):
    with Workload(mono.tool("mono"), "--jitmap", "-O=-aot", programs / "Stacks.exe") as chains:
        try:
            yield chains
        finally:
            os.unlink(f"/tmp/perf-{chains.pid}.map")


def test_the_perf_map_gives_the_same_spellings_as_it_grows(mono, programs, log, tmp_path):
    scenarios = ["Plain", "Constructor", "Generic", "Native", "Library", "OnThread", "Filler"]
    with with_perf_map(mono, programs) as chains:
        record(chains, log, *scenarios, options=["--symbols", "perf-map"])
    with with_perf_map(mono, programs) as chains:
        record(chains, tmp_path / "tables.mlpd", *scenarios, options=["--symbols", "runtime"])

    assert leaf_stacks(log) == leaf_stacks(tmp_path / "tables.mlpd")
    assert leaf_stacks(log) >= {chain("Plain"), chain("Generic"), chain("OnThread")}


def test_perf_map_names_really_come_from_the_map(programs, log):
    with with_perf_map(DEBIAN_MONO, programs) as chains:
        chains.ask("Plain")
        chains.ask("Filler")
        path = Path(f"/tmp/perf-{chains.pid}.map")
        path.write_text(path.read_text().replace("Chains:Inner", "Chains:Other"))
        record(chains, log, "Plain", options=["--symbols", "perf-map"])

    assert leaf_stacks(log) == {tuple(own("Main", "Plain", "Other", "Allocate"))}


def test_without_a_perf_map_it_says_how_to_get_one(chains, log):
    result = record(chains, log, "Plain", options=["--symbols", "perf-map"])

    assert "--jitmap" in result.stderr
    assert leaf_stacks(log) == {("[unknown]",) * 4}


@pytest.mark.parametrize("overhead", [2, 100])
def test_mcs_is_named_and_its_output_unchanged(mono, log, overhead):
    write_source_to_compile(Path("big.cs"), classes=400)
    for directory in "plain", "recorded":
        Path(directory).mkdir()
    compile_to = (mono.tool("mcs"), "-t:library", "big.cs", "-out:{}/big.dll")
    plain = run(*compile_to[:-1], compile_to[-1].format("plain"))
    recorded = run(
        *(ALLOCBPF, "-o", log, "--overhead", overhead, "--"),
        *(*compile_to[:-1], compile_to[-1].format("recorded")),
    )

    assert (plain.returncode, recorded.returncode) == (0, 0), recorded.stderr
    assert recorded.stdout.startswith(plain.stdout + "Process      mcs.exe")
    assert Path("plain/big.dll").read_bytes() == Path("recorded/big.dll").read_bytes()
    stacks = stacks_of(log)
    assert sum(stacks.values()) > 50e6
    assert share_whole_and_named(stacks) >= 0.99
    roots = sum(n for frames, n in stacks.items() if frames[0] == "Mono.CSharp.Driver.Main")
    assert roots / sum(stacks.values()) >= 0.99
