"""--gc, --jit and --exceptions, on Costs.cs."""

import collections
import re
import time
from datetime import datetime

import pytest
from harness import ALLOCBPF, Recording, Workload, is_whole, output_of, report_of, stacks_of
from runtimes import DEBIAN_MONO, case

REFUSED, FORMAT, NULL = "Costs.Refused", "System.FormatException", "System.NullReferenceException"


def caller_of(row):
    return next(name for name in row["stack"] if not name.startswith("System."))


def record(costs, log, options, *scenarios):
    with Recording(log, "-p", costs.pid, *options.split()) as recording:
        answers = [int(costs.ask(scenario)) for scenario in scenarios]
        recording.stop()
    return report_of(log), answers


@pytest.mark.every_runtime
def test_collections_have_their_generations_and_causes(runtime, costs, log):
    is_mono, before = runtime.kind == "Mono", time.time()
    scenarios = "ForceYoung", "ForceFull", "Litter"
    report, (_, heap_bytes, natural) = record(costs, log, "--gc", *scenarios)
    full = report["gc"][1]

    forced, full_up = (
        ("user request", "Nursery full") if is_mono else ("induced", "small allocation")
    )
    assert [(row["generation"], row["reason"], caller_of(row)) for row in report["gc"]] == [
        (0, forced, "Costs.Program.ForceYoung"),
        (1 if is_mono else 2, forced, "Costs.Program.ForceFull"),
        *[(0, full_up, "Costs.Program.Litter")] * natural,
    ]
    assert full["heap_bytes"] > heap_bytes if is_mono else full["heap_bytes"] == heap_bytes
    for row in report["gc"]:
        assert (row["kind"], row["pauses_ns"]) == ("blocking", [row["pause_ns"]])
        assert before - 0.01 < datetime.fromisoformat(row["time"]).timestamp() < time.time()
    assert report["pause_summary"]["total_ns"] == sum(row["pause_ns"] for row in report["pauses"])
    assert "alloc" not in report and report["warnings"] == []
    assert "in Costs.Program.ForceFull" in output_of(ALLOCBPF, "report", log)


