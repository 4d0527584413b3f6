"""Each of .NET's collectors, against the runtime's own counters."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import (
    ALLOCBPF,
    Child,
    Recording,
    Workload,
    errors_of,
    gc_counts,
    output_of,
    report_of,
    worst,
)
from runtimes import case

SERVER = {"gcServer": 1, "GCDynamicAdaptationMode": 0}
SETTINGS = {
    "workstation": {},
    "server": SERVER,
    "adaptive-server": {"gcServer": 1, "GCDynamicAdaptationMode": 1},
    "library": {"GCName": "libclrgc.so"},
    "no-diagnostics": {"EnableDiagnostics": 0},
    "server-library": {**SERVER, "GCName": "libclrgc.so"},
}
USUAL = ["workstation", "adaptive-server"]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in USUAL else pytest.mark.long) for name in SETTINGS],
)
def test_bytes_collections_and_pauses(dotnet, programs, log, monkeypatch, name):
    for setting, value in SETTINGS[name].items():
        monkeypatch.setenv(f"DOTNET_{setting}", str(value))
    with Recording(log, "--", *dotnet.command(programs, "Load")) as recording:
        recording.hear()
        process = Path(f"/proc/{report_of(log)['processes'][0]['pid']}")
        answers = [json.loads(recording.ask(order)) for order in ("retain 1.5", "plain 0.5")]
        with Recording(log.with_name("attached.mlpd"), "-p", process.name) as attached:
            answers.append(json.loads(recording.ask("cycle 1.5 1000")))
            attached.stop()
        time.sleep(0.3)  # for a collection in the background to end
        answers.append(json.loads(recording.ask("collect 2r")))
        threads = [path.read_text() for path in process.glob("task/*/comm")]
        assert (".NET Server GC\n" in threads) == ("server" in name)
        assert ("libclrgc" in (process / "maps").read_text()) == ("library" in name)
        assert recording.finish().returncode == 0

    report = report_of(log)
    answer = {key: sum(part[key] for part in answers) for key in answers[0]}
    counts = gc_counts(report)
    assert counts == {key: answer[key] for key in counts}
    assert answer["gc_background"] > 0 and answer["gc0"] > answer["gc2"]
    paused_ns = sum(row["pause_ns"] for row in report["gc"])
    assert paused_ns == pytest.approx(answer["gc_pause_ns"], rel=0.1)
    assert abs(errors_of(report, answer)["total"]) < 0.02
    errors = errors_of(report_of(attached.log), answers[2])
    assert worst(errors) < 0.1, errors


@pytest.mark.long
def test_a_servers_pauses_add_up_on_a_busy_machine(dotnet, programs, log, monkeypatch):
    for setting, value in SERVER.items():
        monkeypatch.setenv(f"DOTNET_{setting}", str(value))
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ("taskset", "-c", cores, *case(dotnet, programs, "BackgroundCollections"))
    with ExitStack() as neighbours:
        for _ in range(6):
            neighbours.enter_context(Child(*command[:3], "sh", "-c", "while :; do :; done"))
        counted_ns = int(output_of(ALLOCBPF, "-o", log, "--", *command).split()[0])

    paused_ns = sum(row["pause_ns"] for row in report_of(log)["gc"])
    assert counted_ns < paused_ns < 1.1 * counted_ns


@pytest.mark.long
def test_the_total_holds_when_a_server_retires_a_heap(newest_dotnet, programs, log, monkeypatch):
    """It adds a heap for the first order, and gives it up during the second."""
    monkeypatch.setenv("DOTNET_gcServer", "1")
    with Workload(*newest_dotnet.command(programs, "Load")) as load:
        with Recording(log, "-p", load.pid) as recording:
            orders = "retain 1.5", "plain 6 300"
            counted = sum(json.loads(load.ask(order))["bytes"] for order in orders)
            recording.stop()

    assert report_of(log)["alloc"]["bytes"] == pytest.approx(counted, rel=0.01)
