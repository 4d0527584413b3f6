"""Which process and which thread a figure belongs to."""

import json
import re
from pathlib import Path

import pytest
from consumers import pprof
from harness import ALLOCBPF, output_of, report_of, stacks_of
from made_up import WALL_MS, Log


@pytest.fixture
def thrice():
    """PID 7 runs a, execs b, and is then given to c. The probes notice the exec late."""
    log = Log(hz=100, gc=1, exceptions=1, contention=1, lifetime=1)
    log.process(7, "a.exe", start=1, program=1)
    log.process(7, "b.exe", 200, start=1, program=2, sampled=1)
    log.process(7, "b.exe", 300, start=1, program=2)
    log.process(7, "c.exe", 600, start=2, program=2)
    for name, at_ms, samples in ("a", 0, 1), ("b", 200, 2), ("c", 600, 4):
        log.thread(7, 7, name, at_ms)
        for i in range(samples):
            log.sample(at_ms + i, [name])
        at_ms += 250
        log.alloc(at_ms, [name, "T"], 8 * samples)
        log.collect(at_ms, 1, 0, reason="why")
        log.throw(at_ms, [name, "E"])
        log.wait(at_ms, [name, "L"], 1, 1)
    return log.close(1000, "a.mlpd")


def figures(report):
    return [(p["pid"], p["name"], p["cpu_samples"], p["alloc_bytes"]) for p in report["processes"]]


def test_each_process_with_a_pid_keeps_its_own_history(thrice):
    report = report_of(thrice)

    assert figures(report) == [(7, "a.exe", 1, 8), (7, "b.exe", 2, 16), (7, "c.exe", 4, 32)]
    assert [tuple(row.values())[:4] for row in report["cpu"]["threads"]] == [
        (7, 7, "c", 4),
        (7, 7, "b", 2),
        (7, 7, "a", 1),
    ]
    assert stacks_of(thrice, "--metric", "cpu") == {
        (f"{name}.exe (7)", name): samples for name, samples in zip("abc", (1, 2, 4))
    }
    assert figures(report_of(thrice, "--process", "b")) == [(7, "b.exe", 2, 16)]
    assert figures(report_of(thrice, "--process", "7")) == figures(report)


def test_every_format_shows_the_real_pid(thrice):
    names = "a.txt a.json a.html a.svg a.speedscope.json a.pb.gz a.trace.json".split()
    output_of(ALLOCBPF, "report", thrice, *(f"--output={name}" for name in names))
    events = json.loads(Path("a.trace.json").read_text())["traceEvents"]
    tracks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}

    assert not [name for name in names[:5] if re.search(r"83886\d\d", Path(name).read_text())]
    assert "83886" not in pprof("a.pb.gz", "-tags")
    assert [(tracks[e["pid"]], e["name"]) for e in events if e["ph"] == "B"] == [
        ("a.exe", "a"),
        ("b.exe (7)", "b"),
        ("c.exe (7)", "c"),
    ]


def test_merged_logs_share_a_process_only_if_it_is_the_same():
    """All run at once, as in several containers."""
    logs = []
    for size, name, start in (1, "a.exe", 5), (2, "b.exe", 5), (4, "a.exe", 6), (8, "a.exe", 5):
        log = Log(hz=100, wall_ms=WALL_MS + size)
        log.process(1, name, start=start, program=size)
        log.alloc(100, ["Main", "T"], size, pid=1)
        logs.append(log.close(1000, f"{size}.mlpd"))

    assert figures(report_of(*logs)) == [(1, "a.exe", 0, 9), (1, "b.exe", 0, 2), (1, "a.exe", 0, 4)]


def test_a_sample_has_the_name_that_its_thread_had_then():
    log = Log(hz=100)
    log.process(7, "a.exe")
    for at_ms, name in (0, "Idle"), (100, "Busy"), (300, "Idle"):
        log.thread(7, 7, name, at_ms)
    for at_ms in 50, 150, 250, 260, 350:
        log.sample(at_ms, ["Main"])
    path = log.close(1000, "a.mlpd")

    rows = report_of(path)["cpu"]["threads"]
    assert [(row["name"], row["samples"]) for row in rows] == [("Busy", 3), ("Idle", 2)]
    counts = [report_of(path, "--thread", it)["cpu"]["samples"] for it in ("Idle", "Busy", "7")]
    assert counts == [2, 3, 5]


def test_a_process_has_only_the_labels_that_are_known():
    log = Log()
    log.process(7, "a.exe")
    log.extension(0, 0, "home", pid=7, pod="shop\x1b[2J", container="web")
    log.process(8, "b.exe")
    log.extension(0, 0, "home", pid=8, unit="b.service")
    log.extension(0, 0, "home", pid=9, namespace="of no process")
    path = log.close(1000, "a.mlpd")

    first, second = report_of(path)["processes"]
    assert (first["container"], first["unit"], second["unit"]) == ("web", "", "b.service")
    assert (
        first["pod"].startswith("shop") and "\x1b" not in first["pod"] and "namespace" not in first
    )
    assert " in b.service" in output_of(ALLOCBPF, "report", path)
