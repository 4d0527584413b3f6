"""Every allocation, against the runtimes' own counts."""

import collections
import gzip
import json
import re
import time
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    TIMEOUT_S,
    WORKLOADS,
    Recording,
    Workload,
    counts_of,
    output_of,
    peak_mb,
    report_of,
    run,
    share_whole_and_named,
    stacks_of,
    wait_until,
    write_source_to_compile,
)
from runtimes import DEBIAN_MONO, POWERSHELL, publish

ROUNDS = 2000  # as in Kinds.cs
MEASURED = "Known.Kinds.Measured"


def measure_every_kind(kinds, names, threads=("old", "new")):
    """The runtime's own count of bytes on each thread."""
    return {on: sum(int(kinds.ask(f"{on} {name}")) for name in names.split()) for on in threads}


def measured_bytes(log):
    found = collections.Counter()
    for frames, size in stacks_of(log).items():
        if MEASURED in frames:
            found["old" if frames[0] == "Known.Kinds.Main" else "new"] += size
    return found


def assert_known_counts(runtime, log, runs):
    report = report_of(log)
    types = {row["name"]: (row["count"], row["bytes"]) for row in report["alloc"]["types"]}
    count, base = runs * ROUNDS, runtime.array_bytes
    assert types["Known.Plain"] == types["Known.Point"] == (count, count * 32)
    assert types["Known.Finalizable"] == (count, count * runtime.least_object_bytes)
    assert types["Known.Plain[]"] == (count, runs * sum(base + i % 70 * 8 for i in range(ROUNDS)))
    assert types[f"System.Byte[{',' * 31}]"][0] == runs * (ROUNDS // 32)
    assert report["alloc"]["exact"] and (report["lost"], report["warnings"]) == (0, [])


def record_kinds(log, command, how):
    """Gives the runtime's own count."""
    if how == "launched":
        with Recording(log, "--exact", "--", *command) as recording:
            counted = measure_every_kind(recording, recording.hear())
            assert recording.finish().returncode == 0
        return counted
    with Workload(*command) as kinds, Recording(log, "--exact", "-p", kinds.pid) as recording:
        counted = measure_every_kind(kinds, kinds.greeting)
        recording.stop()
    return counted


DOTNET_SETTINGS = {
    "tiered": {},
    "optimised-server": {"TieredCompilation": 0, "ReadyToRun": 0, "gcServer": 1},
    "precompiled-library": {"TC_CallCounting": 0, "GCName": "libclrgc.so"},
}


@pytest.mark.parametrize(
    "name, how",
    [
        pytest.param("tiered", "attached", marks=pytest.mark.every_runtime),
        ("tiered", "launched"),
        ("optimised-server", "launched"),
        ("precompiled-library", "attached"),
    ],
)
def test_bytes_equal_dotnets_own(dotnet, programs, log, monkeypatch, name, how):
    # A collection in the background adds to the runtime's count what it never handed out.
    for setting, value in dict(DOTNET_SETTINGS[name], gcConcurrent=0).items():
        monkeypatch.setenv(f"DOTNET_{setting}", str(value))
    counted = record_kinds(log, dotnet.command(programs, "Kinds"), how)

    assert measured_bytes(log) == counted
    assert_known_counts(dotnet, log, 2)


@pytest.mark.long
def test_bytes_equal_dotnets_own_in_a_single_file(dotnet, programs, log, tmp_path, monkeypatch):
    monkeypatch.setenv("DOTNET_gcConcurrent", "0")
    program = publish(dotnet, programs, "Kinds", "single-file", tmp_path)

    assert record_kinds(log, [program], "launched") == measured_bytes(log)


def monos_total(log):
    """Objects, and the bytes of all but strings: Mono's profiler measures a literal while it is
    still empty."""
    summary = output_of(DEBIAN_MONO.tool("mprof-report"), "--reports=alloc", log)
    size, count = re.search(r"allocated: (\d+) bytes in (\d+) objects", summary).groups()
    strings = re.search(r"(\d+) +\d+ +\d+ System.String\n", summary)
    return int(count), int(size) - int(strings[1])


def test_a_launch_equals_monos_log_profiler_in_the_same_process(mono, programs, log, monkeypatch):
    monkeypatch.setenv("MONO_GC_DEBUG", "clear-at-tlab-creation")  # the user's own must stay
    monkeypatch.setenv("LD_LIBRARY_PATH", str(mono.prefix / "lib"))
    host, program = mono.command(programs, "Kinds")
    record_kinds(log, [host, "--profile=log:alloc,output=monos.mlpd", program], "launched")

    alloc = report_of(log)["alloc"]
    (strings,) = [row["bytes"] for row in alloc["types"] if row["name"] == "System.String"]
    assert (
        (alloc["count"], alloc["bytes"] - strings) == monos_total("monos.mlpd") == monos_total(log)
    )
    assert_known_counts(mono, log, 2)


@pytest.mark.every_runtime
def test_bytes_equal_an_attached_monos_own(mono, programs, log):
    with Workload(*mono.command(programs, "Kinds")) as kinds:
        # Its count leaves out what compiling makes, which is pinned.
        measure_every_kind(kinds, kinds.greeting)
        with Recording(log, "--exact", "-p", kinds.pid) as recording:
            counted = measure_every_kind(kinds, kinds.greeting)
            recording.stop()

    assert measured_bytes(log) == counted


@pytest.mark.long
def test_an_attached_mono_equals_a_launched_one(mono, programs, log, tmp_path):
    record_kinds(log, mono.command(programs, "Kinds"), "attached")
    record_kinds(tmp_path / "launched.mlpd", mono.command(programs, "Kinds"), "launched")

    def measured(log, metric):
        return {f: n for f, n in stacks_of(log, "--metric", metric).items() if MEASURED in f}

    for metric in "bytes", "objects":
        assert measured(log, metric) == measured(tmp_path / "launched.mlpd", metric)
    assert_known_counts(mono, log, 2)


def test_an_attached_mono_with_no_watchpoint_left_advises_a_launch(mono_load, programs, log):
    with Workload(programs / "watchpoints", mono_load.pid) as debugger:
        result = run(ALLOCBPF, "--exact", "-p", mono_load.pid, "-o", log)

    assert debugger.greeting == "4" and result.returncode == 1
    assert "watchpoint" in result.stderr and "allocbpf --exact -- COMMAND" in result.stderr


def test_an_attached_monos_short_lived_threads_are_all_watched(mono_load, log):
    with Recording(log, "--exact", "-p", mono_load.pid) as recording:
        answer = json.loads(mono_load.ask("churn 1"))
        recording.stop()

    report = report_of(log)
    counts = counts_of(report)
    assert counts["Known.Small"] == answer["MakeSmall"] > 0 and report["warnings"] == []


@pytest.mark.parametrize("objects", [300_000, pytest.param(20_000_000, marks=pytest.mark.long)])
def test_a_flood_loses_no_count_and_takes_no_more_memory(one_of_each, programs, tmp_path, objects):
    log = tmp_path / "flood.mlpd.gz"
    with Recording(log, "--exact", "--", *one_of_each.command(programs, "Kinds")) as recording:
        recording.hear()
        peaks = []
        for part in objects // 4, objects * 3 // 4:
            recording.ask(f"flood {part}")
            peaks.append(peak_mb(recording.pid))
        assert recording.finish().returncode == 0

    flood = ("Known.Kinds.Main", *["Known.Kinds.Flood"] * 11, "Known.Plain")
    counts = stacks_of(log, "--metric", "objects")
    assert sum(n for frames, n in counts.items() if frames[-1] == "Known.Plain") == objects
    assert counts[flood] == objects
    assert log.stat().st_size < 4 * objects
    assert objects < 1e6 or peaks[1] < peaks[0] + 5, "a short run has not touched all of the ring"


def test_attaching_in_the_middle_of_a_flood_loses_nothing(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Kinds")) as kinds:
        kinds.tell(f"flood {10**12}")
        output_of(ALLOCBPF, "--exact", "-p", kinds.pid, "-d", "300ms", "-o", log)

    report = report_of(log)
    assert (report["lost"], report["warnings"]) == (0, []) and report["alloc"]["count"] > 1000
    assert report["alloc"]["types"][0]["bytes"] == 32 * report["alloc"]["types"][0]["count"]


def test_a_stopped_allocbpf_loses_no_count_but_cannot_pass(one_of_each, programs, log):
    def plain_objects():
        return counts_of(report_of(log)).get("Known.Plain", 0)

    command = one_of_each.command(programs, "Kinds")
    with Recording(log, "--max-alloc-bytes", "1G", "--", *command) as recording:
        recording.hear()
        recording.ask("main Objects")
        wait_until(lambda: plain_objects() == ROUNDS, "the type's name")
        status = Path(f"/proc/{report_of(log)['processes'][0]['pid']}/status")
        # The runtime also shuts down meanwhile, which ends its types before the sums are read.
        with recording.suspended():
            recording.ask("flood 100000")
            recording.stdin.close()
            wait_until(lambda: "zombie" in status.read_text(), "the target's exit")
        assert recording.process.wait(TIMEOUT_S) == 1
        assert f"{report_of(log)['lost']} events were lost" in recording.stderr.read()

    assert plain_objects() == ROUNDS + 100000


@pytest.mark.long
@pytest.mark.parametrize("delay", [0.05, 0.2])
def test_killing_it_leaves_an_attached_target_as_it_was(one_of_each, programs, log, delay):
    with Workload(*one_of_each.command(programs, "Load")) as load:
        with Recording(log, "--exact", "-p", load.pid) as recording:
            load.tell("cycle 20r")
            time.sleep(delay)
            recording.process.kill()

        assert (
            json.loads(load.hear())["MakeSmall"] == json.loads(load.ask("cycle 20r"))["MakeSmall"]
        )


def test_a_compressed_log_is_read_while_it_grows_and_by_others(programs, tmp_path):
    log = tmp_path / "Growing.MLPD.GZ"

    def plain_objects():
        return stacks_of(log, "--metric", "objects").get(flood, 0)

    flood = ("Known.Kinds.Main", *["Known.Kinds.Flood"] * 11, "Known.Plain")
    with Recording(log, "--exact", "--", *DEBIAN_MONO.command(programs, "Kinds")) as recording:
        assert not report_of(log)["complete"]
        recording.hear()
        recording.ask("flood 5000")
        wait_until(lambda: plain_objects() == 5000, "a flush")
        assert monos_total(log)[0] > 5000
        printed = recording.finish().stdout

    Path("plain.mlpd").write_bytes(gzip.decompress(log.read_bytes()))
    assert report_of(log)["complete"] and report_of(log) == report_of("plain.mlpd")
    with open(log) as pipe:
        assert output_of(ALLOCBPF, "report", "-", stdin=pipe) == printed


def assert_walker_agrees(log, monkeypatch, *command, least_share_known):
    monkeypatch.setenv("ALLOCBPF_CHECK_WALKER", "1")
    output_of(ALLOCBPF, "--exact", "-o", log, "--", *command, timeout=600)

    report = report_of(log)
    comparison, no_symbols = report["warnings"]
    assert no_symbols.startswith("no lines for ")
    known, total, wrong = map(int, re.findall(r"(\d+) (?:of|stacks|were)", comparison))
    assert (wrong, total) == (0, report["alloc"]["count"]) and known > least_share_known * total
    assert share_whole_and_named(stacks_of(log)) > 0.99


@pytest.mark.long
def test_the_kernels_walker_agrees_with_the_unwinder_on_mcs(log, monkeypatch):
    write_source_to_compile(Path("big.cs"), classes=25)
    command = (DEBIAN_MONO.tool("mcs"), "-t:library", "big.cs")
    assert_walker_agrees(log, monkeypatch, *command, least_share_known=0.5)


@pytest.mark.long
def test_the_kernels_walker_agrees_with_the_unwinder_on_roslyn(dotnet, programs, log, monkeypatch):
    write_source_to_compile(Path("big.cs"), classes=60)
    monkeypatch.setenv("DOTNET_gcConcurrent", "0")
    monkeypatch.setenv("DOTNET_STARTUP_HOOKS", str(programs / "dotnet" / "Counted.dll"))
    monkeypatch.setenv("COUNTED", "counted")
    command = (*dotnet.csc(), "-t:library", "big.cs")
    assert_walker_agrees(log, monkeypatch, *command, least_share_known=0.5)

    # The program still allocates a little after it has read its count.
    assert 0 <= report_of(log)["alloc"]["bytes"] - int(Path("counted").read_text()) < 50000


@pytest.mark.long
def test_the_kernels_walker_agrees_with_the_unwinder_on_powershell(
    newest_dotnet, log, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    command = (POWERSHELL, "-NoProfile", "-NonInteractive", WORKLOADS / "dotnet" / "report.ps1")
    assert_walker_agrees(log, monkeypatch, *command, least_share_known=0.5)
