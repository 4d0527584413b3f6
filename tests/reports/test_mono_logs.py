"""Logs that Mono's own profiler writes."""

import collections
import gzip
import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import ALLOCBPF, ROOT, WORKLOADS, output_of, report_of, run, stacks_of
from page import Page
from runtimes import DEBIAN_MONO, MONOS, title

KNOWN = ROOT / "tests" / "logs" / "mono"
EVERYTHING = "alloc,gc,sample=500,exception,monitor,counter,jit,gchandle,finalization,heapshot"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory, mcs = tmp_path_factory.mktemp("programs"), DEBIAN_MONO.tool("mcs")
    output_of(mcs, f"-out:{directory}/Load.exe", WORKLOADS / "Load.cs")
    output_of(mcs, "-optimize+", f"-out:{directory}/Costs.exe", WORKLOADS / "Costs.cs")
    output_of(mcs, f"-out:{directory}/Sugar.exe", WORKLOADS / "Sugar.cs")
    output_of(
        mcs,
        "-r:Mono.Profiler.Log",
        f"-out:{directory}/PerType.exe",
        Path(__file__).with_name("PerType.cs"),
    )
    return directory


@pytest.fixture(params=[MONOS[0], pytest.param(MONOS[1], marks=pytest.mark.long)], ids=title)
def mono(request):
    if not request.param.host.exists():
        pytest.skip("Mono 6.12 is from conda-forge: install micromamba or conda")
    return request.param


def profile(mono, options, *command, log="mono.mlpd"):
    return output_of(mono.host, f"--profile=log:nodefaults,{options},output={log}", *command)


def test_figures_equal_those_of_monos_tools(mono, programs):
    answer = json.loads(profile(mono, EVERYTHING, programs / "Load.exe", "cycle", "20r"))
    report = report_of("mono.mlpd")
    summary = output_of(mono.tool("mprof-report"), "mono.mlpd")
    by_library = output_of(DEBIAN_MONO.host, programs / "PerType.exe", "mono.mlpd").splitlines()

    assert report["complete"] and report["alloc"]["exact"] and report["cpu"]["hz"] == 500
    assert report["processes"][0]["name"] == "Load.exe" and len(report["warnings"]) == 1
    total = re.search(r"Total memory allocated: (\d+)d? bytes in (\d+)d? objects", summary)
    assert (report["alloc"]["bytes"], report["alloc"]["count"]) == (int(total[1]), int(total[2]))
    assert (
        report["cpu"]["samples"] == sum(map(int, re.findall(r"anaged hits: *(\d+)", summary))) > 0
    )
    assert collections.Counter(row["generation"] for row in report["gc"]) == {
        int(generation): int(count)
        for generation, count in re.findall(r"Gen(\d) collections: (\d+)", summary)
    }
    types = report["alloc"]["types"]
    assert sorted(f"{row['count']} {row['bytes']} {row['name']}" for row in types) == sorted(
        by_library
    )
    assert f"{answer['MakeSmall']} {24 * answer['MakeSmall']} Known.Small" in by_library


@pytest.mark.parametrize("options", ["alloc", "alloc,calls"])
def test_stacks_are_spelled_as_ours(programs, options):
    profile(DEBIAN_MONO, options, programs / "Sugar.exe")
    stacks = stacks_of("mono.mlpd", "--metric", "objects")

    assert (
        stacks["Sugar.Cart.Main", "Sugar.Cart+<Items>c__Iterator0.MoveNext", "Sugar.FromIterator"]
        == 100
    )
    assert not [stack for stack in stacks if any("wrapper" in frame for frame in stack)]
    assert "Sugar.Cart.Add (async)" in output_of(ALLOCBPF, "report", "mono.mlpd")


def test_a_stack_that_mono_has_cut_says_so(programs):
    profile(DEBIAN_MONO, "alloc,maxframes=3", programs / "Sugar.exe")

    assert [stack[0] for stack in stacks_of("mono.mlpd", "--type", "FromAsync")] == ["[truncated]"]


def test_gzip_and_pipes(programs):
    profile(DEBIAN_MONO, "alloc,zip", programs / "Sugar.exe", log="mono.gz")
    plain = gzip.decompress(Path("mono.gz").read_bytes())
    Path("mono.mlpd").write_bytes(plain)
    expected = report_of("mono.mlpd")

    assert report_of("mono.gz") == expected and expected["complete"]
    for data in plain, gzip.compress(plain[:1000]) + gzip.compress(plain[1000:]):
        piped = subprocess.run(
            [ALLOCBPF, "report", "-", "-f", "json"], input=data, capture_output=True
        )
        assert json.loads(piped.stdout) == expected
    for size, objects in (len(plain) - 1, range(1, expected["alloc"]["count"] + 1)), (200, [0]):
        Path("cut.mlpd").write_bytes(plain[:size])
        cut = report_of("cut.mlpd")
        assert not cut["complete"] and cut["alloc"]["count"] in objects