def test_a_server_collection_names_the_thread_that_asked(dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_gcServer", "1")
    with Workload(*dotnet.command(programs, "Costs")) as costs:
        report, _ = record(costs, log, "--gc", "ForceFull", "Litter")

    callers = [caller_of(row) for row in report["gc"]]
    assert callers[0] == "Costs.Program.ForceFull" and set(callers[1:]) == {"Costs.Program.Litter"}


@pytest.mark.parametrize("options", ["--gc --overhead 100", "--gc --exact"])
def test_large_objects(runtime, costs, log, options):
    report, (count,) = record(costs, log, options, "Large")

    (row,) = [row for row in report["large"] if row["type"] == "System.Int64[]"]
    assert (row["count"], row["bytes"]) == (count, count * (runtime.array_bytes + 20000 * 8))
    assert row["stack"][:2] == ["Costs.Program.Tabulate", "Costs.Program.Large"]


@pytest.mark.every_runtime
def test_throws_equal_the_programs_count(costs, log):
    report, answers = record(costs, log, "--exceptions", "Throw", "Rethrow")

    types = {row["type"]: row["count"] + row["rethrown"] for row in report["exceptions"]}
    types.pop("System.Globalization.CultureNotFoundException", None)  # Mono's, as it parses
    assert types == {REFUSED: 700 + 200, FORMAT: 200, NULL: 100}
    assert sum(types.values()) == sum(answers)
    # In a storm of them, a stack can be left out.
    sites = {(row["type"], row["stack"][0]) for row in report["throws"] if row["type"] != FORMAT}
    assert sites >= {(REFUSED, "Costs.Program.Refuse"), (NULL, "Costs.Program.Fail")}

    total = sum(row["count"] for row in report["exceptions"])
    assert sum(stacks_of(log).values()) == total
    total += sum(stacks_of(log, "--metric", "rethrows").values())
    assert re.search(rf"Throws: {total}\b", output_of(DEBIAN_MONO.tool("mprof-report"), log))


def test_a_stopped_allocbpf_still_counts_every_throw(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Costs")) as costs:
        with Recording(log, "-p", costs.pid, "--exceptions") as recording:
            with recording.suspended():
                thrown = sum(int(costs.ask("Rethrow")) for _ in range(20))
            recording.stop()

    (row,) = report_of(log)["exceptions"]
    assert (row["type"], row["count"] + row["rethrown"]) == (REFUSED, thrown)


@pytest.mark.every_runtime
def test_compilations(runtime, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_TieredCompilation", "0")  # so that none comes in the background
    with Workload(*runtime.command(programs, "Costs")) as costs:
        costs.ask("Compiled")
        report, (before, *_, after) = record(costs, log, "--jit", "Compiled", "Rethrow", "Compiled")

    rows = {row["name"]: row for row in report["jit"]}
    for name in "Rethrow", "PassOn", "Refuse":
        assert rows[f"Costs.Program.{name}"]["count"] == 1
    assert "Costs.Program.Main" not in rows and "[unknown]" not in rows
    assert all(0 < row["ns"] < report["duration_ns"] for row in rows.values())
    if runtime.kind == ".NET":
        assert sum(row["count"] for row in rows.values()) == after - before


@pytest.mark.parametrize("options", ["--exact --jit", "--alloc --overhead 100 --jit"])
def test_dynamic_methods_that_take_each_others_place_keep_their_names(costs, log, options):
    report, (count,) = record(costs, log, options, "Emit")

    emitted = collections.Counter()
    for frames, objects in stacks_of(log, "--metric", "objects").items():
        if frames[-3:-2] == ("Costs.Program.RunEmitted",) and frames[-1].startswith("System.Int"):
            emitted[frames[-2:]] += objects
    names = [f"DynamicMethod.Emitted{n}" for n in range(count)]
    assert emitted == {
        (name, f"System.Int{32 if n % 2 else 16}[]"): 1 for n, name in enumerate(names)
    }
    assert {row["name"] for row in report["jit"]} >= set(names)


@pytest.mark.long
def test_unloaded_code_and_types_keep_their_names_in_every_mode(chains, log):
    with Recording(log, "-p", chains.pid, "--exact", "--lifetime", "--jit") as recording:
        chains.ask("Domains")
        recording.stop()
    report = report_of(log)

    compiled = {row["name"]: row["count"] for row in report["jit"]}
    lives = {row["name"]: row for row in report["lifetime"]}
    for name in "First", "Second":
        row = lives[f"Shop.Guest+{name}"]
        assert row["freed_count"] + row["live_count"] + row["unjudged_count"] == 3 * 50000
        assert compiled[f"Shop.Guest.Make{name}"] >= 3
    assert report["warnings"] == []


def assert_every_fault_has_its_stack(runtime, programs, log):
    command = case(runtime, programs, "Faults")
    caught = output_of(ALLOCBPF, "--exact", "--exceptions", "-o", log, "--", *command)
    faults = [line.split() for line in caught.splitlines()[:20]]
    wanted = {("Faults.Main", "Faults.Call", f"Faults.{name}", kind): 100 for name, kind in faults}

    for metric in "throws", "objects":
        stacks = stacks_of(log, "--metric", metric)
        assert {frames: stacks.get(frames) for frames in wanted} == wanted
        assert [frames for frames in stacks if not is_whole(frames)] == []


def test_exceptions_from_the_cpu_and_the_runtimes_helpers(runtime, programs, log):
    assert_every_fault_has_its_stack(runtime, programs, log)


def test_faults_in_optimised_code(dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_TieredCompilation", "0")
    assert_every_fault_has_its_stack(dotnet, programs, log)


@pytest.mark.parametrize("suspend", ["preemptive", "hybrid"])
def test_an_abort_has_the_stack_that_it_interrupted(mono, programs, log, monkeypatch, suspend):
    monkeypatch.setenv("MONO_THREADS_SUSPEND", suspend)
    output_of(ALLOCBPF, "--exceptions", "-o", log, "--", *case(mono, programs, "Aborted"))

    ((frames, count),) = stacks_of(log, "--type", "ThreadAbortException").items()
    assert frames[0] == "System.Threading.ThreadHelper.ThreadStart"
    assert (frames[-3:-1], count) == (("Aborted.Work", "Aborted.Spin"), 10)
