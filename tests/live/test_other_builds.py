"""Mono inside other programs, and builds of a runtime that get only CPU samples."""

import json
import os
import shutil

import pytest
from harness import (
    ALLOCBPF,
    DOWNLOADS,
    WORKLOADS,
    Recording,
    Workload,
    assert_refused,
    counts_of,
    errors_of,
    is_whole,
    output_of,
    record_load,
    report_of,
    run,
    share_of,
    stacks_of,
    worst,
)
from runtimes import write_runtime_config


@pytest.mark.parametrize("library", ["-lmonosgen-2.0", "-l:libmonosgen-2.0.a"])
@pytest.mark.long
def test_a_program_that_embeds_mono_works_like_any_other(programs, log, library):
    output_of("gcc", "-O2", "-o", "host", WORKLOADS / "host.c", library, "-lm", "-lz")
    with Workload("./host", programs / "Load.exe") as load:
        assert worst(errors_of(*record_load(log, load, "cycle 5 100"))) < 0.1
        exact, _ = record_load(log, load, "plain 3r", "--exact", "--lifetime", "--gc", "--stat")
    output_of(
        ALLOCBPF, "-o", log, "--calls", "Nap", "--", "./host", programs / "Calls.exe", "Sleep"
    )

    assert counts_of(exact)["Known.Small"] == 3000
    assert "agent" in report_of(log)["warnings"][0], "it does not read MONO_ENV_OPTIONS"


def sample(log, workload, order):
    with Recording(log, "-F", 499, "-p", workload.pid) as recording:
        workload.ask(order)
        return recording.stop().stderr, stacks_of(log)


def test_an_unknown_version_gets_cpu_samples_with_names_from_its_perf_map(programs, log, tmp_path):
    framework = next(DOWNLOADS.glob("dotnet-7/lib/dotnet/shared/*/7.*"), None)
    if not framework:
        pytest.skip(".NET 7 is from conda-forge: install micromamba or conda")
    program = shutil.copy(programs / "Spin.exe", tmp_path / "Spin.dll")
    write_runtime_config(program, framework={"name": framework.parent.name, "version": "7.0.0"})
    environment = dict(os.environ, DOTNET_PerfMapEnabled="1")
    with Workload(framework.parents[2] / "dotnet", program, env=environment) as spin:
        refusal = run(ALLOCBPF, "-p", spin.pid)
        said, stacks = sample(log, spin, "shares 1")
    for kind in "perf", "perfinfo":
        os.unlink(f"/tmp/{kind}-{spin.pid}.map")

    assert_refused(refusal, ".NET 7.0.20, failed a check: its version", "--stat")
    assert "perf map, since its runtime, .NET 7.0.20" in said
    assert share_of(stacks, lambda frames: "Sixty" in frames[-1]) == pytest.approx(0.6, abs=0.15)


def test_native_aot_gets_cpu_samples_and_is_told_what_is_missing(programs, log):
    """Its compiler comes only from NuGet, so this is C with the section that marks its output."""
    output_of("objcopy", "--rename-section", ".text=__managedcode", programs / "native", "aot")
    with Workload("./aot") as aot:
        refusal = run(ALLOCBPF, "-p", aot.pid)
        said, stacks = sample(log, aot, "hot 0.3")

    assert_refused(refusal, ".NET NativeAOT", "--stat")
    assert "aot.dbg" in said
    assert share_of(stacks, lambda frames: is_whole(frames) and "main" in frames) > 0.9


def test_a_program_on_musl_gets_cpu_samples_and_is_told_what_is_missing(log, tmp_path):
    (tmp_path / "spin.c").write_text('int main(void) { for (puts("ready"), fflush(0);;); }')
    output_of("musl-gcc", "-include", "stdio.h", "-o", "spin", "spin.c")
    with Workload("./spin") as spin:
        checks = json.loads(run(ALLOCBPF, "doctor", "-p", spin.pid, "-f", "json").stdout)["checks"]
        output_of(ALLOCBPF, "-F", 499, "-p", spin.pid, "-d", "0.2", "-o", log)

    assert any("musl has no unwind data" in check["detail"] for check in checks)
    assert share_of(stacks_of(log), lambda frames: "main" in frames) > 0.9
