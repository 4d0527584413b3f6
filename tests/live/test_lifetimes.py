"""--lifetime, on Costs.cs."""

import json
from pathlib import Path

import pytest
from consumers import pprof_stacks
from harness import ALLOCBPF, Recording, Workload, output_of, report_of, stacks_of, wait_until
from runtimes import DEBIAN_MONO


def freed_and_live(report):
    rows = {row["name"]: (row["freed_count"], row["live_count"]) for row in report["lifetime"]}
    return [rows.get(name) for name in ("Costs.Kept", "Costs.Dropped", "System.Int64[]")]


def check_churn(report):
    assert freed_and_live(report) == [(0, 50000), (1000000, 0), (20, 20)]
    assert report["warnings"] == []
    assert {row["kind"] for row in report["gc"]} == {"blocking", "background"}


@pytest.mark.long_on("Mono")
def test_what_is_kept_and_what_is_dropped(runtime, programs, log):
    command = runtime.command(programs, "Costs")
    printed = output_of(
        ALLOCBPF, "--exact", "--lifetime", "--gc", "-o", log, "-f", "json", "--", *command, "Churn"
    )
    report = report_of(log)

    check_churn(report)
    assert json.loads(printed.split("\n", 1)[1]) == report
    freed = [row for row in report["freed"] if row["name"] == "Costs.Dropped"]
    assert sum(row["count"] for row in freed) == 1000000
    assert {row["start_ns"] for row in freed} <= {row["start_ns"] for row in report["gc"]}
    (ages,) = [row for row in report["ages"] if row.pop("name") == "Costs.Dropped"]
    assert sum(ages.values()) == 1000000
    history = [row["count"] for row in report["history"] if row["name"] == "Costs.Kept"]
    assert history == sorted(history) and history[0] < history[-1] == 50000
    live = stacks_of(log, "--metric", "live")
    kept = {frames: n for frames, n in live.items() if frames[-1] == "Costs.Kept"}
    assert {f[-2] for f in kept} == {"Costs.Program.Keep"} and sum(kept.values()) == 50000 * 24
    assert all(len(row["pauses_ns"]) >= 2 for row in report["gc"] if row["kind"] == "background")
    assert "unresolved" not in output_of(DEBIAN_MONO.tool("mprof-report"), log)


@pytest.mark.long
def test_with_the_server_collector(dotnet, programs, log, monkeypatch):
    monkeypatch.setenv("DOTNET_gcServer", "1")
    command = dotnet.command(programs, "Costs")
    output_of(ALLOCBPF, "--exact", "--lifetime", "--gc", "-o", log, "--", *command, "Churn")

    check_churn(report_of(log))


@pytest.mark.long
def test_young_objects_that_mono_copies_within_its_nursery(mono, programs, log, monkeypatch):
    monkeypatch.setenv("MONO_GC_PARAMS", "minor=split")
    command = mono.command(programs, "Costs")
    output_of(ALLOCBPF, "--exact", "--lifetime", "--gc", "-o", log, "--", *command, "Churn")

    check_churn(report_of(log))


@pytest.mark.long
def test_attached_survivors_carry_over_pieces(runtime, costs, log):
    options = "--exact", "--lifetime", "--every", "500ms", "-f", "json"
    with Recording(log, "-p", costs.pid, *options) as recording:
        costs.ask("Churn")
        costs.ask("Release")
        whole = json.loads(recording.stop().stdout)
    pieces = sorted(Path().glob("*-*.mlpd"))

    assert freed_and_live(whole) == [(30000, 20000), (1000000, 0), (20, 20)]
    assert len(pieces) > 3 and report_of(*pieces)["lifetime"] == whole["lifetime"]
    assert report_of(pieces[-1])["live"] == whole["live"]


@pytest.mark.long
def test_a_sampled_leak_comes_first_also_in_the_last_piece(costs, log):
    options = "--lifetime", "--every", "2s", "--metric", "live", "-o", "live.pb.gz"
    with Recording(log, "-p", costs.pid, *options) as recording:
        leaked = int(costs.ask("Serve"))
        costs.ask("ForceFull")
        recording.stop()
    pieces = sorted(Path().glob("*-*.mlpd"))
    report = report_of(*pieces)

    first = next(row for row in report["live"] if row["type"] == "Costs.Request")
    assert first["stack"][0] == "Costs.Program.Leak" and leaked / 2 < first["count"] < leaked * 2
    assert stacks_of(pieces[-1], "--metric", "live") == stacks_of(*pieces, "--metric", "live")
    last_profile = sorted(Path().glob("live-*.pb.gz"))[-1]
    assert pprof_stacks(last_profile, "-unit=B") == stacks_of(pieces[-1], "--metric", "live")
    assert not any("neither freed nor alive" in text for text in report["warnings"])


def test_a_stopped_allocbpf_holds_the_collector_once_and_owns_up(one_of_each, programs, log):
    with Workload(*one_of_each.command(programs, "Costs")) as costs:
        with Recording(log, "-p", costs.pid, "--lifetime", "--overhead", "100") as recording:
            costs.ask("Large")
            with recording.suspended():
                assert costs.ask("Churn") == "50000"
            wait_until(lambda: len(report_of(log)["gc"]) > 30, "it has not caught up")
            recording.stop()

    assert any("too late for a collection" in text for text in report_of(log)["warnings"])