def test_a_log_with_nothing_for_us_says_what_to_ask_of_mono(programs):
    profile(DEBIAN_MONO, "jit", programs / "Sugar.exe")
    result = run(ALLOCBPF, "report", "mono.mlpd", "-f", "json")

    assert result.returncode == 0 and "--profile=log:alloc" in result.stderr
    assert "alloc" not in json.loads(result.stdout)


@pytest.mark.parametrize("version", range(13, 18))
def test_each_version_gives_its_known_answers(version):
    report = report_of(KNOWN / f"known-v{version}.mlpd")

    types = [(row["name"], row["count"], row["bytes"]) for row in report["alloc"]["types"]]
    assert types == [("System.Byte[]", 10, 10240), ("Known.Node", 100, 3200)]
    samples = {row["name"]: row["self"] for row in report["cpu"]["methods"] if row["self"]}
    assert samples == {"Known.App.Make": 7, "Known.App.Work": 2, "native_fn": 1}
    assert [(row["generation"], row["pause_ns"]) for row in report["gc"]] == [(1, 3_000_000)]
    assert (report["complete"], report["lost"]) == (True, 7)


def test_weights_give_their_known_answers():
    report = report_of(KNOWN / "weighted.mlpd")

    assert (report["alloc"]["bytes"], report["alloc"]["count"]) == (2_752_512, 20_482)
    assert (report["lost"], report["windows"]["count"]) == (4_294_967_301, 2)
    assert report["complete"] and not report["alloc"]["exact"]


@pytest.mark.long
def test_lifetimes_throws_large_objects_and_compilations(mono, programs):
    profile(mono, "alloc,gc,gcmove,exception,heapshot", programs / "Costs.exe", "Churn", "Throw")
    report = report_of("mono.mlpd")
    summary = output_of(mono.tool("mprof-report"), "--reports=jit,gc", "mono.mlpd")

    lives = {row["name"]: (row["freed_count"], row["live_count"]) for row in report["lifetime"]}
    assert (lives["Costs.Kept"], lives["Costs.Dropped"]) == ((0, 50000), (1000000, 0))
    assert [row["count"] for row in report["exceptions"][:3]] == [700, 200, 100]
    assert report["throws"][0]["stack"][:2] == ["Costs.Program.Refuse", "Costs.Program.Fail"]
    assert [row["count"] for row in report["large"] if row["type"] == "System.Int64[]"] == [40]
    assert {"name": "Costs.Program.Keep", "ns": 0, "count": 1} in report["jit"]
    largest = int(re.search(r"Max heap size: (\d+)", summary)[1])
    assert max(row["heap_bytes"] for row in report["gc"]) == largest


@pytest.mark.long
def test_heap_shots_their_growth_and_their_diff(mono, programs, browser):
    for log, scenarios in ("old.mlpd", ["ForceFull"]), ("new.mlpd", ["ForceFull", "Churn"]):
        profile(mono, "gc,gcroot,heapshot", programs / "Costs.exe", *scenarios, log=log)
    report, logs = report_of("new.mlpd"), ("old.mlpd", "new.mlpd")
    summary = output_of(mono.tool("mprof-report"), "--reports=heapshot", "new.mlpd")

    theirs = re.findall(r"size: (\d+)d?, object count: (\d+)", summary)
    assert [(f"{shot['bytes']}", f"{shot['count']}") for shot in report["heap"]] == theirs != []
    changes = json.loads(output_of(ALLOCBPF, "diff", *logs, "-f", "json"))["heap"]["types"]
    for rows in changes, report["growth"]:
        assert [row["delta_count"] for row in rows if row["name"] == "Costs.Kept"] == [50000]
    assert '"Costs.Kept",0,1200000,1200000,' in output_of(ALLOCBPF, "diff", *logs, "-f", "csv")
    assert "a static field of Costs.Program" in output_of(ALLOCBPF, "diff", *logs)
    assert '"Costs.Kept",50000,' in output_of(ALLOCBPF, "report", "new.mlpd", "-f", "csv")

    page = Page(browser, "new.mlpd").view("Heap").click("#growth a", "Costs.Kept")
    assert "a static field of Costs.Program" in page.text("#paths")
