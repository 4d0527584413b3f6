"""CPU samples of managed code, against what the source of Spin.cs says."""

import json
import re
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    Recording,
    Workload,
    errors_of,
    is_whole,
    output_of,
    report_of,
    run,
    share_of,
    stacks_of,
    worst,
    write_source_to_compile,
)
from runtimes import DEBIAN_MONO


def own(*methods):
    return tuple(f"Known.Spin.{method}" for method in methods)


@pytest.fixture
def spin(runtime, programs):
    with Workload(*runtime.command(programs, "Spin")) as workload:
        yield workload


def sample(log, workload, order, hz=997):
    with Recording(log, "-p", workload.pid, "--stat", "-F", hz) as recording:
        workload.ask(order)
        recording.stop()
    return stacks_of(log)


def test_three_leaves_have_their_shares_under_their_callers(spin, log):
    spin.ask("shares 0.5")
    stacks = sample(log, spin, "shares 2.5", hz=1999)  # so that 0.03 is over four deviations

    for leaf, share in ("Sixty", 0.6), ("Thirty", 0.3), ("Ten", 0.1):
        chain = own("Main", "Obey", "Shares", f"Calls{leaf}", leaf)
        assert share_of(stacks, lambda frames: frames[:5] == chain) == pytest.approx(
            share, abs=0.03
        )
        assert all(frames[:5] == chain for frames in stacks if chain[-1] in frames)
    assert share_of(stacks, is_whole) >= 0.99

    report = report_of(log)
    cpu = report["cpu"]
    methods = {row["name"]: row for row in cpu["methods"]}
    assert "alloc" not in report and "gc" not in report and cpu["hz"] == 1999
    assert cpu["samples"] == sum(stacks.values()) == report["processes"][0]["cpu_samples"]
    assert cpu["samples"] == sum(row["self"] for row in cpu["methods"])
    assert methods["Known.Spin.Main"]["total"] > 0.95 * cpu["samples"]
    assert cpu["threads"][0]["tid"] == spin.pid
    assert "Sleeper" not in [row["name"] for row in cpu["threads"]]


def test_prologues_epilogues_and_stubs_have_their_true_callers(spin, log):
    stacks = sample(log, spin, "calls 1.5", hz=4999)

    chain = (*own("Main", "Obey", "Calls", "Dispatch"), "Known.Shape<T>.Area", *own("Tiny"))
    for frames in filter(is_whole, stacks):
        managed = tuple(frame for frame in frames if frame in chain)
        assert managed == chain[: len(managed)], frames
    assert share_of(stacks, is_whole) >= 0.995
    assert share_of(stacks, lambda frames: chain[3] in frames) > 0.5


def test_time_in_the_runtime_is_under_the_method_that_caused_it(spin, log):
    stacks = sample(log, spin, "runtime 1.5", hz=1999)

    # Up to 1% of this load is the null reference's handler, on an alternate stack.
    handler = "[truncated]", *own("Runtime"), "[signal]"
    assert share_of(stacks, lambda frames: is_whole(frames) or frames[:3] == handler) >= 0.99
    assert share_of(stacks, lambda frames: frames[:3] == own("Main", "Obey", "Runtime")) > 0.8
    assert any("vdso" in frame for frames in stacks for frame in frames)


def test_the_samples_add_up_to_the_kernels_count_of_cpu_time(programs, log):
    def ticks():
        return sum(map(int, Path(f"/proc/{spin.pid}/stat").read_text().split()[13:15]))

    with Workload(*DEBIAN_MONO.command(programs, "Spin")) as spin:
        with Recording(log, "-p", spin.pid, "--cpu") as recording:
            before = ticks()
            spin.ask("shares 3")
            recording.stop()
        used_s = (ticks() - before) / 100

    assert report_of(log)["cpu"]["samples"] == pytest.approx(99 * used_s, rel=0.1)


def test_mprof_report_gives_the_same_exclusive_counts(programs, log):
    output_of(
        ALLOCBPF, "-o", log, "-F", 499, "--", *DEBIAN_MONO.command(programs, "Spin"), "shares", 1
    )

    listing = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=sample", "--verbose", log)
    hits = {name: int(n) for n, name in re.findall(r"^\s*(\d+)d?\s+[\d.]+ (\S.*)$", listing, re.M)}
    assert hits == {
        row["name"]: row["self"] for row in report_of(log)["cpu"]["methods"] if row["self"]
    }
    assert hits["Known.Spin.Sixty"] > 100


@pytest.mark.long_on("Mono")
def test_it_combines_with_allocations(one_of_each, programs, log):
    command = (*one_of_each.command(programs, "Load"), "cycle", 2, 1000)
    printed = output_of(ALLOCBPF, "-o", log, "--alloc", "--stat", "--", *command)

    report = report_of(log)
    assert worst(errors_of(report, json.loads(printed.splitlines()[0]))) < 0.1
    assert [process["name"][:4] for process in report["processes"]] == ["Load"]
    assert report["cpu"]["methods"][0]["name"] == "Known.Worker.Think"
    assert sum(stacks_of(log).values()) == report["alloc"]["bytes"]
    assert sum(stacks_of(log, "--metric", "cpu").values()) == report["cpu"]["samples"]
    assert printed.endswith(output_of(ALLOCBPF, "report", log))
    assert "CPU by thread" in printed and "Types (estimated)" in printed


@pytest.mark.long_on("Mono")
def test_a_launch_covers_every_descendant_or_those_of_a_name(one_of_each, programs, log):
    spin = " ".join(map(str, one_of_each.command(programs, "Spin")))
    script = f"({programs}/native hot 0.5 &); {spin} shares 0.8"
    with Workload(programs / "native", "hot", 10) as stranger:
        output_of(ALLOCBPF, "-o", log, "--stat", "--", "sh", "-c", script)
        everyone = report_of(log)["processes"]
        output_of(ALLOCBPF, "-o", log, "--stat", "-n", "spin", "--", "sh", "-c", script)
        nobody = run(ALLOCBPF, "-o", "none.mlpd", "--stat", "-n", "other", "--", "sh", "-c", script)

    assert {process["name"][:4] for process in everyone} >= {"nati", "Spin"}
    assert stranger.pid not in [process["pid"] for process in everyone]
    assert [process["name"][:4] for process in report_of(log)["processes"]] == ["Spin"]
    assert nobody.returncode == 1 and "no process named other" in nobody.stderr


def test_a_metric_that_was_not_recorded_is_refused(native, log):
    output_of(ALLOCBPF, "-o", log, "--stat", "-p", native.pid, "-d", "10ms")
    result = run(ALLOCBPF, "report", log, "-f", "folded", "--metric", "bytes")

    assert (result.returncode, result.stdout) == (1, "") and "holds no allocations" in result.stderr


@pytest.mark.long
def test_real_compilers_have_whole_stacks(one_of_each, log):
    write_source_to_compile(Path("big.cs"), classes=300)
    compiler = [one_of_each.tool("mcs")] if one_of_each.kind == "Mono" else one_of_each.csc()
    output_of(ALLOCBPF, "-o", log, "--stat", "-F", 499, "--", *compiler, "-t:library", "big.cs")

    assert share_of(stacks_of(log), is_whole) >= 0.98
